"""The loss of the layer head. Each function gives one value per sample."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.network.model import CONFIDENCE_TOLERANCE
from spfnet_ros.network.spfnet_d.layer_head import Choices
from spfnet_ros.network.tensor_ops import Neighbours
from spfnet_ros.training.samples import Sample

_MAE_FLOOR = 1e-3  # log depth. It keeps nearly flat samples from ruling the batch.
_NOISE, _NOISE_FLOOR = 0.004, 0.15  # log depth at which the fine term bends; its floor
_AS_GOOD = 0.012  # log depth: a choice this much worse than the best is 1/e as right
_MAE_WEIGHT, _FINE_WEIGHT = 0.6, 1.0
_CHOICE_WEIGHT, _CONFIDENCE_WEIGHT, _PRESENCE_WEIGHT, _STRAY_WEIGHT = 1.5, 0.7, 1.0, 0.3
_LOG_ODDS_LIMIT = 15.0  # beyond it gradients turn denormal, which a CPU multiplies very slowly
# Pixels. A point on a surface this close only shifts an outline, by a centimetre or two.
_PROBE_RINGS = 1, 3, 8
_BARELY_FLYING, _FULLY_FLYING = 0.025, 0.06  # log depth off every such surface
_PIXELS = (1, 2, 3)


def layer_loss(choices: Choices, batch: Sample, flying_cost: float) -> Tensor:
    """To be sure of a flying point costs `flying_cost` times as much as of any other mistake."""
    known, truth = (~batch.truth.isnan()).float(), batch.truth.nan_to_num()
    count = known.sum(_PIXELS).clamp(min=1)

    def mean(image: Tensor) -> Tensor:
        return (image * known).sum(_PIXELS) / count

    layered, farness = (
        torch.sigmoid(odds.clamp(-_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT))
        for odds in (choices.layered, choices.farness)
    )
    chances = torch.cat([1 - layered, layered * (1 - farness), layered * farness], 1)
    errors = (torch.cat([choices.own, choices.near, choices.far], 1) - truth).abs()

    # The expected error of the choice, not the error of the expected depth, which would pay for
    # blending. Wrong sides rule the plain error, so a second term attends to noise.
    plain = (batch.planes.smooth - truth).abs()
    mae = mean(chances * errors) / (mean(plain) + _MAE_FLOOR)
    fine = mean(chances * (1 + errors / _NOISE).log())
    fine = fine / (mean((1 + plain / _NOISE).log()) + _NOISE_FLOOR)

    # Cross-entropy keeps a gradient where the network is sure of the wrong side.
    with torch.no_grad():
        regret = (errors - errors.amin(1, keepdim=True)) / _AS_GOOD
        rightness = (-regret.clamp(max=_LOG_ODDS_LIMIT)).exp()
        answer = choices.decide().log_depth
        is_right = ((answer - truth).abs() < CONFIDENCE_TOLERANCE).float()
        # No reading of a narrow thing is clean, so even a small error there is a blend.
        is_narrow = (torch.maximum(answer, truth) < batch.bulk - _FULLY_FLYING).float()
        cost = 1 + (flying_cost - 1) * torch.maximum(_flying(answer, batch.truth), is_narrow)
    choice = mean(-((chances * rightness).sum(1, keepdim=True) + 1e-6).log())

    # Confidence is 1 - exp(-rate). The root bounds what one sure mistake costs.
    rate = CONFIDENCE_TOLERANCE * (-choices.log_error.clamp(-10, 3)).exp()
    if_right = -(-torch.expm1(-rate.clamp(max=_LOG_ODDS_LIMIT))).log()
    if_wrong = cost * torch.minimum(rate, (8 * rate).sqrt())
    confidence = mean(torch.lerp(if_wrong, if_right, is_right))

    presence = functional.binary_cross_entropy_with_logits(
        choices.presence.clamp(-_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT),
        batch.presence.nan_to_num(),
        (~batch.presence.isnan()).float(),
        reduction="none",
    ).mean(_PIXELS)
    return (
        _MAE_WEIGHT * mae
        + _FINE_WEIGHT * fine
        + _CHOICE_WEIGHT * choice
        + _CONFIDENCE_WEIGHT * confidence
        + _PRESENCE_WEIGHT * presence
    )


def _flying(answer: Tensor, truth: Tensor) -> Tensor:
    """From 0 for an answer on a true surface close by, to 1 for one in mid-air."""
    around, miss = Neighbours(truth, max(_PROBE_RINGS), torch.nan), torch.ones_like(answer)
    for ring in _PROBE_RINGS:
        for dx, dy in product((-ring, 0, ring), repeat=2):
            miss = torch.fmin(miss, (answer - around.at(dx, dy)).abs())
    return ((miss - _BARELY_FLYING) / (_FULLY_FLYING - _BARELY_FLYING)).clamp(0, 1)


def stray_loss(estimate: Tensor, batch: Sample) -> Tensor:
    error = (estimate - batch.stray.nan_to_num()) * ~batch.stray.isnan()
    return _STRAY_WEIGHT * error.square().flatten()
