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


def window_any(mask: Array, radius: tuple[int, int]) -> Array:
    """Not zero where any of the window is set. Unlike `window_max`, a wide one takes no longer."""
    size = 2 * radius[0] + 1, 2 * radius[1] + 1
    return cv2.boxFilter(mask, -1, size, normalize=False, borderType=cv2.BORDER_CONSTANT)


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
