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
from spfnet_ros.network.weights import find_weights
from spfnet_ros.runtime import plans
from spfnet_ros.runtime.backend import Backend
from spfnet_ros.runtime.engines import Plan
from spfnet_ros.settings import Settings


class Network:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.weights_path = find_weights(settings.weights)
        self.model = load_model(self.weights_path)
        self.descriptor = descriptor = self.model.descriptor
        plans.check_request(settings, descriptor.name, descriptor.is_exportable)
        self.backend = Backend(settings, descriptor.runs_on_engines, self._start)
        self._map_makers: dict[torch.device, MapMaker] = {}

    @property
    def description(self) -> str:
        return f"{self.backend.device_description} through {self.backend.started.description}"

    @property
    def kernels(self) -> str:
        """Whether a library has compiled the graph, or torch runs it."""
        return "torch" if self.backend.plan.engine == "torch" else "compiled"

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
    def __call__(self, question: Question) -> Estimate:
        def answer(predictor: Predictor) -> Estimate:
            estimate = predictor(question)
            if not np.isfinite(estimate.depth.max() + estimate.confidence.max()):
                raise NotFiniteError(
                    "the network gave values that are not finite. Try precision full, or other "
                    "weights"
                )
            return estimate

        return self.backend.run(answer)

    def _start(self, plan: Plan) -> Predictor:
        predictor = Predictor(self.model, plan)
        if plan.uses_gpu:
            exact = Predictor(self.model, Plan("torch", plans.CPU, False, False))
            startup_check.require_match(predictor, exact)
        return predictor
