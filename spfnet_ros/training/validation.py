"""Scores on samples that training never sees."""

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import BaseModel
from torch import Tensor

from spfnet_ros.errors import InputError
from spfnet_ros.network.weights import Trainable
from spfnet_ros.training.loss import measure_errors, pixel_loss
from spfnet_ros.training.samples import Sample


class Validation(BaseModel):
    """Errors are shares of plain interpolation's, and None without samples of their kind.

    They are medians, because one sensor that is nearly exact would rule a mean of such shares.
    """

    loss: float  # without distillation; the best weights have the lowest
    sensor_mae: float | None  # on real or simulated ToF
    bicubic_rmse: float | None  # on the paper's protocol

    def __str__(self) -> str:
        named = {"loss": self.loss, "ToF MAE": self.sensor_mae, "bicubic RMSE": self.bicubic_rmse}
        return ", ".join(
            f"{name} {value:.3f}" for name, value in named.items() if value is not None
        )


@torch.no_grad()
def validate(network: Trainable, batches: Sequence[Sample], flying_cost: float) -> Validation:
    """In float32, as the node runs."""
    errors = []
    for batch in batches:
        planes: Any = network.prepare(*batch.question)
        head = network.encode(planes).head
        log_depth = network.decode(head, planes).prediction().depth.log()
        loss = pixel_loss(network.decode, head, planes, batch, flying_cost)
        errors.append((*measure_errors(log_depth, batch), loss))
    mae, rmse, loss = (torch.cat(values) for values in zip(*errors, strict=True))
    is_bicubic = torch.cat([batch.is_bicubic.flatten() for batch in batches])
    has_truth = torch.cat([batch.truth.isfinite().flatten(1).any(1) for batch in batches])
    if not has_truth.any():
        raise InputError("no validation sample has true depth where the sensor has a reading")
    return Validation(
        loss=loss[has_truth].mean().item(),
        sensor_mae=_median(mae[has_truth & ~is_bicubic]),
        bicubic_rmse=_median(rmse[has_truth & is_bicubic]),
    )


def _median(values: Tensor) -> float | None:
    return values.median().item() if len(values) else None
