"""The map's answer for one frame. `Pipeline.process_frame` has the steps, from top to bottom.

The costmap's answer is made apart from this, in `sensor/costmap.py`.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import torch

from spfnet_ros.arrays import Array, Color, PriorMaps
from spfnet_ros.errors import InputError
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.guard.dark_things import keep_doubtful_holes_open, keep_new_holes_open
from spfnet_ros.guard.guard import SENSOR_CONFIDENCE, guard
from spfnet_ros.guard.planes import Planes, unmarked, within_range
from spfnet_ros.network.inference import Network
from spfnet_ros.network.model import Question
from spfnet_ros.pipeline.frame import (
    Frame,
    Result,
    blank_color,
    checked_frame,
    one_view,
    require_one_view,
)
from spfnet_ros.runtime.backend import refuse_forked_process
from spfnet_ros.runtime.jit import kernels_in
from spfnet_ros.sensor.surfaces import MIXED
from spfnet_ros.sensor.survey import survey
from spfnet_ros.settings import Settings
from spfnet_ros.view.shifting import warp_color
from spfnet_ros.view.view import View


class Pipeline:
    """Enhances single frames. No result depends on the frames before it."""

    def __init__(self, settings: Settings | None = None, *, waits_for_kernels: bool = True) -> None:
        """Without `waits_for_kernels`, a first start gives its first result sooner."""
        refuse_forked_process()
        self.settings = settings = settings or Settings()
        if settings.threads:
            torch.set_num_threads(settings.threads)
            cv2.setNumThreads(settings.threads)
        self.network = Network(settings, waits_for_kernels)
        self.on_stage_done: Callable[[str], None] = lambda stage: None  # for `spfnet bench`
        self._view: View | None = None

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

        # The sensor's readings are judged at their own size, and carried into the colour's view.
        # Sightlines name the sensor pixel that each output pixel sees.
        keeps_speckles = self.network.descriptor.needs_speckles and not settings.filter
        sensor = survey(frame.depth, view.limits, keeps_speckles)
        done("sensor")
        sightlines = view.trace(sensor)
        measured = sightlines.depth(sensor.depth)
        if frame.earlier_color:
            guide, is_guided = frame.earlier_color.as_guide(view, sightlines, measured), True
        done("register")

        # The network gives every pixel a depth and a confidence. Only this step may use a GPU.
        maps = self.network.prior_maps(
            frame.maps, frame.color, lambda raw: view.footprint.cropped(into_view(raw)), done
        )
        question = Question(guide, measured, view.scale, maps, settings.network_range)
        estimate = self.network(question, done)
        done("network")

        # The guard keeps what is sure, and was seen by the sensor. All else becomes unknown.
        if settings.filter:
            source = sightlines.source
            # This changes `sensor`: a hole that may be a small dark thing is no longer filled.
            keep_doubtful_holes_open(sensor, guide if is_guided else None, measured, source, view)
            if frame.earlier_color:
                keep_new_holes_open(sensor, frame.earlier_color.had_reading)
            depth, confidence, overruled = guard(
                estimate, sensor, sightlines, guide, view, settings.min_confidence
            )
            if frame.latch:
                frame.latch.withhold(depth, confidence, source, settings.min_confidence)
            planes = within_range(depth, confidence, measured, frame.depth, source, settings)
        else:
            # The network's whole answer, unless the sensor saw nothing or holes are completed.
            is_measured = ~np.isnan(measured)
            is_kept = is_measured if settings.complete else is_measured.any()
            depth, overruled = np.where(is_kept, estimate.depth, np.float32(np.nan)), 0
            planes = unmarked(depth, estimate.confidence, measured)
        planes = planes.padded(view.footprint)
        if settings.complete:
            planes = planes.completed(
                color if frame.correction.uses_color else np.zeros_like(color)
            )
        done("guard")

        return replace(_result(frame, view, planes, color, overruled), color_shift=color_shift)

    def register(self, depth: Array, calibration: Calibration) -> Result:
        """Bring the sensor's own depth into the output's view, with no colour and no network.

        With `filter`, mixed pixels are left out. No hole is filled.
        """
        frame = checked_frame(None, depth, calibration)
        view = self._view_for(frame)
        sensor = survey(frame.depth, view.limits)
        sightlines = view.trace(sensor)
        measured = sightlines.depth(sensor.depth)
        confidence = np.full_like(measured, SENSOR_CONFIDENCE)
        if self.settings.filter:
            sensor.anchor.put(sensor.small_holes.pixels, np.nan)
            sensor.anchor[sensor.kind & MIXED > 0] = np.nan
            depth, source = sightlines.depth(sensor.anchor), sightlines.source
            planes = within_range(depth, confidence, measured, frame.depth, source, self.settings)
        else:
            planes = unmarked(measured, confidence, measured)
        return _result(frame, view, planes.padded(view.footprint), blank_color(view.camera.size), 0)

    def adjust(self, settings: Settings) -> None:
        """Use `settings` from the next frame on. Those in `ENGINE_SETTINGS` cannot change."""
        if name := settings.engine_change(self.settings):
            raise InputError(f"to change {name}, make a new Pipeline")
        self.settings = settings

    def warm_up(self) -> None:
        """Load the kernels, which would otherwise delay the first frame."""
        for package in ("sensor", "view", "guard"):
            for kernel in kernels_in(f"spfnet_ros.{package}"):
                kernel.load()
        self.network.warm_up()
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


def _result(frame: Frame, view: View, planes: Planes, color: Color, overruled: int) -> Result:
    camera = view.camera if frame.is_calibrated else None
    facts = {"color": color, "camera": camera, "overruled": overruled, "has_color": frame.has_color}
    return Result(**planes._asdict(), **facts)  # type: ignore[arg-type]
