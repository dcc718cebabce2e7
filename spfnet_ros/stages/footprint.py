"""The part of the output that has readings. A sensor often sees less than the colour camera."""

import math
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import Array, Size, size_of
from spfnet_ros.stages.kernels.windows import Scale

_MARGIN = 4  # sensor pixels: an outline may grow by two, and the filter looks beyond that
_STEP = 16  # output pixels: the network's coarsest features then lie as in the whole image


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


def find_footprint(source: Array, nothing: int, scale: Scale) -> Footprint:
    """`source` is that of `Sightlines`, with `nothing` where a pixel sees no sensor pixel."""
    whole, spans, is_seen = size_of(source), [], source < nothing
    for axis, extent, ratio in zip((0, 1), whole, scale, strict=True):
        seen = np.flatnonzero(is_seen.any(axis))
        if not len(seen):
            return Footprint.everything(whole)
        margin = _MARGIN * max(ratio, 1)
        first = _STEP * math.floor((seen[0] - margin) / _STEP)
        end = _STEP * math.ceil((seen[-1] + 1 + margin) / _STEP)
        spans.append((max(first, 0), min(end, extent)))
    (left, right), (top, bottom) = spans
    return Footprint(whole, (left, top), (right - left, bottom - top))
