"""A thread that works on the newest jobs, and drops older ones when it falls behind."""

import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_LONGEST_DELAY = 0.03  # seconds by which waiting jobs may hold up the newest


class NewestWins(Generic[Job]):
    """Jobs that come in a burst are all done if they are quick. Otherwise only one waits."""

    def __init__(
        self,
        work: Callable[[Job], None],
        is_preferred: Callable[[Job], bool],
        stop: threading.Event,
        name: str = "inference",
    ) -> None:
        """`work` must handle its own errors. Jobs that are not preferred are dropped first."""
        self._work, self._is_preferred, self._stop = work, is_preferred, stop
        self._waiting: list[Job] = []
        self._busy_since: float | None = None
        self._last_duration = 0.0  # seconds
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, name)

    def start(self, function: Callable[[], Outcome]) -> "Future[Outcome]":
        """Run something else on the thread."""
        return self._thread.submit(function)

    def call(self, function: Callable[[], Outcome]) -> Outcome:
        """As `start`, and wait for it, but not past `stop`."""
        outcome = self.start(function)
        while not wait([outcome], timeout=0.1).done:
            if self._stop.is_set():
                raise KeyboardInterrupt
        return outcome.result()

    def submit(self, job: Job) -> int:
        """Queue a job without blocking. Return how many were dropped, perhaps that one too."""
        with self._lock:
            self._waiting.append(job)
            dropped = max(len(self._waiting) - self._room(), 0)
            for _ in range(dropped):
                preferences = [self._is_preferred(each) for each in self._waiting]
                del self._waiting[preferences.index(min(preferences))]  # the oldest of its kind
        if not dropped:
            self._thread.submit(self._take_job)
        return dropped

    def withdraw(self) -> int:
        """Drop the jobs that wait, and return their number."""
        with self._lock:
            count, self._waiting = len(self._waiting), []
        return count

    def finish(self, seconds: float) -> None:
        """Wait up to `seconds` for the running job to end."""
        self.withdraw()
        wait([self._thread.submit(lambda: None)], timeout=seconds)

    def _room(self) -> int:
        """Return how many jobs may wait."""
        running = 0.0 if self._busy_since is None else time.monotonic() - self._busy_since
        quick_ones = int(_LONGEST_DELAY / max(self._last_duration, running, 0.001))
        about_to_start = self._busy_since is None
        return 1 + quick_ones + about_to_start

    def _take_job(self) -> None:
        with self._lock:
            if not self._waiting:
                return
            job, started = self._waiting.pop(0), time.monotonic()
            self._busy_since = started
        try:
            self._work(job)
        except Exception:  # nobody reads the future that would hold it
            traceback.print_exc()
        with self._lock:
            self._busy_since, self._last_duration = None, time.monotonic() - started
