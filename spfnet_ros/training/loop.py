"""The training run: steps, validation, checkpoints and the best weights."""

import math
import time
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import torch
from pydantic import TypeAdapter
from torch.utils.data import DataLoader

from spfnet_ros.errors import InputError, NetworkError
from spfnet_ros.formats.output_files import write_whole
from spfnet_ros.network.spfnet_d.int8 import measure_ranges
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.network.weights import Provenance, Trainable, build_network, save_weights
from spfnet_ros.progress import Track, untracked
from spfnet_ros.training.batches import batches_from
from spfnet_ros.training.checkpoint import Checkpoint, Milestone
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.data import Folders, load_data
from spfnet_ros.training.head_rounding import round_head
from spfnet_ros.training.loss import Objective
from spfnet_ros.training.optimiser import Optimiser, learning_rate_factor
from spfnet_ros.training.pictures import draw_curves, draw_samples
from spfnet_ros.training.processes import Process
from spfnet_ros.training.validation import validate


class Trainer:
    """Fills `folders.out`, and resumes from the checkpoint there."""

    def __init__(
        self,
        folders: Folders,
        config: TrainingConfig,
        process: Process,
        start: tuple[Trainable, Provenance] | None = None,
        track: Track = untracked,
        *,
        starts_from_shipped: bool = False,
    ) -> None:
        """`start` is the network to fine-tune, as `load_weights` gives it."""
        if config.batch % process.peers:
            raise InputError(f"{process.peers} processes cannot share a batch of {config.batch}")
        self._out, self._config, self._process = folders.out, config, process
        self._started_from = start[1].model_dump() if start else None
        self.weights_path = folders.out / "weights.safetensors"
        self._checkpoint_path = folders.out / "checkpoint.pt"
        checkpoint = self._find_checkpoint(starts_from_shipped)
        if checkpoint:
            self._config = config = self._config.continuing(checkpoint.config)
            start = None  # the checkpoint has all weights

        torch.manual_seed(config.seed)
        self._network = start[0].train() if start else build_network(config.architecture)
        self._objective = Objective(
            self._network, config.distillation, config.compile, config.flying_cost
        )
        self._objective.to(process.device)
        self.dtype = _dtype_for(config, process.device)
        self._optimiser = Optimiser(
            self._objective,
            scale_loss=self.dtype == torch.float16,
            uses_muon=not config.fixed_scale,
        )

        folders.out.mkdir(parents=True, exist_ok=True)
        self._data = load_data(folders, config, process, self.dtype, track)
        self.history = checkpoint.history if checkpoint else []
        self.step = self.history[-1].step if checkpoint else 0
        if checkpoint:
            if checkpoint.data_digest != self._data.digest:
                raise self._other_run("other data")
            self._objective.load_state_dict(checkpoint.objective)
            self._optimiser.load_state_dict(checkpoint.optimiser)
        held_out = range(config.validation_samples if process.leads else 0)
        self._validation = [
            batch.mapped(lambda plane: plane.to(process.device))
            for batch in DataLoader(self._data.validation, config.batch, sampler=held_out)
        ]

    def best(self) -> Milestone:
        """The record of the saved weights. The one before the first step is only for comparison."""
        return min(self.history[1:], key=lambda record: record.validation.loss)

    def run(self) -> Iterator[Milestone | None]:
        """Yield after each step, with a record where the leader validated. Step 0 has one too."""
        config, process = self._config, self._process
        objective = process.share(self._objective)
        if process.leads and not self.history:
            yield self._record(0.0, None)
        started = time.monotonic() - (self.history[-1].seconds if self.history else 0)
        losses = []
        for batch in batches_from(self.step, self._data.training, config, process):
            with torch.autocast(process.device.type, self.dtype, self.dtype != torch.float32):
                loss = objective(batch)
            rate = config.learning_rate * learning_rate_factor(self.step, config.steps)
            self._optimiser.step(loss, rate)
            self.step += 1
            record = None
            if process.leads:
                losses.append(loss.detach())
                if self.step % config.validate_every == 0 or self.step == config.steps:
                    mean_loss, losses = torch.stack(losses).mean().item(), []
                    record = self._record(time.monotonic() - started, mean_loss)
            yield record

    def _record(self, seconds: float, training_loss: float | None) -> Milestone:
        scores = validate(self._network, self._validation, self._config.flying_cost)
        if not math.isfinite(scores.loss):
            raise NetworkError(f"training diverged before step {self.step}: lower learning_rate")
        record = Milestone(
            step=self.step, seconds=seconds, training_loss=training_loss, validation=scores
        )
        self.history.append(record)
        # The checkpoint comes last: a run that resumes from it counts on the other files.
        if self.step > 0 and record is self.best():
            if isinstance(network := deepcopy(self._network), SpfnetD):
                samples = [batch.question for batch in self._validation]
                network.input_ranges = measure_ranges(network, samples)
                round_head(network, samples)
            save_weights(network, self._provenance(record), self.weights_path)
            draw_samples(self._network, self._validation[0], self._out / "samples.png")
        draw_curves(self.history, self._out / "curves.png")
        history = TypeAdapter(list[Milestone]).dump_json(self.history, indent=1)
        write_whole(self._out / "history.json", history)
        Checkpoint(
            config=self._config,
            data_digest=self._data.digest,
            started_from=self._started_from,
            history=self.history,
            objective=self._objective.state_dict(),
            optimiser=self._optimiser.state_dict(),
        ).save(self._checkpoint_path)
        return record

    def _provenance(self, record: Milestone) -> Provenance:
        facts: dict[str, Any] = {
            "minutes": round(record.seconds / 60, 1),
            "device": self._process.device.type,
            "processes": self._process.peers,
            "torch": str(torch.__version__),
            "frames": self._data.frames,
            "validation": record.validation.model_dump(),
            "config": self._config.model_dump(),
            "started_from": self._started_from,
        }
        return Provenance(steps=record.step, **facts)

    def _find_checkpoint(self, starts_from_shipped: bool) -> Checkpoint | None:
        if not self._checkpoint_path.exists():
            if self.weights_path.exists():
                raise InputError(f"{self.weights_path} has no checkpoint: use another folder")
            return None
        checkpoint = Checkpoint.load(self._checkpoint_path)
        if checkpoint.history[-1].step == 0:  # nothing to resume, and nothing to lose
            return None
        if starts_from_shipped and self._started_from and checkpoint.started_from:
            # An upgrade may have replaced the weights that this run started from.
            architecture = {"architecture": checkpoint.config.architecture}
            self._config = self._config.model_copy(update=architecture)
            self._started_from = checkpoint.started_from
        if checkpoint.started_from != self._started_from:
            raise self._other_run("other starting weights")
        if changed := self._config.continuing(checkpoint.config).differences(checkpoint.config):
            raise self._other_run(f"another {', '.join(changed)}")
        return checkpoint

    def _other_run(self, difference: str) -> InputError:
        path = self._checkpoint_path
        return InputError(f"{path} is from a run with {difference}: use another folder")


def _dtype_for(config: TrainingConfig, device: torch.device) -> torch.dtype:
    if config.precision != "auto":
        return getattr(torch, config.precision)
    # The paper-size model carries depth itself through its layers, which 16 bits would round.
    if device.type != "cuda" or config.fixed_scale:
        return torch.float32
    return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
