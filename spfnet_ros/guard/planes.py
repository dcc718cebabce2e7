"""The planes of a result: what the guard has passed, the marks of the range, and any guesses."""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, Readings
from spfnet_ros.guard.completion import complete
from spfnet_ros.runtime.bands import in_bands
from spfnet_ros.runtime.jit import Bytes3, Floats, Floats1, Ints, kernel
from spfnet_ros.runtime.scalars import NAN, is_known
from spfnet_ros.settings import Settings
from spfnet_ros.view.footprint import Footprint


class Planes(NamedTuple):
    """The fields of the same names in `Result`."""

    depth: Depth
    confidence: Array
    too_near: Array
    too_far: Array
    filled: Array

    def padded(self, footprint: Footprint) -> "Planes":
        masks = (footprint.padded(mask.view(np.uint8), 0).view(bool) for mask in self[2:])
        return Planes(footprint.padded(self.depth, NAN), footprint.padded(self[1], 0), *masks)

    def completed(self, color: Color) -> "Planes":
        """Guess every pixel that has neither depth nor a mark. Its confidence stays 0."""
        is_open = np.isnan(self.depth) & ~self.too_near & ~self.too_far
        depth = np.where(is_open, complete(self.depth, color), self.depth)
        return self._replace(depth=depth, filled=self.filled | (is_open & ~np.isnan(depth)))


def unmarked(depth: Depth, confidence: Array, measured: Depth) -> Planes:
    """For `filter` false, which knows no range. `measured` is the registered sensor."""
    is_kept = ~np.isnan(depth)
    too_near, too_far = np.zeros((2, *depth.shape), bool)
    return Planes(depth, confidence * is_kept, too_near, too_far, is_kept & np.isnan(measured))


def within_range(
    depth: Depth,
    confidence: Array,
    measured: Depth,
    readings: Readings,
    source: Array,
    settings: Settings,
) -> Planes:
    """Turn what lies out of range into marks, in place. `source` leads to `readings`."""
    masks, limits = np.empty((3, *depth.shape), np.uint8), (settings.min_range, settings.max_range)
    has_marks = ((readings < limits[0]) | (readings > limits[1])).any()
    marked = readings.ravel() if has_marks else np.empty(0, np.float32)
    planes = depth, confidence, measured, marked, source
    in_bands(_mark, *depth.shape, *planes, *limits, masks)
    return Planes(depth, confidence, *masks.view(bool))


@kernel
def _mark(
    first: int,
    end: int,
    depth: Floats,
    confidence: Floats,
    measured: Floats,
    readings: Floats1,
    source: Ints,
    min_range: float,
    max_range: float,
    masks: Bytes3,
) -> None:
    """A near thing's outline may reach over a too-far reading, but nothing hides a too-near one."""
    own_readings = np.full(depth.shape[1], NAN, np.float32)
    for y in range(first, end):
        row, sureness, seen = depth[y], confidence[y], source[y]
        # A loop that gathers is not vectorised, so it does nothing else.
        for x in range(len(row) if len(readings) else 0):
            own_readings[x] = readings[np.uintp(seen[x])] if seen[x] < len(readings) else NAN
        too_near, too_far, filled = masks[0, y], masks[1, y], masks[2, y]
        for x in range(len(row)):
            reading, metres = own_readings[x], row[x]
            is_near = (reading < min_range) | (metres < min_range)
            is_kept = (metres <= max_range) & ~is_near
            is_far = (reading > max_range) | (metres > max_range)
            too_near[x], too_far[x] = is_near, is_far & ~is_near & ~is_kept
            row[x] = metres if is_kept else NAN
        for x in range(len(row)):
            filled[x] = is_known(row[x]) & ~is_known(measured[y, x])
            sureness[x] = sureness[x] if is_known(row[x]) else 0.0
