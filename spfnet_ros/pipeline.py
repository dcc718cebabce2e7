"""One frame, start to end: rectify, register, run the network, filter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from spfnet_ros.arrays import Array, Color, Depth, PriorMaps, Size, size_of, to_metres
from spfnet_ros.errors import InputError, NetworkError
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.network.device_runner import DeviceRunner
from spfnet_ros.network.engines.base import Engine
from spfnet_ros.network.engines.choice import choose_engine
from spfnet_ros.network.engines.paper_engine import PaperEngine
from spfnet_ros.network.inputs import prepare
from spfnet_ros.network.papers.base import Shot
from spfnet_ros.network.papers.dornet import Dornet
from spfnet_ros.network.papers.frozen_models import FrozenModels
from spfnet_ros.network.papers.spfnet import Spfnet, map_planes
from spfnet_ros.network.registry import load_model
from spfnet_ros.network.weights import DEFAULT_WEIGHTS
from spfnet_ros.settings import Settings
from spfnet_ros.stages.completion import complete
from spfnet_ros.stages.filter.rules import SENSOR_CONFIDENCE, Estimate, judge
from spfnet_ros.stages.kernels.masks import (
    as_float,
    at_least,
    at_most,
    is_known,
    nan_outside,
    where,
)
from spfnet_ros.stages.view import View


@dataclass(frozen=True, eq=False)
class Result:
    depth: Depth  # HxW float32 metres along the colour camera's axis, NaN where unknown
    confidence: Array  # HxW float32 from 0 to 1; 0 where depth is unknown
    color: Color  # HxWx3 uint8 RGB, rectified
    camera: Camera | None  # the pinhole of all three; None when no calibration was given
    overruled: int  # pixels where the network contradicted the sensor, and was replaced or masked


class Pipeline:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        if settings.threads:
            torch.set_num_threads(settings.threads)
            cv2.setNumThreads(settings.threads)
        self.weights_path = Path(settings.weights or DEFAULT_WEIGHTS).expanduser()
        self.network = load_model(self.weights_path)
        self.device, self.engine = choose_engine(
            self.network, settings.device, settings.engine, settings.precision
        )
        self.on_stage_done: Callable[[str], None] = lambda stage: None  # for `spfnet bench`
        self._view: View | None = None
        self._runner: DeviceRunner | None = None

    @property
    def description(self) -> str:
        return f"{self.device.description} through {self.engine.description}"

    @property
    def model_description(self) -> str:
        """With the scaling of depth, where that was inferred from the file or set."""
        name, metres = self.network.name, self.settings.network_range
        if not isinstance(self.network, Dornet | Spfnet):
            return name
        if metres := metres or self.network.depth_range:
            return "{} (for depth from {:g} to {:g} m)".format(name, *metres)
        return f"{name} (for depth scaled to each image's range)"

    def warm_up(self) -> None:
        """Load the kernels and start the threads, which would otherwise delay the first frame."""
        for _ in range(1 if self.network.needs_maps else 2):  # SAM is as slow on a small frame
            self.process(np.zeros((96, 128, 3), np.uint8), np.ones((24, 32), np.float32))

    @torch.inference_mode()
    def process(
        self,
        color: Color,
        depth: Array,
        calibration: Calibration | None = None,
        maps: PriorMaps | None = None,
    ) -> Result:
        """Enhance `depth` (uint16 millimetres or float metres) with `color` (HxWx3 uint8 RGB).

        Without a calibration the two images must show the same view, at any two sizes. Only
        SPFNet's own weights read `maps`, and without them take those of the frozen models.
        """
        color, metres = _checked_color(color), to_metres(np.asarray(depth))
        view = self._view_for(calibration, size_of(color), size_of(metres))
        extra = [self._map_planes(view, color, maps)] if self.network.needs_maps else []
        if self._runner:
            depth, confidence, tally, color = self._runner(metres, *extra, color)
            self.on_stage_done("device")
        else:
            color = view.rectifier.rectify(color)
            self.on_stage_done("rectify")
            tensors = map(torch.from_numpy, (metres, color, *extra))
            planes = _enhance(self.engine, self.settings, view, self.on_stage_done, *tensors)
            depth, confidence, tally = (plane.numpy() for plane in planes)
        overruled, is_finite = tally.tolist()
        if not is_finite:
            raise NetworkError(
                "the network gave values that are not finite. Try precision full, or other weights"
            )
        camera = view.rectifier.camera if calibration else None
        return Result(depth, confidence, color, camera, overruled)

    @torch.inference_mode()
    def register(self, depth: Array, calibration: Calibration) -> Result:
        """The sensor's own depth in the output's view, for when there is no colour image.

        The filter still removes mixed pixels. No hole is filled, and `color` is plain grey.
        """
        metres = to_metres(np.asarray(depth))
        view = self._view_for(calibration, calibration.color.size, size_of(metres))
        sensor, surfaces = view.register(torch.from_numpy(metres).to(self.device.device))
        if self.settings.filter:
            sensor = nan_outside(surfaces.anchor, surfaces.solid | surfaces.thin)
            sensor = nan_outside(sensor, _is_in_range(sensor, self.settings))
        confidence = (SENSOR_CONFIDENCE * as_float(is_known(sensor))).cpu().numpy()
        grey = np.full((*sensor.shape, 3), 128, np.uint8)
        return Result(sensor.cpu().numpy(), confidence, grey, view.rectifier.camera, 0)

    def adjust(self, settings: Settings) -> None:
        """Use `settings` from the next frame on. The network stays as it was loaded."""
        if settings is self.settings:
            return
        if name := settings.engine_change(self.settings):
            raise InputError(f"to change {name}, make a new Pipeline")
        self.settings, self._view, self._runner = settings, None, None

    def explain_emptiness(self, depth: Depth) -> str:
        """Why `process` gave nothing for `depth`, in metres."""
        known = depth[np.isfinite(depth)]
        if not known.size:
            return "the depth is unknown everywhere"
        if not self.settings.is_in_range(known).any():
            return (
                f"the depth reads {known.min():g} to {known.max():g} m, all outside min_range and "
                "max_range. If it is in another unit, set depth_unit (--depth-unit)"
            )
        return "no surface of the depth lies in the colour view: check the calibration"

    @cached_property
    def _frozen_models(self) -> FrozenModels:
        settings = self.settings
        return FrozenModels(settings.normal_model, settings.semantic_model, self.device.device)

    def _map_planes(self, view: View, color: Color, maps: PriorMaps | None) -> Array:
        if maps is None:
            color = view.rectifier.rectify(color)
            planes = map_planes(self._frozen_models(color), color)
        else:
            planes = view.rectifier.rectify(map_planes(maps, color))
        self.on_stage_done("maps")
        return planes

    def _on_device(self, view: View) -> Callable[..., tuple[Tensor, ...]]:
        """The whole frame as a function of the raw depth, any maps, and the raw colour."""
        rectify = view.rectifier.on_device(self.device.device)
        # Not through self: a cycle would leave the graph to the collector, even amid a capture.
        enhance = partial(_enhance, self.engine, self.settings, view, lambda stage: None)

        def whole_frame(depth: Tensor, *images: Tensor) -> tuple[Tensor, ...]:
            color = rectify(images[-1])
            return *enhance(depth, color, *images[:-1]), color

        return whole_frame

    def _view_for(self, calibration: Calibration | None, color: Size, depth: Size) -> View:
        if calibration is None:
            # Any pinhole will do for images of one view: only its sizes matter.
            unit = Camera(1, 1, fx=1, fy=1, cx=0, cy=0)
            calibration = Calibration(unit.resized(color), unit.resized(depth), np.eye(4))
        calibration.color.check_fit("colour", color)
        calibration.depth.check_fit("depth", depth)
        if self.settings.is_rectified("color"):
            calibration = replace(calibration, color=calibration.color.pinhole())
        if self.settings.is_rectified("depth"):
            calibration = replace(calibration, depth=calibration.depth.pinhole())
        if self.settings.registered is True:
            calibration = replace(calibration, depth_to_color=np.eye(4))
        if self._view is None or self._view.calibration != calibration:
            self._view = self._runner = None  # so that a failure leaves no half of the old view
            device = self.device.device
            view = View(calibration, self.settings, device)
            if device.type != "cpu":
                frame = self._on_device(view)
                self._runner = DeviceRunner(frame, device, self.engine.can_be_captured)
            self._view = view
        return self._view


def _enhance(
    engine: Engine | PaperEngine,
    settings: Settings,
    view: View,
    done: Callable[[str], None],
    depth: Tensor,
    color: Tensor,
    maps: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Depth, confidence, and a tally of overruled pixels and whether all was finite.

    A CUDA graph holds this, so no value of a tensor may reach Python here.
    """
    is_authors_protocol = isinstance(engine, PaperEngine) and not settings.filter
    sensor, surfaces = view.register(depth, keeps_speckles=is_authors_protocol)
    done("register")
    planes = prepare(color, sensor, view.scale)
    done("prepare")
    if isinstance(engine, PaperEngine):
        prediction = engine(Shot.of(color, sensor, view.scale, maps, settings.network_range))
    else:
        prediction = engine(planes)
    padded = (prediction.log_depth, prediction.confidence(), planes.smooth)
    estimate = Estimate(*(plane[0, 0, : len(sensor), : sensor.shape[1]] for plane in padded))
    is_finite = (estimate.log_depth.sum() + estimate.confidence.sum()).isfinite()
    done("network")
    if settings.filter:
        depth, confidence, overruled = judge(
            estimate, surfaces, view.scale, settings.min_confidence
        )
    else:
        depth, confidence = estimate.log_depth.exp(), estimate.confidence
        overruled = torch.zeros_like(is_finite)
    if settings.complete:
        depth = depth if settings.filter else nan_outside(depth, is_known(sensor))
        confidence = confidence * as_float(is_known(depth))
        # A reading out of range stays, to be masked below, but it must not spread.
        seeds = nan_outside(depth, _is_in_range(depth, settings)) if settings.filter else depth
        depth = where(is_known(depth), depth, complete(seeds, color))
    known = _is_in_range(depth, settings) if settings.filter else is_known(sensor).any()
    known = known.expand_as(depth)
    tally = torch.stack([overruled.int(), is_finite.int()])
    depth, confidence = nan_outside(depth, known), confidence * as_float(known)
    done("filter")
    return depth, confidence, tally


def _is_in_range(depth: Tensor, settings: Settings) -> Tensor:
    return at_least(depth, settings.min_range) & at_most(depth, settings.max_range)


def _checked_color(color: Color) -> Color:
    color = np.asarray(color)
    if color.dtype != np.uint8 or color.ndim != 3 or color.shape[2] != 3 or color.size == 0:
        raise InputError(f"colour must be HxWx3 uint8 RGB, not {color.dtype} of {color.shape}")
    return np.ascontiguousarray(color)
