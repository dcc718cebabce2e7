"""The part of the output that the sensor can see. It is often less than the colour camera's view.

It follows from the calibration and not from the readings, so an engine can be set up for its size.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Size
from spfnet_ros.geometry.cameras import Camera, scale_between

_MARGIN = 4  # sensor pixels: an outline may grow by two, and the guard looks beyond that
_STEP = 16  # output pixels: the network's coarsest features then lie as in the whole image
_SAMPLES = 33  # of the sensor's rays, along each side


class Footprint(NamedTuple):
    """A rectangle within an image of `whole` size."""

    whole: Size
    corner: tuple[int, int]  # its first column and row
    size: Size

    @classmethod
    def everything(cls, size: Size) -> "Footprint":
        return cls(size, (0, 0), size)

    def camera_in(self, whole: Camera) -> Camera:
        left, top = self.corner
        return replace(whole, cx=whole.cx - left, cy=whole.cy - top).cropped(self.size)

    def cropped(self, image: Array) -> Array:
        (left, top), (width, height) = self.corner, self.size
        return np.ascontiguousarray(image[top : top + height, left : left + width])

    def padded(self, plane: Array, outside: float) -> Array:
        """From the footprint's size to the whole."""
        if self.size == self.whole:
            return plane
        (left, top), (width, height) = self.corner, self.size
        sides = top, self.whole[1] - top - height, left, self.whole[0] - left - width
        return cv2.copyMakeBorder(plane, *sides, cv2.BORDER_CONSTANT, value=(outside,))


def find_footprint(
    sensor: Camera, output: Camera, sensor_to_output: Array, nearest: float
) -> Footprint:
    """The footprint holds all that the sensor can see from `nearest` metres on."""
    columns, rows = (np.linspace(-0.5, extent - 0.5, _SAMPLES) for extent in sensor.size)
    x, y = np.meshgrid((columns - sensor.cx) / sensor.fx, (rows - sensor.cy) / sensor.fy)
    rays = np.dstack([*sensor.lens.undistort(x, y), np.ones_like(x)]) @ sensor_to_output[:3, :3].T
    x, y, z = np.stack([rays, nearest * rays + sensor_to_output[:3, 3]]).reshape(-1, 3).T
    if not (z > 0).all():  # a wide lens has corners that look sideways, or nowhere
        return Footprint.everything(output.size)
    spans = []
    axes = output.project(x / z, y / z), output.size, scale_between(sensor, output)
    for places, extent, ratio in zip(*axes, strict=True):
        margin = _MARGIN * max(ratio, 1)
        first = max(_STEP * math.floor((places.min() - margin) / _STEP), 0)
        end = min(_STEP * math.ceil((places.max() + 1 + margin) / _STEP), extent)
        spans.append((first, end - first) if first < end else (0, extent))
    (left, width), (top, height) = spans
    return Footprint(output.size, (left, top), (width, height))
