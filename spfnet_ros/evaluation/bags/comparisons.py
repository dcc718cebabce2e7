"""One frame of a bag by each method, as recorded and after a degradation."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Color, Depth, size_of
from spfnet_ros.bags import recording
from spfnet_ros.datasets.examples import Example, Scene, find_fault
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.bags.plain_registration import (
    at_own_resolution,
    register_plainly,
    registered_baselines,
    registered_color_blind,
)
from spfnet_ros.evaluation.bags.recorded import Seen
from spfnet_ros.evaluation.baselines import baselines
from spfnet_ros.evaluation.color_blind import color_blind
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.evaluation.scoring import check_scale, unfit_for
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.messages.stream import Enhanced, MessageStream
from spfnet_ros.pipeline.frame import blank_color
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.runtime.bands import both
from spfnet_ros.settings import WIDEST_OUTPUT, Settings

RAW, FILTER, BLANK = "nearest", "colour-blind", "blank colour"  # the methods that a verdict names


class Comparison(NamedTuple):
    color: Color
    camera: Camera
    depths: dict[str, Depth]  # by method: "model", and the baselines


class Trial(NamedTuple):
    recorded: Comparison  # what the node makes of the frame
    scored: Comparison  # the same, or what it makes of a degraded copy of the reference
    reference: Depth
    seconds: float  # for the node to decode and enhance the frame
    seen: Seen | None = None  # `recorded`, with what it takes to measure it without a reference


class Comparer:
    def __init__(
        self, settings: Settings, degradation: Degradation, scale: float, is_dense: bool
    ) -> None:
        self.degradation, self.scale = degradation, scale
        self.is_filtered = degradation.is_filtered and not is_dense
        as_scored = settings.model_copy(update={"filter": self.is_filtered})
        self.stream = MessageStream(as_scored if degradation is Degradation.REAL else settings)
        self.pipeline = self.stream.pipeline
        self._is_warm = False
        if degradation is not Degradation.REAL:
            check_scale([self.pipeline], scale)

    @cached_property
    def _recovering(self) -> Pipeline:
        """A pipeline keeps one view, and to rebuild it for every frame would distort the timing."""
        changes = {"filter": self.is_filtered, "max_width": WIDEST_OUTPUT, "registered": True}
        return Pipeline(self.pipeline.settings.model_copy(update=changes))

    def as_recorded(self, frame: recording.BagFrame) -> tuple[Comparison, Enhanced]:
        settings = frame.messages.settings.model_copy(
            update={"filter": self.pipeline.settings.filter}
        )
        messages = frame.messages._replace(settings=settings)
        if not self._is_warm:
            self.stream.process_messages(messages)
            self.stream.reset()
            self._is_warm = True
        enhanced = self.stream.process_messages(messages)
        if enhanced.color_fault:
            raise enhanced.color_fault  # the baselines and the report need colour
        result, sensor = enhanced.result, self._in_range(enhanced.frame.depth)
        assert result.camera
        # Every method gets the refined calibration, so that the scores are about the method alone.
        blank = enhanced.frame._replace(color=blank_color(size_of(enhanced.frame.color)))
        rig, camera = messages.calibration, result.camera
        plain, filtered = both(
            lambda: registered_baselines(result.color, sensor, rig, camera),
            lambda: registered_color_blind(sensor, rig, camera),
        )
        without_color = self.pipeline.process_frame(blank).depth
        depths = {"model": result.depth, **plain, FILTER: filtered, BLANK: without_color}
        return Comparison(result.color, result.camera, depths), enhanced

    def trial(self, frame: recording.BagFrame) -> Trial:
        recorded, enhanced = self.as_recorded(frame)
        seconds = enhanced.decoding_seconds + enhanced.pipeline_seconds
        depth, calibration = frame.truth or (enhanced.frame.depth, enhanced.frame.calibration)
        is_real = self.degradation is Degradation.REAL
        view = recorded.camera if is_real else at_own_resolution(calibration, recorded.camera)
        reference = self._in_range(register_plainly(depth, calibration, view))
        if np.isnan(reference).all():
            kind = "true depth" if frame.truth else "depth"
            raise InputError(
                f"no {kind} in the colour view is between min_range and max_range: is it in "
                "another unit?"
            )
        color = cv2.resize(recorded.color, view.size, interpolation=cv2.INTER_AREA)
        whole = Example(Scene(color, reference), recorded.depths["nearest"] if is_real else None)
        if fault := find_fault(whole) or unfit_for(self.degradation, self.scale, whole):
            raise InputError(fault)
        seen = self._seen(recorded, enhanced)
        if is_real:
            return Trial(recorded, recorded, reference, seconds, seen)

        scene, sensor = self.degradation.apply(whole, self.scale, seed=frame.number)
        output = self._recovering.process(scene.color, sensor).depth
        depths = {
            "model": output,
            **baselines(scene.color, sensor),
            FILTER: color_blind(sensor, size_of(output)),
            BLANK: self._recovering.process(blank_color(size_of(output)), sensor).depth,
        }
        scored = Comparison(scene.color, view.cropped(size_of(output)), depths)
        return Trial(recorded, scored, scene.depth, seconds, seen)

    def _seen(self, recorded: Comparison, enhanced: Enhanced) -> Seen:
        frame = enhanced.frame
        sensor = self._in_range(frame.depth)
        return Seen(recorded.color, recorded.camera, recorded.depths, sensor, frame.calibration)

    def _in_range(self, depth: Depth) -> Depth:
        """The node's limits hold for every method, so that they cost it no coverage."""
        return np.where(self.pipeline.settings.is_in_range(depth), depth, np.nan)
