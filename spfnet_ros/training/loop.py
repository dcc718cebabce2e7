"""The training run: steps, validation, checkpoints and the best weights."""

import os
import pickle
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import torch
from torch.utils.data import DataLoader

from spfnet_ros.datasets import Pair, Scene, find_pairs
from spfnet_ros.errors import InputError
from spfnet_ros.network.inputs import NetworkInput
from spfnet_ros.network.spfnet_d import SpfnetD
from spfnet_ros.network.weights import Provenance, save_weights
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.loss import Loss, compute_loss
from spfnet_ros.training.optimiser import Optimiser, learning_rate_factor
from spfnet_ros.training.samples import Sample, Samples

CHECKPOINT_VERSION = 1


class Validation(NamedTuple):
    """Errors on held-out samples, relative to plain interpolation's as in `Loss`."""

    mae: float
    rmse: float


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    best_score: float = float("inf")


class Trainer:
    """Writes `weights.safetensors` and `checkpoint.pt` in `out`, and resumes from the latter."""

    def __init__(self, data: Path, out: Path, config: TrainingConfig, device: torch.device) -> None:
        self._config, self._device = config, device
        self.weights_path = out / "weights.safetensors"
        self._checkpoint_path = out / "checkpoint.pt"
        torch.manual_seed(config.seed)
        self._network = SpfnetD(config.architecture).to(device)
        self._network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = Optimiser(self._network)
        self.progress = Progress()
        if self._checkpoint_path.exists():
            self._resume()
        elif self.weights_path.exists():
            raise InputError(f"{self.weights_path} exists with no checkpoint: use another folder")

        scenes = [_read_inside_border(pair, config.border) for pair in find_pairs(data)]
        if len(scenes) < 2:
            raise InputError(f"{data} needs at least two pairs: one is set aside for validation")
        # The last frames, not a random few: neighbouring frames often show the same room.
        split = len(scenes) - max(1, round(config.validation_share * len(scenes)))
        self._frames = {"training": split, "validation": len(scenes) - split}
        self._training = Samples(scenes[:split], config, stream=0)
        held_out = Samples(scenes[split:], config, stream=1)
        self._validation = list(
            DataLoader(held_out, config.batch, sampler=range(config.validation_samples))
        )
        out.mkdir(parents=True, exist_ok=True)

    def run(self) -> Iterator[Validation | None]:
        """Yield after each step, with the scores where that step was validated."""
        config, progress = self._config, self.progress
        batches = DataLoader(
            self._training,
            config.batch,
            sampler=range(progress.step * config.batch, config.steps * config.batch),
            num_workers=config.workers,
            worker_init_fn=_single_threaded,
        )
        measure = torch.compile(self._loss) if config.compile else self._loss
        started = time.monotonic() - progress.seconds
        for batch in batches:
            rate = config.learning_rate * learning_rate_factor(progress.step, config.steps)
            self._optimiser.step(measure(self._on_device(batch)).total(), rate)
            progress.step += 1
            progress.seconds = time.monotonic() - started
            is_due = progress.step % config.validate_every == 0 or progress.step == config.steps
            yield self._validate_and_save() if is_due else None

    def _loss(self, batch: Sample) -> Loss:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._config.bfloat16):
            prediction = self._network(batch.planes)
        return compute_loss(prediction, batch)

    def _on_device(self, batch: Sample) -> Sample:
        planes = NetworkInput(*(plane.to(self._device) for plane in batch.planes))
        return Sample(planes.channels_last(), batch.truth.to(self._device))

    def _validate_and_save(self) -> Validation:
        with torch.no_grad():
            losses = [self._loss(self._on_device(batch)) for batch in self._validation]
        mae, rmse, _ = torch.tensor(losses).mean(0).tolist()
        if mae + rmse < self.progress.best_score:
            self.progress.best_score = mae + rmse
            record = {
                "steps": self.progress.step,
                "minutes": round(self.progress.seconds / 60, 1),
                "device": self._device.type,
                "torch": torch.__version__,
                "frames": self._frames,
                "validation": {"mae": round(mae, 4), "rmse": round(rmse, 4)},
                "config": self._config.model_dump(),
            }
            save_weights(self._network, Provenance.model_validate(record), self.weights_path)
        checkpoint = {
            "format_version": CHECKPOINT_VERSION,
            "config": self._config.model_dump(),
            "progress": asdict(self.progress),
            "network": self._network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
        }
        partial = self._checkpoint_path.with_suffix(".partial")
        torch.save(checkpoint, partial)
        os.replace(partial, self._checkpoint_path)
        return Validation(mae, rmse)

    def _resume(self) -> None:
        path = self._checkpoint_path
        try:
            checkpoint = torch.load(path, map_location=self._device, weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{path} is damaged or is not a checkpoint") from error
        if checkpoint.get("format_version") != CHECKPOINT_VERSION:
            raise InputError(f"{path} is not a version {CHECKPOINT_VERSION} checkpoint")
        recipe = self._config.model_dump(exclude={"workers", "compile", "validate_every"})
        if changed := [name for name in recipe if recipe[name] != checkpoint["config"][name]]:
            raise InputError(
                f"{path} is from a run with another {', '.join(changed)}: use another folder"
            )
        self._network.load_state_dict(checkpoint["network"])
        self._optimiser.load_state_dict(checkpoint["optimiser"])
        self.progress = Progress(**checkpoint["progress"])


def _read_inside_border(pair: Pair, border: int) -> Scene:
    scene = pair.read()
    height, width = scene.depth.shape
    if min(height, width) <= 2 * border:
        raise InputError(f"{pair.depth} is too small for a border of {border} pixels")
    return Scene(*(image[border : height - border, border : width - border] for image in scene))


def _single_threaded(_worker: int) -> None:
    cv2.setNumThreads(0)
