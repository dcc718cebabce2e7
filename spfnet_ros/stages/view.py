"""The output's view under one calibration, and the way of the sensor's depth into it."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.settings import Settings
from spfnet_ros.stages.filter.speckles import remove_speckles
from spfnet_ros.stages.filter.surfaces import (
    Surfaces,
    find_surfaces,
    placement,
    reduction_rank,
)
from spfnet_ros.stages.kernels.masks import is_known
from spfnet_ros.stages.rectification import ColorRectifier
from spfnet_ros.stages.registration import Registration, scale_between

_SCALE_LIMIT = 256  # far past any real pair of cameras
_MOST_SIGHTLINES = 50_000_000


class Registered(NamedTuple):
    """The sensor's frame at the output's size, in the colour camera's frame."""

    depth: Tensor  # HxW metres: the reading that covers each pixel, or NaN
    surfaces: Surfaces


class View:
    """Holds the tables of one pair of cameras. The transform between them may change."""

    def __init__(self, calibration: Calibration, settings: Settings, device: torch.device) -> None:
        self._cameras = calibration.color, calibration.depth
        self._max_hole = settings.max_hole
        raw = calibration.color
        width = min(raw.width, settings.max_width)
        height = max(1, round(raw.height * width / raw.width))
        self.rectifier = ColorRectifier(raw, (width, height), device)
        self.camera = self.rectifier.camera  # the output's pinhole
        self.scale = scale_between(calibration.depth, self.camera)

        # Depth much finer than the output is traced at every other sensor pixel or better, so that
        # nothing two pixels wide slips between the lines.
        self._oversampling = math.ceil(0.5 / min(self.scale))
        self._thin_radius = max(2, math.ceil(1 / min(self.scale) - 1e-6))
        traced_size = width * self._oversampling, height * self._oversampling
        if max(self.scale) > _SCALE_LIMIT or math.prod(traced_size) > _MOST_SIGHTLINES:
            raise CalibrationError(
                f"one depth pixel would cover {self.scale[0]:.3g}x{self.scale[1]:.3g} output "
                "pixels: check that both focal lengths are in pixels"
            )
        traced = self.camera.resized(traced_size)
        transform = np.asarray(calibration.depth_to_color)
        self._registration = Registration(calibration.depth, traced, transform, device)

    def has_cameras_of(self, calibration: Calibration) -> bool:
        return self._cameras == (calibration.color, calibration.depth)

    def set_transform(self, depth_to_color: ArrayLike) -> bool:
        """Return whether the tables stayed in place, so that a CUDA graph can still read them."""
        return self._registration.set_transform(np.asarray(depth_to_color))

    def register(self, measured: Tensor, keeps_speckles: bool = False) -> Registered:
        """`measured` is in metres, at the sensor's size."""
        depth = measured if keeps_speckles else remove_speckles(measured)
        surfaces = find_surfaces(depth, ~is_known(measured), self._max_hole, self._thin_radius)
        lines = self._registration.trace(placement(depth, surfaces))
        if self._oversampling > 1:
            lines = lines.thinned(self._oversampling, reduction_rank(surfaces))
        in_view = Surfaces(
            anchor=lines.depth(surfaces.anchor),
            slack=lines.sample(surfaces.slack),
            observed=lines.sample(surfaces.observed, False),
            solid=lines.sample(surfaces.solid, False),
            thin=lines.sample(surfaces.thin, False),
        )
        return Registered(lines.depth(depth), in_view)
