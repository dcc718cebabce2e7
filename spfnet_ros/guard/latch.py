"""Keep the guard's gate from chattering, where a pixel's confidence hovers at the threshold."""

import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.runtime.bands import in_bands
from spfnet_ros.runtime.jit import Bytes, Floats, Ints, kernel
from spfnet_ros.runtime.scalars import NAN, at, is_known

_MARGIN = 0.5  # of the way from `min_confidence` to 1
_REACH = 2  # sensor pixels by which a new thing's outline may be moved


class Latch:
    """A pixel that the guard refused last time must be clearly sure, or pass once more.

    It only ever withholds, and never a pixel near a reading that is new.
    """

    def __init__(self) -> None:
        self._has_passed = np.empty((0, 0), np.uint8)  # in the footprint
        self.frames_seen: Array | None = None  # by each sensor pixel; None if the camera has moved

    def withhold(self, depth: Depth, confidence: Array, source: Array, threshold: float) -> None:
        """Make those pixels of `depth` unknown. `source` leads to the sensor's pixels."""
        if self.frames_seen is None or self._has_passed.shape != depth.shape:
            self._has_passed = np.isfinite(depth).view(np.uint8)
            return
        clearly_sure = threshold + _MARGIN * (1 - threshold)
        planes = confidence, source, self.frames_seen, self._has_passed, depth
        in_bands(_withhold, *depth.shape, clearly_sure, *planes)


@kernel
def _withhold(
    first: int,
    end: int,
    clearly_sure: float,
    confidence: Floats,
    source: Ints,
    frames_seen: Floats,
    has_passed: Bytes,
    depth: Floats,
) -> None:
    height, width = frames_seen.shape
    for y in range(first, end):
        for x in range(depth.shape[1]):
            passes, did_pass = is_known(at(depth, y, x)), at(has_passed, y, x) > 0
            if passes == did_pass:
                continue
            has_passed[y, x] = passes
            if passes and confidence[y, x] < clearly_sure:
                row, column = divmod(source[y, x], width)
                is_new = False
                for j in range(max(row - _REACH, 0), min(row + _REACH + 1, height)):
                    for i in range(max(column - _REACH, 0), min(column + _REACH + 1, width)):
                        is_new |= 0.0 < frames_seen[j, i] <= 1.0
                if not is_new:
                    depth[y, x] = NAN
