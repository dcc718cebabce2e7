"""A weight file's model, ready to answer frames on the best device there is."""

from collections.abc import Callable

import numpy as np
import torch

from spfnet_ros.arrays import Array, Color, PriorMaps
from spfnet_ros.errors import NotFiniteError
from spfnet_ros.network import startup_check
from spfnet_ros.network.model import Estimate, Question
from spfnet_ros.network.papers.frozen_models import MapMaker
from spfnet_ros.network.predictor import Predictor
from spfnet_ros.network.registry import load_model
from spfnet_ros.network.spfnet_d import compiled
from spfnet_ros.network.weights import find_weights
from spfnet_ros.runtime import plans
from spfnet_ros.runtime.backend import Backend
from spfnet_ros.runtime.background import BackgroundCompiler
from spfnet_ros.runtime.jit import kernels_in
from spfnet_ros.settings import Settings


class Network:
    def __init__(self, settings: Settings, waits_for_kernels: bool) -> None:
        """Unless it waits, torch stands in for the twin while another process compiles that."""
        self._settings = settings
        self.weights_path = find_weights(settings.weights)
        self.model = load_model(self.weights_path)
        self.descriptor = descriptor = self.model.descriptor
        plans.check_request(settings, descriptor.name, descriptor.is_exportable)
        self.backend = Backend(settings, descriptor.is_exportable, self._start)
        # A GPU may fail later, and the robot must not be blind while the twin compiles.
        is_in_a_hurry = not waits_for_kernels or self.backend.plan.uses_gpu
        self._has_twin = settings.compiled_kernels and descriptor.is_exportable
        self._compiler = None
        if self._has_twin and is_in_a_hurry:
            self._compiler = BackgroundCompiler(compiled.__name__)
        self._map_makers: dict[torch.device, MapMaker] = {}

    @property
    def description(self) -> str:
        return f"{self.backend.device_description} through {self.backend.started.description}"

    @property
    def kernels(self) -> str:
        """What makes the network's input and decodes its output: compiled, compiling or torch."""
        if not self._has_twin or self.backend.plan.device.type != "cpu":
            return "torch"
        return "compiling" if self._compiler and self._compiler.is_busy else "compiled"

    def warm_up(self) -> None:
        """Load the twin's kernels, unless they are still being compiled."""
        if self.kernels == "compiled":
            for kernel in kernels_in(compiled.__name__):
                kernel.load()

    def prior_maps(
        self,
        given: PriorMaps | None,
        color: Color,
        into_view: Callable[[Array], Array],
        on_stage_done: Callable[[str], None],
    ) -> Array | None:
        """For a model that reads them. `into_view` carries a raw image into the network's view."""
        if not self.descriptor.needs_maps:
            return None

        def make(_: Predictor) -> Array:
            device = self.backend.plan.device
            if device not in self._map_makers:
                self._map_makers[device] = MapMaker(self._settings, device)
            return self._map_makers[device].planes(given, color, into_view)

        planes = self.backend.run(make)
        on_stage_done("maps")
        return planes

    @torch.inference_mode()
    def __call__(self, question: Question, on_stage_done: Callable[[str], None]) -> Estimate:
        def answer(predictor: Predictor) -> Estimate:
            estimate = predictor(question, self.kernels == "compiled", on_stage_done)
            if not np.isfinite(estimate.depth.max() + estimate.confidence.max()):
                raise NotFiniteError(
                    "the network gave values that are not finite. Try precision full, or other "
                    "weights"
                )
            return estimate

        return self.backend.run(answer)

    def _start(self, plan: plans.Plan) -> Predictor:
        predictor = Predictor(self.model, plan)
        if plan.uses_gpu:
            exact = Predictor(self.model, plans.Plan("torch", plans.CPU, False, False))
            startup_check.require_match(predictor, exact)
        return predictor
