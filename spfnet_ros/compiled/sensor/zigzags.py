"""Equals `stages.filter.zigzags`."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import Bytes, Floats, inline, kernel
from spfnet_ros.compiled.scalars import at, flag, higher, is_known, log, lower
from spfnet_ros.compiled.sensor.borders import columns_of, extremes_near, inside, rows_of
from spfnet_ros.stages.filter.surfaces import NOISY, OBSERVED
from spfnet_ros.stages.filter.zigzags import HIGHEST_ZIGZAG, LARGEST_TURN, LEAST_MEAN_TURN, WINDOW


def mark_zigzags(level: Array, readings: Array, kind: Array) -> None:
    """All are bordered. `level` is log depth without speckles, and `readings` metres with them."""
    peaks, pits = np.empty_like(level), np.empty_like(level)
    _measure_turns(level, peaks, pits)
    for turns in map(inside, (peaks, pits)):
        cv2.blur(turns, (WINDOW, WINDOW), turns, borderType=cv2.BORDER_REPLICATE)
    _mark(peaks, pits, level, readings, kind)


@inline
def _turn(first: float, second: float) -> float:
    """How far both steps are above zero."""
    both = lower(first, second) if is_known(second) else 0.0
    return lower(higher(0.0, both), LARGEST_TURN) if both < HIGHEST_ZIGZAG else 0.0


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
def _mark(peaks: Floats, pits: Floats, level: Floats, readings: Floats, kind: Bytes) -> None:
    for y in rows_of(kind):
        has_speckle = False
        for x in columns_of(kind):
            is_noisy = lower(peaks[y, x], pits[y, x]) > LEAST_MEAN_TURN
            is_kept, is_read = is_known(level[y, x]), is_known(readings[y, x])
            kind[y, x] |= flag(NOISY, is_noisy & is_kept)
            has_speckle |= is_noisy & is_read & (not is_kept)
        if not has_speckle:
            continue
        for x in columns_of(kind):
            is_speckle = is_known(readings[y, x]) and not is_known(level[y, x])
            if is_speckle and lower(peaks[y, x], pits[y, x]) > LEAST_MEAN_TURN:
                height = extremes_near(level, y, x, 1)[0] - log(readings[y, x])
                kind[y, x] |= flag(NOISY | OBSERVED, height < HIGHEST_ZIGZAG)
