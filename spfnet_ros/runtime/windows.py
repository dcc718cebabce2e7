"""Sliding windows on NumPy images, through OpenCV. Radii and sizes are (x, y)."""

import math
from functools import lru_cache

import cv2
import numpy as np

from spfnet_ros.arrays import Array


def window_min(image: Array, radius: tuple[int, int]) -> Array:
    """The image must hold no NaN. On a uint8 mask, this tells where the whole window is set."""
    return cv2.erode(image, _rectangle(radius))


def window_max(image: Array, radius: tuple[int, int]) -> Array:
    """The image must hold no NaN. On a uint8 mask, this tells where any of the window is set."""
    return cv2.dilate(image, _rectangle(radius))


def fits_a_window(mask: Array, width: int, height: int) -> Array:
    """The parts of a bool mask that such a window fits into. It goes on beyond the image."""

    def any_within(image: Array, anchor: tuple[int, int]) -> Array:
        """Unlike `window_max`, a wide window takes no longer."""
        size, border = (width, height), cv2.BORDER_CONSTANT
        return cv2.boxFilter(image, -1, size, anchor=anchor, normalize=False, borderType=border)

    rest = cv2.copyMakeBorder((~mask).view(np.uint8), height, 0, width, 0, cv2.BORDER_CONSTANT)
    is_first_corner = (any_within(rest, (0, 0)) == 0).view(np.uint8)
    return np.asarray(any_within(is_first_corner, (width - 1, height - 1))[height:, width:] > 0)


def box_blur(image: Array, size: tuple[float, float], out: Array | None = None) -> Array:
    across, down = map(_box, size)
    return cv2.sepFilter2D(image, -1, across, down, out, borderType=cv2.BORDER_REPLICATE)


def _rectangle(radius: tuple[int, int]) -> Array:
    return np.ones((2 * radius[1] + 1, 2 * radius[0] + 1), np.uint8)


@lru_cache(maxsize=32)
def _box(side: float) -> Array:
    """Weights of a centred box that covers only a part of its two end pixels."""
    reach = math.ceil((max(side, 1) - 1) / 2)
    weights = np.ones(2 * reach + 1, np.float32)
    weights[[0, -1]] = (side - (2 * reach - 1)) / 2
    return weights / weights.sum()
