"""The training recipe."""

from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from spfnet_ros.errors import InputError
from spfnet_ros.network.inputs import SIZE_MULTIPLE
from spfnet_ros.network.spfnet_d import Architecture
from spfnet_ros.validation import describe


class TrainingConfig(BaseModel):
    """`config/train.yaml` explains each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(default=0, ge=0)
    steps: int = Field(default=10_000, ge=1)
    batch: int = Field(default=12, ge=1)
    crop: int = Field(default=128, ge=32, multiple_of=SIZE_MULTIPLE)
    learning_rate: float = Field(default=3e-3, gt=0)
    generated_share: float = Field(default=0.65, ge=0, le=1)
    border: int = Field(default=8, ge=0)
    validation_share: float = Field(default=0.04, gt=0, le=0.5)
    validation_samples: int = Field(default=240, ge=1)
    validate_every: int = Field(default=1000, ge=1)
    workers: int = Field(default=1, ge=0)
    bfloat16: bool = False
    compile: bool = False
    data_credit: str = ""
    architecture: Architecture = Architecture()


def read_config(path: Path) -> TrainingConfig:
    try:
        return TrainingConfig.model_validate(yaml.safe_load(path.read_bytes()))
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error)}") from error
