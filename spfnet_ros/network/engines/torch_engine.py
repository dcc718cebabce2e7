"""Plain torch, on any device."""

from contextlib import nullcontext
from copy import deepcopy

import torch
from torch import Tensor

from spfnet_ros.network.engines.base import Engine
from spfnet_ros.network.spfnet_d import SpfnetD


class TorchEngine(Engine):
    can_be_captured = True

    def __init__(self, network: SpfnetD, device: torch.device, dtype: torch.dtype) -> None:
        self._network = deepcopy(network).to(device)
        self._network.set_trunk_precision(dtype)
        self.description = f"torch, {str(dtype).removeprefix('torch.')}"

    def head(self, *inputs: Tensor) -> Tensor:
        # By default cuDNN would round float32 to the ten bits of TF32.
        is_exact = inputs[0].is_cuda and self._network.head.weight.dtype == torch.float32
        with torch.backends.cudnn.flags(True, allow_tf32=False) if is_exact else nullcontext():
            return self._network.trunk(*inputs)[0].to(torch.float32).contiguous()
