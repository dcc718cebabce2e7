"""Plain torch, on any device."""

from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy

import torch
from torch import Tensor

from spfnet_ros.network.engines.base import Engine
from spfnet_ros.network.spfnet_d.network import SpfnetD


def exact_float32(like: Tensor) -> AbstractContextManager[None]:
    """By default cuDNN would round float32 to the ten bits of TF32."""
    return torch.backends.cudnn.flags(True, allow_tf32=False) if like.is_cuda else nullcontext()


class TorchEngine(Engine):
    can_be_captured = True

    def __init__(self, network: SpfnetD, device: torch.device, dtype: torch.dtype) -> None:
        self._network = deepcopy(network).to(device)
        self._network.set_trunk_precision(dtype)
        self.description = f"torch, {str(dtype).removeprefix('torch.')}"

    def head(self, *inputs: Tensor) -> Tensor:
        is_exact = self._network.head.weight.dtype == torch.float32
        with exact_float32(inputs[0]) if is_exact else nullcontext():
            return self._network.trunk(*inputs)[0].to(torch.float32).contiguous()
