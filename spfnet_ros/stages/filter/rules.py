"""Check the network's answer against what the sensor saw. `judge` has the rules, in order."""

from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.reach import Reach, probe_surfaces
from spfnet_ros.stages.filter.surfaces import (
    FIRM,
    INSIDE,
    LINE,
    NOISY,
    OBSERVED,
    SOLID,
    THIN,
    Surfaces,
)
from spfnet_ros.stages.filter.survival import Survival, middle_of
from spfnet_ros.stages.kernels.masks import is_known, nan_outside
from spfnet_ros.stages.kernels.windows import Scale, box_blur, window_any

SENSOR_CONFIDENCE = 0.5  # reported where the sensor's reading stands in for the network's
TOLERANCE = 0.006  # log depth that a moved pixel may be off a surface, on top of its slack
NOISY_TOLERANCE = 0.04  # the same, where the readings zigzag
NOISY_RELIEF = 0.45  # log depth, with the zigzags. At a higher edge, doubt may mean a large error.
_NOISY_ERROR = 3  # times the error that confidence is about: 6 %
VOTERS = 5  # side of the square of output pixels that decide whether a thing covers its middle
LOW_LINE = 0.2  # log depth. Only a line this close to its background may give way to it at all.
STEEP_SLACK = 0.1  # with more, a slope alone would look like an edge over the probes' reach
_COARSE_SCALE = 6  # output pixels to a sensor pixel, from which a move needs no extra confidence


class Estimate(NamedTuple):
    """What the network says of a frame, as HxW planes."""

    log_depth: Tensor
    confidence: Tensor
    interpolated: Tensor  # log depth, from the sensor alone
    has_contrast: Tensor  # bool: the colour image is not flat within about a sensor pixel
    presence: Tensor | None  # log odds that a measured thing covers the pixel
    is_finite: Tensor  # one bool, for all depths and confidences


class Judgement(NamedTuple):
    depth: Tensor  # HxW metres, NaN where unknown
    confidence: Tensor  # HxW
    overruled: Tensor  # count of pixels where the network contradicted the sensor


def judge(estimate: Estimate, surfaces: Surfaces, scale: Scale, min_confidence: float) -> Judgement:
    """All planes are at the output's size."""
    answer, anchor, reach = estimate.log_depth, surfaces.anchor.log(), Reach.at(scale)
    observed, solid, firm, line = map(surfaces.is_any, (OBSERVED, SOLID, FIRM, LINE))
    nearby = probe_surfaces(answer, nan_outside(anchor, firm), surfaces.slack, reach)
    level = anchor.where(is_known(anchor), answer)
    least_edge = JUMP + surfaces.slack * (1 + surfaces.slack / STEEP_SLACK)
    # The rim and one more pixel: an outline moves two pixels into a surface at most.
    by_rim = window_any(~surfaces.is_any(INSIDE), reach.pixel)
    is_behind_an_edge = by_rim & (level - nearby.nearest > least_edge)
    is_before_an_edge = by_rim & (nearby.farthest - level > least_edge)

    # 1. A sure answer refines the reading, or moves the pixel to a surface close by. Only colour
    # can move a thing that the sensor saw, and nothing can move a wire or a coarse sensor's zone.
    agrees = (answer - anchor).abs() <= least_edge
    is_pinned = (firm | line) & ~(estimate.has_contrast & by_rim)
    is_pinned |= line & (solid | (answer - anchor > LOW_LINE))
    may_move = ~is_pinned & (estimate.confidence >= confidence_to_move(min_confidence, scale))
    moves = may_move & (nearby.offset.abs() <= TOLERANCE)
    accepted = observed & (moves | (agrees & (estimate.confidence >= min_confidence)))
    # Where the readings zigzag, a rough answer is better than any one of them.
    denoises = surfaces.is_any(NOISY) & estimate.has_contrast
    denoises &= estimate.confidence >= confidence_in_noise(min_confidence)
    nearest = nearby.nearest.fmin(anchor).fmin(estimate.interpolated)
    denoises &= nearby.farthest - nearest < NOISY_RELIEF
    denoises &= nearby.offset.abs() <= NOISY_TOLERANCE
    accepted, moves = accepted | denoises, moves | denoises

    # 2. Otherwise the reading stands. But doubt at an edge may mean the whole step, so the pixel
    # is unknown there, unless it is pinned and cannot carve into a thing in front.
    stands = ((agrees & ~is_before_an_edge) | (firm & is_pinned)) & ~is_behind_an_edge

    # 3. Against a hole, the outline of the thing in front follows the colour too.
    if estimate.presence is None:  # such a model doubts every edge, so the near side stays
        stands |= solid & ~is_behind_an_edge
    else:
        is_open_space = ~window_any(observed, reach.growth)
        by_open_space = window_any(is_open_space, reach.twice)
        votes = estimate.presence > 0
        # A majority smooths a frayed outline. A thin thing could never win one.
        is_covered = box_blur(votes.float()[None, None], (VOTERS, VOTERS))[0, 0] > 0.5
        is_covered |= votes & surfaces.is_any(THIN)
        may_grow = estimate.has_contrast & (by_open_space | is_before_an_edge) & ~is_behind_an_edge
        accepted |= may_grow & moves & is_covered & ~is_open_space
        is_trimmed = estimate.has_contrast & by_open_space & ~line & ~is_covered
        accepted, stands = accepted & ~is_trimmed, stands & ~is_trimmed

    reading, refined = _reading_and_refined(estimate, anchor, surfaces)
    moved = answer - nearby.offset  # range comes from the sensor
    log_depth = torch.where(accepted, refined.where(agrees & ~denoises, moved), reading)

    # 4. What the sensor saw is put back where it is lost: first the readings that the network
    # only doubted, and if that is not enough, those that it denied.
    survival, is_kept = Survival(anchor, surfaces, reach), accepted | stands
    is_kept |= agrees & survival.is_lost(nan_outside(log_depth, is_kept))
    is_restored = survival.is_lost(nan_outside(log_depth, is_kept)) | middle_of(line, reach)

    is_overruled = is_restored & ~agrees
    return Judgement(
        depth=nan_outside(reading.where(is_overruled, log_depth).exp(), is_kept | is_restored),
        confidence=estimate.confidence.where(accepted & ~is_overruled, SENSOR_CONFIDENCE),
        overruled=(is_overruled | (observed & ~agrees & ~moves)).count_nonzero(),
    )


def confidence_to_move(min_confidence: float, scale: Scale) -> float:
    """A wrong move invents a point, and a fine sensor pays for caution with only a thin gap."""
    return 1 - (1 - min_confidence) * min(max(scale) / _COARSE_SCALE, 1)


def confidence_in_noise(min_confidence: float) -> float:
    """By Laplace's law, an answer this sure has `min_confidence` of a wider margin of error."""
    return float(1 - (1 - min_confidence) ** (1 / _NOISY_ERROR))


def _reading_and_refined(
    estimate: Estimate, anchor: Tensor, surfaces: Surfaces
) -> tuple[Tensor, Tensor]:
    """The sensor's own log depth, and the answer held so close to it that print is no relief."""
    is_smooth = (estimate.interpolated - anchor).abs() < surfaces.slack
    reading = estimate.interpolated.where(is_smooth, anchor)
    limit = surfaces.leeway.where(is_smooth, surfaces.slack)
    on_surface = estimate.log_depth.clamp(anchor - surfaces.slack, anchor + surfaces.slack)
    return reading, on_surface.clamp(reading - limit, reading + limit)
