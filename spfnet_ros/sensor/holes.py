"""Tell small holes, which may be filled, from large ones, which stay unknown."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Readings
from spfnet_ros.runtime.jit import Bytes1, Floats, Ints1, kernel


class SmallHoles(NamedTuple):
    pixels: Array  # their row-major numbers in the sensor's image
    labels: Array  # for each of those, the number of its hole


def find_small_holes(readings: Readings, max_hole: int) -> SmallHoles:
    """Holes that fit into a square of `max_hole` pixels, and hold no too-near or too-far reading.

    A long, thin hole is not small: it may be a black pole that returned no light.
    """
    missing = ~np.isfinite(readings)
    count, labels = cv2.connectedComponents(missing.view(np.uint8))
    pixels = np.flatnonzero(missing).astype(np.int32)
    labels, is_small = np.asarray(labels, np.int32).take(pixels), np.ones(count, np.uint8)
    _rule_out(readings, pixels, labels, max_hole, is_small)
    is_in_a_small_one = is_small.view(bool).take(labels)
    return SmallHoles(pixels[is_in_a_small_one], labels[is_in_a_small_one])


@kernel
def _rule_out(
    readings: Floats, pixels: Ints1, labels: Ints1, max_hole: int, is_small: Bytes1
) -> None:
    """OpenCV's own statistics of the holes take six times as long as finding them."""
    tops, lefts = np.full(len(is_small), len(readings)), np.full(len(is_small), readings.shape[1])
    rights = np.zeros(len(is_small), np.intp)
    for number, hole in enumerate(labels):
        if is_small[hole]:
            y, x = divmod(pixels[number], readings.shape[1])
            tops[hole], lefts[hole] = min(tops[hole], y), min(lefts[hole], x)
            rights[hole] = max(rights[hole], x)
            side = 1 + max(y - tops[hole], rights[hole] - lefts[hole])
            is_small[hole] = side <= max_hole and not np.isinf(readings[y, x])
