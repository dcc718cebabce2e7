"""Share a frame's rows among threads. They sleep between calls, so the engine gets the cores."""

import math
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, TypeVar

import torch

_LEAST_PIXELS = 40_000  # in a band; fewer are done before another thread has woken
_STRIP_PIXELS = 140_000

_Outcome = TypeVar("_Outcome")
_Other = TypeVar("_Other")


def in_bands(
    work: Callable[..., _Outcome], rows: int, row_length: int, *arguments: Any
) -> list[_Outcome]:
    """Call `work(first, end, *arguments)` for one band of `range(rows)` for each thread."""
    return _in_parts(_thread_count(), work, rows, row_length, arguments)


def in_strips(
    work: Callable[..., _Outcome], rows: int, row_length: int, *arguments: Any
) -> list[_Outcome]:
    """As `in_bands`, with smaller ones. They stay in the cache, and even out the threads' work."""
    threads = _thread_count()
    count = threads * math.ceil(rows * row_length / (threads * _STRIP_PIXELS))
    return _in_parts(count, work, rows, row_length, arguments)


def together(*tasks: Callable[[], _Outcome]) -> list[_Outcome]:
    """Each thread takes the next task when it is free. So a thread that is kept from starting, as
    by another program, delays nothing.
    """
    threads = min(_thread_count(), len(tasks))
    if threads == 1:
        return [task() for task in tasks]
    outcomes: list[Any] = [None] * len(tasks)
    waiting = iter(range(len(tasks)))

    def take_tasks() -> None:
        for number in waiting:
            outcomes[number] = tasks[number]()

    helpers = [_offer(take_tasks) for _ in range(threads - 1)]
    try:
        take_tasks()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return outcomes


def both(first: Callable[[], _Outcome], second: Callable[[], _Other]) -> tuple[_Outcome, _Other]:
    """Side by side. If `first` works in strips, the other thread joins it after `second`."""
    outcomes: list[Any] = together(first, second)  # type: ignore[arg-type]
    return outcomes[0], outcomes[1]


def _in_parts(
    most: int, work: Callable[..., _Outcome], rows: int, row_length: int, arguments: tuple[Any, ...]
) -> list[_Outcome]:
    count = max(1, min(most, rows, rows * row_length // _LEAST_PIXELS))
    bounds = pairwise(rows * part // count for part in range(count + 1))
    return together(*(partial(work, first, end, *arguments) for first, end in bounds))


def with_overlap(first: int, end: int, overlap: int) -> tuple[slice, slice]:
    """A band with `overlap` more rows on each side, and the band's own rows within that."""
    start = max(first - overlap, 0)
    return slice(start, end + overlap), slice(first - start, end - start)


def _offer(work: Callable[[], None]) -> "Future[None]":
    try:
        return _pool(_thread_count(), os.getpid()).submit(work)
    except RuntimeError:  # no pool takes work once a program's main thread has returned
        return Future()


def _thread_count() -> int:
    """The `threads` setting, or one for each core."""
    return torch.get_num_threads()


@lru_cache(maxsize=1)
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, and so needs a pool of its own."""
    return ThreadPoolExecutor(threads - 1, "kernels")
