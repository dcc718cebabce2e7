"""The textures of generated scenes and rendered rooms."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color
from spfnet_ros.simulation.randomness import log_uniform, smooth_noise
from spfnet_ros.simulation.shapes import random_shape

_PATTERN_SHARE = 0.2  # paints with grain, stripes or print


def painted_picture(side: int, random: np.random.Generator) -> Color:
    """Coloured shapes with some grain, which stand in for a photo."""
    picture = np.full((side, side, 3), random.uniform(0, 255, 3), np.float32)
    for _ in range(random.integers(2, 7)):
        alpha = random_shape(side, random)[..., None] / np.float32(255)
        picture += alpha * (random.uniform(0, 255, 3) - picture)
    return cv2.convertScaleAbs(picture * (1 + 0.08 * _pattern(side, random)[..., None]))


def random_texture(photo: Color, random: np.random.Generator) -> Color:
    """The photo as it is, or faded toward a random paint; sometimes with a pattern on it."""
    if random.random() > 0.35:
        strength = random.uniform(0.05, 1)
        paint = random.uniform(10, 240) + random.normal(0, log_uniform(random, 8, 60), 3)
        mixing = np.column_stack([strength * np.eye(3), (1 - strength) * paint])
        photo = cv2.transform(photo, mixing)
    if random.random() > _PATTERN_SHARE:
        return photo
    shade = 1 + log_uniform(random, 0.06, 0.6) * _pattern(len(photo), random)
    return cv2.multiply(photo, cv2.merge([np.maximum(shade, 0)] * 3), dtype=cv2.CV_8U)


def _pattern(side: int, random: np.random.Generator) -> Array:
    """Grain, blots, stripes or checks, of about unit deviation."""
    kind, size = random.random(), (side, side)
    if kind < 0.7:
        field = smooth_noise(size, max(2, int(side / log_uniform(random, 1.2, 10))), random)
        if kind < 0.2:
            return np.clip(6 * field - 2, -1.5, 1.5)
        return 0.7 * field + 0.5 * smooth_noise(size, max(2, side // 8), random)
    axis = np.arange(side, dtype=np.float32)
    pitch, angle = log_uniform(random, 3, 40), random.uniform(0, np.pi)
    x, y = (float(2 * np.pi / pitch * turn(angle)) for turn in (np.cos, np.sin))
    waves = np.sin(x * axis + y * axis[:, None])
    if kind > 0.88:
        waves *= np.sin(y * axis - x * axis[:, None])
    return np.clip(pitch / 3 * waves, -1.3, 1.3)
