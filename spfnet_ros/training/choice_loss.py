"""The loss of a head that chooses surfaces. Planes are N x 16 x H/4 x W/4, in log metres."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.network.model import CELL, CONFIDENCE_TOLERANCE, Choices
from spfnet_ros.network.tensor_ops import Neighbours
from spfnet_ros.training.samples import Sample

_MAE_FLOOR = 1.5e-3  # It keeps nearly flat samples from ruling the batch.
_LARGEST_ERROR = 0.7  # More is no worse: a guess in a hole may be metres off.
_NOISE, _NOISE_FLOOR = 0.004, 0.15  # the error at which the fine term bends; its floor
_AS_GOOD = 0.012  # a choice this much worse than the best is 1/e as right
_MAE_WEIGHT, _FINE_WEIGHT, _CHOICE_WEIGHT, _CONFIDENCE_WEIGHT = 0.6, 1.0, 1.5, 1.2
_LOG_ODDS_LIMIT = 15.0  # beyond it gradients turn denormal, which a CPU multiplies very slowly
# Pixels. A point on a surface this close only shifts an outline, by a centimetre or two.
_PROBE_RINGS = 2, 5
_BARELY_FLYING, _FULLY_FLYING = 0.015, 0.05  # off every such surface
_MOST_FLYING = 2.5  # times fully: further out, a point is a phantom in any map
# No reading of a narrow thing is clean, so its error is a blend, which all frames share.
_NARROW_TOLERANCE = 0.012
_PIXELS = (1, 2, 3)


def choice_loss(choices: Choices, batch: Sample, flying_cost: float) -> Tensor:
    """One value per sample. To be sure of a flying point costs `flying_cost` other mistakes."""
    planes = batch.truth.nan_to_num(), batch.plain, batch.bulk, batch.weight
    truth, plain, bulk, weight = (functional.pixel_unshuffle(plane, CELL) for plane in planes)
    total_weight = weight.sum(_PIXELS).clamp(min=1)

    def mean(plane: Tensor) -> Tensor:
        return (plane * weight).sum(_PIXELS) / total_weight

    def error_of(depth: Tensor) -> Tensor:
        return (depth - truth).abs()

    layered, farness, odds = (
        x.clamp(-_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT)
        for x in (choices.layered, choices.farness, choices.odds)
    )
    layered, farness = layered.sigmoid(), farness.sigmoid()
    chances = 1 - layered, layered * (1 - farness), layered * farness
    errors = [error_of(depth) for depth in (choices.own, choices.near, choices.far)]

    def expected(values: list[Tensor]) -> Tensor:
        return chances[0] * values[0] + chances[1] * values[1] + chances[2] * values[2]

    # The expected error of the choice, not the error of the expected depth, which would pay for
    # blending. Wrong sides rule the plain error, so a second term attends to noise.
    mae = mean(expected([error.clamp(max=_LARGEST_ERROR) for error in errors]))
    mae = mae / (mean(error_of(plain).clamp(max=_LARGEST_ERROR)) + _MAE_FLOOR)
    fine = mean(expected([(1 + error / _NOISE).log() for error in errors]))
    fine = fine / (mean((1 + error_of(plain) / _NOISE).log()) + _NOISE_FLOOR)

    # Cross-entropy keeps a gradient where the network is sure of the wrong side.
    with torch.no_grad():
        least = torch.minimum(errors[0], torch.minimum(errors[1], errors[2]))
        rightness = [((least - e) / _AS_GOOD).clamp(min=-_LOG_ODDS_LIMIT).exp() for e in errors]
        answer = choices.log_depth
        is_narrow = torch.maximum(answer, truth) < bulk - _FULLY_FLYING
        is_right = error_of(answer) < torch.where(
            is_narrow, _NARROW_TOLERANCE, CONFIDENCE_TOLERANCE
        )
        # The guard cannot stop the wall from being painted over a thing that gave no reading.
        is_unread = functional.pixel_unshuffle(batch.sensor.isnan().float(), CELL)
        paints_over = is_unread * (torch.minimum(answer, bulk) > truth + _FULLY_FLYING)
        flying = _flying(answer, batch.truth).maximum(0.25 * is_narrow).maximum(paints_over)
        cost = 1 + (flying_cost - 1) * flying
    choice = mean(-(expected(rightness) + 1e-6).log())

    if_wrong = (1 + odds.exp()).log()
    confidence = mean(torch.where(is_right, if_wrong - odds, cost * if_wrong))
    return (
        _MAE_WEIGHT * mae
        + _FINE_WEIGHT * fine
        + _CHOICE_WEIGHT * choice
        + _CONFIDENCE_WEIGHT * confidence
    )


def _flying(answer: Tensor, truth: Tensor) -> Tensor:
    """From 0 for an answer on a true surface close by, to 1 and more for one in mid-air."""
    answer = functional.pixel_shuffle(answer, CELL)
    around, miss = (
        Neighbours(truth.nan_to_num(99.0), max(_PROBE_RINGS), 99.0),
        torch.ones_like(answer),
    )
    for dx, dy in sorted({o for r in _PROBE_RINGS for o in product((-r, 0, r), repeat=2)}):
        miss = torch.minimum(miss, (answer - around.at(dx, dy)).abs())
    flying = ((miss - _BARELY_FLYING) / (_FULLY_FLYING - _BARELY_FLYING)).clamp(0, _MOST_FLYING)
    return functional.pixel_unshuffle(flying, CELL)
