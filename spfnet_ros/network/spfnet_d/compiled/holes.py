"""The twin of `tensor_ops.fill_holes`."""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.bands import in_bands
from spfnet_ros.runtime.jit import Floats, inline, kernel
from spfnet_ros.runtime.scalars import NAN, is_known, known_or, lerp


def fill_holes(image: Array) -> Array:
    if image.size == 1:
        return np.nan_to_num(image)
    coarse = np.empty([(extent + 1) // 2 for extent in image.shape], np.float32)
    if sum(in_bands(_halve, len(coarse), 2 * image.shape[1], image, coarse)):
        coarse = fill_holes(coarse)
    filled = np.empty_like(image)
    in_bands(_fill, *image.shape, image, coarse, filled)
    return filled


@inline
def _mean_of_known(a: float, b: float, c: float, d: float) -> float:
    count = (1.0 if is_known(a) else 0.0) + (1.0 if is_known(b) else 0.0)
    count += (1.0 if is_known(c) else 0.0) + (1.0 if is_known(d) else 0.0)
    return (known_or(a, 0.0) + known_or(b, 0.0) + known_or(c, 0.0) + known_or(d, 0.0)) / count


@kernel
def _halve(first: int, end: int, image: Floats, coarse: Floats) -> bool:
    """Return whether these rows of `coarse` have a hole."""
    (height, width), has_hole = image.shape, False
    for y in range(first, end):
        # To count an odd last row twice leaves the mean as it is.
        above, below, row = image[2 * y], image[min(2 * y + 1, height - 1)], coarse[y]
        for x in range(width // 2):
            row[x] = _mean_of_known(above[2 * x], above[2 * x + 1], below[2 * x], below[2 * x + 1])
        if width % 2:
            row[-1] = _mean_of_known(above[-1], NAN, below[-1], NAN)
        for x in range(len(row)):
            has_hole |= not is_known(row[x])
    return has_hole


@kernel
def _fill(first: int, end: int, image: Floats, coarse: Floats, filled: Floats) -> None:
    rows, columns = coarse.shape
    blended, enlarged = np.empty(columns + 2, np.float32), np.empty(2 * columns, np.float32)
    for y in range(first, end):
        own, other = coarse[y // 2], coarse[min(max(y // 2 + 2 * (y % 2) - 1, 0), rows - 1)]
        for x in range(columns):
            blended[x + 1] = lerp(own[x], other[x], 0.25)
        blended[0], blended[-1] = blended[1], blended[-2]
        for x in range(columns):
            enlarged[2 * x] = lerp(blended[x + 1], blended[x], 0.25)
            enlarged[2 * x + 1] = lerp(blended[x + 1], blended[x + 2], 0.25)
        for x in range(image.shape[1]):
            filled[y, x] = known_or(image[y, x], enlarged[x])
