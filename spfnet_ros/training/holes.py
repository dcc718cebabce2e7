"""The ways in which real depth images lack readings. The truth stays known behind each."""

import cv2
import numpy as np
from numpy.random import Generator

from spfnet_ros.arrays import Array, Size, size_of
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.randomness import log_uniform, smooth_noise
from spfnet_ros.simulation.resampling import resize_nearest

_MOST_MISSING = 0.9  # share of a sample


def random_holes(scene: Scene, sensor: Size, random: Generator) -> Array:
    """A mask at the scene's size, in whole sensor pixels, with one or two kinds of hole."""
    color = cv2.resize(scene.color, sensor, interpolation=cv2.INTER_AREA)
    log_depth = np.log(np.nan_to_num(resize_nearest(scene.depth, sensor), nan=1.0))
    kinds = _blobs, _blobs, _dark_parts, _far_parts, _steep_parts, _rims, _rims, _beyond_the_view
    holes = np.zeros(log_depth.shape, bool)
    for _ in range(random.integers(1, 3)):
        # Each kind ranks the pixels, and the highest are lost. Noise frays the border.
        risk = kinds[random.integers(len(kinds))](color, log_depth, random)
        noise = random.standard_normal(risk.shape, dtype=np.float32)
        risk = risk + (risk.std() * log_uniform(random, 0.005, 0.3) + 1e-6) * noise
        more = holes | (risk > np.quantile(risk, 1 - log_uniform(random, 0.04, 0.6)))
        holes = more if more.mean() < _MOST_MISSING else holes
    return resize_nearest(holes, size_of(scene.depth))


def random_cracks(size: Size, random: Generator) -> Array:
    """The curved lattice that a driver leaves when it moves each reading to just one pixel."""
    columns, rows = (np.arange(extent + 1, dtype=np.float32) for extent in size)
    cracks, density = np.zeros(size[::-1], bool), log_uniform(random, 0.04, 0.4)
    for axis, along in enumerate((rows[:, None], columns)):
        bends = (
            smooth_noise((len(columns), len(rows)), 2, random) * size[0] * random.uniform(0, 0.3)
        )
        lines = np.floor(density * random.uniform(0.5, 1) * (along + bends))
        cracks |= np.diff(lines, axis=axis)[: size[1], : size[0]] != 0
    return cracks


def _blobs(color: Array, log_depth: Array, random: Generator) -> Array:
    return smooth_noise(size_of(log_depth), int(log_uniform(random, 3, 30)), random)


def _dark_parts(color: Array, log_depth: Array, random: Generator) -> Array:
    """They return too little light, the more so if they are far."""
    return np.asarray(random.uniform(0, 2) * log_depth - np.log(color.mean(2) + 8), np.float32)


def _far_parts(color: Array, log_depth: Array, random: Generator) -> Array:
    return log_depth


def _steep_parts(color: Array, log_depth: Array, random: Generator) -> Array:
    return np.log(_steps(log_depth) + 1e-3)


def _rims(color: Array, log_depth: Array, random: Generator) -> Array:
    """A camera's own filter takes a band along each outline."""
    is_inside = (_steps(log_depth) < log_uniform(random, 0.03, 0.2)).view(np.uint8)
    distance = cv2.distanceTransform(is_inside, cv2.DIST_L2, 3).clip(max=10)
    return np.asarray(0.7 * smooth_noise(size_of(log_depth), 6, random) - distance)


def _beyond_the_view(color: Array, log_depth: Array, random: Generator) -> Array:
    return np.asarray(np.tensordot(random.normal(size=2), np.indices(log_depth.shape), 1), "f4")


def _steps(log_depth: Array) -> Array:
    return cv2.morphologyEx(log_depth, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
