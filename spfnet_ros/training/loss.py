"""What training minimises: equation 10, with a reconstruction term made for mixed samples."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.blocks import conv
from spfnet_ros.network.model import Prediction
from spfnet_ros.network.spfnet_d import layer_head
from spfnet_ros.network.weights import Trainable
from spfnet_ros.training.feature_cache import COMPONENTS
from spfnet_ros.training.layer_loss import layer_loss, stray_loss
from spfnet_ros.training.samples import Sample

# In log depth. They keep nearly flat samples from ruling the batch.
_MAE_FLOOR, _RMSE_FLOOR = 1e-3, 3e-3
# The paper's protocol is scored by RMSE. For a map it is the wrong aim: it blends across edges.
_RMSE_SHARE_IF_BICUBIC, _RMSE_SHARE = 0.75, 0.25
_LIKELIHOOD_WEIGHT = 0.04
_TEMPERATURE = 1.0
_PIXELS = (1, 2, 3)


class Errors(NamedTuple):
    """One value per sample. MAE and RMSE are shares of plain interpolation's."""

    mae: Tensor
    rmse: Tensor
    loss: Tensor


class Objective(nn.Module):
    """The network, with the two layers that only distillation needs."""

    def __init__(
        self,
        network: Trainable,
        distillation: float,
        compiled: bool = False,
        flying_cost: float = 1.0,
    ) -> None:
        super().__init__()
        self.network, self._distillation, self._flying_cost = network, distillation, flying_cost
        # They free a prior from the order, signs and number of a teacher's components.
        self.adapters = nn.ModuleList(
            conv(network.architecture.prior, COMPONENTS, 1) for _ in range(2 if distillation else 0)
        )
        # Only the work on single pixels gains: compiling the convolutions too takes minutes.
        self._pixel_loss = torch.compile(pixel_loss, dynamic=False) if compiled else pixel_loss

    def forward(self, batch: Sample) -> Tensor:
        head, priors, stray = self.network.encode(batch.planes, batch.told_stray)
        loss = self._pixel_loss(self.network.decode, head, batch, self._flying_cost)
        if stray is not None:
            loss = loss + stray_loss(stray, batch)
        if self._distillation:
            students = [self.adapters[0](priors.normal), self.adapters[1](priors.semantic)]
            student = torch.cat(students, 1).float()
            teacher = functional.adaptive_avg_pool2d(batch.teacher, student.shape[-1])
            divergence = channel_divergence(student, teacher)
            is_taught = batch.teacher.abs().amax(_PIXELS) > 0
            loss = loss + self._distillation * is_taught * divergence
        return loss.mean()


def pixel_loss(
    decode: Callable[..., Prediction], head: Tensor, batch: Sample, flying_cost: float
) -> Tensor:
    """One value per sample, by the loss that suits the head."""
    if head.shape[1] == layer_head.PLANES:
        return layer_loss(layer_head.choices(head, batch.planes), batch, flying_cost)
    return measure_errors(decode(head, batch.planes), batch).loss


def channel_divergence(student: Tensor, teacher: Tensor) -> Tensor:
    """Equation 2, as a mean over channels: NxCxHxW twice to N.

    Each channel is normalised and read as a distribution over positions. The result is the KL
    divergence of the student's from the teacher's.
    """
    log_student, log_teacher = (
        (functional.layer_norm(maps, maps.shape[2:]).flatten(2) / _TEMPERATURE).log_softmax(2)
        for maps in (student, teacher)
    )
    return (log_teacher.exp() * (log_teacher - log_student)).sum(2).mean(1)


def measure_errors(prediction: Prediction, batch: Sample) -> Errors:
    known, truth = ~batch.truth.isnan(), batch.truth.nan_to_num()
    count = known.sum(_PIXELS).clamp(min=1)

    def mean(image: Tensor) -> Tensor:
        return (image * known).sum(_PIXELS) / count

    error = (prediction.log_depth - truth).abs()
    plain_error = (batch.planes.smooth - truth).abs()
    mae = mean(error) / (mean(plain_error) + _MAE_FLOOR)
    rmse = (mean(error**2) + 1e-10).sqrt() / (mean(plain_error**2).sqrt() + _RMSE_FLOOR)
    # Laplace's negative log-likelihood. It teaches the predicted error: depth is held fixed.
    surprise = (error.detach() + 1e-4).log() - prediction.log_error
    likelihood = mean(_bounded_exp(surprise) - surprise)
    share = torch.where(batch.is_bicubic.flatten(), _RMSE_SHARE_IF_BICUBIC, _RMSE_SHARE)
    return Errors(mae, rmse, torch.lerp(mae, rmse, share) + _LIKELIHOOD_WEIGHT * likelihood)


def _bounded_exp(value: Tensor) -> Tensor:
    """exp, continued as a straight line so that one wild pixel cannot wreck a step."""
    clipped = value.clamp(max=4.0)
    return torch.exp(clipped) * (1 + value - clipped)
