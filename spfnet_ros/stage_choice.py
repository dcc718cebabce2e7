"""The stages that exist twice, in torch and as compiled kernels, and the choice between them."""

import logging
import subprocess
import sys
import weakref
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from spfnet_ros import kernel_cache
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.network.engines.base import TrunkEngine
from spfnet_ros.network.inputs import prepare
from spfnet_ros.network.model import Engine, ModelInput
from spfnet_ros.settings import Settings
from spfnet_ros.stages.filter.output import Filtered, filter_estimate
from spfnet_ros.stages.filter.rules import Estimate
from spfnet_ros.stages.kernels.windows import Scale
from spfnet_ros.stages.view import Registered, View

COMPILING = "Compiling the CPU kernels, which is done only once and may take a minute"


def _estimate(engine: Engine, inputs: ModelInput) -> Estimate:
    return engine(inputs).as_estimate(inputs)


class Stages(NamedTuple):
    """The defaults are torch's. They are the reference, and what a GPU runs."""

    registration: Callable[[Calibration, Settings, torch.device], View] = View
    # What this returns is `ModelInput.planes`, which only `network` needs to understand.
    network_input: Callable[[Tensor, Tensor, Scale], Any] = prepare
    network: Callable[[Engine, ModelInput], Estimate] = _estimate
    filter: Callable[[Estimate, Registered, Tensor, Scale, Settings], Filtered] = filter_estimate


class CpuKernels:
    """Provides the compiled stages as soon as they can be had, and torch's until then."""

    def __init__(self, is_wanted: bool, waits: bool) -> None:
        """Unless it `waits`, another process compiles what the cache lacks, so that frames flow."""
        self.waits = waits
        self.failure = ""  # why torch's stages are used for good
        self._is_wanted = is_wanted
        self._compiled: Stages | None = None
        self._compiler: subprocess.Popen[bytes] | None = None

    @property
    def state(self) -> str:
        if self._compiled:
            return "compiled"
        return "compiling" if self._compiler and not self.failure else "torch"

    def stages_for(self, engine: Engine) -> Stages:
        if self._is_wanted and not (self._compiled or self.failure):
            try:
                self._load_or_compile()
            except Exception as error:  # a broken Numba must not keep a robot from seeing
                self.failure = f"the compiled kernels cannot be used: {error}".partition("\n")[0]
                if self.waits:
                    logging.getLogger(__name__).warning("Running slowly, because %s", self.failure)
        if not self._compiled:
            return Stages()
        if isinstance(engine, TrunkEngine):
            return self._compiled
        return Stages(self._compiled.registration, filter=self._compiled.filter)  # a paper's model

    def _load_or_compile(self) -> None:
        if self._compiler and self._compiler.poll() is None:
            return
        if not kernel_cache.is_complete():
            if self._compiler:
                raise RuntimeError("compiling failed. Run python -m spfnet_ros.compiled to see why")
            if not self.waits:
                import_module("numba")  # now, and not between two frames
                self._compiler = compiler = _start_compiler()
                weakref.finalize(self, compiler.kill)
                return
            logging.getLogger(__name__).warning(COMPILING)
        from spfnet_ros.compiled import stages

        self._compiled = Stages(
            stages.CompiledView, stages.prepare, stages.estimate, stages.filter_estimate
        )


def _start_compiler() -> "subprocess.Popen[bytes]":
    """It ends when its input is closed, and so never outlives this process."""
    command = sys.executable, "-m", "spfnet_ros.compiled", "--background"
    return subprocess.Popen(
        command,
        cwd=Path(__file__).parent.parent,  # or a checkout in the user's folder would be compiled
        env=kernel_cache.environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
