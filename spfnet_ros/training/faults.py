"""Spoil a clean scene in a random way, so that one network serves sensors it has never seen."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, Size, size_of
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.network.model import FINE_SCALE, LARGEST_SCALE
from spfnet_ros.runtime.windows import window_max, window_min
from spfnet_ros.simulation.outlines import Stray
from spfnet_ros.simulation.parallax import measure_from_aside
from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.resampling import resize_bicubic, resize_nearest
from spfnet_ros.simulation.tof import TofSensor
from spfnet_ros.training.color_faults import spoil_color
from spfnet_ros.training.holes import random_cracks, random_holes
from spfnet_ros.training.small_things import (
    with_gaps,
    with_lines,
    with_poles,
    with_spots,
    with_wild_readings,
)

_PROCESSED_SHARE = 0.25  # of rough sensors
_EDGE_STEP = 1.04  # depths that differ by this factor within 3x3 pixels lie on an edge


class Observation(NamedTuple):
    """All at one size."""

    color: Color
    sensor: Depth  # each pixel holds the reading of the sensor pixel that covers it
    truth: Depth


class Quirks(NamedTuple):
    """What sets one simulated ToF camera apart."""

    is_rough: bool  # it misplaces its outlines, as real ones do
    rings: bool  # its readings overshoot at edges in brightness
    has_zones: bool  # a thing may fill just one of its pixels
    has_poles: bool = False  # these are stood before it


def random_scale(random: np.random.Generator, *, bicubic: bool) -> float:
    if bicubic:
        return float(random.choice([4, 8, 16], p=[0.36, 0.33, 0.31]))
    if random.random() < 0.4:
        return float(random.choice([1, 2, 4, 5, 8], p=[0.17, 0.08, 0.45, 0.15, 0.15]))
    return log_uniform(random, 1, 6 if random.random() < 0.55 else LARGEST_SCALE)


def random_fine_scale(random: np.random.Generator) -> float:
    """A fine sensor's, or that of a coarser one whose driver has enlarged its depth."""
    kind = random.random()
    if kind < 0.2:
        return log_uniform(random, FINE_SCALE, 4)
    return 1.0 if kind < 0.4 else random.uniform(1, FINE_SCALE)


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
    color = spoil_color(_shifted(scene.color, 0.5, random), random)
    return Observation(color, resize_nearest(reading, size_of(truth)), truth)


def observe_tof(
    scene: Scene, is_void: Array, size: Size, quirks: Quirks, random: np.random.Generator
) -> Observation:
    """`is_void` marks what returns no light."""
    if quirks.has_poles and not (quirks.has_zones or is_void.any()):
        scene = with_poles(scene, size, random)
    readings = _measured(scene, is_void, size, quirks, random)
    if random.random() < 0.08:
        scene, readings = with_lines(scene, readings, size, random)
    if quirks.has_zones and random.random() < 0.8:
        scene, readings = with_spots(scene, readings, size, random, is_black=False)
    if random.random() < 0.12:
        scene, readings = with_spots(scene, readings, size, random, is_black=True)
    if random.random() < 0.05:
        scene, readings = with_gaps(scene, readings, size, random)
    if not quirks.has_zones and random.random() < 0.08:
        readings = with_wild_readings(readings, size, random)
    is_fine = len(readings) <= 2 * size[1]
    if random.random() < (0.45 if is_fine else 0.15):
        readings = np.where(random_holes(scene, size, random), np.float32(np.nan), readings)
    if random.random() < (0.35 if is_fine else 0.02):
        readings = np.where(random_cracks(size_of(readings), random), np.float32(np.nan), readings)
    return Observation(spoil_color(scene.color, random), readings, scene.depth)


def _measured(
    scene: Scene, is_void: Array, size: Size, quirks: Quirks, random: np.random.Generator
) -> Depth:
    kind, full = random.random(), size_of(scene.depth)
    believed = Scene(scene.color, np.where(is_void, np.float32(np.nan), scene.depth))
    is_processed = quirks.is_rough and random.random() < _PROCESSED_SHARE
    if quirks.is_rough:
        believed = _random_stray(random, is_processed).apply(believed, full[0] / size[0], random)
    sensor = _processed_sensor(random) if is_processed else _random_sensor(random, quirks.is_rough)
    if quirks.rings:  # the ESPROS captures are like 0.9 and 0.2
        halo = max(0, random.uniform(-0.1, 0.4))
        sensor = replace(sensor, ringing=random.uniform(0.2, 1.5), halo=halo)
    if quirks.has_zones and random.random() < 0.5:  # it reports the strongest target of each
        sensor = replace(sensor, mixes=False)
    if kind > 0.94:  # as in a simulator
        sensor = TofSensor(noise=0, dropouts=0, falloff=sensor.falloff)
    if kind < 0.05:
        return resize_nearest(resize_nearest(believed.depth, size), full)
    if kind < (0.22 if quirks.is_rough else 0.5) and not is_void.any():
        angle = (0, np.pi / 2, random.uniform(0, np.pi))[random.integers(3)]
        reach = log_uniform(random, 2, 60) * np.nanquantile(scene.depth[::4, ::4], 0.1)
        parallax = reach * np.cos(angle), reach * np.sin(angle)
        return measure_from_aside(believed, sensor, size, random, parallax=parallax)
    return resize_nearest(sensor.measure(believed, size, random), full)


def near_edges(depth: Depth, reach: int) -> Array:
    """Pixels within `reach` of a depth edge."""
    near, far = _range_around(depth)
    return window_max((far / _EDGE_STEP > near).view(np.uint8), (reach, reach)) > 0


def sharpen_edges(depth: Depth) -> Depth:
    """Move the pixels of a blurred edge onto the surface that they are closer to."""
    for _ in range(2):
        near, far = _range_around(depth)
        is_edge = (far / _EDGE_STEP > near) & ~np.isnan(depth)
        depth = np.where(is_edge, np.where(depth - near < far - depth, near, far), depth)
    return depth


def _range_around(depth: Depth) -> tuple[Array, Array]:
    """The nearest and the farthest known depth within 3x3 pixels."""
    near = window_min(np.nan_to_num(depth, nan=np.inf), (1, 1))
    return near, window_max(np.nan_to_num(depth, nan=0.0), (1, 1))


def _random_stray(random: np.random.Generator, is_processed: bool) -> Stray:
    """Near things mostly grow, since they return more light. A phone's filter also eats them."""
    severity, least_growth = random.uniform(0.4, 1.5), -1.0 if is_processed else -0.35
    shift_x, shift_y = np.clip(random.normal(0, 0.6 * severity, 2), -1.8, 1.8).tolist()
    return Stray(
        growth=severity * random.uniform(least_growth, 1.0) * (random.random() < 0.85),
        shift=(shift_x, shift_y),
        waviness=severity * random.uniform(0.05, 0.55),
        wavelength=log_uniform(random, 2.5, 12),
        rounding=random.uniform(0.3, 1.0) * (random.random() < 0.2),
        moves_slopes=random.random() < 0.3,
    )


def _random_sensor(random: np.random.Generator, rough: bool) -> TofSensor:
    def sometimes(value: float, if_clean: float, if_rough: float) -> float:
        return value * (random.random() < (if_rough if rough else if_clean))

    widest_blur = 1.3 if rough and random.random() < 0.25 else 0.75
    return TofSensor(
        noise=sometimes(log_uniform(random, 0.001, 0.022), 0.94, 0.9),
        dropouts=sometimes(log_uniform(random, 0.005, 0.1), 0.8, 0.55),
        edge_dropouts=log_uniform(random, 1, 40),
        falloff=(0, 1, 2, 2, 2, 2)[random.integers(6)],
        blur=sometimes(random.uniform(0.1, widest_blur), 0.35, 0.5),
        saturation=sometimes(log_uniform(random, 0.01, 0.2), 0.1, 0.1),
        multipath=sometimes(log_uniform(random, 0.001, 0.006), 0.06, 0.06),
        mixes=not sometimes(1, 0.04, 0.25),
        smoothing=sometimes(random.uniform(0.5, 1.5), 0.03, 0.2),
        overshoot=sometimes(random.uniform(0.3, 1.5), 0.03, 0.12),
        edge_band=sometimes(min(1.0, random.uniform(0.3, 1.4)), 0.08, 0.2),
        band_width=(1, 1, 1, 2, 2, 3)[random.integers(6)],
        fraying=sometimes(log_uniform(random, 0.5, 2), 0.14, 0.14),
        glints=sometimes(log_uniform(random, 0.03, 0.15), 0.03, 0.09),
    )


def _processed_sensor(random: np.random.Generator) -> TofSensor:
    """A phone's LiDAR: smooth, with no holes, and with soft steps."""
    return TofSensor(
        noise=log_uniform(random, 0.001, 0.008),
        dropouts=0,
        falloff=int(random.integers(3)),
        blur=random.uniform(0.2, 1.2),
        smoothing=random.uniform(0.7, 2),
        multipath=log_uniform(random, 0.001, 0.006),
    )


def _shifted(color: Color, deviation: float, random: np.random.Generator) -> Color:
    """Calibration error, of `deviation` pixels along each axis in half of the calls."""
    if random.random() < 0.5:
        return color
    shift = np.column_stack([np.eye(2), random.normal(0, deviation, 2)])
    return cv2.warpAffine(color, shift, size_of(color), borderMode=cv2.BORDER_REPLICATE)
