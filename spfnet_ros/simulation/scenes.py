"""Generated scenes with what captured depth lacks: sharp edges, thin poles and painted patterns."""

from collections.abc import Callable

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.randomness import log_uniform, smooth_noise
from spfnet_ros.simulation.shapes import random_shape

_DECAL_SHARE = 0.15  # shapes that show in colour alone
_CAMOUFLAGE_SHARE = 0.07  # shapes that show in depth alone
_LOOKALIKE_SHARE = 0.25  # shapes of the same paint as the last, told apart by their shading


def generate_scene(
    side: int, photo: Callable[[], Color], random: np.random.Generator, *, soft: bool = False
) -> Scene:
    """Stack shapes from far to near. `photo` gives a side x side picture to texture one with.

    With `soft`, depth is blended across outlines as colour is.
    """
    log_depth = np.log(np.float32(random.uniform(2, 8))) + _surface(side, random)
    color = paint = _texture(photo(), random)
    largest_step, shadow = log_uniform(random, 0.05, 1.2), random.uniform(-0.3, 0.5)
    for _ in range(random.integers(2, 11)):
        coverage = random_shape(side, random)
        inside = coverage > 127
        if not inside.any():
            continue
        alpha, kind = coverage * np.float32(1 / 255), random.random()
        halo = cv2.blur(alpha, (2 * int(log_uniform(random, 2, 12)) + 1,) * 2)
        if kind > _DECAL_SHARE:
            surface = _surface(side, random)
            if random.random() < 0.4:  # a rounded body falls away toward its outline
                surface += log_uniform(random, 0.01, 0.3) * largest_step * 4 * (1 - halo) ** 2
            step = largest_step * random.uniform(0.02, 1)
            surface += max(float(log_depth[inside].mean()) - step, -1.5) - surface[inside].mean()
            alpha *= surface < log_depth
            log_depth += (alpha if soft else alpha > 0.5) * (surface - log_depth)
        if kind < 1 - _CAMOUFLAGE_SHARE:
            if random.random() > _LOOKALIKE_SHARE:
                paint = _texture(photo(), random)
            else:
                paint = cv2.convertScaleAbs(paint[::-1], alpha=random.uniform(0.75, 1.25))
            color = cv2.blendLinear(paint, color, alpha, 1 - alpha)
            if shadow > 0 and kind > _DECAL_SHARE:
                darkness = shadow * np.abs(halo - alpha * random.uniform(0.8, 1))
                color = cv2.blendLinear(np.zeros_like(color), color, darkness, 1 - darkness)
    return Scene(color, np.exp(log_depth))


def _surface(side: int, random: np.random.Generator) -> Array:
    """Log depth about zero: a plane, from head-on to grazing, often with bumps or a crease."""
    axis = np.linspace(-0.5, 0.5, side, dtype=np.float32)
    slopes = random.normal(0, log_uniform(random, 0.01, 0.4), (2, 2)).astype(np.float32)
    inverse = 1 + slopes[0, 0] * axis + slopes[0, 1] * axis[:, None]
    if random.random() < 0.25:
        across = axis - np.float32(random.uniform(-0.4, 0.4))
        inverse += np.abs(slopes[1, 0] * across + slopes[1, 1] * axis[:, None]) * random.normal()
    surface = -np.log(np.maximum(inverse, 0.25))
    if random.random() < 0.5:
        cells = int(log_uniform(random, 3, 20))
        height = log_uniform(random, 0.005, 0.15) / cells
        surface += height * smooth_noise((side, side), cells, random)
    return surface


def _texture(photo: Color, random: np.random.Generator) -> Color:
    """The photo as it is, or faded toward a random paint."""
    if random.random() < 0.4:
        return photo
    strength = random.uniform(0.05, 1)
    paint = random.uniform(10, 240) + random.normal(0, log_uniform(random, 8, 60), 3)
    mixing = np.column_stack([strength * np.eye(3), (1 - strength) * paint])
    return cv2.transform(photo, mixing)
