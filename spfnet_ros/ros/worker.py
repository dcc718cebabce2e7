"""A thread that always works on the newest job."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Job = TypeVar("Job")


class NewestWins(Generic[Job]):
    def __init__(self, work: Callable[[Job], None]) -> None:
        """`work` must handle its own errors."""
        self._work = work
        self._waiting: Job | None = None
        self._is_stopping = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="inference", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> bool:
        """Never blocks. True if the job took the place of one that had not started."""
        with self._changed:
            replaced, self._waiting = self._waiting is not None, job
            self._changed.notify()
        return replaced

    def stop(self) -> None:
        """Wait for the job in hand, and drop the one that waits."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                while self._waiting is None and not self._is_stopping:
                    self._changed.wait()
                if self._waiting is None or self._is_stopping:
                    return
                job, self._waiting = self._waiting, None
            self._work(job)
