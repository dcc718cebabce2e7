"""The loss of a head that chooses surfaces. Planes are cells in rows, in log metres."""

from functools import reduce
from itertools import product

import torch
from torch import Tensor

from spfnet_ros.network.cell_rows import by_cell, by_large_cell, by_pixel, is_large
from spfnet_ros.network.model import CONFIDENCE_TOLERANCE, Choices
from spfnet_ros.network.tensor_ops import Neighbours
from spfnet_ros.training.samples import Sample

_MAE_FLOOR = 1.5e-3  # It keeps nearly flat samples from ruling the batch.
_LARGEST_ERROR = 0.7  # More is no worse: a guess in a hole may be metres off.
_NOISE, _NOISE_FLOOR = 0.004, 0.15  # the error at which the fine term bends; its floor
_AS_GOOD = 0.012  # a choice this much worse than the best is 1/e as right
_MAE_WEIGHT, _FINE_WEIGHT, _CHOICE_WEIGHT, _CONFIDENCE_WEIGHT = 0.6, 1.0, 1.5, 1.2
# A wider layer blends two surfaces, and long training drifts there if it can.
_WIDEST_LAYER, _WIDTH_WEIGHT = 0.5, 3.0
_LOG_ODDS_LIMIT = 15.0  # beyond it gradients turn denormal, which a CPU multiplies very slowly
# Pixels. A point on a surface this close only shifts an outline, by a centimetre or two.
_PROBE_RINGS = 2, 5
_OUTER_RING, _COARSE_SCALE = 10, 3.5  # and this close, for a sensor with a larger scale
_USUAL_SCALE = 3.0  # A coarser sensor may be less cautious, since each doubt costs it more pixels.
_BARELY_FLYING, _FULLY_FLYING = 0.015, 0.05  # off every such surface
_MOST_FLYING = 2.5  # times fully: further out, a point is a phantom in any map
# No reading of a narrow thing is clean, so its error is a blend, which no fusion averages away.
_NARROW_TOLERANCE, _NARROW_FLYING = 0.012, 0.5
# A point may slide along a steep surface by a sensor pixel, and still lie on it. No sensor's rays
# are placed better than that, so a stricter loss teaches the network to doubt every distant floor.
_LEAST_SLIDE = 2.0  # pixels
_UNEVEN = 2.0  # ratio between the slopes on two sides of a pixel, at which they are no one surface


def choice_loss(choices: Choices, batch: Sample, flying_cost: float) -> Tensor:
    """One value per sample. To be sure of a flying point costs `flying_cost` other mistakes."""
    planes = batch.truth.nan_to_num(), batch.plain, batch.bulk, batch.weight
    as_cells = by_large_cell if is_large(choices.own) else by_cell
    truth, plain, bulk, weight = map(as_cells, planes)
    total_weight = weight.flatten(1).sum(1).clamp(min=1)

    def mean(plane: Tensor) -> Tensor:
        return (plane * weight).flatten(1).sum(1) / total_weight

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
        miss, slope = map(as_cells, _off_surfaces(answer, batch))
        scale = batch.scale[:, 0].view(-1, *[1] * (answer.dim() - 1))
        slide = slope * scale.clamp(min=_LEAST_SLIDE)
        is_narrow = torch.maximum(answer, truth) < bulk - _FULLY_FLYING
        tolerance = torch.where(is_narrow, _NARROW_TOLERANCE, CONFIDENCE_TOLERANCE)
        is_right = error_of(answer) < tolerance.maximum(slide)
        flying = (miss - slide - _BARELY_FLYING) / (_FULLY_FLYING - _BARELY_FLYING)
        flying = flying.clamp(0, _MOST_FLYING).maximum(_NARROW_FLYING * is_narrow)
        # The guard cannot stop the wall from being painted over a thing that gave no reading.
        is_unread = as_cells(batch.sensor.isnan().float())
        paints_over = is_unread * (torch.minimum(answer, bulk) > truth + _FULLY_FLYING)
        caution = (_USUAL_SCALE / scale).sqrt()
        cost = 1 + (flying_cost - 1) * caution * flying.maximum(paints_over)
    choice = mean(-(expected(rightness) + 1e-6).log())

    if_wrong = (1 + odds.exp()).log()
    confidence = mean(torch.where(is_right, if_wrong - odds, cost * if_wrong))
    loss = (
        _MAE_WEIGHT * mae
        + _FINE_WEIGHT * fine
        + _CHOICE_WEIGHT * choice
        + _CONFIDENCE_WEIGHT * confidence
    )
    if choices.width is None:
        return loss
    return loss + _WIDTH_WEIGHT * (choices.width - _WIDEST_LAYER).relu().flatten(1).mean(1)


def _off_surfaces(answer: Tensor, batch: Sample) -> tuple[Tensor, Tensor]:
    """How far an answer is from any true surface close by, and the truth's slope per pixel."""
    answer, truth = by_pixel(answer), batch.truth.nan_to_num(99.0)
    around = Neighbours(truth, _OUTER_RING, 99.0)

    def miss_on(*rings: int) -> Tensor:
        offsets = sorted({o for r in rings for o in product((-r, 0, r), repeat=2)})
        return reduce(torch.minimum, ((answer - around.at(*o)).abs() for o in offsets))

    miss = miss_on(*_PROBE_RINGS)
    miss = miss.minimum(miss_on(_OUTER_RING)).where(batch.scale[:, :1] > _COARSE_SCALE, miss)
    slope = torch.zeros_like(answer)
    reach = max(_PROBE_RINGS)
    for dx, dy in ((reach, 0), (0, reach)):
        # A floor recedes alike on both sides. The rim of a rounded thing ends in a step.
        before, after = truth - around.at(-dx, -dy), around.at(dx, dy) - truth
        less, more = before.abs().minimum(after.abs()), before.abs().maximum(after.abs())
        slope = slope.maximum(less / reach * ((before * after > 0) & (more < _UNEVEN * less)))
    return miss, slope
