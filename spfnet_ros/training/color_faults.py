"""What a real colour camera does to a clean picture."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color
from spfnet_ros.simulation.randomness import log_uniform


def spoil_color(color: Color, random: np.random.Generator) -> Color:
    """Blur, dimness, noise, sharpening and JPEG, in the order in which a camera adds them."""
    lens = random.random()
    if lens < 0.4:
        color = cv2.GaussianBlur(color, (0, 0), log_uniform(random, 0.4, 1.6))
    elif lens < 0.47:
        color = cv2.filter2D(color, -1, _motion(random))
    if random.random() < 0.12:
        gains = log_uniform(random, 0.15, 1) * random.uniform(0.8, 1.2, 3)
        color = cv2.transform(color, np.diag(gains))
    if random.random() < 0.3:
        noise = log_uniform(random, 0.5, 8) * random.standard_normal(color.shape, dtype=np.float32)
        color = np.clip(color + noise, 0, 255).astype(np.uint8)
    if random.random() < 0.25:
        amount, soft = random.uniform(0.3, 1.2), cv2.GaussianBlur(color, (0, 0), 1.2)
        color = cv2.addWeighted(color, 1 + amount, soft, -amount, 0)
    if random.random() < 0.3:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(60, 96))]
        color = np.asarray(cv2.imdecode(cv2.imencode(".jpg", color, quality)[1], cv2.IMREAD_COLOR))
    return color


def _motion(random: np.random.Generator) -> Array:
    """A centred streak of up to nine pixels."""
    kernel = np.zeros((9, 9), np.float32)
    x, y = random.integers(9, size=2).tolist()
    cv2.line(kernel, (x, y), (8 - x, 8 - y), (1,))
    return np.asarray(kernel / kernel.sum())
