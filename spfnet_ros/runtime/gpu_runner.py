"""Call a function of tensors with NumPy arrays, on a GPU."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.engines import Plan

TensorFunction = Callable[..., dict[str, Tensor]]
"""Takes its tensors as keyword arguments."""


class GpuRunner:
    """One upload, one CUDA graph, one download and one wait, for inputs of one set of shapes.

    On the CPU it works alike, with no pinned memory, so that its logic can be tested there.
    """

    def __init__(self, function: TensorFunction, plan: Plan) -> None:
        self._function, self._device = function, plan.device
        self._is_cuda = plan.device.type == "cuda"
        self._uses_graph, self._is_fused = plan.uses_graph, plan.is_fused
        self._replay: Callable[[], None] | None = None
        self._inputs: list[_Slot] = []
        self._outputs: list[_Slot] = []

    @property
    def is_captured(self) -> bool:
        return self._replay is not None

    def __call__(self, arrays: dict[str, Array]) -> dict[str, Array]:
        if not self._inputs:
            self._inputs = _layout(_as_tensors(arrays))
            self._staged = self._host_bytes(sum(array.nbytes for array in arrays.values()))
            self._uploaded = torch.empty_like(self._staged, device=self._device)
        elif self._uses_graph and not self._replay:
            # Not for a first frame: some cameras change their calibration with every one.
            if self._is_fused:
                torch.compiler.reset()  # each size compiles the same code, and torch stops at eight
                self._function = torch.compile(self._function, fullgraph=True, dynamic=False)
            self._replay = capture_graph(self._run, self._device)
        for name, place in _unpacked(self._staged, self._inputs).items():
            place.numpy()[...] = arrays[name]
        self._uploaded.copy_(self._staged, non_blocking=True)
        (self._replay or self._run)()
        # New memory for each result, which torch's cache of pinned blocks makes cheap.
        downloaded = self._host_bytes(len(self._packed)).copy_(self._packed, non_blocking=True)
        if self._is_cuda:
            torch.cuda.current_stream(self._device).synchronize()
        return {name: part.numpy() for name, part in _unpacked(downloaded, self._outputs).items()}

    def _run(self) -> None:
        outputs = self._function(**_unpacked(self._uploaded, self._inputs))
        self._outputs = _layout(outputs)
        flat = (outputs[slot.name].contiguous().view(-1) for slot in self._outputs)
        self._packed = torch.cat([values.view(torch.uint8) for values in flat])

    def _host_bytes(self, count: int) -> Tensor:
        return torch.empty(count, dtype=torch.uint8, pin_memory=self._is_cuda)


def capture_graph(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Record the kernels of `work`, and return a call that runs them again on the same memory."""
    with torch.cuda.device(device):
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # a capture that fails does not restore the stream itself
            work()  # libraries set up their workspace for each stream on first use
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                work()

    def replay() -> None:
        with torch.cuda.device(device):
            graph.replay()

    return replay


class _Slot(NamedTuple):
    name: str
    dtype: torch.dtype
    shape: torch.Size


def _as_tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _layout(tensors: Mapping[str, Tensor]) -> list[_Slot]:
    """Order the tensors for one buffer. With the widest types first, each one is aligned."""
    slots = (_Slot(name, tensor.dtype, tensor.shape) for name, tensor in tensors.items())
    return sorted(slots, key=lambda slot: -slot.dtype.itemsize)


def _unpacked(packed: Tensor, layout: list[_Slot]) -> dict[str, Tensor]:
    parts = packed.split([slot.dtype.itemsize * slot.shape.numel() for slot in layout])
    return {
        slot.name: part.view(slot.dtype).view(slot.shape)
        for part, slot in zip(parts, layout, strict=True)
    }
