"""OpenVINO, on the CPU."""

import sys
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from spfnet_ros.network.engines.base import TrunkEngine
from spfnet_ros.network.spfnet_d.export import TRUNK_INPUTS, export_trunk
from spfnet_ros.network.spfnet_d.network import SpfnetD

# Importing openvino reports to an analytics service, unless this package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino  # noqa: E402


class OpenVinoEngine(TrunkEngine):
    def __init__(self, network: SpfnetD, is_half: bool) -> None:
        model, threads = export_trunk(network), torch.get_num_threads()
        self.description = f"openvino, {'bfloat16' if is_half else 'float32'}"
        self._compiled_for = partial(_compile, model, "bf16" if is_half else "f32", threads)
        self._shapes: tuple[torch.Size, ...] = ()

    def head(self, *inputs: Tensor) -> Tensor:
        if (shapes := tuple(tensor.shape for tensor in inputs)) != self._shapes:
            self._request, self._shapes = self._compiled_for(shapes).create_infer_request(), shapes
        arrays = [tensor.contiguous().numpy() for tensor in inputs]
        outputs = self._request.infer(arrays, share_inputs=True, share_outputs=True)
        return torch.from_numpy(outputs[0])


@lru_cache(maxsize=4)
def _compile(onnx: bytes, precision: str, threads: int, shapes: tuple[torch.Size, ...]) -> Any:
    """For one size: a model of any size takes a third longer."""
    core = openvino.Core()
    model = core.read_model(onnx)
    model.reshape(dict(zip(TRUNK_INPUTS, map(list, shapes), strict=True)))
    options = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # the mapper shares these cores
    }
    return core.compile_model(model, "CPU", options)
