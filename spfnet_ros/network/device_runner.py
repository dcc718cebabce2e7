"""Run a function of arrays on a GPU: one upload, one CUDA graph, one download, one wait."""

import warnings
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from spfnet_ros.arrays import Array

Layout = list[tuple[torch.dtype, torch.Size]]


class DeviceRunner:
    """For inputs of one set of shapes. On the CPU it works alike, with no pinning and no graph.

    Inputs and outputs are packed end to end, so the wider types must come first.
    """

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], device: torch.device, may_capture: bool
    ) -> None:
        self._function, self._device = function, device
        self._is_cuda = device.type == "cuda"
        self._will_capture = may_capture and self._is_cuda
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: Layout = []
        self._outputs: Layout = []

    @property
    def is_captured(self) -> bool:
        return self._graph is not None

    def __call__(self, *arrays: Array) -> list[Array]:
        if not self._inputs:
            self._staged = self._host_bytes(sum(array.nbytes for array in arrays))
            self._uploaded = torch.empty_like(self._staged, device=self._device)
            self._inputs = [(getattr(torch, a.dtype.name), torch.Size(a.shape)) for a in arrays]
        elif self._will_capture:
            # Not for a first frame: some cameras change their calibration with every one.
            self._capture()
        for place, array in zip(_unpacked(self._staged, self._inputs), arrays, strict=True):
            place.numpy()[...] = array
        self._uploaded.copy_(self._staged, non_blocking=True)
        if self._graph:
            with torch.cuda.device(self._device):
                self._graph.replay()
        else:
            self._packed = self._run()
        # New memory for each result, which torch's cache of pinned blocks makes cheap.
        downloaded = self._host_bytes(len(self._packed)).copy_(self._packed, non_blocking=True)
        if self._is_cuda:
            torch.cuda.current_stream(self._device).synchronize()
        return [tensor.numpy() for tensor in _unpacked(downloaded, self._outputs)]

    def _run(self) -> Tensor:
        outputs = self._function(*_unpacked(self._uploaded, self._inputs))
        self._outputs = [(tensor.dtype, tensor.shape) for tensor in outputs]
        return torch.cat([tensor.contiguous().view(-1).view(torch.uint8) for tensor in outputs])

    def _capture(self) -> None:
        self._will_capture = False
        with torch.cuda.device(self._device):
            graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            try:
                # A capture that fails does not restore the stream by itself.
                with torch.cuda.stream(stream):
                    self._run()  # libraries set up their workspace for each stream on first use
                    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                        self._packed = self._run()
            except RuntimeError as error:
                warnings.warn(f"frames will run without a CUDA graph: {error}", stacklevel=2)
            else:
                self._graph = graph

    def _host_bytes(self, count: int) -> Tensor:
        return torch.empty(count, dtype=torch.uint8, pin_memory=self._is_cuda)


def _unpacked(packed: Tensor, layout: Layout) -> list[Tensor]:
    parts = packed.split([dtype.itemsize * shape.numel() for dtype, shape in layout])
    return [
        part.view(dtype).view(shape) for part, (dtype, shape) in zip(parts, layout, strict=True)
    ]
