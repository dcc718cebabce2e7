"""OpenVINO, on the CPU."""

import sys
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from spfnet_ros.runtime.engines import Engine

# Importing openvino reports to an analytics service, unless this package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino  # noqa: E402

# Pixels. A model for one size takes a third less time, but a third of a second to compile.
_LEAST_WORTH_COMPILING = 160_000


class OpenVinoEngine(Engine):
    name = "openvino"

    def __init__(self, model: bytes) -> None:
        self._build = model, torch.get_num_threads()
        self._request: Any = None
        self._shapes: tuple[torch.Size, ...] = ()

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        if (shapes := tuple(tensor.shape for tensor in inputs)) != self._shapes:
            self._request, self._shapes = None, ()  # two at once would double the memory
            is_small = shapes[1][2:].numel() < _LEAST_WORTH_COMPILING
            if not is_small:
                _for_any_size.cache_clear()  # a camera's small mode would hold 30 MB for good
            compiled = _for_any_size(*self._build) if is_small else _compile(*self._build, shapes)
            self._request, self._shapes = compiled.create_infer_request(), shapes
        arrays = [tensor.contiguous().numpy() for tensor in inputs]
        outputs = self._request.infer(arrays, share_inputs=True)
        return [torch.from_numpy(output) for output in outputs.values()]


@lru_cache(maxsize=2)
def _for_any_size(onnx: bytes, threads: int) -> Any:
    return _compile(onnx, threads, ())


def _compile(onnx: bytes, threads: int, shapes: tuple[torch.Size, ...]) -> Any:
    core = openvino.Core()
    model = core.read_model(onnx)
    if shapes:
        model = _fixed(model, [list(shape) for shape in shapes])
    options = {
        "INFERENCE_PRECISION_HINT": "f32",  # it would take depth itself into 16 bits
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # the mapper shares these cores
    }
    return core.compile_model(model, "CPU", options)


def _fixed(model: Any, shapes: list[list[int]]) -> Any:
    """The inputs themselves stay open in size, or OpenVINO would keep two copies of each."""
    model.reshape(dict(enumerate(shapes)))
    steps = openvino.preprocess.PrePostProcessor(model)
    for number, shape in enumerate(shapes):
        steps.input(number).tensor().set_shape([-1, *shape[1:]])
        steps.input(number).preprocess().custom(
            lambda given, shape=shape: openvino.opset13.reshape(given, shape, False).output(0)
        )
    return steps.build()
