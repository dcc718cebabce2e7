"""A thread that always works on the newest job."""

import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Generic, TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class NewestWins(Generic[Job]):
    def __init__(
        self,
        work: Callable[[Job], None],
        is_preferred: Callable[[Job], bool],
        stop: threading.Event,
    ) -> None:
        """`work` must handle its own errors. Only a preferred job replaces a preferred one."""
        self._work, self._is_preferred, self._stop = work, is_preferred, stop
        self._waiting: Job | None = None
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "inference")

    def call(self, function: Callable[[], Outcome]) -> Outcome:
        """Run something else on the thread, and wait for it, but not past `stop`."""
        outcome = self._thread.submit(function)
        while not wait([outcome], timeout=0.1).done:
            if self._stop.is_set():
                raise KeyboardInterrupt
        return outcome.result()

    def submit(self, job: Job) -> bool:
        """Queue a job without blocking. Return whether that one or an earlier one was dropped."""
        with self._lock:
            earlier = self._waiting
            if earlier is None or self._is_preferred(job) or not self._is_preferred(earlier):
                self._waiting = job
        if earlier is None:
            self._thread.submit(self._take_job)
        return earlier is not None

    def withdraw(self) -> bool:
        """Drop the job that waits, and return whether there was one."""
        return self._take() is not None

    def finish(self, seconds: float) -> None:
        """Wait up to `seconds` for the running job to end."""
        self.withdraw()
        wait([self._thread.submit(lambda: None)], timeout=seconds)

    def _take(self) -> Job | None:
        with self._lock:
            job, self._waiting = self._waiting, None
        return job

    def _take_job(self) -> None:
        try:
            if (job := self._take()) is not None:
                self._work(job)
        except Exception:  # nobody reads the future that would hold it
            traceback.print_exc()
