"""Count what a frame asks of a GPU, on any machine. These are counts, not timings."""

from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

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


@torch.no_grad()
def count_gpu_work(network: Model, size: Size, scale: Scale) -> GpuCounts:
    """Of the torch engine in float16, on tensors with no values. `size` is the footprint's."""
    started, (width, height) = (
        start_model(network, Plan("torch", torch.device("meta"), True, True)),
        size,
    )
    color = torch.empty(height, width, 3, dtype=torch.uint8, device="meta")
    sensor = torch.empty(height, width, device="meta")
    with _Counter() as counter:  # type: ignore[no-untyped-call]
        started.predict(ModelInput(color, sensor, scale)).as_estimate(height, width)
    return GpuCounts(counter.operations, counter.moved / 1e9)
