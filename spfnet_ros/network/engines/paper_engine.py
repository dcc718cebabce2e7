"""The papers' models, in torch and in float32: they carry depth itself through every layer."""

import torch

from spfnet_ros.network.engines.torch_engine import exact_float32
from spfnet_ros.network.model import Model, ModelInput, Prediction
from spfnet_ros.network.registry import copy_to


class PaperEngine:
    description = "torch, float32"

    def __init__(self, model: Model, device: torch.device) -> None:
        self._model = copy_to(model, device)

    def __call__(self, inputs: ModelInput) -> Prediction:
        with exact_float32(inputs.color.device):
            return self._model.predict(inputs)
