"""Share a frame's rows among threads. They sleep between calls, so the engine gets the cores."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np
import torch

from spfnet_ros.arrays import Array

_LEAST_PIXELS = 40_000  # in a band; fewer are done before another thread has woken
_PIXELS_LIKE_A_CELL = 128  # a layer takes as long for one cell as other kernels take for these
_CHUNK_CELLS = 1300

_Outcome = TypeVar("_Outcome")


def in_bands(
    work: Callable[..., _Outcome], rows: int, row_length: int, *arguments: Any
) -> list[_Outcome]:
    """Call `work(first, end, *arguments)` for bands that together cover `range(rows)`."""
    threads = _thread_count()
    count = max(1, min(threads, rows, rows * row_length // _LEAST_PIXELS))
    own, *others = pairwise(rows * band // count for band in range(count + 1))
    futures = [_offer(threads, work, *band, *arguments) for band in others]
    try:
        # If other programs keep a thread from starting, its band is done here.
        return [work(*own, *arguments)] + [
            work(*band, *arguments) if future.cancel() else future.result()
            for band, future in zip(others, futures, strict=True)
        ]
    except BaseException:
        wait([future for future in futures if not future.cancel()])
        raise


def in_chunks(work: Callable[[slice], _Outcome], rows: int, cells_in_a_row: int) -> list[_Outcome]:
    """Call `work` with a few of the network's rows at a time, so that its steps share the cache."""
    step = max(1, _CHUNK_CELLS // cells_in_a_row)

    def band(first: int, end: int) -> list[_Outcome]:
        return [work(slice(top, min(top + step, end))) for top in range(first, end, step)]

    return list(chain(*in_bands(band, rows, _PIXELS_LIKE_A_CELL * cells_in_a_row)))


def with_overlap(first: int, end: int, overlap: int) -> tuple[slice, slice]:
    """A band with `overlap` more rows on each side, and the band's own rows within that."""
    start = max(first - overlap, 0)
    return slice(start, end + overlap), slice(first - start, end - start)


def windowed(function: Callable[[Array], Array], image: Array, reach: int) -> Array:
    """`function(image)`, for one that keeps the image's type and looks up to `reach` rows away."""
    result = np.empty_like(image)

    def work(first: int, end: int) -> None:
        wide, own = with_overlap(first, end, reach)
        result[first:end] = function(image[wide])[own]

    in_bands(work, *image.shape)
    return result


def _offer(threads: int, work: Callable[..., _Outcome], *arguments: Any) -> "Future[_Outcome]":
    try:
        return _pool(threads, os.getpid()).submit(work, *arguments)
    except RuntimeError:  # no pool takes work once a program's main thread has returned
        return Future()


def _thread_count() -> int:
    """The `threads` setting, or one for each core."""
    return torch.get_num_threads()


@lru_cache(maxsize=1)
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, and so needs a pool of its own."""
    return ThreadPoolExecutor(threads - 1, "kernels")
