"""The part of the output that the sensor can reach. The stages leave out the rest."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import Array, Size
from spfnet_ros.geometry.cameras import Camera

_MARGIN = 4  # sensor pixels: an outline may grow by two, and the filter looks beyond that
_STEP = 16  # output pixels, so that a small change of the transform keeps the footprint
_PIECES_ON_A_SIDE = 64


class Footprint(NamedTuple):
    """A rectangle within an image of `whole` size."""

    whole: Size
    corner: tuple[int, int]  # its first column and row
    size: Size

    @classmethod
    def everything(cls, size: Size) -> "Footprint":
        return cls(size, (0, 0), size)

    @property
    def slices(self) -> tuple[slice, slice]:
        (left, top), (width, height) = self.corner, self.size
        return slice(top, top + height), slice(left, left + width)

    def padded(self, plane: Tensor, outside: float) -> Tensor:
        """From the footprint's size to the whole."""
        if self.size == self.whole:
            return plane
        (left, top), (width, height) = self.corner, self.size
        sides = left, self.whole[0] - left - width, top, self.whole[1] - top - height
        return functional.pad(plane, sides, value=outside)


def find_footprint(
    sensor: Camera, output: Camera, sensor_to_output: Array, nearest: float
) -> Footprint:
    """For readings from `nearest` metres to infinity. `output` is a pinhole."""
    far_off = np.tensordot(sensor_to_output[:3, :3], _border_rays(sensor), 1)
    near_by = nearest * far_off + sensor_to_output[:3, 3, None, None]
    points = np.concatenate([far_off, near_by], 1)
    if not (points[2] > 0).all():  # also for NaN, where the lens has no ray
        return Footprint.everything(output.size)

    # The box in which each piece of the border lands, as x and y.
    places = np.array(output.project(*points[:2] / points[2]))
    margin = _MARGIN * np.maximum([[output.fx / sensor.fx], [output.fy / sensor.fy]], 1)
    low, high = places.min(1) - margin, places.max(1) + margin
    # A piece above or below the image does not widen the footprint, nor one beside it heighten it.
    counts = ((high >= 0) & (low <= np.array(output.size)[:, None]))[::-1]
    first = np.floor(low.min(1, where=counts, initial=np.inf) / _STEP) * _STEP
    end = np.ceil(high.max(1, where=counts, initial=-np.inf) / _STEP) * _STEP
    first, end = (corner.clip(0, output.size).astype(int) for corner in (first, end))
    if not (end > first).all():
        return Footprint.everything(output.size)
    return Footprint(output.size, tuple(first.tolist()), tuple((end - first).tolist()))


@lru_cache(maxsize=2)
def _border_rays(sensor: Camera) -> Array:
    """3 x 2 x N: the two ends of short pieces of the sensor's border, with a z of 1."""
    steps = np.linspace(0, 1, _PIECES_ON_A_SIDE + 1)
    along = np.stack([steps[:-1], steps[1:]])
    start, end = np.zeros_like(along), np.ones_like(along)
    columns = np.hstack([along, along, start, end]) * sensor.width - 0.5
    rows = np.hstack([start, end, along, along]) * sensor.height - 0.5
    x, y = sensor.lens.undistort((columns - sensor.cx) / sensor.fx, (rows - sensor.cy) / sensor.fy)
    return np.stack([x, y, np.ones_like(x)])
