"""The processes that `torchrun` starts for one run. Without it there is one."""

import gc
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

import torch
from torch import distributed, nn

from spfnet_ros.errors import DeviceError

_PATIENCE = timedelta(hours=12)  # the others wait while the leader runs the teachers


class Process(NamedTuple):
    device: torch.device
    rank: int = 0
    peers: int = 1  # itself included

    @property
    def leads(self) -> bool:
        """Only the leader validates, writes and prints."""
        return self.rank == 0

    def share(self, model: nn.Module) -> nn.Module:
        """Average the model's gradients over all processes."""
        if self.peers == 1:
            return model
        # 1x1 kernels set it off: their two layouts have different strides but the same bytes.
        warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
        return nn.parallel.DistributedDataParallel(model)

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        if not self.leads:
            distributed.barrier()
        yield
        if self.leads and self.peers > 1:
            distributed.barrier()


@contextmanager
def join_processes(device: torch.device) -> Iterator[Process]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Process(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        if device.index >= (count := torch.cuda.device_count()):
            raise DeviceError(f"torchrun started more processes than the {count} CUDA device(s)")
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Process(device, distributed.get_rank(), distributed.get_world_size())
        # A worker thread that still holds the last gradients aborts a process that is exiting.
        distributed.barrier()
    finally:
        gc.collect()  # the shared model holds the group, whose threads end only when it is freed
        distributed.destroy_process_group()
