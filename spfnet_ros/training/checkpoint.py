"""The file that a killed run resumes from."""

import io
import pickle
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from spfnet_ros.errors import InputError, describe
from spfnet_ros.formats.output_files import write_whole
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.validation import Validation


class Milestone(BaseModel):
    """The state of a run at one validation."""

    step: int
    seconds: float
    training_loss: float | None  # the mean since the last record
    validation: Validation


class Checkpoint(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    format_version: Literal[1, 2, 3] = 3  # as of weight files
    config: TrainingConfig
    data_digest: str
    started_from: dict[str, Any] | None  # the provenance of the weights being fine-tuned
    history: list[Milestone] = Field(min_length=1)
    objective: dict[str, torch.Tensor]
    optimiser: list[dict[str, Any]]

    @field_validator("config", mode="before")
    @classmethod
    def _as_it_ran(cls, config: Any) -> Any:
        """A stored run from before `flying_cost` counted all mistakes alike."""
        return {"flying_cost": 1.0} | config if isinstance(config, dict) else config

    def save(self, path: Path) -> None:
        contents = io.BytesIO()
        torch.save(self.model_dump(), contents)
        write_whole(path, contents.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        try:
            return cls.model_validate(torch.load(path, map_location="cpu", weights_only=True))
        except ValidationError as error:
            raise InputError(f"{path} is not a usable checkpoint: {describe(error)}") from error
        except (OSError, RuntimeError, EOFError, IndexError, pickle.UnpicklingError) as error:
            raise InputError(f"{path} is damaged or is not a checkpoint") from error
