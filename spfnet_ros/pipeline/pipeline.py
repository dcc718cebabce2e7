"""The map's answer for one frame. `Pipeline.process_frame` has the steps, from top to bottom.

The costmap's answer is made apart from this, in `sensor/costmap.py`.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import torch

from spfnet_ros.arrays import Array, Color, Depth, PriorMaps, only_where
from spfnet_ros.errors import InputError
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.network.inference import Network
from spfnet_ros.network.model import Estimate, Question
from spfnet_ros.pipeline.frame import (
    Frame,
    Result,
    blank_color,
    checked_frame,
    one_view,
    require_one_view,
)
from spfnet_ros.pipeline.guard import guard
from spfnet_ros.pipeline.planes import Planes
from spfnet_ros.runtime.backend import refuse_forked_process
from spfnet_ros.runtime.jit import kernels_in
from spfnet_ros.sensor.borders import inside
from spfnet_ros.sensor.costmap import without_mixed_pixels
from spfnet_ros.sensor.speckles import finite_readings, without_speckles
from spfnet_ros.settings import Settings
from spfnet_ros.view.shifting import warp_color
from spfnet_ros.view.view import View


class Pipeline:
    """Enhances single frames. No result depends on the frames before it."""

    def __init__(self, settings: Settings | None = None, *, waits_for_kernels: bool = True) -> None:
        """Without `waits_for_kernels`, the first frame loads the view's and the guard's kernels."""
        refuse_forked_process()
        self.settings = settings = settings or Settings()
        if settings.threads:
            torch.set_num_threads(settings.threads)
            cv2.setNumThreads(settings.threads)
        self.network = Network(settings)
        self.on_stage_done: Callable[[str], None] = lambda stage: None  # for `spfnet bench`
        self._view: View | None = None
        if waits_for_kernels:
            _load_kernels("view", "pipeline")

    def process(
        self,
        color: Color | None,
        depth: Array,
        calibration: Calibration | None = None,
        maps: PriorMaps | None = None,
    ) -> Result:
        """Enhance `depth` (uint16 millimetres or float metres) with `color` (HxWx3 uint8 RGB).

        Without a calibration the two images must show the same view, at any resolutions. With None
        for `color`, the network still removes noise. Only SPFNet's own weights read `maps`.
        """
        return self.process_frame(checked_frame(color, depth, calibration, maps))

    def process_frame(self, frame: Frame) -> Result:
        settings, done = self.settings, self.on_stage_done
        view = self._view_for(frame)
        done("steady")  # what a Stream has done: the motion, the alignment and the history

        # The colour image is rectified, and then turned to meet the depth if a Stream asks for it.
        # The guide is the colour within the footprint: the part of the view that the sensor sees.
        color_shift, warp = frame.correction.placement(view.camera)

        def into_view(raw: Array) -> Array:
            return warp_color(view.rectifier.rectify(raw), warp)

        color = into_view(frame.color)
        is_guided = frame.has_color and frame.correction.uses_color
        guide = view.footprint.cropped(color) if is_guided else blank_color(view.footprint.size)
        done("rectify")

        # The readings are carried into the colour's view. Sightlines name the sensor pixel that
        # each output pixel sees.
        sensor = finite_readings(frame.depth)
        if settings.filter or not self.network.descriptor.needs_speckles:
            sensor = without_speckles(sensor, view.limits.trusts_lone_readings)
        if settings.filter:  # these become marks, and must not spread into the holes beside them
            sensor[sensor < settings.min_range] = np.nan
        done("sensor")
        sightlines = view.trace(inside(sensor), frame.depth)
        measured = sightlines.depth(inside(sensor))
        if frame.earlier_color:
            guide = frame.earlier_color.as_guide(view, sightlines, measured)
        done("register")

        # The network gives every pixel a depth and a confidence. Only this step may use a GPU.
        maps = self.network.prior_maps(
            frame.maps, frame.color, lambda raw: view.footprint.cropped(into_view(raw)), done
        )
        has_zones = view.limits.trusts_lone_readings
        question = Question(guide, measured, view.scale, maps, settings.network_range, has_zones)
        dense, confidence = _in_view(self.network(question), measured, view)
        done("network")

        # The guard keeps what is sure, and was seen by the sensor. All else becomes unknown.
        if settings.filter:
            is_sure = confidence >= settings.min_confidence
            unmixed = sightlines.depth(inside(without_mixed_pixels(sensor)))
            depth, overruled = guard(
                dense, is_sure, measured, unmixed, view.scale, view.limits.max_hole
            )
            planes = Planes.of(depth, dense, confidence, measured)
            planes = planes.within_range(frame.depth, sightlines, settings)
            planes = planes.completed(settings) if settings.complete else planes
        else:
            planes, overruled = Planes.of(dense.copy(), dense, confidence, measured), 0
        result = _result(frame, view, planes, color, overruled)
        done("guard")
        return replace(result, color_shift=color_shift)

    def register(self, depth: Array, calibration: Calibration) -> Result:
        """Bring the sensor's own depth into the output's view, with no colour and no network.

        Speckles are left out, and with `filter` mixed pixels too. No hole is filled.
        """
        frame, settings = checked_frame(None, depth, calibration), self.settings
        view = self._view_for(frame)
        sensor = without_speckles(finite_readings(frame.depth), view.limits.trusts_lone_readings)
        if settings.filter and not view.limits.trusts_mixed_readings:
            sensor = without_mixed_pixels(sensor)
        sightlines = view.trace(inside(sensor), frame.depth)
        measured = sightlines.depth(inside(sensor))
        planes = Planes.of(measured, measured, measured, measured)
        if settings.filter:
            planes = planes.within_range(frame.depth, sightlines, settings)
        just_sure = np.isfinite(planes.depth) * np.float32(settings.min_confidence)
        planes = planes._replace(dense=planes.depth.copy(), confidence=just_sure)
        return _result(frame, view, planes, blank_color(view.camera.size), 0)

    def adjust(self, settings: Settings) -> None:
        """Use `settings` from the next frame on. Those in `ENGINE_SETTINGS` cannot change."""
        if name := settings.engine_change(self.settings):
            raise InputError(f"to change {name}, make a new Pipeline")
        self.settings = settings

    def warm_up(self) -> None:
        """Load the kernels, which would otherwise delay the first frame."""
        _load_kernels("sensor", "view", "pipeline")
        if self.network.descriptor.needs_maps:  # so that missing ones stop a node at its start
            self.process(
                blank_color((128, 96)), np.ones((24, 32), np.float32), one_view((128, 96), (32, 24))
            )

    def _view_for(self, frame: Frame) -> View:
        """Build the lens tables, or keep those of the last frame if they fit."""
        refuse_forked_process()
        if frame.has_color and not frame.is_calibrated:
            sizes = frame.calibration.color.size, frame.calibration.depth.size
            require_one_view(*sizes, self.settings.registered, "Give a Calibration")
        calibration = self.settings.applied_to(frame.calibration)
        view, self._view = self._view, None  # a failure must not leave half of the tables
        if view and view.serves(calibration, self.settings):
            view.set_transform(np.asarray(calibration.depth_to_color))
        else:
            view = View(calibration, self.settings)
        self._view = view
        return view


def _load_kernels(*packages: str) -> None:
    for package in packages:
        for kernel in kernels_in(f"spfnet_ros.{package}"):
            kernel.load()


def _in_view(estimate: Estimate, measured: Depth, view: View) -> Estimate:
    """The network has no answer for a frame with no reading, nor where the sensor cannot look."""
    is_hole = np.isnan(measured)
    is_seen = ~(is_hole if is_hole.all() else is_hole & view.is_outside())
    if is_seen.all():
        return estimate
    return Estimate(only_where(is_seen, estimate.depth), estimate.confidence * is_seen)


def _result(frame: Frame, view: View, planes: Planes, color: Color, overruled: int) -> Result:
    camera = view.camera if frame.is_calibrated else None
    facts = {"color": color, "camera": camera, "overruled": overruled, "has_color": frame.has_color}
    return Result(**planes.padded(view.footprint)._asdict(), **facts)  # type: ignore[arg-type]
