"""An engine is a library other than torch, which runs the network's whole graph from ONNX."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor


class Plan(NamedTuple):
    engine: str
    device: torch.device  # of the tensors that go in and come out
    uses_gpu: bool  # ONNX Runtime can reach a GPU that torch cannot
    allows_half: bool  # convolutions may run in 16 bits
    uses_graph: bool = False  # one CUDA graph holds all that the GPU does
    is_fused: bool = False  # by torch.compile
    allows_int8: bool = False  # the wide convolutions may run in 8 bits

    def __str__(self) -> str:
        return f"{'fused ' * self.is_fused}{self.engine} on the {'GPU' if self.uses_gpu else 'CPU'}"


class Engine(ABC):
    name: str

    @abstractmethod
    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        """Each output is new, float32, and of the second input's shape."""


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
