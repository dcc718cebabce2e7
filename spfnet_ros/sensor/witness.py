"""Tell the costmap which readings to believe: those that chance cannot explain.

A reading on a surface is believed. Any other needs like readings round it, in this frame and the
last. One is enough, unless the frame has so many wild readings that some would agree by chance.
"""

import numpy as np
from scipy.special import pdtrc

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.jit import Floats1, Ints1, kernel
from spfnet_ros.sensor.borders import inside, moved
from spfnet_ros.sensor.speckles import LIKE_READINGS

_ON_A_SURFACE = 4  # of its eight neighbours
_REACH = 3  # pixels: a wire may be hit only at every third
_RISK = 0.002  # wild readings that are believed in a frame, on average


class Witness:
    """Follows one camera."""

    def __init__(self) -> None:
        self._earlier = np.empty((0, 0), np.float32)  # the last frame's doubtful readings

    def believed(self, depth: Array) -> Array:
        """Both planes are bordered metres, with NaN for no reading."""
        neighbours, stride = np.zeros(depth.shape, np.int32), depth.shape[1]
        _count_neighbours(depth.ravel(), stride, neighbours.ravel())
        doubtful = np.where(neighbours < _ON_A_SURFACE, depth, np.float32(np.nan))
        pixels = np.flatnonzero(doubtful == doubtful).astype(np.int32)
        # A surface that it touches counts once. Each reading is about to count itself, too.
        own, likes = doubtful.take(pixels), np.minimum(neighbours.take(pixels), 1) - 1
        for plane in (doubtful, self._earlier):
            if plane.shape == depth.shape:
                _count_likes(plane.ravel(), stride, pixels, own, likes)
        self._earlier, believed = doubtful, depth.copy()
        believed.put(pixels[likes < _likes_needed(own[likes == 0], inside(depth).size)], np.nan)
        return believed


def _likes_needed(lone: Array, area: int) -> int:
    """`lone` are the readings that have no like one at all, in an image of `area` pixels."""
    if not len(lone):
        return 1
    # Two wild readings are most often alike where they crowd. A few say nothing of where that is.
    bands = np.rint(np.log(lone) / (2 * LIKE_READINGS))
    in_fullest = np.unique(bands, return_counts=True)[1].max()
    likeness = max((in_fullest - 1) / len(lone), 2 * LIKE_READINGS)
    places = 2 * (2 * _REACH + 1) ** 2
    chance_of_more = pdtrc(np.arange(places), places * likeness * len(lone) / area)  # Poisson's
    return 1 + int(np.count_nonzero(len(lone) * chance_of_more > _RISK))


@kernel
def _count_neighbours(depth: Floats1, stride: int, neighbours: Ints1) -> None:
    """Those that are like a reading, or between which it lies as on a plane, however steep."""
    owns, counts = moved(depth, stride, 0), moved(neighbours, stride, 0)
    for along in (1, stride - 1, stride, stride + 1):
        before, after = moved(depth, stride, -along), moved(depth, stride, along)
        for n in range(len(owns)):
            own, limit = owns[n], LIKE_READINGS * owns[n]
            alike = (abs(before[n] - own) < limit) + (abs(after[n] - own) < limit)
            between = 2.0 * before[n] * after[n] / (before[n] + after[n])
            counts[n] += 2 if abs(between - own) < limit else alike


@kernel
def _count_likes(plane: Floats1, stride: int, pixels: Ints1, own: Floats1, likes: Ints1) -> None:
    for number, pixel in enumerate(pixels):
        for row in range(pixel - _REACH * stride, pixel + _REACH * stride + 1, stride):
            for other in range(row - _REACH, row + _REACH + 1):
                likes[number] += abs(plane[other] - own[number]) < LIKE_READINGS * own[number]
