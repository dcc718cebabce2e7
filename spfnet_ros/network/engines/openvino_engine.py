"""OpenVINO, on the CPU."""

import sys
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from spfnet_ros.network.engines.base import Engine
from spfnet_ros.network.export import TRUNK_INPUTS, export_trunk
from spfnet_ros.network.spfnet_d import SpfnetD

# Importing openvino reports to an analytics service, unless this package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino  # noqa: E402


class OpenVinoEngine(Engine):
    def __init__(self, network: SpfnetD, allows_half: bool) -> None:
        self._core = openvino.Core()
        self._model = self._core.read_model(export_trunk(network))
        # Its default is bfloat16 just where the CPU has instructions for that.
        native = self._core.get_property("CPU", "INFERENCE_PRECISION_HINT")
        is_half = allows_half and native == openvino.Type.bf16
        self._options = {
            "INFERENCE_PRECISION_HINT": "bf16" if is_half else "f32",
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # the mapper shares these cores
        }
        self.description = f"openvino, {'bfloat16' if is_half else 'float32'}"
        self._request_for = lru_cache(maxsize=2)(self._compile)

    def head(self, *inputs: Tensor) -> Tensor:
        request = self._request_for(*(tensor.shape for tensor in inputs))
        arrays = [tensor.contiguous().numpy() for tensor in inputs]
        return torch.from_numpy(request.infer(arrays, share_inputs=True, share_outputs=True)[0])

    def _compile(self, *shapes: torch.Size) -> Any:
        """For one size: a model of any size takes a third longer."""
        model = self._model.clone()
        model.reshape(dict(zip(TRUNK_INPUTS, map(list, shapes), strict=True)))
        return self._core.compile_model(model, "CPU", self._options).create_infer_request()
