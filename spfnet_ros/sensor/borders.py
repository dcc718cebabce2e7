"""Planes with a border, so that a kernel can read a pixel's neighbours without any test.

Kernels take them flat. One step along a row is then 1, and one down a column is the `stride`, so
the same code serves both axes.
"""

import cv2

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.jit import inline

BORDER = 10  # pixels: the longest look is along a steady slope


def bordered(image: Array, outside: float) -> Array:
    return cv2.copyMakeBorder(image, *(BORDER,) * 4, cv2.BORDER_CONSTANT, value=(outside,))


def inside(plane: Array) -> Array:
    return plane[BORDER:-BORDER, BORDER:-BORDER]


@inline
def pixels_of(plane: Array, stride: int) -> range:
    """The image's pixels in a flat plane. The border between two rows is among them."""
    return range(BORDER * stride + BORDER, len(plane) - BORDER * stride - BORDER)
