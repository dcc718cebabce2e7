"""Runs that take seconds."""

import json

import pytest
import torch

from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.data import Folders
from spfnet_ros.training.loop import Trainer
from spfnet_ros.training.processes import Process

TINY = {
    "batch": 4,
    "crop": 64,
    "workers": 0,
    "validation_samples": 8,
    "architecture": {
        "model": "spfnet_d_dense",
        "fine": 16,
        "middle": 12,
        "coarse": 12,
        "prior": 4,
        "blocks": 1,
    },
}

needs_muon = pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")


def tiny_trainer(data, out, device="cpu", **changes):
    config = TrainingConfig(**TINY | changes)
    return Trainer(Folders(data, out, out / "teachers"), config, Process(torch.device(device)))


def write_recipe(folder, **fields):
    path = folder / "recipe.yaml"
    path.write_text(json.dumps(fields))
    return path
