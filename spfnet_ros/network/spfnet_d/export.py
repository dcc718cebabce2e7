"""The network as ONNX, for images of any size."""

import hashlib
import warnings
from collections.abc import Callable
from functools import partial
from io import BytesIO

import torch
from torch import Tensor, nn

from spfnet_ros.arrays import Scale
from spfnet_ros.network.spfnet_d.int8 import rounded_trunk
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.network.weights import checksum_of
from spfnet_ros.runtime.kernel_cache import kept_bytes

_OPSET = 17
_EXAMPLE = 45, 61  # height and width; no multiple of anything, so that the trace holds the padding


class _Traced(nn.Module):
    def __init__(self, network: SpfnetD, function: Callable[..., object]) -> None:
        super().__init__()
        self.network, self._function = network, function

    def forward(self, *inputs: Tensor) -> object:
        return self._function(*inputs)


def export_trunk(network: SpfnetD, in_int8: bool = False) -> bytes:
    """What an engine runs. It serves every scale, and takes `NetworkInput.for_trunk`."""
    # Exporting takes a second and 70 MB, which the process would never give back.
    checksum = checksum_of(network.state_dict(), network.input_ranges if in_int8 else [])
    key = f"{network.architecture} {checksum} {torch.__version__}"
    name = f"trunk-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return kept_bytes(name, lambda: _export_trunk(network, in_int8))


def _export_trunk(network: SpfnetD, in_int8: bool) -> bytes:
    inputs = network.prepare(*_example(), (1, 1)).for_trunk()
    axes = {name: {2: "rows", 3: "columns"} for name in ("color", "depth", "head")}
    trunk = partial(rounded_trunk, network) if in_int8 else lambda *x: network.trunk(*x).head
    return _export(_Traced(network, trunk), inputs, axes)


def export_whole(network: SpfnetD, scale: Scale) -> bytes:
    """For other programs: `dense_answer` at one scale."""
    axes = {name: {0: "height", 1: "width"} for name in ("color", "sensor", "depth", "confidence")}
    whole = _Traced(network, lambda color, sensor: dense_answer(network, color, sensor, scale))
    return _export(whole, _example(), axes)


def dense_answer(
    network: SpfnetD, color: Tensor, sensor: Tensor, scale: Scale
) -> tuple[Tensor, Tensor]:
    """HxW metres and confidence, from HxWx3 uint8 RGB and HxW metres with 0 or NaN unknown."""
    color = color.float()  # TensorRT takes uint8 only as the input of a cast
    prediction = network(
        network.prepare(color, sensor.where((sensor > 0) & (sensor < torch.inf), torch.nan), scale)
    )
    crop = 0, 0, slice(sensor.shape[0]), slice(sensor.shape[1])
    return prediction.log_depth[crop].exp(), prediction.confidence()[crop]


def _example() -> tuple[Tensor, Tensor]:
    return torch.zeros(*_EXAMPLE, 3, dtype=torch.uint8), torch.ones(_EXAMPLE)


def _export(
    module: nn.Module, inputs: tuple[Tensor, ...], axes: dict[str, dict[int, str]]
) -> bytes:
    """`axes` names the inputs, then the outputs."""
    file, names = BytesIO(), list(axes)
    # The tracing exporter takes a second, and the newer one many.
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
