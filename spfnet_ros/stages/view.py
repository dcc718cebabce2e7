"""The output's view under one calibration, and the way of the sensor's depth into it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.settings import Settings
from spfnet_ros.stages.filter.dark_things import DropoutFinder, parallax_search
from spfnet_ros.stages.filter.limits import limits_for
from spfnet_ros.stages.filter.speckles import remove_speckles
from spfnet_ros.stages.filter.surfaces import (
    OBSERVED,
    Surfaces,
    find_surfaces,
    placement,
    reduction_rank,
)
from spfnet_ros.stages.footprint import Footprint, find_footprint
from spfnet_ros.stages.kernels.masks import is_known, nan_outside
from spfnet_ros.stages.kernels.windows import Scale, window_any
from spfnet_ros.stages.rectification import ColorRectifier
from spfnet_ros.stages.registration import Registration, Sightlines, scale_between

_SCALE_LIMIT = 256  # far past any real pair of cameras
_MOST_SIGHTLINES = 70_000_000
NEAR_BY = 0.3  # metres: about where depth cameras begin to report -inf
FAR_AWAY = 1000.0


class Registered(NamedTuple):
    """The sensor's frame, and how the output sees it."""

    depth: Tensor  # HxW metres in the colour camera's frame: each pixel's reading, or NaN
    sightlines: Sightlines
    readings: Tensor  # at the sensor's size, with its speckles and its infinities
    surfaces: Surfaces  # at the sensor's size
    footprint: Footprint  # the part of the output that `depth` and `sightlines` cover

    def narrowed(self, scale: Scale) -> "Registered":
        """Leave out the margins in which no pixel sees the sensor. For tensors on the CPU."""
        source, gain, offset = self.sightlines
        footprint = find_footprint(source.numpy(), self.readings.numel(), scale)
        part = footprint.slices
        sightlines = Sightlines(source[part], gain[part], offset)
        return self._replace(depth=self.depth[part], sightlines=sightlines, footprint=footprint)

    def surfaces_in_view(self) -> Surfaces:
        anchor, slack, leeway, kind = self.surfaces
        sample = self.sightlines.sample
        return Surfaces(
            self.sightlines.depth(anchor), sample(slack, 0), sample(leeway), sample(kind, 0)
        )


class Guide(NamedTuple):
    color: Tensor  # HxWx3 uint8 RGB in the output's view
    is_real: Tensor  # one bool: false if it is only the grey that stands in for a missing image


class View:
    """Holds the tables of one pair of cameras. The transform between them may change."""

    def __init__(self, calibration: Calibration, settings: Settings, device: torch.device) -> None:
        self._cameras = calibration.color, calibration.depth
        self._settings, self._limits = settings, limits_for(calibration.depth, settings.max_hole)
        raw = calibration.color
        width = min(raw.width, settings.max_width)
        height = max(1, round(raw.height * width / raw.width))
        self.rectifier = ColorRectifier(raw, (width, height), device)
        self.camera = self.rectifier.camera  # the output's pinhole
        self.scale = scale_between(calibration.depth, self.camera)

        # Depth finer than the output is traced at every sensor pixel, so that no thin thing slips
        # between the lines.
        self._oversampling = math.ceil(1 / min(self.scale) - 1e-6)
        self._thin_radius = max(2, self._oversampling)
        traced_size = width * self._oversampling, height * self._oversampling
        if max(self.scale) > _SCALE_LIMIT or math.prod(traced_size) > _MOST_SIGHTLINES:
            raise CalibrationError(
                f"one depth pixel would cover {self.scale[0]:.3g}x{self.scale[1]:.3g} output "
                "pixels: check that both focal lengths are in pixels"
            )
        traced = self.camera.resized(traced_size)
        if self._oversampling % 2 == 0:  # so that one line passes through each pixel's centre
            traced = replace(traced, cx=traced.cx + 0.5, cy=traced.cy + 0.5)
        transform = np.asarray(calibration.depth_to_color)
        self._registration = Registration(calibration.depth, traced, transform, device)
        self._find_dropouts = DropoutFinder(self.scale, self._limits.max_hole, device)
        self._find_dropouts.search = parallax_search(self.camera, transform)

    def has_cameras_of(self, calibration: Calibration) -> bool:
        return self._cameras == (calibration.color, calibration.depth)

    def set_transform(self, depth_to_color: ArrayLike) -> bool:
        """Return whether the tables stayed in place, so that a CUDA graph can still read them."""
        transform, search = np.asarray(depth_to_color), self._find_dropouts.search
        self._find_dropouts.search = parallax_search(self.camera, transform)
        return self._registration.set_transform(transform) and search == self._find_dropouts.search

    def register(
        self, readings: Tensor, guide: Guide | None = None, keeps_speckles: bool = False
    ) -> Registered:
        """`readings` are metres at the sensor's size. Only with a guide may holes be filled."""
        depth = finite = readings.nan_to_num(nan=math.nan, posinf=math.nan, neginf=math.nan)
        missing = ~is_known(depth)
        if not keeps_speckles:
            depth = remove_speckles(depth, self._limits.trusts_lone_readings)
        surfaces = find_surfaces(depth, finite, self._limits, self._thin_radius)
        sightlines = self._trace(readings, depth, surfaces)
        depth_in_view = sightlines.depth(depth)

        left_open = small_holes = surfaces.is_any(OBSERVED) & missing
        if guide is not None:
            in_hole, is_measured = sightlines.sample(small_holes, False), is_known(depth_in_view)
            dropouts = self._find_dropouts(
                guide.color, in_hole, is_measured, sightlines.source, depth
            )
            # The whole of a hole stays open if a part may hold a thing, or an infinite reading.
            doubtful = (small_holes & ~dropouts) | (missing & is_known(readings))
            for _ in range(self._limits.max_hole):
                doubtful = window_any(doubtful, (1, 1)) & missing
            left_open = small_holes & (doubtful | ~guide.is_real)
        surfaces = surfaces._replace(
            anchor=nan_outside(surfaces.anchor, ~left_open), kind=surfaces.kind * ~left_open
        )
        whole = Footprint.everything(self.camera.size)
        return Registered(depth_in_view, sightlines, readings, surfaces, whole)

    def _trace(self, readings: Tensor, depth: Tensor, surfaces: Surfaces) -> Sightlines:
        too_near = readings < self._settings.min_range
        too_far = readings > self._settings.max_range
        # An infinite reading has no parallax, and a very near one's would carry it out of the view.
        is_mark = too_near | (too_far & ~is_known(depth))
        places = torch.where(is_mark, readings.clamp(NEAR_BY, FAR_AWAY), placement(depth, surfaces))
        sightlines = self._registration.trace(places)
        if self._oversampling == 1:
            return sightlines
        return sightlines.thinned(
            self._oversampling, reduction_rank(depth, surfaces, too_near, too_far)
        )
