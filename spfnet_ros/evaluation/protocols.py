"""The fixed ways to make a coarse depth image from a true one."""

from enum import Enum

import numpy as np

from spfnet_ros.arrays import Color, Depth, Size, size_of
from spfnet_ros.datasets.frames import Frame, Scene
from spfnet_ros.errors import InputError
from spfnet_ros.simulation.resampling import resize_bicubic, resize_nearest
from spfnet_ros.simulation.tof import TofSensor

DEFAULT_SCALE = 4.0

_NOISE = 0.07  # the paper's deviation, as a share of an image's range
_LEVELS_RANGE = 2.55  # metres that 255 levels span
_NEAREST_READING = 0.01  # metres; noise may not push a reading behind the camera


class Degradation(str, Enum):
    BICUBIC = "bicubic"
    NEAREST = "nearest"
    NOISE = "noise"
    NOISE_BOTH = "noise-both"
    TOF = "tof"
    REAL = "real"

    @property
    def is_filtered(self) -> bool:
        """Sensors are scored as the node publishes them; the paper's protocols on every pixel."""
        return self in (Degradation.TOF, Degradation.REAL)

    def apply(self, frame: Frame, scale: float, seed: int = 0) -> tuple[Scene, Depth]:
        """The colour that methods get beside the truth, and the coarse depth."""
        if self is Degradation.REAL:
            assert frame.sensor is not None
            return frame.scene, frame.sensor
        scene, size = crop_to_scale(frame.scene, scale)
        random = np.random.default_rng(seed)
        if self is Degradation.TOF:
            return scene, TofSensor().measure(scene, size, random)
        if self is Degradation.NEAREST:
            return scene, resize_nearest(scene.depth, size)
        sensor = resize_bicubic(scene.depth, size)
        if self is Degradation.BICUBIC:
            return scene, sensor
        span = _LEVELS_RANGE if frame.in_levels else np.nanmax(sensor) - np.nanmin(sensor)
        sensor += random.normal(0, _NOISE * span, sensor.shape)
        if self is Degradation.NOISE_BOTH:
            scene = Scene(_noisy(scene.color, random), scene.depth)
        return scene, np.maximum(sensor, _NEAREST_READING)


def crop_to_scale(scene: Scene, scale: float) -> tuple[Scene, Size]:
    """Crop to a whole number of sensor pixels, and give that number."""
    width, height = (int(extent / scale) for extent in size_of(scene.depth))
    if min(width, height) < 1:
        raise InputError(f"an image of {size_of(scene.depth)} is too small for scale {scale:g}")
    color, depth = (image[: round(height * scale), : round(width * scale)] for image in scene)
    return Scene(np.ascontiguousarray(color), np.ascontiguousarray(depth)), (width, height)


def _noisy(color: Color, random: np.random.Generator) -> Color:
    return np.clip(random.normal(color, _NOISE * 255).round(), 0, 255).astype(np.uint8)
