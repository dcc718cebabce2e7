"""Arithmetic for kernels. A call to the C library would keep a loop from being vectorised."""

import math
from typing import Any

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.jit import inline

INF, NAN = math.inf, math.nan

_LN_2 = math.log(2)
_LN_2_HIGH = 0.693359375  # has so few bits that its product with an exponent is exact
_LN_2_LOW = _LN_2 - _LN_2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it to a float32 leaves the nearest integer in the lowest bits
_LARGEST_EXPONENT = 60.0  # products of such powers are never denormal, which would be slow


@inline
def at(image: Array, y: int, x: int) -> Any:
    """`image[y, x]` without the test for a negative index, which keeps a loop from vectorising."""
    return image[np.uintp(y), np.uintp(x)]


@inline
def as_float(number: int) -> Any:
    """Arithmetic of an integer with a float32 would be done in float64."""
    return np.float32(number)


@inline
def is_known(value: float) -> bool:
    return value == value


@inline
def known_or(value: float, otherwise: float) -> float:
    return value if value == value else otherwise


@inline
def lower(value: float, other: float) -> float:
    """The minimum. An `other` that is NaN is skipped."""
    return other if other < value else value


@inline
def higher(value: float, other: float) -> float:
    """The maximum. An `other` that is NaN is skipped."""
    return other if other > value else value


@inline
def clamp(value: float, low: float, high: float) -> float:
    return lower(higher(value, low), high)


@inline
def lerp(start: float, end: float, share: float) -> float:
    return start + share * (end - start)


@inline
def exp(value: float) -> Any:
    """A power of two, times the Taylor series of what is left. Right to 2e-7."""
    value = clamp(value, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
    rounded = np.float32(value * (1.0 / _LN_2) + _ROUNDER)
    twos = rounded - _ROUNDER
    rest = value - twos * _LN_2_HIGH - twos * _LN_2_LOW
    series = 1 / 24 + rest * (1 / 120 + rest * (1 / 720))
    series = 1.0 + rest * (1.0 + rest * (1 / 2 + rest * (1 / 6 + rest * series)))
    return series * np.int32((rounded.view(np.int32) + 127) << 23).view(np.float32)


@inline
def sigmoid(odds: float) -> float:
    return 1.0 / (1.0 + exp(-odds))


@inline
def places_of(mask: Array, places: Array) -> int:
    """Fill `places` with the indices at which the row `mask` is set, and return how many.

    A loop over them is faster than one that tests each pixel, whose branch the CPU would misjudge.
    """
    count = np.uintp(0)
    for x in range(len(mask)):
        places[count] = x
        count += np.uintp(mask[x] > 0)
    return int(count)
