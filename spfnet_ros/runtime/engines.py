"""An engine runs a network's layers: in torch, or from an ONNX export in another library."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from spfnet_ros.runtime.plans import Plan


class Engine(ABC):
    description: str  # its name and precision

    @abstractmethod
    def __call__(self, *inputs: Tensor) -> Tensor:
        """Tensors are NxCxhxw float32, all of one size. The result is valid until the next call."""


def start_onnx_engine(model: bytes, plan: Plan) -> Engine:
    """The libraries are optional, and slow to import."""
    if plan.engine == "openvino":
        from spfnet_ros.runtime.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(model, plan.allows_half)
    from spfnet_ros.runtime.onnx_runtime import OnnxRuntimeEngine

    return OnnxRuntimeEngine(model, plan)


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
