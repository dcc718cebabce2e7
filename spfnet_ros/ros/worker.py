"""A thread that always works on the newest job."""

import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Generic, TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class NewestWins(Generic[Job]):
    def __init__(self, work: Callable[[Job], None], stop: threading.Event) -> None:
        """`work` must handle its own errors."""
        self._work, self._stop = work, stop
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
        """Never blocks. True if the job took the place of one that had not started."""
        replaced = self._swap(job) is not None
        if not replaced:
            self._thread.submit(self._take_job)
        return replaced

    def withdraw(self) -> bool:
        """True if a job was waiting."""
        return self._swap(None) is not None

    def finish(self, seconds: float) -> None:
        """Give the job in hand so long to end."""
        self.withdraw()
        wait([self._thread.submit(lambda: None)], timeout=seconds)

    def _swap(self, job: Job | None) -> Job | None:
        with self._lock:
            earlier, self._waiting = self._waiting, job
        return earlier

    def _take_job(self) -> None:
        try:
            if (job := self._swap(None)) is not None:
                self._work(job)
        except Exception:  # nobody reads the future that would hold it
            traceback.print_exc()
