"""What training minimises: equation 10, with a reconstruction term made for mixed samples."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.blocks import conv
from spfnet_ros.network.model import Choices, Regression
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.network.weights import Trainable
from spfnet_ros.training.choice_loss import choice_loss
from spfnet_ros.training.feature_cache import COMPONENTS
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
        self._prepare: Callable[..., Any] = network.prepare
        if compiled and isinstance(network, SpfnetD):
            self._prepare = torch.compile(network.prepare, dynamic=False)

    def forward(self, batch: Sample) -> Tensor:
        in_float32 = torch.autocast(batch.sensor.device.type, enabled=False)
        with in_float32:
            planes = self._prepare(*batch.question)
        head, priors = self.network.encode(planes)
        with in_float32:
            loss = self._pixel_loss(self.network.decode, head, planes, batch, self._flying_cost)
        if self._distillation and priors:
            students = [self.adapters[0](priors.normal), self.adapters[1](priors.semantic)]
            student = torch.cat(students, 1).float()
            teacher = functional.adaptive_avg_pool2d(batch.teacher, student.shape[-1])
            divergence = channel_divergence(student, teacher)
            is_taught = batch.teacher.abs().amax(_PIXELS) > 0
            loss = loss + self._distillation * is_taught * divergence
        return loss.mean()


def pixel_loss(
    decode: Callable[..., Choices | Regression],
    head: Tensor,
    planes: Any,
    batch: Sample,
    flying_cost: float,
) -> Tensor:
    """One value per sample, by the loss that suits the head."""
    answer = decode(head, planes)
    if isinstance(answer, Choices):
        return choice_loss(answer, batch, flying_cost)
    mae, rmse = measure_errors(answer.log_depth, batch)
    # Laplace's negative log-likelihood. It teaches the predicted error: depth is held fixed.
    error = (answer.log_depth.detach() - batch.truth.nan_to_num()).abs()
    surprise = (error + 1e-4).log() - answer.log_error
    likelihood = _mean(_bounded_exp(surprise) - surprise, batch)
    share = torch.where(batch.is_bicubic.flatten(), _RMSE_SHARE_IF_BICUBIC, _RMSE_SHARE)
    return torch.lerp(mae, rmse, share) + _LIKELIHOOD_WEIGHT * likelihood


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


def measure_errors(log_depth: Tensor, batch: Sample) -> Errors:
    error, plain = ((x - batch.truth.nan_to_num()).abs() for x in (log_depth, batch.plain))
    mae = _mean(error, batch) / (_mean(plain, batch) + _MAE_FLOOR)
    rmse = (_mean(error**2, batch) + 1e-10).sqrt() / (_mean(plain**2, batch).sqrt() + _RMSE_FLOOR)
    return Errors(mae, rmse)


def _mean(image: Tensor, batch: Sample) -> Tensor:
    return (image * batch.weight).sum(_PIXELS) / batch.weight.sum(_PIXELS).clamp(min=1)


def _bounded_exp(value: Tensor) -> Tensor:
    """exp, continued as a straight line so that one wild pixel cannot wreck a step."""
    clipped = value.clamp(max=4.0)
    return torch.exp(clipped) * (1 + value - clipped)
