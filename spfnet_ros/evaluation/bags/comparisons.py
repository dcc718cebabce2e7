"""One frame of a bag by each method."""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Color, Depth, size_of
from spfnet_ros.bags import recording
from spfnet_ros.datasets.examples import Example, Scene, find_fault
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.bags.plain_registration import (
    register_plainly,
    registered_baselines,
    registered_color_blind,
)
from spfnet_ros.evaluation.bags.recorded import Seen
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.evaluation.scoring import unfit_for
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.messages.stream import Enhanced, MessageStream
from spfnet_ros.pipeline.frame import blank_color
from spfnet_ros.runtime.bands import both
from spfnet_ros.settings import Settings

RAW, FILTER, BLANK = "nearest", "colour-blind", "blank colour"  # the methods that a verdict names
SHOWN = RAW, FILTER, "model"


class Comparison(NamedTuple):
    color: Color
    camera: Camera
    depths: dict[str, Depth]  # by method: "model", and the baselines


class Trial(NamedTuple):
    recorded: Comparison
    reference: Depth | None  # the ground truth in the same view, if the bag has one
    seconds: float  # for the node to decode and enhance the frame
    seen: Seen  # `recorded`, with what it takes to measure it without a reference


class Comparer:
    def __init__(self, settings: Settings) -> None:
        self.stream = MessageStream(settings)
        self.pipeline = self.stream.pipeline
        self._is_warm = False

    def as_recorded(self, frame: recording.BagFrame) -> tuple[Comparison, Enhanced]:
        messages = frame.messages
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
        seen = Seen(*recorded, self._in_range(enhanced.frame.depth), enhanced.frame.calibration)
        if not frame.truth:
            return Trial(recorded, None, seconds, seen)
        reference = self._in_range(register_plainly(*frame.truth, recorded.camera))
        if np.isnan(reference).all():
            raise InputError(
                "no true depth in the colour view is between min_range and max_range: is it in "
                "another unit?"
            )
        whole = Example(Scene(recorded.color, reference), recorded.depths[RAW])
        if fault := find_fault(whole) or unfit_for(Degradation.REAL, 1, whole):
            raise InputError(fault)
        return Trial(recorded, reference, seconds, seen)

    def _in_range(self, depth: Depth) -> Depth:
        """The node's limits hold for every method, so that they cost it no coverage."""
        return np.where(self.pipeline.settings.is_in_range(depth), depth, np.nan)
