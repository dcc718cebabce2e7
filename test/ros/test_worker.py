"""Which jobs the inference thread drops. Even numbers are preferred, and the clock is turned."""

import threading
from types import SimpleNamespace

import pytest

from spfnet_ros.ros import worker


@pytest.mark.parametrize(
    ("seconds", "burst", "kept"),
    [(0.005, [1, 3, 4, 5], [1, 3, 4, 5]), (0.1, [1, 2, 4, 5, 7], [4]), (0.1, [1, 3], [3])],
)
def test_a_burst_is_thinned_only_by_a_thread_that_is_behind(monkeypatch, seconds, burst, kept):
    clock, started, may_end, done = SimpleNamespace(now=0), threading.Event(), threading.Event(), []
    monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def work(job):
        started.set()
        may_end.wait(60)
        done.append(job)

    thread = worker.NewestWins(work, lambda job: job % 2 == 0, threading.Event())
    thread.submit(0)
    started.wait(60)
    clock.now = seconds
    dropped = sum(thread.submit(job) for job in burst)
    may_end.set()
    thread.call(lambda: None)
    assert (done, dropped) == ([0, *kept], len(burst) - len(kept))
