"""The batch of each step. It depends on the step alone, not on restarts or the process count."""

import os
from collections.abc import Iterator
from functools import partial

import cv2
import torch
from torch.utils.data import DataLoader

from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.processes import Process
from spfnet_ros.training.samples import Sample, Samples

_LAG = 20  # new batches between two uses of one, so that the optimiser's momentum forgets it
_MIRRORS = ((), (-1,), (-2,), (-1, -2))  # the axes flipped at each use


def batches_from(
    step: int, samples: Samples, config: TrainingConfig, process: Process
) -> Iterator[Sample]:
    """This process's part of each batch. One takes as long to make as to learn, hence `reuse`."""
    memory = (config.reuse - 1) * _LAG
    first = max(0, step // config.reuse - memory)
    end = -(-config.steps // config.reuse)
    workers = config.workers
    if workers == "auto":
        workers = max(len(os.sched_getaffinity(0)) // process.peers - 1, 1)
    loader = DataLoader(
        samples,
        config.batch // process.peers,
        sampler=range(first * config.batch + process.rank, end * config.batch, process.peers),
        num_workers=workers,
        pin_memory=process.device.type == "cuda",
        worker_init_fn=_single_threaded,
        multiprocessing_context="fork" if workers else None,  # to share the frames' file
    )
    made = enumerate(loader, first)
    kept: dict[int, Sample] = {}
    for newest, use in (divmod(number, config.reuse) for number in range(step, config.steps)):
        while newest not in kept:
            number, batch = next(made)
            # A copy frees the loader's shared memory, of which containers have little.
            kept[number] = batch.mapped(
                lambda x: x.to(process.device, non_blocking=True, copy=True)
            )
            kept.pop(number - memory - 1, None)
        chosen = newest - use * _LAG if newest >= use * _LAG else newest // (use + 1)
        yield _varied(kept[chosen], use)


def _varied(batch: Sample, use: int) -> Sample:
    """Mirrored, turned and with other hues, so that no two uses of a batch are alike."""
    turn, mirror = divmod(use, len(_MIRRORS))
    batch = batch.mapped(partial(torch.flip, dims=_MIRRORS[mirror]))
    if turn % 2:
        # In the same layout, for which the loss was compiled.
        batch = batch.mapped(lambda plane: torch.empty_like(plane).copy_(plane.mT))
    return batch._replace(color=batch.color.roll(use, 1))


def _single_threaded(_worker: int) -> None:
    cv2.setNumThreads(0)
