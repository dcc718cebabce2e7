"""How much depth flickers while nothing moves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Depth

SETTLING = 6  # frames that a stream is given before it is measured


class Steadiness(NamedTuple):
    blinks: float  # pixels in 10,000 that are known, or unknown, for one frame only
    jitter: float  # millimetres: the median distance from the mean of the two frames around


def steadiness(depths: Sequence[Depth]) -> Steadiness:
    """Of consecutive frames."""
    frames = np.array(depths)
    is_known = np.isfinite(frames)
    blinks = (is_known[1:-1] != is_known[:-2]) & (is_known[1:-1] != is_known[2:])
    gaps = np.abs(frames[1:-1] - (frames[:-2] + frames[2:]) / 2)
    gaps = gaps[np.isfinite(gaps)]
    jitter = 1000 * float(np.median(gaps)) if len(gaps) else math.nan
    return Steadiness(10_000 * float(blinks.mean()), jitter)
