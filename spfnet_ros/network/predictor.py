"""One model on one device and engine: from a frame's arrays to the network's answer."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from spfnet_ros.arrays import Scale
from spfnet_ros.network.model import DepthRange, Estimate, Model, ModelInput, Question
from spfnet_ros.network.registry import copy_to
from spfnet_ros.network.spfnet_d.compiled.decoding import decode_cells
from spfnet_ros.network.spfnet_d.compiled.inputs import CellInput
from spfnet_ros.network.spfnet_d.engine import start_engine
from spfnet_ros.network.spfnet_d.network import SpfnetD, decode
from spfnet_ros.runtime.engines import Engine, exact_float32
from spfnet_ros.runtime.gpu_runner import GpuRunner
from spfnet_ros.runtime.plans import Plan


class Predictor:
    def __init__(self, model: Model, plan: Plan) -> None:
        self._plan = plan
        self._runner: tuple[object, GpuRunner] | None = None  # with what it was made for
        self.engine: Engine | None = None
        if isinstance(model, SpfnetD):
            self.engine = start_engine(model, plan)
            self._cells, self._prepare = CellInput(), model.prepare
        else:  # the papers' models carry depth itself through every layer, so they need float32
            self._model = copy_to(model, plan.device)
        self.description = self.engine.description if self.engine else "torch, float32"

    def __call__(
        self,
        question: Question,
        uses_twin: bool = False,
        on_stage_done: Callable[[str], None] = lambda stage: None,
    ) -> Estimate:
        color, sensor, scale, maps, depth_range = question
        if self.engine and uses_twin:
            self._cells.fill(color, sensor, scale)
            on_stage_done("prepare")
            head = self.engine(*(torch.from_numpy(x[None]) for x in self._cells.for_trunk()))
            return decode_cells(head, self._cells)
        arrays = {"color": color, "sensor": sensor} | ({} if maps is None else {"maps": maps})
        in_torch = partial(self._in_torch, scale, depth_range)
        if not self._plan.uses_gpu:
            planes = in_torch(**{name: torch.from_numpy(array) for name, array in arrays.items()})
            return Estimate(**{name: plane.numpy() for name, plane in planes.items()})
        purpose = tuple(arrays), sensor.shape, scale, depth_range
        if not self._runner or self._runner[0] != purpose:
            self._runner = purpose, GpuRunner(in_torch, self._plan)
        return Estimate(**self._runner[1](arrays))

    def _in_torch(
        self,
        scale: Scale,
        depth_range: DepthRange,
        color: Tensor,
        sensor: Tensor,
        maps: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """A CUDA graph records this call, so no value of a tensor may reach Python in it."""
        if self.engine:
            planes = self._prepare(color, sensor, scale)
            prediction = decode(self.engine(*planes.for_trunk()), planes)
        else:
            with exact_float32(color.device):
                inputs = ModelInput(color, sensor, scale, maps, depth_range)
                prediction = self._model.predict(inputs)
        return prediction.as_estimate(*sensor.shape)
