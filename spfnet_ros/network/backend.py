"""The device and the engine in use, and the steps down to a safer way when they misbehave."""

from collections.abc import Callable
from typing import TypeVar

from spfnet_ros.errors import DeviceError, InputError, NotFiniteError, WeightsError
from spfnet_ros.network.device import choose_device
from spfnet_ros.network.engines import choice
from spfnet_ros.network.engines.choice import Plan
from spfnet_ros.network.model import Engine, Model
from spfnet_ros.network.runners import (
    CaptureError,
    DeviceRunner,
    FusionError,
    HostRunner,
    Runner,
    TensorFunction,
)
from spfnet_ros.settings import Settings

_Outcome = TypeVar("_Outcome")


class Backend:
    def __init__(self, model: Model, settings: Settings) -> None:
        choice.check_request(model.descriptor, settings)
        self._model = model
        is_cpu_only = settings.engine in choice.CPU_ENGINES
        self._requested = choose_device("cpu" if is_cpu_only else settings.device)
        self._needs_gpu = settings.device.startswith("cuda") or settings.engine == "tensorrt"
        self._plans = choice.gpu_plans(model.descriptor, settings, self._requested.device)
        self._plans += choice.cpu_plans(model.descriptor, settings)
        self._has_worked = False
        self.warning = self._requested.warning  # torch cannot use this machine's GPU
        self.fallbacks: list[str] = []  # why each faster way was given up
        self.gpu_failure = ""  # the error that took a GPU away after it had passed its check
        self.engine = self._start()

    @property
    def plan(self) -> Plan:
        return self._plans[0]

    @property
    def runs_stages_on_cpu(self) -> bool:
        """Whether all but the engine runs there. ONNX Runtime may use a GPU all the same."""
        return self.plan.device.type == "cpu"

    @property
    def device_description(self) -> str:
        has_left_the_gpu = self.plan.device != self._requested.device
        return "cpu (torch failed on the GPU)" if has_left_the_gpu else self._requested.description

    @property
    def description(self) -> str:
        return f"{self.device_description} through {self.engine.description}"

    def runner(self, function: TensorFunction) -> Runner:
        if self.runs_stages_on_cpu:
            return HostRunner(function)
        return DeviceRunner(function, self.plan.device, self.plan.uses_graph, self.plan.is_fused)

    def prove(self, check: Callable[[], None]) -> None:
        """Step down until `check` raises nothing on the GPU, or the CPU has taken over."""
        while self.plan.uses_gpu:
            try:
                check()
            except Exception as error:
                self._step_down(error, self._plans[1:])
                self.engine = self._start()
            else:
                break
        self._needs_gpu = False  # from here on, a slow robot is better than a blind one

    def run(self, frame: Callable[[], _Outcome]) -> _Outcome:
        """Call `frame`, and again after each step down that its error calls for."""
        while True:
            try:
                outcome = frame()
            except (InputError, WeightsError):
                raise  # the user's to fix, on any device
            except Exception as error:
                if not (safer := self._safer_plans(error)):
                    raise
                if self.plan.uses_gpu and not safer[0].uses_gpu:
                    self.gpu_failure = _first_line(error)
                    self._gpu_error = error  # holds its tensors, which cannot safely be freed
                self._step_down(error, safer)
                self.engine = self._start()
            else:
                self._has_worked = True
                return outcome

    def do_without_numba(self, cause: str) -> None:
        if self.plan.engine == "numba":
            self._step_down(RuntimeError(cause), self._plans[1:])
            self.engine = self._start()

    def _safer_plans(self, error: Exception) -> list[Plan]:
        """List the plans that may avoid an error of a running pipeline."""
        others = self._plans[1:]
        if isinstance(error, NotFiniteError) and self.plan.allows_half:
            return [plan for plan in others if not plan.allows_half]
        if isinstance(error, FusionError):
            return others
        if isinstance(error, CaptureError):
            return [plan for plan in others if not plan.uses_graph]
        if self.plan.uses_gpu:  # after an illegal access, CUDA stays broken in this process
            return [plan for plan in others if not plan.uses_gpu]
        if self._has_worked or isinstance(error, NotFiniteError):
            return []  # out of memory, say: the next frame may work
        return [plan for plan in others if plan.engine != self.plan.engine]

    def _start(self) -> Engine:
        while True:
            try:
                return choice.start_engine(self._model, self.plan)
            except Exception as error:  # a broken extra must not keep a robot from seeing
                self._step_down(error, self._plans[1:])

    def _step_down(self, error: Exception, plans: list[Plan]) -> None:
        cause = f"{_name(self.plan)} failed: {_first_line(error)}"
        if not plans or (self._needs_gpu and not plans[0].uses_gpu):
            raise DeviceError(cause) from error
        self.fallbacks.append(cause)
        self._plans = plans


def _name(plan: Plan) -> str:
    name = f"{plan.engine} on the {'GPU' if plan.uses_gpu else 'CPU'}"
    if plan.allows_half:
        name += " in reduced precision"
    if plan.is_fused:
        name = f"fused {name}"
    return f"{name} with a CUDA graph" if plan.uses_graph else name


def _first_line(error: Exception) -> str:
    """CUDA's errors go on with several lines of general advice."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
