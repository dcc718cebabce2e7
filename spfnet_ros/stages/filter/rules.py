"""Check the network's answer against what the sensor saw. `judge` has the rules, in order."""

from typing import NamedTuple

from torch import Tensor

from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.reach import TOLERANCE, Reach, offset_from_a_surface
from spfnet_ros.stages.filter.surfaces import Surfaces
from spfnet_ros.stages.filter.survival import Survival, middle_of
from spfnet_ros.stages.kernels.masks import (
    at_least,
    at_most,
    is_known,
    less,
    more,
    nan_outside,
    where,
)
from spfnet_ros.stages.kernels.windows import Scale, window_any, window_max, window_min

SENSOR_CONFIDENCE = 0.5  # reported where the sensor's reading stands in for the network's
_CLEAR_ODDS = 0.7  # log odds of 2 to 1. Short of them, an outline against a hole stays.
_COARSE_SCALE = 6  # output pixels to a sensor pixel, from which a move needs no extra confidence
_EDGE_SLACKS = 2  # an edge is higher than slope or noise explains


class Estimate(NamedTuple):
    """HxW planes."""

    log_depth: Tensor
    confidence: Tensor
    interpolated: Tensor  # log depth, from the sensor alone
    has_contrast: Tensor  # bool: the colour image is not flat within about a sensor pixel
    presence: Tensor | None = None  # log odds that a measured thing covers the pixel

    def is_finite(self) -> Tensor:
        return (self.log_depth.sum() + self.confidence.sum()).isfinite()


class Judgement(NamedTuple):
    depth: Tensor  # HxW metres, NaN where unknown
    confidence: Tensor  # HxW
    overruled: Tensor  # count of pixels where the network contradicted the sensor


def judge(estimate: Estimate, surfaces: Surfaces, scale: Scale, min_confidence: float) -> Judgement:
    """All planes are at the output's size."""
    answer, anchor, reach = estimate.log_depth, surfaces.anchor.log(), Reach.at(scale)
    trusted = nan_outside(anchor, surfaces.solid | surfaces.thin)  # a lone reading may be wrong
    nearest = window_min(nan_outside(anchor, surfaces.rim), reach.outline)
    farthest = window_max(nan_outside(trusted, surfaces.rim), reach.outline)
    least_edge = JUMP + _EDGE_SLACKS * surfaces.slack
    # The rim and one more pixel: an outline moves two pixels into a surface at most.
    by_edge = more(farthest - nearest, least_edge) & window_any(surfaces.rim, reach.pixel)
    is_in_front = less(anchor - nearest, least_edge)
    by_color_edge = by_edge & estimate.has_contrast
    is_sure = at_least(estimate.confidence, min_confidence)

    # 1. The answer refines the reading, or moves the pixel to a surface close by. Only an edge in
    # both images can move a solid reading.
    is_pinned = surfaces.solid & (~by_color_edge | surfaces.line)
    is_pinned |= surfaces.thin & ~estimate.has_contrast
    agrees = at_most((answer - anchor).abs_(), surfaces.slack + TOLERANCE)
    offset = offset_from_a_surface(answer, trusted, surfaces.slack, reach)
    is_on_a_surface = at_most(offset.abs(), TOLERANCE)
    moves = is_on_a_surface & ~is_pinned & ~surfaces.line
    moves &= agrees | at_least(estimate.confidence, _confidence_to_move(min_confidence, scale))
    accepted = surfaces.observed & (agrees | moves) & is_sure

    # 2. Doubt makes a pixel unknown only at an edge, where it may mean the whole step. A doubtful
    # point on the far side would carve into the thing in front of it.
    stands = (is_pinned & (is_in_front | surfaces.thin | ~agrees)) | (agrees & ~by_edge)

    # 3. Against a hole, the outline of the thing in front follows the colour too.
    if estimate.presence is None:  # such a model doubts every edge, so the near side stays
        stands |= surfaces.solid & is_in_front
    else:
        is_open = ~window_any(surfaces.observed, reach.outline)
        by_open_space = window_any(is_open, reach.twice) & estimate.has_contrast
        may_grow = (by_open_space | by_color_edge) & less(answer - nearest, least_edge)
        accepted |= may_grow & more(estimate.presence, _CLEAR_ODDS) & moves & is_sure
        is_kept = more(estimate.presence, -_CLEAR_ODDS) | ~by_open_space | surfaces.line
        accepted, stands = accepted & is_kept, stands & is_kept

    # 4. What the sensor saw is put back where the network lost it, or where only doubt hides it.
    is_smooth = less((estimate.interpolated - anchor).abs_(), surfaces.slack)
    reading = where(is_smooth, estimate.interpolated, anchor)
    refined = answer.clamp(anchor - surfaces.slack, anchor + surfaces.slack)
    quiet = refined.clamp(reading - surfaces.leeway, reading + surfaces.leeway)
    refined = where(is_smooth, quiet, refined)
    moved = where(is_on_a_surface, answer - offset, answer)  # range comes from the sensor
    log_depth = where(accepted, where(agrees & surfaces.solid, refined, moved), reading)
    survival = Survival(anchor, surfaces, reach)
    is_lost = survival.is_lost(nan_outside(log_depth, accepted | stands | agrees))
    is_hidden = survival.is_lost(nan_outside(log_depth, accepted | stands)) & agrees
    is_restored = is_lost | is_hidden | middle_of(surfaces.line, reach)

    is_overruled = is_restored & ~agrees
    log_depth = where(is_overruled, reading, log_depth).nan_to_num_()  # exp is slow on NaN
    return Judgement(
        depth=nan_outside(log_depth.exp_(), accepted | stands | (is_restored & is_known(anchor))),
        confidence=where(accepted & ~is_overruled, estimate.confidence, SENSOR_CONFIDENCE),
        overruled=(is_overruled | (surfaces.observed & ~agrees & ~moves)).count_nonzero(),
    )


def _confidence_to_move(min_confidence: float, scale: Scale) -> float:
    """A wrong move invents a point, and a fine sensor pays for caution with only a thin gap."""
    return 1 - (1 - min_confidence) * min(max(scale) / _COARSE_SCALE, 1)
