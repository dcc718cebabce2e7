"""A thread that always works on the newest job."""

import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class NewestWins(Generic[Job]):
    def __init__(self, work: Callable[[Job], None]) -> None:
        """`work` must handle its own errors."""
        self._work = work
        self._waiting: Job | None = None
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "inference")

    def call(self, function: Callable[[], Outcome]) -> Outcome:
        """Run something else on the thread, and wait for it."""
        return self._thread.submit(function).result()

    def submit(self, job: Job) -> bool:
        """Never blocks. True if the job took the place of one that had not started."""
        with self._lock:
            replaced, self._waiting = self._waiting is not None, job
        if not replaced:
            self._thread.submit(self._take_job)
        return replaced

    def stop(self) -> None:
        """Wait for the job in hand, and drop the one that waits."""
        self._thread.shutdown(cancel_futures=True)

    def _take_job(self) -> None:
        with self._lock:
            job, self._waiting = self._waiting, None
        assert job is not None
        try:
            self._work(job)
        except Exception:  # nobody reads the future that would hold it
            traceback.print_exc()
