"""Spoil a clean scene in a random way, so that one network serves sensors it has never seen."""

import cv2
import numpy as np

from spfnet_ros.arrays import Color, Depth, Size, size_of
from spfnet_ros.datasets import Scene
from spfnet_ros.simulation.resampling import resize_bicubic, resize_nearest
from spfnet_ros.simulation.scenes import log_uniform
from spfnet_ros.simulation.tof import TofSensor


def random_scale(random: np.random.Generator) -> float:
    if random.random() < 0.55:
        return float(random.choice([1, 2, 4, 8, 16], p=[0.06, 0.08, 0.36, 0.28, 0.22]))
    return log_uniform(random, 1, 16)


def observe(scene: Scene, size: Size, random: np.random.Generator) -> Scene:
    """What the network gets: colour, and a `size` depth image enlarged to the colour's size."""
    full = size_of(scene.depth)
    kind = random.random()
    if kind < 0.36 and full[0] >= 2 * size[0]:
        return Scene(scene.color, resize_nearest(resize_bicubic(scene.depth, size), full))
    if kind > 0.9:
        reading = resize_nearest(scene.depth, size)
    else:
        reading = _random_sensor(random).measure(scene, size, random)
    if random.random() < 0.2:
        _cut_hole(reading, random)
    depth = resize_nearest(reading, full)
    if random.random() < 0.15:
        depth = _cast_shadows(depth, random)
    return Scene(_spoil_color(scene.color, random), depth)


def _random_sensor(random: np.random.Generator) -> TofSensor:
    return TofSensor(
        noise=log_uniform(random, 0.001, 0.015) * (random.random() < 0.9),
        dropouts=log_uniform(random, 0.005, 0.15) * (random.random() < 0.7),
        edge_dropouts=log_uniform(random, 1, 40),
        falloff=float(random.choice([0, 1, 2, 2, 2])),
        blur=random.uniform(0.1, 0.7) * (random.random() < 0.25),
    )


def _cut_hole(depth: Depth, random: np.random.Generator) -> None:
    rows, columns = np.ogrid[: depth.shape[0], : depth.shape[1]]
    y, x = random.uniform(0, depth.shape)
    height, width = random.uniform(0.04, 0.35, 2) * depth.shape
    depth[((rows - y) / height) ** 2 + ((columns - x) / width) ** 2 < 1] = np.nan


def _cast_shadows(depth: Depth, random: np.random.Generator) -> Depth:
    """Hide the background on one side of each edge, as a baseline between the cameras does."""
    turns = int(random.integers(4))
    turned = np.rot90(depth, turns).copy()
    parallax = log_uniform(random, 3, 30) * np.nanmin(turned, initial=10) / turned  # pixels
    seen_at = np.arange(turned.shape[1]) + parallax
    turned[np.fmax.accumulate(seen_at, axis=1) > seen_at + 0.5] = np.nan
    return np.ascontiguousarray(np.rot90(turned, -turns))


def _spoil_color(color: Color, random: np.random.Generator) -> Color:
    if random.random() < 0.04:
        return np.full_like(color, random.integers(256))
    if random.random() < 0.15:  # calibration error
        shift = np.column_stack([np.eye(2), random.normal(0, 0.8, 2)])
        color = cv2.warpAffine(color, shift, size_of(color), borderMode=cv2.BORDER_REPLICATE)
    if random.random() < 0.15:
        color = cv2.GaussianBlur(color, (0, 0), random.uniform(0.5, 1.8))
    if random.random() < 0.2:
        noise = random.uniform(1, 6) * random.standard_normal(color.shape, dtype=np.float32)
        color = np.clip(color * random.uniform(0.2, 1) + noise, 0, 255).astype(np.uint8)
    return color
