"""How much depth flickers while nothing moves."""

import math
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Depth

SETTLING = 6  # frames that a stream is given before it is measured


class Steadiness(NamedTuple):
    blinks: float  # pixels in 10,000 that are known, or unknown, for one frame only
    jitter: float  # millimetres: the median distance from the mean of the two frames around


class SteadinessMeter:
    """Takes consecutive frames, and holds only the last two."""

    def __init__(self) -> None:
        self._last: list[Depth] = []
        self._blinks: list[float] = []
        self._jitters: list[float] = []

    def add(self, depth: Depth) -> None:
        if len(self._last) == 2:
            before, middle = self._last
            is_known = np.isfinite(middle)
            blinks = (is_known != np.isfinite(before)) & (is_known != np.isfinite(depth))
            self._blinks.append(10_000 * float(blinks.mean()))
            gaps = np.abs(middle - (before + depth) / 2)
            if len(gaps := gaps[np.isfinite(gaps)]):
                self._jitters.append(1000 * float(np.median(gaps)))
        self._last = [*self._last[-1:], depth]

    def mean(self) -> Steadiness:
        return Steadiness(fmean(self._blinks), fmean(self._jitters or [math.nan]))


def steadiness(depths: Iterable[Depth]) -> Steadiness:
    meter = SteadinessMeter()
    for depth in depths:
        meter.add(depth)
    return meter.mean()
