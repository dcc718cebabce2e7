"""Drop readings that lie far outside all their neighbours. Milder ones are left to the network."""

import numpy as np

from spfnet_ros.arrays import Array, Readings
from spfnet_ros.runtime.jit import Floats1, inline, kernel
from spfnet_ros.runtime.scalars import INF, NAN, higher, is_known, lower
from spfnet_ros.sensor.borders import bordered, moved, pixels_where

LIKE_READINGS = 0.05  # share of depth within which two readings across a gap belong together

_RATIO = 1.5  # beyond all its neighbours by this factor, a reading is a speckle
_RATIO_ON_A_SURFACE = 1.1  # or by this one, if the neighbours are within it of each other
_LEAST_NEIGHBOURS = 3


def finite_readings(readings: Readings) -> Array:
    """A bordered plane of metres, with NaN for the two infinities as well."""
    depth = bordered(readings, NAN)
    depth[np.isinf(depth)] = NAN
    return depth


def without_speckles(depth: Array, keeps_near_ones: bool) -> Array:
    """Both planes are bordered."""
    kept = depth.copy()
    _remove_speckles(depth.ravel(), depth.shape[1], keeps_near_ones, kept.ravel())
    return kept


@inline
def _has_a_like(depth: Array, pixel: int, stride: int) -> bool:
    """A wire that the sensor hits only now and then has a like reading two pixels on."""
    for dy in range(-2, 3):
        for dx in range(-2, 3):
            other = depth[pixel + dy * stride + dx]
            if (dx or dy) and abs(other / depth[pixel] - 1.0) < LIKE_READINGS:
                return True
    return False


@kernel
def _remove_speckles(depth: Floats1, stride: int, keeps_near_ones: bool, kept: Floats1) -> None:
    is_apart = np.zeros(len(depth), np.uint8)
    flags, owns = moved(is_apart, stride, 0), moved(depth, stride, 0)
    lefts, aboves = moved(depth, stride, -1), moved(depth, stride, -stride)
    for n in range(len(flags)):
        limit = LIKE_READINGS * owns[n]
        has_a_like = (abs(lefts[n] - owns[n]) < limit) | (abs(aboves[n] - owns[n]) < limit)
        flags[n] = is_known(owns[n]) & ~has_a_like
    for pixel in pixels_where(is_apart):
        own = depth[pixel]
        nearest, farthest, count = INF, 0.0, 0
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                other = depth[pixel + dy * stride + dx]
                if (dx or dy) and is_known(other):
                    nearest, farthest = lower(nearest, other), higher(farthest, other)
                    count += 1
        if count < _LEAST_NEIGHBOURS:
            continue
        limit = _RATIO_ON_A_SURFACE if farthest < nearest * _RATIO_ON_A_SURFACE else _RATIO
        is_too_near = not keeps_near_ones and own * limit < nearest
        if own > farthest * limit or (is_too_near and not _has_a_like(depth, pixel, stride)):
            kept[pixel] = NAN
