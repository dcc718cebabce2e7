"""Outlines as real sensors draw them: fat, wavy and shifted."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from spfnet_ros.arrays import Array, size_of
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.randomness import smooth_noise

_EDGE = 1.02  # depths that differ by this factor lie on two surfaces
_NOTHING = 1e4  # metres that stand for no return, which OpenCV's morphology cannot take as NaN


@dataclass(frozen=True)
class Stray:
    """How a sensor's outlines differ from the true ones. Lengths are in sensor pixels."""

    growth: float = 0.0  # of near things; negative where they shrink
    shift: tuple[float, float] = (0.0, 0.0)  # as from a wrong calibration or a late colour image
    waviness: float = 0.0  # deviation of a smooth displacement
    wavelength: float = 5.0
    rounding: float = 0.0  # radius to which corners are rounded and gaps closed
    moves_slopes: bool = False  # whether a steep surface is displaced as an outline is

    @property
    def rms(self) -> float:
        """The displacement across an outline, over all directions."""
        shift = math.hypot(*self.shift) ** 2 / 2
        return math.sqrt(self.growth**2 + shift + self.waviness**2 + (self.rounding / 3) ** 2)

    def apply(self, scene: Scene, scale: float, random: np.random.Generator) -> Scene:
        """The scene that the sensor believes in. Level surfaces keep their true depth."""
        depth = np.nan_to_num(scene.depth, nan=_NOTHING, posinf=_NOTHING)
        width, height = size = size_of(depth)
        cells = max(2, round(max(size) / scale / self.wavelength))
        columns, rows = (
            axis + float(scale) * (float(shift) + self.waviness * smooth_noise(size, cells, random))
            for axis, shift in zip(
                (np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]),
                self.shift,
                strict=True,
            )
        )
        moved, color = (
            cv2.remap(image, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
            for image in (depth, scene.color)
        )
        # The minimum over a disc grows what is near, and the maximum shrinks it.
        moved = cv2.erode(moved, _disc(scale * (max(self.growth, 0) + self.rounding)))
        moved = cv2.dilate(moved, _disc(scale * (max(-self.growth, 0) + self.rounding)))

        has_crossed = np.maximum(moved / depth, depth / moved) > _EDGE
        if not self.moves_slopes:
            # A plane is linear in inverse depth, so that a steep floor has no outline.
            outline = np.abs(depth * cv2.blur(1 / depth, (3, 3)) - 1) > (_EDGE - 1) / 3
            reach = np.ones((2 * math.ceil(scale * (3 * self.rms + 0.5)) + 1,) * 2, np.uint8)
            has_crossed &= cv2.dilate(outline.view(np.uint8), reach) > 0
        depth = np.where(has_crossed, moved, depth)
        return Scene(color, np.where(depth < _NOTHING, depth, np.float32(np.nan)))


def _disc(radius: float) -> Array:
    axis = np.arange(-round(radius), round(radius) + 1)
    return (np.hypot(axis, axis[:, None]) <= radius + 0.5).astype(np.uint8)
