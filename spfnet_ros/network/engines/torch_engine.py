"""Plain torch, on any device."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor

from spfnet_ros.network.engines.base import TrunkEngine
from spfnet_ros.network.spfnet_d.network import SpfnetD


@contextmanager
def exact_float32(device: torch.device) -> Iterator[None]:
    """Keep cuDNN from rounding float32 to the ten bits of TF32, as it does by default."""
    if device.type != "cuda":
        yield
        return
    # torch 2.9 added a new switch, and raises at the old one once a program has used the new.
    if hasattr(torch.backends, "fp32_precision"):
        owner, switch, exact = getattr(torch.backends.cudnn, "conv"), "fp32_precision", "ieee"  # noqa: B009
    else:
        owner, switch, exact = torch.backends.cudnn, "allow_tf32", False  # type: ignore[assignment]
    before = getattr(owner, switch)
    setattr(owner, switch, exact)
    try:
        yield
    finally:
        setattr(owner, switch, before)


class TorchEngine(TrunkEngine):
    def __init__(self, network: SpfnetD, device: torch.device, dtype: torch.dtype) -> None:
        self._network = deepcopy(network).to(device)
        self._network.set_trunk_precision(dtype)
        self.description = f"torch, {str(dtype).removeprefix('torch.')}"

    def head(self, *inputs: Tensor) -> Tensor:
        with exact_float32(inputs[0].device):
            return self._network.head_by_cell(*inputs).to(torch.float32).contiguous()
