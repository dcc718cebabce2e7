"""Equals `stages.filter.holes`."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import Bytes, Bytes1, Pair, kernel
from spfnet_ros.compiled.scalars import flag
from spfnet_ros.compiled.sensor.borders import BORDER, plane_like
from spfnet_ros.stages.filter.holes import WINDING_ALLOWANCE


def large_holes(missing: Array, max_hole: int) -> Array:
    """Both are bordered uint8 masks: the missing pixels, and those of them in no small hole."""
    large = _on_long_paths_down(missing, max_hole, leans=(-1, 0, 1))
    across = _on_long_paths_down(cv2.transpose(missing), max_hole, leans=(0,))
    return cv2.bitwise_or(large, cv2.transpose(across))


def _on_long_paths_down(missing: Array, max_hole: int, leans: tuple[int, ...]) -> Array:
    is_long = np.zeros_like(missing)
    above, below = (plane_like(missing, 0, np.uint8) for _ in range(2))
    straight = [((lean, lean), max_hole) for lean in leans]
    for (left, right), limit in (*straight, ((-1, 1), WINDING_ALLOWANCE * max_hole)):
        _path_lengths(missing, (left, right), -1, limit, above)
        _path_lengths(missing, (-left, -right), 1, limit, below)
        _mark_long(above.ravel(), below.ravel(), limit + 1, is_long.ravel())
    return is_long


@kernel
def _path_lengths(missing: Bytes, leans: Pair, direction: int, limit: int, length: Bytes) -> None:
    """Count the pixels, up to `limit` + 1, on the longest path that goes up (-1) or down (1).

    Each step may lean sideways by either of `leans`, or by their mean.
    """
    rows, width, most = len(missing), missing.shape[1] - 2 * BORDER, np.uint8(limit + 1)
    for count in range(BORDER, rows - BORDER):
        y = count if direction < 0 else rows - 1 - count
        ahead, own, is_missing = length[y + direction], length[y, BORDER:], missing[y, BORDER:]
        left, right = ahead[BORDER + leans[0] :], ahead[BORDER + leans[1] :]
        middle = ahead[BORDER + (leans[0] + leans[1]) // 2 :]
        for x in range(width):
            longest = np.uint8(max(max(left[x], right[x]), middle[x]) + 1)
            own[x] = np.uint8(min(longest, most) * is_missing[x])


@kernel
def _mark_long(above: Bytes1, below: Bytes1, most: int, is_long: Bytes1) -> None:
    for pixel in range(len(is_long)):
        is_long[pixel] |= flag(1, np.uint8(above[pixel] + below[pixel]) > np.uint8(most))
