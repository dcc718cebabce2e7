"""Equals `stages.filter.zigzags`."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import Bytes, Floats, inline, kernel
from spfnet_ros.compiled.scalars import at, flag, higher, is_known, lower
from spfnet_ros.compiled.sensor.borders import columns_of, inside, rows_of
from spfnet_ros.stages.filter.surfaces import NOISY, OBSERVED
from spfnet_ros.stages.filter.zigzags import LARGEST_TURN, LEAST_MEAN_TURN, WINDOW


def mark_zigzags(level: Array, missing: Array, kind: Array) -> None:
    """All are bordered, and `level` is log depth."""
    peaks, pits = np.empty_like(level), np.empty_like(level)
    _measure_turns(level, peaks, pits)
    for turns in map(inside, (peaks, pits)):
        cv2.blur(turns, (WINDOW, WINDOW), turns, borderType=cv2.BORDER_REPLICATE)
    _mark(peaks, pits, missing, kind)


@inline
def _turn(first: float, second: float) -> float:
    """How far both steps are above zero."""
    both = lower(first, second) if is_known(second) else 0.0
    return lower(higher(0.0, both), LARGEST_TURN)


@kernel
def _measure_turns(level: Floats, peaks: Floats, pits: Floats) -> None:
    for y in rows_of(level):
        for x in columns_of(level):
            own = level[y, x]
            left, right = at(level, y, x - 1) - own, at(level, y, x + 1) - own
            above, below = at(level, y - 1, x) - own, at(level, y + 1, x) - own
            peaks[y, x] = _turn(left, right) + _turn(above, below)
            pits[y, x] = _turn(-left, -right) + _turn(-above, -below)


@kernel
def _mark(peaks: Floats, pits: Floats, missing: Bytes, kind: Bytes) -> None:
    for y in rows_of(kind):
        for x in columns_of(kind):
            is_noisy = lower(peaks[y, x], pits[y, x]) > LEAST_MEAN_TURN
            kind[y, x] |= flag(NOISY | OBSERVED, is_noisy & (missing[y, x] == 0))
