"""Planes with a border, so that a kernel can read a pixel's neighbours without any test.

All planes of the sensor have the same border. Kernels write only inside it.
"""

from typing import Any

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import inline
from spfnet_ros.compiled.scalars import INF, at, higher, lower
from spfnet_ros.compiled.vectors import least, load_square, maximum, minimum, zeros

BORDER = 8  # pixels: the longest look is along a steady slope


def plane_like(bordered: Array, outside: float, dtype: Any = np.float32) -> Array:
    """A plane whose border is `outside`. Its inside has yet to be written."""
    plane = np.empty(bordered.shape, dtype)
    plane[:BORDER] = plane[-BORDER:] = plane[:, :BORDER] = plane[:, -BORDER:] = outside
    return plane


def inside(bordered: Array) -> Array:
    return bordered[BORDER:-BORDER, BORDER:-BORDER]


@inline
def rows_of(bordered: Array) -> range:
    return range(np.uintp(BORDER), np.uintp(bordered.shape[0] - BORDER))


@inline
def columns_of(bordered: Array) -> range:
    """Unsigned, for the reason that `at` gives."""
    return range(np.uintp(BORDER), np.uintp(bordered.shape[1] - BORDER))


@inline
def extremes_near(image: Array, y: int, x: int, radius: int) -> tuple[float, float]:
    """The minimum and the maximum, skipping NaN. `radius` is at most BORDER."""
    if radius == 2:  # the usual one, which four squares cover
        lows, highs = zeros() + INF, zeros() - INF
        for corner in range(4):
            values = load_square(image, (y - 2 + corner // 2, x - 2 + corner % 2))
            lows, highs = minimum(values, lows), maximum(values, highs)
        return least(lows), -least(0.0 - highs)
    low, high = INF, -INF
    for row in range(y - radius, y + radius + 1):
        for column in range(x - radius, x + radius + 1):
            value = at(image, row, column)
            low, high = lower(low, value), higher(high, value)
    return low, high


@inline
def ring_min(image: Array, y: int, x: int) -> float:
    """The minimum over the 16 pixels that lie two steps away, skipping NaN."""
    low = INF
    for step in range(-2, 2):
        low = lower(lower(low, at(image, y - 2, x + step)), at(image, y + 2, x - step))
        low = lower(lower(low, at(image, y + step, x + 2)), at(image, y - step, x - 2))
    return low
