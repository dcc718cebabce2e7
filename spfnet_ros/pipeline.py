"""One frame from start to end. `Enhancement.__call__` has the steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from spfnet_ros.arrays import Array, Color, PriorMaps
from spfnet_ros.errors import InputError, NotFiniteError
from spfnet_ros.frame import Frame, Result, blank_color, checked_frame, one_view, require_one_view
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.network import startup_check
from spfnet_ros.network.backend import Backend
from spfnet_ros.network.model import Descriptor, Engine, ModelInput
from spfnet_ros.network.papers.frozen_models import MapMaker
from spfnet_ros.network.registry import load_model
from spfnet_ros.network.runners import Runner
from spfnet_ros.network.weights import find_weights
from spfnet_ros.settings import Settings
from spfnet_ros.stage_choice import CpuKernels, Stages
from spfnet_ros.stages.alignment import guiding_color, shifted
from spfnet_ros.stages.filter.output import filter_sensor
from spfnet_ros.stages.view import Guide, View


@dataclass
class Enhancement:
    """The steps of a frame, on the CPU and the GPU alike.

    A CUDA graph records the call, so no value of a tensor may reach Python in it.
    """

    view: View
    engine: Engine
    descriptor: Descriptor
    settings: Settings
    stages: Stages
    on_stage_done: Callable[[str], None]
    may_narrow: bool = False  # each frame may have another size, which only the CPU can tell

    def __call__(
        self,
        *,
        color: Tensor,
        has_color: Tensor,
        depth: Tensor,
        warp: Tensor | None = None,
        maps: Tensor | None = None,
    ) -> dict[str, Tensor]:
        view, settings = self.view, self.settings

        rectified = view.rectifier.rectify_tensor(color)
        color = rectified if warp is None else guiding_color(rectified, warp, has_color)
        self.on_stage_done("rectify")

        keeps_speckles = self.descriptor.is_from_paper and not settings.filter
        sensor = view.register(depth, Guide(color, has_color), keeps_speckles)
        if settings.filter and self.may_narrow:
            sensor = sensor.narrowed(view.scale)
        guide = color[sensor.footprint.slices]
        self.on_stage_done("register")

        planes = self.stages.network_input(guide, sensor.depth, view.scale)
        self.on_stage_done("prepare")

        inputs = ModelInput(guide, sensor.depth, view.scale, planes, maps, settings.network_range)
        estimate = self.stages.network(self.engine, inputs)
        self.on_stage_done("network")

        filtered = self.stages.filter(estimate, sensor, color, view.scale, settings)
        self.on_stage_done("filter")

        return {**filtered._asdict(), "color": rectified, "is_finite": estimate.is_finite}

    def serves(
        self, calibration: Calibration, engine: Engine, stages: Stages, settings: Settings
    ) -> bool:
        is_same_work = engine is self.engine and (stages, settings) == (self.stages, self.settings)
        return is_same_work and self.view.has_cameras_of(calibration)


class Pipeline:
    """Enhances single frames. No result depends on the frames before it."""

    def __init__(
        self,
        settings: Settings | None = None,
        stages: Stages | None = None,
        *,
        waits_for_kernels: bool = True,
    ) -> None:
        """Without `waits_for_kernels`, a first start runs slowly while they are being compiled."""
        self.settings = settings = settings or Settings()
        if settings.threads:
            torch.set_num_threads(settings.threads)
            cv2.setNumThreads(settings.threads)
        self.weights_path = find_weights(settings.weights)
        self.model = load_model(self.weights_path)
        self.descriptor = self.model.descriptor
        self.backend = Backend(self.model, settings)
        self.kernels = CpuKernels(settings.compiled_kernels, waits_for_kernels)
        self._given_stages = stages
        self._on_stage_done: Callable[[str], None] = lambda stage: None
        self._map_maker: MapMaker | None = None
        self._abandoned: list[object] = []
        self._prepared: tuple[Enhancement, Runner] | None = None
        if self.backend.plan.uses_gpu:
            self._check_gpu()
        if self.backend.plan.uses_gpu:  # if it fails later, the robot must not be blind meanwhile
            self.kernels.waits = False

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
        if frame.has_color and not frame.is_calibrated:
            sizes = frame.calibration.color.size, frame.calibration.depth.size
            require_one_view(*sizes, self.settings.registered, "Give a Calibration")
        return self.backend.run(lambda: self._run(frame, self.settings))

    @torch.inference_mode()
    def register(self, depth: Array, calibration: Calibration) -> Result:
        """Bring the sensor's own depth into the output's view, with no colour and no network.

        The filter still removes mixed pixels. No hole is filled.
        """
        frame = checked_frame(None, depth, calibration)
        view = self._prepare(frame.calibration, self.settings)[0].view
        sensor = view.register(torch.from_numpy(frame.depth).to(self.backend.plan.device))
        filtered = filter_sensor(sensor, self.settings)
        planes = {name: plane.cpu().numpy() for name, plane in filtered._asdict().items()}
        return _result(frame, view, planes | {"color": blank_color(view.camera.size)})

    def adjust(self, settings: Settings) -> None:
        """Use `settings` from the next frame on. Those in `ENGINE_SETTINGS` cannot change."""
        if name := settings.engine_change(self.settings):
            raise InputError(f"to change {name}, make a new Pipeline")
        self.settings = settings

    def warm_up(self) -> None:
        """Load the kernels and start the threads, which would otherwise delay the first frame."""
        for _ in range(1 if self.descriptor.needs_maps else 2):  # SAM is slow on any frame
            rig = one_view(color=(128, 96), depth=(32, 24))
            self.process(blank_color(rig.color.size), np.ones((24, 32), np.float32), rig)

    def report_stages(self, on_stage_done: Callable[[str], None]) -> None:
        """Call `on_stage_done` with the name of each stage as it ends, for `spfnet bench`."""
        self._on_stage_done, self._prepared = on_stage_done, None

    @torch.inference_mode()
    def _run(self, frame: Frame, settings: Settings) -> Result:
        self._on_stage_done("decode")  # all that came before this call
        enhancement, runner = self._prepare(frame.calibration, settings)
        shift, warp = frame.correction.placement(enhancement.view.camera)
        inputs = {
            "color": frame.color,
            "has_color": np.array(frame.has_color and frame.correction.uses_color),
            "warp": warp,
            "depth": frame.depth,
        }
        if self.descriptor.needs_maps:
            inputs["maps"] = self._maps_for(frame, enhancement.view)
            self._on_stage_done("maps")
        planes = runner(inputs)
        if runner.is_asynchronous:
            self._on_stage_done("device")
        if not planes.pop("is_finite"):
            raise NotFiniteError(
                "the network gave values that are not finite. Try precision full, or other weights"
            )
        is_dense = settings.complete or not settings.filter
        return _moved(_result(frame, enhancement.view, planes), shift, is_dense)

    def _prepare(self, calibration: Calibration, settings: Settings) -> tuple[Enhancement, Runner]:
        """Build the lens tables and the runner, or keep those of the last frame if they fit."""
        calibration = settings.applied_to(calibration)
        last, self._prepared = self._prepared, None  # a failure must not leave half of them
        if last and last[1].is_asynchronous and self.backend.gpu_failure:
            self._abandoned.append(last)  # to free memory on a broken GPU can abort the process
        stages = self._stages()
        if last and last[0].serves(calibration, self.backend.engine, stages, settings):
            enhancement, runner = last
            if not enhancement.view.set_transform(calibration.depth_to_color):
                runner = self.backend.runner(enhancement)  # a graph would read the old tables
        else:
            enhancement = self._new_enhancement(calibration, stages, settings)
            runner = self.backend.runner(enhancement)
        self._prepared = enhancement, runner
        return self._prepared

    def _stages(self) -> Stages:
        if self._given_stages or not self.backend.runs_stages_on_cpu:
            return self._given_stages or Stages()
        stages = self.kernels.stages_for(self.backend.engine)
        if self.kernels.failure:
            self.backend.do_without_numba("it needs the compiled kernels")
        return stages

    def _new_enhancement(
        self, calibration: Calibration, stages: Stages, settings: Settings
    ) -> Enhancement:
        device = self.backend.plan.device
        return Enhancement(
            stages.registration(calibration, settings, device),
            self.backend.engine,
            self.descriptor,
            settings,
            stages,
            # A GPU only queues the work, so the end of a stage means nothing there.
            self._on_stage_done if device.type == "cpu" else lambda stage: None,
            may_narrow=self.backend.plan.takes_any_size and not self.descriptor.is_from_paper,
        )

    def _check_gpu(self) -> None:
        """Step down until the GPU gives what the CPU gives in float32, or is no longer used."""
        settings = startup_check.settings_like(self.settings)
        on_cpu = {"device": "cpu", "engine": "torch", "precision": "full"}
        reference = Pipeline(settings.model_copy(update=on_cpu), Stages())
        frames = startup_check.make_frames()
        expected = [reference.process_frame(frame) for frame in frames]

        def compare_with_cpu() -> None:
            for frame, result in zip(frames, expected, strict=True):
                startup_check.require_match(self._run(frame, settings), result)

        self.backend.prove(compare_with_cpu)

    def _maps_for(self, frame: Frame, view: View) -> Array:
        device = self.backend.plan.device
        if self._map_maker is None or self._map_maker.device != device:
            self._map_maker = MapMaker(self.settings, device)
        return self._map_maker.planes(frame, view.rectifier)


def _result(frame: Frame, view: View, planes: dict[str, Array]) -> Result:
    overruled = int(planes.pop("overruled"))
    camera = view.camera if frame.is_calibrated else None
    return Result(
        camera=camera, overruled=overruled, has_color=frame.has_color, shift=(0, 0), **planes
    )


def _moved(result: Result, shift: tuple[int, int], is_dense: bool) -> Result:
    """Move all but the colour, and the principal point with it, so that no point moves in space."""
    if shift == (0, 0):
        return result
    camera = result.camera
    return replace(
        result,
        depth=shifted(result.depth, shift, None if is_dense else np.nan),
        confidence=shifted(result.confidence, shift, 0),
        too_near=shifted(result.too_near, shift, False),
        too_far=shifted(result.too_far, shift, False),
        filled=shifted(result.filled, shift, is_dense),
        camera=camera and replace(camera, cx=camera.cx + shift[0], cy=camera.cy + shift[1]),
        shift=shift,
    )
