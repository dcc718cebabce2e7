"""Where the network runs, and the one fallback: the GPU, else the CPU."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

from spfnet_ros.errors import DeviceError, InputError, WeightsError
from spfnet_ros.runtime import plans
from spfnet_ros.runtime.device import choose_device
from spfnet_ros.runtime.engines import Plan
from spfnet_ros.settings import Settings

_Started = TypeVar("_Started")
_Outcome = TypeVar("_Outcome")

_processes_with_threads: set[int] = set()


class Backend(Generic[_Started]):
    def __init__(
        self, settings: Settings, runs_on_engines: bool, start: Callable[[Plan], _Started]
    ) -> None:
        """`start` makes the network ready to run by a plan. On a GPU, it also checks it."""
        self._start, self._cpu_plan = start, plans.cpu_plan(settings, runs_on_engines)
        self._device = choose_device("cpu" if settings.engine == "openvino" else settings.device)
        self.warning = self._device.warning  # torch cannot use this machine's GPU
        self.fallback = ""  # why the GPU was given up
        self.has_lost_gpu = False  # that happened after it had passed its check
        self.plan = plans.gpu_plan(settings, self._device.device, runs_on_engines) or self._cpu_plan
        try:
            self.started = start(self.plan)
        except Exception as error:
            needs_gpu = settings.device.startswith("cuda") or settings.engine == "tensorrt"
            if needs_gpu or not self.plan.uses_gpu:
                raise DeviceError(self._explain(error)) from error
            self._take_cpu(error)

    @property
    def device_description(self) -> str:
        return "cpu (the GPU failed)" if self.fallback else self._device.description

    def run(self, work: Callable[[_Started], _Outcome]) -> _Outcome:
        """If a GPU fails, the CPU does `work` and all after it: a slow robot beats a blind one."""
        try:
            return work(self.started)
        except (InputError, WeightsError):
            raise  # the user's to fix, on any device
        except Exception as error:
            if not self.plan.uses_gpu:
                raise
            self._abandoned = self.started  # to free memory on a broken GPU can abort the process
            self._take_cpu(error)
            self.has_lost_gpu = True
        return work(self.started)

    def _take_cpu(self, error: Exception) -> None:
        self._error = error  # holds tensors on the GPU, which cannot safely be freed
        self.started = self._start(self._cpu_plan)
        self.fallback, self.plan = self._explain(error), self._cpu_plan

    def _explain(self, error: Exception) -> str:
        """CUDA's errors go on with several lines of general advice."""
        # A graph capture that is broken off raises an error of its own, which hides the cause.
        while isinstance(error.__context__, RuntimeError) and not error.__suppress_context__:
            error = error.__context__
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return f"{self.plan} failed: {cause}"


def refuse_forked_process() -> None:
    """The thread pools of torch and the engines do not survive a fork, and would hang for ever."""
    if _processes_with_threads - {os.getpid()}:
        raise DeviceError(
            "this process was forked from one that had made a Pipeline, and its threads are gone. "
            'Start it with multiprocessing.get_context("spawn"), or fork before making one'
        )
    _processes_with_threads.add(os.getpid())
