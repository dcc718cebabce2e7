"""Count the work of a frame, also that on a GPU, on any machine. These are not timings."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from spfnet_ros.arrays import Scale, Size
from spfnet_ros.network.engine import start_model
from spfnet_ros.network.model import Model, ModelInput
from spfnet_ros.runtime.engines import Plan


class GpuCounts(NamedTuple):
    operations: int  # of torch, without those that only view a tensor
    gigabytes: float  # that they read and write


class _Counter(TorchDispatchMode):
    operations = moved = 0

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        if not function.is_view:
            tensors = (x for x in tree_leaves((args, result)) if isinstance(x, torch.Tensor))
            self.operations += 1
            self.moved += sum(tensor.nbytes for tensor in tensors)
        return result


def count_gpu_work(network: Model, size: Size, scale: Scale) -> GpuCounts:
    """Of the torch engine in float16. `size` is the footprint's."""
    counter = _Counter()  # type: ignore[no-untyped-call]
    _run_without_values(network, size, scale, counter, on_gpu=True)
    return GpuCounts(counter.operations, counter.moved / 1e9)


def count_operations(network: Model, size: Size, scale: Scale) -> int:
    """Count the convolutions' operations, with a multiply-add as two."""
    counter = FlopCounterMode(display=False)
    _run_without_values(network, size, scale, counter, on_gpu=False)
    return counter.get_total_flops()


@torch.no_grad()
def _run_without_values(
    network: Model, size: Size, scale: Scale, counter: AbstractContextManager[Any], *, on_gpu: bool
) -> None:
    started = start_model(network, Plan("torch", torch.device("meta"), on_gpu, allows_half=on_gpu))
    shape = size[::-1]
    with torch.device("meta"):
        color, sensor = torch.empty(*shape, 3, dtype=torch.uint8), torch.empty(shape)
        inputs = ModelInput(color, sensor, scale, maps=torch.empty(*shape, 4))
        with counter:
            started.predict(inputs).as_estimate(*shape)
