"""The papers' models, in torch and in float32: they carry depth itself through every layer."""

import torch

from spfnet_ros.network.engines.torch_engine import exact_float32
from spfnet_ros.network.papers.base import PaperModel, Shot
from spfnet_ros.network.spfnet_d.prediction import Prediction


class PaperEngine:
    description = "torch, float32"
    can_be_captured = False  # a graph gains nothing on kernels this long, and would hold gigabytes

    def __init__(self, network: PaperModel, device: torch.device) -> None:
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore

    def __call__(self, shot: Shot) -> Prediction:
        with exact_float32(shot.color):
            return self._network.predict(shot)
