"""Generated scenes with what captured depth lacks: sharp edges, thin poles and painted patterns."""

from collections.abc import Callable

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color
from spfnet_ros.datasets import Scene

_DECAL_SHARE = 0.15  # shapes that show in colour alone
_CAMOUFLAGE_SHARE = 0.08  # shapes that show in depth alone


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def generate_scene(side: int, photo: Callable[[], Color], random: np.random.Generator) -> Scene:
    """Stack shapes from far to near. `photo` gives a side x side picture to texture one with."""
    log_depth = np.log(np.float32(random.uniform(2, 8))) + _surface(side, random)
    color = _texture(photo(), random)
    largest_step = log_uniform(random, 0.05, 1.5)
    for _ in range(random.integers(2, 10)):
        coverage = _shape(side, random)
        inside = coverage > 127
        if not inside.any():
            continue
        kind = random.random()
        if kind > _DECAL_SHARE:
            surface = _surface(side, random)
            step = largest_step * random.uniform(0.05, 1)
            surface += max(float(log_depth[inside].mean()) - step, -1.5) - surface[inside].mean()
            hidden = surface >= log_depth
            coverage[hidden] = 0
            np.copyto(log_depth, surface, where=inside & ~hidden)
        if kind < 1 - _CAMOUFLAGE_SHARE:
            alpha = coverage.astype(np.float32) / 255
            color = cv2.blendLinear(_texture(photo(), random), color, alpha, 1 - alpha)
    return Scene(color, np.exp(log_depth))


def _surface(side: int, random: np.random.Generator) -> Array:
    """Log depth about zero: a plane, from head-on to grazing, and often some bumps."""
    axis = np.linspace(-0.5, 0.5, side, dtype=np.float32)
    slope_x, slope_y = random.normal(0, log_uniform(random, 0.01, 0.5), 2).astype(np.float32)
    surface = -np.log(np.maximum(1 + slope_x * axis + slope_y * axis[:, None], 0.25))
    if random.random() < 0.5:
        surface += log_uniform(random, 0.002, 0.04) * _smooth_noise(side, random)
    return surface


def _smooth_noise(side: int, random: np.random.Generator) -> Array:
    cells = int(log_uniform(random, 3, 14))
    noise = random.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)


def _shape(side: int, random: np.random.Generator) -> Array:
    """How much of each pixel a random shape covers, from 0 to 255."""
    large = 2 * side  # drawn large, so that colour edges are soft as a camera's are
    mask = np.zeros((large, large), np.uint8)
    centre = random.uniform(0, large, 2)
    reach = large * log_uniform(random, 0.06, 0.8)
    kind = random.integers(5)
    if kind == 0:
        corners = centre + random.uniform(-reach, reach, (random.integers(3, 7), 2))
        cv2.fillPoly(mask, [corners.astype(np.int32)], (255,))
    elif kind in (1, 2):
        angle = random.choice([0.0, random.normal(0, 6), random.uniform(0, 180)])
        box = (tuple(centre), tuple(2 * reach * random.uniform(0.2, 1, 2)), float(angle))
        if kind == 1:
            cv2.fillPoly(mask, [cv2.boxPoints(box).astype(np.int32)], (255,))
        else:
            cv2.ellipse(mask, box, (255,), -1)
    elif kind == 3:
        for _ in range(random.integers(1, 4)):
            angle = random.choice([0, np.pi / 2, *random.uniform(0, np.pi, 2)])
            half = large * random.uniform(0.2, 1) * np.array([np.cos(angle), np.sin(angle)])
            ends = random.uniform(0, large, 2) + np.array([half, -half])
            thickness = int(log_uniform(random, 3, 48))
            cv2.polylines(mask, [ends.astype(np.int32)], False, (255,), thickness)
    else:
        mask[_smooth_noise(large, random) > random.uniform(0, 1.2)] = 255
    return cv2.resize(mask, (side, side), interpolation=cv2.INTER_AREA)


def _texture(photo: Color, random: np.random.Generator) -> Color:
    """The photo as it is, or faded toward a random paint."""
    if random.random() < 0.4:
        return photo
    strength = random.uniform(0.05, 1)
    paint = random.uniform(10, 240) + random.normal(0, 40, 3)
    mixing = np.column_stack([strength * np.eye(3), (1 - strength) * paint])
    return cv2.transform(photo, mixing)
