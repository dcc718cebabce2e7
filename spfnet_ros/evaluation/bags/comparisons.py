"""One frame of a bag by each method, as recorded and after a degradation."""

import time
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
)
from spfnet_ros.evaluation.baselines import baselines
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.evaluation.scoring import check_scale, unfit_for
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.settings import WIDEST_OUTPUT, Settings


class Comparison(NamedTuple):
    color: Color
    camera: Camera
    depths: dict[str, Depth]  # by method: "model", and the baselines


class Trial(NamedTuple):
    recorded: Comparison  # what the node makes of the frame
    scored: Comparison  # the same, or what it makes of a degraded copy of the reference
    reference: Depth
    seconds: float  # for the node to decode and enhance the frame


class Comparer:
    def __init__(
        self, settings: Settings, degradation: Degradation, scale: float, is_dense: bool
    ) -> None:
        self.degradation, self.scale = degradation, scale
        self.is_filtered = degradation.is_filtered and not is_dense
        as_scored = settings.model_copy(update={"filter": self.is_filtered})
        self.pipeline = Pipeline(as_scored if degradation is Degradation.REAL else settings)
        self._is_warm = False
        if degradation is not Degradation.REAL:
            check_scale([self.pipeline], scale)

    @cached_property
    def _recovering(self) -> Pipeline:
        """A pipeline keeps one view, and to rebuild it for every frame would spoil the timing."""
        changes = {"filter": self.is_filtered, "max_width": WIDEST_OUTPUT}
        return Pipeline(self.pipeline.settings.model_copy(update=changes))

    def as_recorded(self, frame: recording.BagFrame) -> tuple[Comparison, float]:
        if not self._is_warm:
            self.pipeline.process(frame.color, frame.depth, frame.calibration)
            self._is_warm = True
        started = time.perf_counter()
        result = self.pipeline.process(frame.color, frame.depth, frame.calibration)
        seconds = frame.decoding + time.perf_counter() - started
        assert result.camera
        sensor = self._in_range(frame.depth)
        others = registered_baselines(result.color, sensor, frame.calibration, result.camera)
        depths = {"model": result.depth, **others}
        return Comparison(result.color, result.camera, depths), seconds

    def trial(self, frame: recording.BagFrame) -> Trial:
        recorded, seconds = self.as_recorded(frame)
        depth, calibration = frame.truth or (frame.depth, frame.calibration)
        is_real = self.degradation is Degradation.REAL
        view = recorded.camera if is_real else at_own_resolution(calibration, recorded.camera)
        reference = self._in_range(register_plainly(depth, calibration, view))
        if np.isnan(reference).all():
            raise InputError(
                f"no {'true ' * bool(frame.truth)}depth in the colour view is between min_range "
                "and max_range: is it in another unit?"
            )
        color = cv2.resize(recorded.color, view.size, interpolation=cv2.INTER_AREA)
        whole = Example(Scene(color, reference), recorded.depths["nearest"] if is_real else None)
        if fault := find_fault(whole) or unfit_for(self.degradation, self.scale, whole):
            raise InputError(fault)
        if is_real:
            return Trial(recorded, recorded, reference, seconds)

        scene, sensor = self.degradation.apply(whole, self.scale, seed=frame.pair)
        output = self._recovering.process(scene.color, sensor).depth
        depths = {"model": output, **baselines(scene.color, sensor)}
        scored = Comparison(scene.color, view.cropped(size_of(output)), depths)
        return Trial(recorded, scored, scene.depth, seconds)

    def _in_range(self, depth: Depth) -> Depth:
        """The node's limits hold for every method, so that they cost it no coverage."""
        return np.where(self.pipeline.settings.is_in_range(depth), depth, np.nan)
