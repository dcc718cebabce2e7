"""Planes with a border, so that a kernel can read a pixel's neighbours without any test.

Kernels take them flat. One step along a row is then 1, and one down a column is the `stride`, so
the same code serves both axes.
"""

import cv2
import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.jit import part
from spfnet_ros.runtime.scalars import places_of

BORDER = 10  # pixels: the longest look is over three readings, each past two dropouts


def bordered(image: Array, outside: float) -> Array:
    return cv2.copyMakeBorder(image, *(BORDER,) * 4, cv2.BORDER_CONSTANT, value=(outside,))


def inside(plane: Array) -> Array:
    return plane[BORDER:-BORDER, BORDER:-BORDER]


@part
def moved(plane: Array, stride: int, offset: int) -> Array:
    """For each pixel of the image, the value `offset` further on in the flat plane.

    The border between two rows is among them. A loop over such slices is vectorised.
    """
    start = BORDER * stride + BORDER
    return plane[start + offset : len(plane) - start + offset]


@part
def pixels_where(mask: Array) -> Array:
    """Most pixels need no work. A vectorised loop finds the others, and this lists them."""
    places = np.empty(len(mask), np.intp)
    return places[: places_of(mask, places)]
