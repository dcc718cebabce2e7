"""The output's view under one calibration, and the way of the sensor's depth into it."""

import math
from dataclasses import replace

import numpy as np

from spfnet_ros.arrays import Array, Depth, Readings
from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.cameras import Calibration, scale_between
from spfnet_ros.sensor.limits import limits_for
from spfnet_ros.settings import Settings
from spfnet_ros.view.footprint import Footprint, find_footprint
from spfnet_ros.view.rectification import ColorRectifier
from spfnet_ros.view.registration import NEAREST_SURFACE, Registration
from spfnet_ros.view.sightlines import Sightlines

_SCALE_LIMIT = 256  # far past any real pair of cameras
_MOST_SIGHTLINES = 70_000_000
_NEAR_BY = 0.3  # metres: about where depth cameras begin to report -inf
_FAR_AWAY = 1000.0

BLOCK = 4  # pixels. RTAB-Map thins a depth image by this, and needs sides that divide by it.


class View:
    """Holds the tables of one pair of cameras. The transform between them may change."""

    def __init__(self, calibration: Calibration, settings: Settings) -> None:
        self._cameras, self._settings = (calibration.color, calibration.depth), settings
        self.limits = limits_for(calibration.depth, settings.max_hole)
        self._is_answered_everywhere = settings.complete or not settings.filter
        raw = calibration.color
        width = min(raw.width, settings.max_width)
        height = max(1, round(raw.height * width / raw.width))
        if width < raw.width and height >= BLOCK:
            height = BLOCK * round(height / BLOCK)
        self.rectifier = ColorRectifier(raw, (width, height))
        self.camera = self.rectifier.camera  # the output's pinhole
        self.scale = scale_between(calibration.depth, self.camera)

        # Depth finer than the output is traced at every sensor pixel, so that no thin thing slips
        # between the lines.
        self._oversampling = math.ceil(1 / min(self.scale) - 1e-6)
        sightlines = width * height * self._oversampling**2
        if max(self.scale) > _SCALE_LIMIT or sightlines > _MOST_SIGHTLINES:
            raise CalibrationError(
                f"one depth pixel would cover {self.scale[0]:.3g}x{self.scale[1]:.3g} output "
                "pixels: check that both focal lengths are in pixels"
            )
        self.depth_to_color = np.full((4, 4), np.nan)
        self.footprint = Footprint(self.camera.size, (0, 0), (0, 0))
        self.set_transform(np.asarray(calibration.depth_to_color))

    def serves(self, calibration: Calibration, settings: Settings) -> bool:
        """Whether `set_transform` is all that it takes."""
        return (self._cameras, self._settings) == ((calibration.color, calibration.depth), settings)

    def set_transform(self, depth_to_color: Array) -> None:
        if np.array_equal(depth_to_color, self.depth_to_color):
            return
        sensor, footprint = self._cameras[1], Footprint.everything(self.camera.size)
        if not self._is_answered_everywhere:
            nearest = np.clip(self._settings.min_range, NEAREST_SURFACE, _NEAR_BY)
            footprint = find_footprint(sensor, self.camera, depth_to_color, nearest)
        if footprint == self.footprint:
            self._registration.set_transform(depth_to_color)
        else:
            factor, (width, height) = self._oversampling, footprint.size
            traced = footprint.camera_in(self.camera).resized((factor * width, factor * height))
            if factor % 2 == 0:  # so that one line passes through each pixel's centre
                traced = replace(traced, cx=traced.cx + 0.5, cy=traced.cy + 0.5)
            self._registration: Registration = Registration(sensor, traced, depth_to_color)
        self.depth_to_color, self.footprint = depth_to_color, footprint
        self._is_outside: Array | None = None

    def is_outside(self) -> Array:
        """The pixels of the footprint at which the sensor would not see a distant wall.

        There are none if the settings ask for an answer at every pixel.
        """
        if self._is_outside is None:
            wall = np.full(self._cameras[1].size[::-1], _FAR_AWAY, np.float32)
            is_unseen = self.trace(wall, wall).source == wall.size
            self._is_outside = is_unseen & (not self._is_answered_everywhere)
        return self._is_outside

    def trace(self, depth: Depth, readings: Readings) -> Sightlines:
        """Find the sensor pixel that each pixel of the footprint sees.

        `depth` places the sensor's pixels, but for those whose `readings` are out of range.
        """
        too_near = readings < self._settings.min_range
        too_far = readings > self._settings.max_range
        # An infinite reading has no parallax, and a very near one's would carry it out of the view.
        marks, places = np.flatnonzero(too_near | too_far), depth.copy()
        places.put(marks, readings.take(marks).clip(_NEAR_BY, _FAR_AWAY))
        sightlines = self._registration.trace(places)
        if self._oversampling == 1:
            return sightlines
        # A hole comes after every surface, and before what is too far.
        ranks = np.select([too_near, too_far], [0, 2 * _FAR_AWAY], np.fmin(depth, _FAR_AWAY))
        return sightlines.thinned(self._oversampling, ranks.astype(np.float32))
