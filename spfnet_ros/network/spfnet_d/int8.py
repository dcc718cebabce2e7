"""Round the wide convolutions to 8 bits. Training measures the ranges that this needs."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from spfnet_ros.network.model import Images, Prediction
from spfnet_ros.network.spfnet_d.network import InputRanges, SpfnetD

_LEAST_CHANNELS = 32  # narrower layers take too little time to gain
_CLIPPED = 2e-5  # share of the values, at each end of a range
_STEPS = 255
WEIGHT_STEPS = 63  # Without VNNI, a CPU adds two products in 16 bits, which 127 would overflow.


class _WideConvolutions(TorchFunctionMode):
    """Within this, `change` is given the input and weights of each, and may replace them."""

    def __init__(self, change: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self._change = change

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        # An export has further convolutions, whose weights are fixed.
        is_learned = function is torch.conv2d and args[1].requires_grad
        if is_learned and min(map(int, args[1].shape[:2])) >= _LEAST_CHANNELS:
            args = *self._change(*args[:2]), *args[2:]
        return function(*args, **kwargs or {})


@torch.no_grad()
def measure_ranges(network: SpfnetD, batches: Iterable[tuple[Any, ...]]) -> InputRanges:
    """Each batch is the network's arguments."""
    found: list[list[Tensor]] = []

    def measure(features: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        values, count = features.flatten(), 1 + int(_CLIPPED * features.numel())
        found[-1] += [values.topk(count, largest=is_top)[0][-1] for is_top in (False, True)]
        return features, weights

    for batch in batches:
        found.append([])
        with _WideConvolutions(measure):
            network(*batch)
    ends = torch.tensor(found).mean(0).view(-1, 2).tolist()
    return [(min(low, 0), max(high, 1e-3)) for low, high in ends]


def rounded_answer(network: SpfnetD, images: Images, in_large_cells: bool = False) -> Prediction:
    """In ONNX the roundings become the nodes that make an engine use int8."""
    ranges, cells = iter(network.input_ranges), network.prepare(images, in_large_cells)
    done: dict[Tensor, Tensor] = {}  # two convolutions may read one tensor

    def rounded(features: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        limits = next(ranges)
        if features not in done:
            done[features] = _in_bytes(features, *limits)
        steps = weight_steps(weights)
        zeros = torch.zeros_like(steps, dtype=torch.int32)
        weights = torch.fake_quantize_per_channel_affine(weights, steps, zeros, 0, -128, 127)
        return done[features], weights

    with _WideConvolutions(rounded):
        # The first rounding clamps the features, and an engine then joins and transposes bytes.
        head = network.layers(_in_bytes(cells.features, *network.input_ranges[0])).head
    return network.decode(head, cells).prediction()


def weight_steps(weights: Tensor) -> Tensor:
    """For each output of a convolution, the unit that its weights are rounded to."""
    return weights.detach().abs().amax((1, 2, 3)).clamp(min=1e-12) / WEIGHT_STEPS


def _in_bytes(features: Tensor, low: float, high: float) -> Tensor:
    step = (high - low) / _STEPS
    return torch.fake_quantize_per_tensor_affine(features, step, round(-low / step), 0, _STEPS)
