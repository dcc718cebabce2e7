"""Generated scenes with what captured depth lacks: sharp edges, thin poles and painted patterns."""

from collections.abc import Callable

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.paints import random_texture
from spfnet_ros.simulation.randomness import log_uniform, smooth_noise
from spfnet_ros.simulation.shapes import random_shape

_DECAL_SHARE = 0.15  # shapes that show in colour alone
_CAMOUFLAGE_SHARE = 0.07  # shapes that show in depth alone
_LOOKALIKE_SHARE = 0.25  # shapes of the same paint as the last, told apart by their shading
_RIM_SHARE = 0.3  # shapes with a frame or a side face of another paint
_FLOOR_SHARE = 0.3  # scenes whose background meets a floor that is seen at a grazing angle
_PLAIN_SHARE = 0.08  # scenes of flat paints on flat things
_BLACK_SHARE = 0.1  # shapes that return no light, in a scene that has voids


def generate_scene(
    side: int,
    photo: Callable[[], Color],
    random: np.random.Generator,
    *,
    soft: bool = False,
    voids: bool = False,
) -> tuple[Scene, Array]:
    """Stack shapes from far to near. `photo` gives a side x side picture to texture one with.

    With `soft`, depth is blended across outlines as colour is. With `voids`, the background and
    some shapes return no light, which the mask beside the scene marks.
    """
    is_plain = random.random() < _PLAIN_SHARE

    def new_paint() -> Color:
        if is_plain:
            return np.full((side, side, 3), random.integers(256, size=3), np.uint8)
        return random_texture(photo(), random)

    def new_surface() -> Array:
        return random_surface(side, random) * (not is_plain or random.random() < 0.3)

    log_depth = np.log(np.float32(random.uniform(2, 8))) + new_surface()
    if random.random() < _FLOOR_SHARE:
        log_depth = np.minimum(log_depth, _floor(side, float(log_depth.mean()), random))
    color = paint = new_paint()
    is_void = np.full((side, side), voids and random.random() < 0.75)
    largest_step, shadow = log_uniform(random, 0.09, 1.3), random.uniform(-0.3, 0.5)
    for _ in range(random.integers(0, 4) + random.integers(0, random.choice([6, 14]))):
        coverage = random_shape(side, random)
        inside = coverage > 127
        if not inside.any():
            continue
        alpha, kind = coverage * np.float32(1 / 255), random.random()
        halo = cv2.blur(alpha, (2 * int(log_uniform(random, 2, 12)) + 1,) * 2)
        if kind > _DECAL_SHARE:
            surface = new_surface()
            if (
                not is_plain and random.random() < 0.4
            ):  # a rounded body falls away toward its outline
                surface += log_uniform(random, 0.01, 0.3) * largest_step * 4 * (1 - halo) ** 2
            elif not is_plain and random.random() < 0.25:  # a box's side face recedes steeply
                surface += log_uniform(random, 0.01, 0.15) * _side_face(alpha, random)
            step = largest_step * random.uniform(0.02, 1)
            surface += max(float(log_depth[inside].mean()) - step, -1.5) - surface[inside].mean()
            alpha *= surface < log_depth
            log_depth += (alpha if soft else alpha > 0.5) * (surface - log_depth)
            if voids:
                is_void[alpha > 0.5] = random.random() < _BLACK_SHARE
        if kind < 1 - _CAMOUFLAGE_SHARE:
            if random.random() > _LOOKALIKE_SHARE:
                paint = new_paint()
            else:
                paint = cv2.convertScaleAbs(paint[::-1], alpha=random.uniform(0.75, 1.25))
            coat = _with_rim(paint, coverage, random) if random.random() < _RIM_SHARE else paint
            color = cv2.blendLinear(coat, color, alpha, 1 - alpha)
            if shadow > 0 and kind > _DECAL_SHARE:
                darkness = shadow * np.abs(halo - alpha * random.uniform(0.8, 1))
                color = cv2.blendLinear(np.zeros_like(color), color, darkness, 1 - darkness)
    return Scene(color, np.exp(log_depth)), is_void


def _floor(side: int, wall: float, random: np.random.Generator) -> Array:
    """Log depth of a plane that meets the log depth `wall` along a line, as a low robot sees it."""
    axis = np.linspace(-0.5, 0.5, side, dtype=np.float32)
    below = axis[:, None] + float(random.normal(0, 0.15)) * axis + float(random.uniform(-0.3, 0.6))
    halving = log_uniform(random, 7, 150)  # pixels from the wall to where it is half as far
    return wall - np.log(np.maximum(1 + side / halving * below, 0.1))


def _side_face(alpha: Array, random: np.random.Generator) -> Array:
    """From 0 inside a shape to 1 on one side of its outline."""
    length, angle = log_uniform(random, 4, 24), random.uniform(0, 2 * np.pi)
    shift = np.column_stack([np.eye(2), length / 2 * np.array([np.cos(angle), np.sin(angle)])])
    ramp = cv2.blur(alpha, (round(length),) * 2)
    return 1 - cv2.warpAffine(ramp, shift, alpha.shape, borderMode=cv2.BORDER_REPLICATE)


def _with_rim(paint: Color, coverage: Array, random: np.random.Generator) -> Color:
    """A second edge just inside the outline, often the stronger one, which depth must ignore."""
    width = log_uniform(random, 1.5, 10)
    if random.random() < 0.5:
        face = cv2.erode(coverage, np.ones((2 * round(width / 1.5) + 1,) * 2, np.uint8))
    else:
        shift = np.column_stack([np.eye(2), random.normal(0, width, 2)])
        face = cv2.warpAffine(coverage, shift, coverage.shape, borderMode=cv2.BORDER_REPLICATE)
    rim = cv2.convertScaleAbs(paint, alpha=log_uniform(random, 0.15, 1.8))
    share = face * np.float32(1 / 255)
    return cv2.blendLinear(paint, rim, share, 1 - share)


def random_surface(side: int, random: np.random.Generator) -> Array:
    """Log depth about zero: a plane, from head-on to grazing, often with bumps or a crease."""
    axis = np.linspace(-0.5, 0.5, side, dtype=np.float32)
    steepness = log_uniform(random, 0.01, 0.4 if random.random() < 0.8 else 1.2)
    slopes = random.normal(0, steepness, (2, 2)).astype(np.float32)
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
