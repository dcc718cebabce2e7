"""The training recipe."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError

from spfnet_ros.errors import InputError, describe
from spfnet_ros.network.earlier.network import EarlierArchitecture
from spfnet_ros.network.papers.distilled import FullArchitecture
from spfnet_ros.network.spfnet_d.network import Architecture
from spfnet_ros.network.tensor_ops import SIZE_MULTIPLE
from spfnet_ros.network.weights import AnyArchitecture

Precision = Literal["auto", "float32", "bfloat16", "float16"]

FINE_TUNING = {"steps": 2000, "learning_rate": 5e-4, "generated_share": 0.4, "bicubic_share": 0.0}
"""The defaults that differ when a run starts from trained weights."""

# After small crops alone, this model leaves out large parts of a whole frame.
_DENSE_FINE_TUNING = {"crop": 256, "batch": 8}
_PAPERS_LEARNING_RATE = 1e-4


def _model_of(architecture: Any) -> Any:
    if isinstance(architecture, dict):
        return architecture.get("model", "spfnet_d")
    return getattr(architecture, "model", "spfnet_d")


_Architecture = Annotated[
    Annotated[Architecture, Tag("spfnet_d_dense")]
    | Annotated[EarlierArchitecture, Tag("spfnet_d")]
    | Annotated[FullArchitecture, Tag("spfnet_d_full")],
    Discriminator(_model_of),
]


class TrainingConfig(BaseModel):
    """`config/train.yaml` explains each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(default=0, ge=0)
    steps: int = Field(default=10_000, ge=1)
    batch: int = Field(default=16, ge=1)
    crop: int = Field(default=128, ge=32, multiple_of=SIZE_MULTIPLE)
    learning_rate: float = Field(default=3e-3, gt=0)
    generated_share: float = Field(default=0.6, ge=0, le=1)
    room_share: float = Field(default=0.0, ge=0, le=1)
    bicubic_share: float = Field(default=0.0, ge=0, le=1)
    rough_share: float = Field(default=0.65, ge=0, le=1)
    ringing_share: float = Field(default=0.0, ge=0, le=1)
    edge_doubt: int = Field(default=0, ge=0)
    exact_depth: bool = False
    flying_cost: float = Field(default=8.0, ge=1)
    distillation: float = Field(default=0.0, ge=0)
    teachers: Literal["models", "rooms"] = "models"
    reuse: int = Field(default=1, ge=1, le=24)  # 4 mirrorings, 2 turns and 3 hues
    border: int = Field(default=8, ge=0)
    validation_share: float = Field(default=0.04, gt=0, le=0.5)
    validation_samples: int = Field(default=240, ge=1)
    validate_every: int = Field(default=250, ge=1)
    workers: Annotated[int, Field(ge=0)] | Literal["auto"] = 1
    precision: Precision = "auto"
    compile: bool = False
    data_credit: str = ""
    architecture: _Architecture = Architecture()

    @property
    def fixed_scale(self) -> int | None:
        """Only the paper-size model has one."""
        return self.architecture.scale if isinstance(self.architecture, FullArchitecture) else None

    def continuing(self, earlier: "TrainingConfig") -> "TrainingConfig":
        """These defaults have changed. A run that left them out keeps those that it had."""
        changed = {"architecture", "bicubic_share", "flying_cost", *_DENSE_FINE_TUNING}
        left_out = changed - self.model_fields_set
        return self.model_copy(update={name: getattr(earlier, name) for name in left_out})

    def differences(self, other: "TrainingConfig") -> list[str]:
        """The fields that would make a resumed run another run."""
        free = {"workers", "precision", "compile", "validate_every", "data_credit"}
        return [name for name, value in self if name not in free and value != getattr(other, name)]


def read_config(path: Path | None, start: AnyArchitecture | None = None) -> TrainingConfig:
    """`start` is the architecture of the weights to fine-tune, if any."""
    defaults = {**FINE_TUNING, "architecture": start} if start else {}
    defaults |= _DENSE_FINE_TUNING if isinstance(start, Architecture) else {}
    try:
        given: Any = yaml.safe_load(path.read_bytes()) if path else {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if not isinstance(given, dict):
        raise InputError(f"{path} must hold lines such as `steps: 2000`")
    try:
        config = TrainingConfig.model_validate(defaults | given)
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error)}") from error
    config.model_fields_set.difference_update(_DENSE_FINE_TUNING.keys() - given.keys())
    if start and config.architecture != start:
        raise InputError(f"{path} has another architecture than the weights: leave it out")
    if config.fixed_scale and config.crop % config.fixed_scale:
        raise InputError(f"{path}: crop must be a multiple of the scale, {config.fixed_scale}")
    if config.fixed_scale and "learning_rate" not in given:
        return config.model_copy(update={"learning_rate": _PAPERS_LEARNING_RATE})
    return config
