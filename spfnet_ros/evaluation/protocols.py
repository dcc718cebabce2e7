"""The fixed ways to make a coarse depth image from a true one."""

from enum import Enum

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from spfnet_ros.arrays import Array, Color, Depth, Size, size_of
from spfnet_ros.datasets.examples import LEVELS_RANGE, Example, Scene
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.rough_sensor import measure_roughly
from spfnet_ros.simulation.randomness import log_uniform
from spfnet_ros.simulation.resampling import resize_bicubic, resize_nearest
from spfnet_ros.simulation.tof import TofSensor

DEFAULT_SCALE = 4.0
DEFAULT_NOISE = 0.07  # both papers' deviation, as a share of the range

_BLUR = 0.36  # DORNet's deviation, in coarse pixels
_TOF_SPAN = 5.0  # metres, of which DORNet's noise is a share
_MASKED_SHARE = 0.25
_MASK_SIDES = 0.02, 0.2  # least and greatest, as shares of the image's shorter side


class Degradation(str, Enum):
    BICUBIC = "bicubic"
    NEAREST = "nearest"
    NOISE = "noise"
    NOISE_BOTH = "noise-both"
    BLUR_NOISE = "blur-noise"
    TOF = "tof"
    TOF_ROUGH = "tof-rough"
    HOLES = "holes"
    REAL = "real"

    @property
    def is_filtered(self) -> bool:
        """Sensors are scored as the node publishes them; the paper's protocols on every pixel."""
        return self.value in ("tof", "tof-rough", "holes", "real")

    @property
    def is_noisy(self) -> bool:
        return "noise" in self.value

    def takes_sensor_of(self, frame: Example) -> bool:
        """DORNet's noise test starts from a real sensor, where the data has one."""
        return frame.sensor is not None and self in (Degradation.REAL, Degradation.BLUR_NOISE)

    def apply(
        self, frame: Example, scale: float, seed: int = 0, noise: float = DEFAULT_NOISE
    ) -> tuple[Scene, Depth]:
        """The colour that methods get beside the truth, and the coarse depth."""
        random = np.random.default_rng(seed)
        if frame.sensor is not None and self.takes_sensor_of(frame):
            scene, sensor = frame.scene, frame.sensor
        else:
            scene, size = crop_to_scale(frame.scene, scale)
            sensor = self._reduce(scene, size, random)
        if self is Degradation.HOLES:
            masked = _masks(size_of(sensor), random)
            inside = resize_nearest(masked, size_of(scene.depth))
            scene = Scene(scene.color, np.where(inside, scene.depth, np.nan))
            return scene, np.where(masked, np.nan, sensor)
        if not self.is_noisy:
            return scene, sensor
        nearest, farthest = np.nanmin(sensor), np.nanmax(sensor)
        span = farthest - nearest
        if self is Degradation.BLUR_NOISE:
            sensor, span = _blurred(sensor), _TOF_SPAN
        span = np.ptp(LEVELS_RANGE) if frame.in_levels else span
        sensor = sensor + random.normal(0, noise * span, sensor.shape).astype(np.float32)
        if self is Degradation.NOISE_BOTH:
            scene = Scene(_noisy(scene.color, noise, random), scene.depth)
        return scene, sensor.clip(nearest, farthest)  # as both papers' code does

    def _reduce(self, scene: Scene, size: Size, random: np.random.Generator) -> Depth:
        if self in (Degradation.TOF, Degradation.HOLES):
            return TofSensor().measure(scene, size, random)
        if self is Degradation.TOF_ROUGH:
            return measure_roughly(scene, size, random)
        resize = resize_nearest if self is Degradation.NEAREST else resize_bicubic
        return resize(scene.depth, size)


def crop_to_scale(scene: Scene, scale: float) -> tuple[Scene, Size]:
    """Crop to a whole number of sensor pixels, and give that number."""
    width, height = (int(extent / scale) for extent in size_of(scene.depth))
    if min(width, height) < 1:
        raise InputError(f"an image of {size_of(scene.depth)} is too small for scale {scale:g}")
    color, depth = (image[: round(height * scale), : round(width * scale)] for image in scene)
    return Scene(np.ascontiguousarray(color), np.ascontiguousarray(depth)), (width, height)


def _noisy(color: Color, noise: float, random: np.random.Generator) -> Color:
    return np.clip(random.normal(color, noise * 255).round(), 0, 255).astype(np.uint8)


def _blurred(depth: Depth) -> Depth:
    """Holes keep their place and do not spread."""
    known = np.isfinite(depth)
    total, share = (gaussian_filter(np.float32(x), _BLUR) for x in (np.nan_to_num(depth), known))
    return np.asarray(total / np.where(known, share, np.nan), np.float32)


def _masks(size: Size, random: np.random.Generator) -> Array:
    """Ellipses, from round to long and thin."""
    masked = np.zeros(size[::-1], np.uint8)
    while masked.mean() < _MASKED_SHARE:
        centre = random.integers(size).tolist()
        radii = [round(min(size) * log_uniform(random, *_MASK_SIDES) / 2) for _ in range(2)]
        cv2.ellipse(masked, centre, radii, random.uniform(0, 180), 0, 360, (1,), cv2.FILLED)
    return masked > 0
