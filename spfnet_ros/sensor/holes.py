"""Tell small holes, which may be filled, from large ones, which stay unknown."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Readings


class SmallHoles(NamedTuple):
    pixels: Array  # their row-major numbers in the sensor's image
    labels: Array  # for each of those, the number of its hole


def find_small_holes(readings: Readings, max_hole: int) -> SmallHoles:
    """Holes that fit into a square of `max_hole` pixels, and hold no too-near or too-far reading.

    A long, thin hole is not small: it may be a black pole that returned no light.
    """
    missing = ~np.isfinite(readings)
    _, labels, facts, _ = cv2.connectedComponentsWithStats(missing.view(np.uint8))
    is_small = facts[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) <= max_hole
    pixels = np.flatnonzero(missing)
    labels = labels.take(pixels)
    is_small[labels[np.isinf(readings.take(pixels))]] = False
    is_in_a_small_one = is_small[labels]
    return SmallHoles(pixels[is_in_a_small_one], labels[is_in_a_small_one])
