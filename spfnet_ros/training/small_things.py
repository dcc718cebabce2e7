"""What fills only a sensor pixel or two: lines, lone zones, black things, gaps and wild readings.

Poles stand in the scene before it is measured. The others are then drawn on the sensor's grid.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator

from spfnet_ros.arrays import Array, Depth, Size, size_of
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.resampling import resize_nearest

_UNSEEN_SHARE = 0.45  # of the things that the sensor reads: colour does not show them


def with_poles(scene: Scene, sensor: Size, random: Generator) -> Scene:
    """Legs and rails at any place within a pixel, so that most of their readings are blends.

    Along the sensor's grid, one gives the same blend throughout, which looks like a surface.
    """
    color, depth = scene
    side, scale = len(depth), len(depth) / sensor[1]
    columns = np.arange(side, dtype=np.float32)
    for _ in range(random.integers(2, 7)):
        angle = random.integers(2) * np.pi / 2 + random.normal(0, log_uniform(random, 0.002, 0.5))
        cos, sin, (x, y) = math.cos(angle), math.sin(angle), random.uniform(0, side, 2).tolist()
        along = cos * (columns - x) + sin * (columns[:, None] - y)
        across = cos * (columns[:, None] - y) - sin * (columns - x)
        radius = max(0.6, scale * log_uniform(random, 0.3, 1.6))  # pixels
        share = (radius + 0.5 - abs(across)).clip(0, 1)  # of each pixel that it covers
        share *= abs(along) < side * random.uniform(0.15, 0.8)
        behind = depth[(share > 0.5) & np.isfinite(depth)]
        if not behind.size:
            continue
        own = float(np.median(behind)) * math.exp(-log_uniform(random, 0.08, 1.2))
        pole = own * np.exp(random.normal(0, 0.08) * along / side)
        share *= pole < depth
        paint = log_uniform(random, 10, 200) * random.uniform(0.7, 1.1, 3)
        painted = np.full_like(color, paint.astype(np.uint8))
        color = cv2.blendLinear(painted, color, share, 1 - share)
        depth = np.where(share > 0.5, pole, depth)
    return Scene(color, depth)


def with_lines(
    scene: Scene, readings: Depth, sensor: Size, random: Generator
) -> tuple[Scene, Depth]:
    """Poles, wires and fences that the sensor reads without blending."""
    mask, side = np.zeros(sensor[::-1], np.uint8), sensor[0]
    for _ in range(random.integers(1, 3)):
        angle = (0, np.pi / 2, random.uniform(0, np.pi))[random.integers(3)]
        along, width = np.array([np.cos(angle), np.sin(angle)]), int(random.choice([1, 1, 2, 3]))
        middle, half = random.uniform(0.1, 0.9, 2) * side, side * random.uniform(0.2, 1) * along
        pitch = (width + log_uniform(random, 1, 8)) * np.array([along[1], -along[0]])
        for number in range(1 if random.random() < 0.75 else random.integers(2, 10)):
            ends = np.rint([middle + number * pitch + sign * half for sign in (-1, 1)])
            line = np.zeros_like(mask)
            cv2.polylines(line, [ends.astype(np.int32)], False, (1,))
            mask |= cv2.dilate(line, np.ones((width, width), np.uint8))
    return _with_thing(scene, readings, mask, random, is_black=random.random() < 0.3)


def with_spots(
    scene: Scene, readings: Depth, sensor: Size, random: Generator, *, is_black: bool
) -> tuple[Scene, Depth]:
    """Things of one to three sensor pixels a side. Black ones return no light."""
    mask = np.zeros(sensor[::-1], np.uint8)
    for _ in range(random.integers(3, 8 + sensor[0] // (4 if is_black else 1))):
        (x, y), (width, height) = random.integers(sensor), random.choice([1, 1, 1, 2, 3], 2)
        mask[y : y + height, x : x + width] = 1
    return _with_thing(scene, readings, mask, random, is_black=is_black)


def with_gaps(
    scene: Scene, readings: Depth, sensor: Size, random: Generator
) -> tuple[Scene, Depth]:
    """Openings of two to four sensor pixels a side, too large to be wild readings."""
    factor = np.ones(sensor[::-1], np.float32)
    for _ in range(random.integers(2, 8)):
        (x, y), (width, height) = random.integers(sensor), random.integers(2, 5, 2)
        factor[y : y + height, x : x + width] = math.exp(log_uniform(random, 0.3, 3))
    factor, color = resize_nearest(factor, size_of(readings)), scene.color
    if random.random() > _UNSEEN_SHARE:
        color = np.where(factor[..., None] > 1, np.uint8(random.uniform(0, 255)), color)
    return Scene(color, scene.depth * factor), readings * factor


def with_wild_readings(readings: Depth, sensor: Size, random: Generator) -> Depth:
    """Sunlight and reflections. Some come in pairs, which the removal of speckles lets through."""
    is_wild = random.random(sensor[::-1]) < log_uniform(random, 0.001, 0.02)
    error = is_wild * random.normal(0, log_uniform(random, 0.08, 1.2), is_wild.shape)
    error += np.roll(error * (random.random(is_wild.shape) < 0.3), 1, random.integers(2))
    return readings * resize_nearest(np.exp(error, dtype=np.float32), size_of(readings))


def _with_thing(
    scene: Scene, readings: Depth, mask: Array, random: Generator, *, is_black: bool
) -> tuple[Scene, Depth]:
    full = size_of(readings)
    covers = resize_nearest(mask, full) > 0
    behind = scene.depth[covers & np.isfinite(scene.depth)]
    if not behind.size:
        return scene, readings
    lean = np.linspace(0, random.normal(0, 0.05), full[0], dtype=np.float32)
    depth = np.float32(np.median(behind) * np.exp(-log_uniform(random, 0.06, 2))) * (1 + lean)
    covers &= 1.04 * depth < scene.depth
    noise = log_uniform(random, 0.001, 0.012) * random.standard_normal(mask.shape, dtype=np.float32)
    read = np.float32(np.nan) if is_black else depth * (1 + resize_nearest(noise, full))
    color = scene.color
    if is_black or random.random() > _UNSEEN_SHARE:
        paint = random.uniform(0, 45) if is_black else random.uniform(0, 255, random.choice([1, 3]))
        color = np.where(covers[..., None], np.uint8(paint), color)
    return Scene(color, np.where(covers, depth, scene.depth)), np.where(covers, read, readings)
