"""One model on one device and engine: from a frame's arrays to the network's answer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from spfnet_ros.network.engine import start_model
from spfnet_ros.network.model import Estimate, Model, ModelInput, Prediction, Question
from spfnet_ros.runtime.engines import Plan, exact_float32
from spfnet_ros.runtime.gpu_runner import GpuRunner


class Predictor:
    def __init__(self, model: Model, plan: Plan) -> None:
        self._plan = plan
        self._runner: tuple[object, GpuRunner] | None = None  # with what it was made for
        self.predict, self.description = start_model(model, plan)

    def __call__(self, question: Question) -> Estimate:
        facts = question._asdict()
        images = {name: facts.pop(name) for name in ("color", "sensor", "maps")}
        arrays = {name: image for name, image in images.items() if image is not None}
        # Not a method: in a cycle with its runner, a dropped CUDA graph would be freed at some
        # later time, and that breaks any capture that is then under way.
        in_torch = partial(answer_in_torch, self.predict, facts)
        if not self._plan.uses_gpu:
            planes = in_torch(**{name: torch.from_numpy(array) for name, array in arrays.items()})
            return Estimate(**{name: plane.numpy() for name, plane in planes.items()})
        purpose = tuple(arrays), question.sensor.shape, facts
        if not self._runner or self._runner[0] != purpose:
            self._runner = purpose, GpuRunner(in_torch, self._plan)
        with exact_float32(self._plan.device):  # outside the runner, for torch cannot compile it
            return Estimate(**self._runner[1](arrays))


def answer_in_torch(
    predict: Callable[[ModelInput], Prediction], facts: dict[str, Any], **images: Tensor
) -> dict[str, Tensor]:
    """A CUDA graph records this call, so no value of a tensor may reach Python in it."""
    fields: dict[str, Any] = {**facts, **images}
    return predict(ModelInput(**fields)).as_estimate(*images["sensor"].shape)
