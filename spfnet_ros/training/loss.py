"""What training minimises."""

from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.network.spfnet_d import Prediction
from spfnet_ros.training.samples import Sample

_ERROR_FLOOR = 1e-3  # log depth; keeps nearly flat samples from ruling the batch
_LIKELIHOOD_WEIGHT = 0.1


class Loss(NamedTuple):
    """MAE and RMSE are shares of plain interpolation's, so that every sample counts alike."""

    mae: Tensor
    rmse: Tensor
    likelihood: Tensor

    def total(self) -> Tensor:
        return self.mae + self.rmse + _LIKELIHOOD_WEIGHT * self.likelihood


def compute_loss(prediction: Prediction, batch: Sample) -> Loss:
    known, truth = ~batch.truth.isnan(), batch.truth.nan_to_num()
    count = known.sum((1, 2, 3)).clamp(min=1)

    def mean(image: Tensor) -> Tensor:
        return (image * known).sum((1, 2, 3)) / count

    error = (prediction.log_depth - truth).abs()
    plain_error = (batch.planes.smooth - truth).abs()
    mae = mean(error) / (mean(plain_error) + _ERROR_FLOOR)
    rmse = (mean(error**2) + 1e-10).sqrt() / (mean(plain_error**2).sqrt() + _ERROR_FLOOR)
    # Laplace's negative log-likelihood. It teaches the error head alone: depth is held fixed.
    surprise = (error.detach() + 1e-4).log() - prediction.log_error
    likelihood = mean(_bounded_exp(surprise) - surprise)
    return Loss(mae.mean(), rmse.mean(), likelihood.mean())


def _bounded_exp(value: Tensor) -> Tensor:
    """exp, continued as a straight line so that one wild pixel cannot wreck a step."""
    clipped = value.clamp(max=4.0)
    return torch.exp(clipped) * (1 + value - clipped)
