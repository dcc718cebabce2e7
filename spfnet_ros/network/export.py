"""The network as ONNX, for images of any size."""

import hashlib
import warnings
from collections.abc import Callable
from functools import partial
from inspect import signature
from io import BytesIO
from typing import Any

import torch
from torch import Tensor, nn

from spfnet_ros.arrays import Scale
from spfnet_ros.network.model import Images, Model, ModelInput, Prediction
from spfnet_ros.network.spfnet_d.int8 import rounded_answer
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.network.weights import checksum_of
from spfnet_ros.runtime.kernel_cache import kept_bytes

_OPSET = 17
# For good, since another thread can undo the filter round an export while that runs.
warnings.filterwarnings("ignore", category=torch.jit.TracerWarning)  # type: ignore[attr-defined]
# The tracing exporter takes a second, and the newer one many. torch 2.3 has only the first.
_BY_TRACING: dict[str, Any] = (
    {"dynamo": False} if "dynamo" in signature(torch.onnx.export).parameters else {}
)


class _Traced(nn.Module):
    def __init__(self, network: Model, function: Callable[..., object]) -> None:
        super().__init__()
        self.network, self._function = network, function

    def forward(self, *inputs: Tensor) -> object:
        return self._function(*inputs)


def export_graph(network: SpfnetD, in_int8: bool = False, in_large_cells: bool = False) -> bytes:
    """What an engine runs: from `Images`, with 1xHxWx3 colour, to a `Prediction` at any scale."""
    # Exporting takes a second and 70 MB, which the process would never give back.
    checksum = checksum_of(network.state_dict(), network.input_ranges if in_int8 else [])
    key = f"{network.architecture} {checksum} {in_large_cells} {torch.__version__}"
    name = f"graph-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return kept_bytes(name, lambda: _export_graph(network, in_int8, in_large_cells))


def _export_graph(network: SpfnetD, in_int8: bool, in_large_cells: bool) -> bytes:
    answer = partial(rounded_answer, network) if in_int8 else network.forward

    def graph(color: Tensor, *others: Tensor) -> Prediction:
        # TensorRT takes uint8 only as the input of a cast. It never gets the int8 graph.
        color = color if in_int8 else color.float()
        return answer(Images(color.permute(0, 3, 1, 2), *others), in_large_cells)

    color, sensor = torch.ones(1, 48, 80, 3, dtype=torch.uint8), torch.ones(1, 1, 48, 80)
    example = color, sensor, torch.ones(1, 2, 1, 1), torch.ones(1, 1, 1, 1)
    axes = {name: {2: "height", 3: "width"} for name in Images._fields + Prediction._fields}
    axes |= {"color": {1: "height", 2: "width"}, "scale": {}, "has_zones": {}}
    return _export(_Traced(network, graph), example, axes)


def export_whole(network: Model, scale: Scale, has_zones: bool = False) -> bytes:
    """For other programs: `dense_answer` at one scale."""
    axes = {name: {0: "height", 1: "width"} for name in ("color", "sensor", "depth", "confidence")}
    whole = _Traced(network, lambda *images: dense_answer(network, scale, has_zones, *images))
    # The sides are no multiple of anything, so that the trace holds the padding.
    return _export(whole, (torch.zeros(45, 61, 3, dtype=torch.uint8), torch.ones(45, 61)), axes)


def dense_answer(
    network: Model, scale: Scale, has_zones: bool, color: Tensor, sensor: Tensor
) -> tuple[Tensor, ...]:
    """HxW metres and confidence, from HxWx3 uint8 RGB and HxW metres with 0 or NaN unknown."""
    color = color.float()  # TensorRT takes uint8 only as the input of a cast
    readings = sensor.where((sensor > 0) & (sensor < torch.inf), torch.nan)
    prediction = network.predict(ModelInput(color, readings, scale, has_zones=has_zones))
    return tuple(prediction.as_estimate(*sensor.shape).values())


def _export(
    module: nn.Module, inputs: tuple[Tensor, ...], axes: dict[str, dict[int, str]]
) -> bytes:
    """`axes` names the inputs, then the outputs."""
    file, names = BytesIO(), list(axes)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            inputs,
            file,  # type: ignore[arg-type]
            input_names=names[: len(inputs)],
            output_names=names[len(inputs) :],
            dynamic_axes=axes,
            opset_version=_OPSET,
            **_BY_TRACING,
        )
    return file.getvalue()
