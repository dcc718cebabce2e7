"""How noisy the readings are, from place to place."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Readings, size_of
from spfnet_ros.runtime.jit import Floats1, kernel

NOISE_STEP = 4.0  # deviations. Noise hardly ever makes a step this large.
MOST_NOISE = 0.03  # share of depth. What looks like more may be a mesh or foliage.

_WINDOW = 17, 17  # pixels: so wide that it has a value at edges too
# Second differences along both axes cancel planes, soft ramps and upright edges (Immerkaer, CVIU
# 1996). The whole mask has a norm of 1.
_BEND = np.array([1, -2, 1]) / np.sqrt(6)
_LARGEST_RANGE = 0.15  # share of depth, within 3x3 pixels. Anything larger is an edge.
_SAMPLED = 20_000  # readings, for the typical noise
_MEAN_ROOT = 0.822  # of the size of a normal variable. A mean of roots makes little of outliers.


def typical_noise(readings: Readings) -> Array:
    """The local deviation as a share of depth."""
    stride = max(1, round((readings.size / _SAMPLED) ** 0.5))
    bends = _roots_of_bends(np.ascontiguousarray(readings[::stride, ::stride]))
    total, count = (cv2.blur(plane, _WINDOW) for plane in bends)
    noise = np.square(total / (_MEAN_ROOT * count + np.float32(1e-3))).clip(max=MOST_NOISE)
    return cv2.resize(noise, size_of(readings), interpolation=cv2.INTER_NEAREST)


def _roots_of_bends(depth: Array) -> tuple[Array, Array]:
    """Also return where they count, as 1 and 0."""
    roots, counts = cv2.sepFilter2D(depth, -1, _BEND, _BEND), np.empty_like(depth)
    ranges = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    _take_roots(depth.ravel(), ranges.ravel(), roots.ravel(), counts.ravel())
    return roots, counts


@kernel
def _take_roots(depth: Floats1, ranges: Floats1, bends: Floats1, counts: Floats1) -> None:
    for pixel in range(len(depth)):
        bend = abs(bends[pixel]) / depth[pixel]
        is_counted = (bend >= 0.0) & (ranges[pixel] < _LARGEST_RANGE * depth[pixel])
        bends[pixel] = np.sqrt(bend) if is_counted else 0.0
        counts[pixel] = 1.0 if is_counted else 0.0
