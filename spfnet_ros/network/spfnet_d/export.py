"""The network as ONNX, for images of any size."""

import warnings
from collections.abc import Callable
from io import BytesIO

import torch
from torch import Tensor, nn

from spfnet_ros.network.inputs import prepare
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.network.weights import checksum_of
from spfnet_ros.stages.kernels.windows import Scale

TRUNK_INPUTS = "color", "depth"

_OPSET = 17
_EXAMPLE = 45, 61  # height and width; no multiple of anything, so that the trace holds the padding
_TRUNKS: dict[object, bytes] = {}  # the latest, since pipelines in one process mostly share weights


class _Traced(nn.Module):
    def __init__(self, network: SpfnetD, function: Callable[..., object]) -> None:
        super().__init__()
        self.network, self._function = network, function

    def forward(self, *inputs: Tensor) -> object:
        return self._function(*inputs)


def export_trunk(network: SpfnetD) -> bytes:
    """What an engine runs. It serves every scale, and takes `NetworkInput.for_trunk`."""
    key = network.architecture, checksum_of(network.state_dict())
    if key not in _TRUNKS:
        _TRUNKS.clear()
        _TRUNKS[key] = _export_trunk(network)
    return _TRUNKS[key]


def _export_trunk(network: SpfnetD) -> bytes:
    inputs = prepare(*_example(), (1, 1)).for_trunk()
    axes = {name: {1: "rows", 2: "columns"} for name in (*TRUNK_INPUTS, "head")}
    return _export(_Traced(network, network.head_by_cell), inputs, axes)


def export_whole(network: SpfnetD, scale: Scale) -> bytes:
    """For other programs: `dense_answer` at one scale."""
    axes = {name: {0: "height", 1: "width"} for name in ("color", "sensor", "depth", "confidence")}
    whole = _Traced(network, lambda color, sensor: dense_answer(network, color, sensor, scale))
    return _export(whole, _example(), axes)


def dense_answer(
    network: SpfnetD, color: Tensor, sensor: Tensor, scale: Scale
) -> tuple[Tensor, Tensor]:
    """HxW metres and confidence, from HxWx3 uint8 RGB and HxW metres with 0 or NaN unknown."""
    prediction = network(prepare(color, sensor.where(sensor > 0, torch.nan), scale))
    crop = 0, 0, slice(sensor.shape[0]), slice(sensor.shape[1])
    return prediction.log_depth[crop].exp(), prediction.confidence()[crop]


def _example() -> tuple[Tensor, Tensor]:
    return torch.zeros(*_EXAMPLE, 3, dtype=torch.uint8), torch.ones(_EXAMPLE)


def _export(
    module: nn.Module, inputs: tuple[Tensor, ...], axes: dict[str, dict[int, str]]
) -> bytes:
    """`axes` names the inputs, then the outputs."""
    file, names = BytesIO(), list(axes)
    # The tracing exporter takes a second, so the node can afford it at every start.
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
            dynamo=False,
        )
    return file.getvalue()
