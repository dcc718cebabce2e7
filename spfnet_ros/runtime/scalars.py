"""Arithmetic for kernels. A call to the C library would keep a loop from being vectorised."""

import math
from typing import Any

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.jit import inline

INF, NAN = math.inf, math.nan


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
def places_of(mask: Array, places: Array) -> int:
    """Fill `places` with the indices at which the row `mask` is set, and return how many.

    A loop over them is faster than one that tests each pixel, whose branch the CPU would misjudge.
    """
    count = np.uintp(0)
    for x in range(len(mask)):
        places[count] = x
        count += np.uintp(mask[x] > 0)
    return int(count)
