"""Random numbers and fields."""

import math

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Size


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def smooth_noise(size: Size, cells: int, random: np.random.Generator) -> Array:
    """A float32 field of about unit deviation, with `cells` independent values along each side."""
    noise = random.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
