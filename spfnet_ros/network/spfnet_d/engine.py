"""Put the trunk, which is all that has weights, on an engine."""

from copy import deepcopy

import torch
from torch import Tensor

from spfnet_ros.network.spfnet_d.export import export_trunk
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.runtime.engines import Engine, exact_float32, start_onnx_engine
from spfnet_ros.runtime.plans import Plan


def start_engine(network: SpfnetD, plan: Plan) -> Engine:
    if plan.engine != "torch":
        in_int8 = plan.allows_int8 and bool(network.input_ranges)
        engine = start_onnx_engine(export_trunk(network, in_int8), plan)
        engine.description += " and int8" * in_int8
        return engine
    half = torch.float16 if plan.uses_gpu else torch.bfloat16
    return TorchEngine(network, plan.device, half if plan.allows_half else torch.float32)


class TorchEngine(Engine):
    def __init__(self, network: SpfnetD, device: torch.device, dtype: torch.dtype) -> None:
        self._network = deepcopy(network).to(device)
        self._network.set_trunk_precision(dtype)
        self.description = f"torch, {str(dtype).removeprefix('torch.')}"

    def __call__(self, *inputs: Tensor) -> Tensor:
        with exact_float32(inputs[0].device):
            return self._network.trunk(*inputs).head.float().contiguous()
