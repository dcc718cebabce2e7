"""Spoil a clean scene in a random way, so that one network serves sensors it has never seen."""

from typing import NamedTuple

import cv2
import numpy as np
import torch

from spfnet_ros.arrays import Color, Depth, Size, size_of
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.parallax import measure_from_aside
from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.resampling import resize_bicubic, resize_nearest
from spfnet_ros.simulation.tof import TofSensor
from spfnet_ros.stages.kernels.windows import window_max, window_min

_EDGE_STEP = 1.04  # depths that differ by this factor within 3x3 pixels lie on an edge


class Observation(NamedTuple):
    """All at one size."""

    color: Color
    sensor: Depth  # each pixel holds the reading of the sensor pixel that covers it
    truth: Depth


def random_scale(random: np.random.Generator, *, bicubic: bool) -> float:
    if bicubic:
        return float(random.choice([4, 8, 16], p=[0.36, 0.33, 0.31]))
    if random.random() < 0.5:
        return float(random.choice([1, 2, 4, 8, 16], p=[0.09, 0.11, 0.42, 0.32, 0.06]))
    return log_uniform(random, 1, 12)


def observe_bicubic(scene: Scene, size: Size, random: np.random.Generator) -> Observation:
    """The paper's protocol. Its data sets are resampled, and some hold disparity for depth."""
    truth = scene.depth
    if random.random() < 0.45:
        truth = np.nanmax(truth) * np.float32(random.uniform(1, 1.5)) + np.nanmin(truth) - truth
    reading = resize_bicubic(truth, size)
    if random.random() < 0.04:
        spread = log_uniform(random, 0.02, 0.08) * np.nanmedian(reading)
        noise = spread * random.standard_normal(reading.shape, dtype=np.float32)
        reading = np.maximum(reading + noise, reading / 2)
    color = _spoil_color(_shifted(scene.color, 0.5, random), random)
    return Observation(color, resize_nearest(reading, size_of(truth)), truth)


def observe_tof(scene: Scene, size: Size, random: np.random.Generator) -> Observation:
    kind, full = random.random(), size_of(scene.depth)
    if kind < 0.08:
        sensor = resize_nearest(resize_nearest(scene.depth, size), full)
    elif kind < 0.2:
        angle = (0, np.pi / 2, random.uniform(0, np.pi))[random.integers(3)]
        reach = log_uniform(random, 3, 30) * np.nanquantile(scene.depth[::4, ::4], 0.1)
        error_x, error_y = random.normal(0, 0.5, 2)
        sensor = measure_from_aside(
            scene,
            _random_sensor(random),
            size,
            random,
            parallax=(reach * np.cos(angle), reach * np.sin(angle)),
            calibration_error=(error_x, error_y),
        )
    else:
        sensor = resize_nearest(_random_sensor(random).measure(scene, size, random), full)
    color = _shifted(scene.color, 1.0, random) if random.random() < 0.4 else scene.color
    return Observation(_spoil_color(color, random), sensor, scene.depth)


def sharpen_edges(depth: Depth) -> Depth:
    """Move the pixels of a blurred edge onto the surface that they are closer to."""
    sharp = torch.tensor(depth)
    for _ in range(2):
        near, far = window_min(sharp, (1, 1)), window_max(sharp, (1, 1))
        is_edge = (far / _EDGE_STEP > near) & ~sharp.isnan()
        sharp = torch.where(is_edge, torch.where(sharp - near < far - sharp, near, far), sharp)
    return sharp.numpy()


def _random_sensor(random: np.random.Generator) -> TofSensor:
    return TofSensor(
        noise=log_uniform(random, 0.001, 0.018) * (random.random() < 0.94),
        dropouts=log_uniform(random, 0.005, 0.12) * (random.random() < 0.8),
        edge_dropouts=log_uniform(random, 1, 40),
        falloff=(0, 1, 2, 2, 2, 2)[random.integers(6)],
        blur=random.uniform(0.1, 0.7) * (random.random() < 0.2),
        saturation=log_uniform(random, 0.01, 0.2) * (random.random() < 0.15),
        multipath=log_uniform(random, 0.001, 0.006) * (random.random() < 0.12),
    )


def _shifted(color: Color, deviation: float, random: np.random.Generator) -> Color:
    """Calibration error, of `deviation` pixels along each axis in half of the calls."""
    if random.random() < 0.5:
        return color
    shift = np.column_stack([np.eye(2), random.normal(0, deviation, 2)])
    return cv2.warpAffine(color, shift, size_of(color), borderMode=cv2.BORDER_REPLICATE)


def _spoil_color(color: Color, random: np.random.Generator) -> Color:
    if random.random() < 0.03:
        return np.full_like(color, random.integers(256))
    if random.random() < 0.25:
        color = cv2.GaussianBlur(color, (0, 0), log_uniform(random, 0.5, 1.8))
    if random.random() < 0.3:
        gains = log_uniform(random, 0.15, 1) * random.uniform(0.8, 1.2, 3)
        color = cv2.transform(color, np.diag(gains))
    if random.random() < 0.3:
        noise = log_uniform(random, 0.5, 8) * random.standard_normal(color.shape, dtype=np.float32)
        color = np.clip(color + noise, 0, 255).astype(np.uint8)
    return color
