"""Check the network's answer against what the sensor saw."""

import math
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.surfaces import Surfaces
from spfnet_ros.stages.kernels.masks import (
    as_float,
    at_least,
    at_most,
    is_known,
    less,
    more,
    nan_outside,
    where,
)
from spfnet_ros.stages.kernels.windows import (
    Neighbours,
    Scale,
    box_blur,
    window_any,
    window_max,
    window_min,
)

SENSOR_CONFIDENCE = 0.5  # reported where the sensor's reading stands in for the network's
_LEANING = 0.5  # a near rim stays until the answer is this share of the way to what lies behind
_MIDDLE = 0.9  # of the greatest share of a sensor pixel's window that a line fills close by
_RIM_TOLERANCE = 0.006  # log depth, on top of a surface's slack: edges are harder than insides


class Estimate(NamedTuple):
    log_depth: Tensor  # HxW
    confidence: Tensor  # HxW
    interpolated: Tensor  # HxW log depth, from the sensor alone

    def is_finite(self) -> Tensor:
        return (self.log_depth.sum() + self.confidence.sum()).isfinite()


class Judgement(NamedTuple):
    depth: Tensor  # HxW metres, NaN where unknown
    confidence: Tensor  # HxW
    overruled: Tensor  # count of pixels where the network contradicted the sensor


def judge(estimate: Estimate, surfaces: Surfaces, scale: Scale, min_confidence: float) -> Judgement:
    """All planes are at the output's size.

    Inside surfaces and across thin things, the network may only refine the sensor's reading, which
    otherwise stands in. On the rim of an edge it may also choose a surface that the sensor saw next
    door. If it does so without confidence, or chooses thin air, the pixel is unknown.
    """
    anchor, slack = surfaces.anchor.log(), surfaces.slack
    departure = (estimate.log_depth - anchor).abs_()
    is_sure = at_least(estimate.confidence, min_confidence)
    locked_to_sensor = surfaces.solid & _cannot_move(anchor, departure, is_sure, surfaces, scale)
    is_narrowed = _beside_the_thing(estimate.log_depth, anchor, surfaces, scale)
    locked_to_sensor |= (surfaces.thin & ~is_narrowed) | _middle_of(surfaces.line, scale)

    rim_tolerance = slack + _RIM_TOLERANCE
    trusted_surface = nan_outside(anchor, surfaces.solid | surfaces.thin)
    matches_neighbour = _lies_next_door(estimate.log_depth, trusted_surface, rim_tolerance, scale)
    matches_neighbour &= ~surfaces.line  # a line never gives way to its background
    may_move = ~locked_to_sensor & (matches_neighbour | at_most(departure, rim_tolerance))
    supported = surfaces.observed & (may_move | (locked_to_sensor & at_most(departure, slack)))
    accepted = supported & is_sure

    is_smooth = less((estimate.interpolated - anchor).abs_(), slack)
    reading = where(is_smooth, estimate.interpolated, anchor)
    log_depth = where(accepted, estimate.log_depth, reading).nan_to_num_()  # exp is slow on NaN
    confidence = where(accepted, estimate.confidence, SENSOR_CONFIDENCE)
    depth = nan_outside(log_depth.exp_(), accepted | (locked_to_sensor & is_known(anchor)))
    return Judgement(depth, confidence, (surfaces.observed & ~supported).count_nonzero())


def _lies_next_door(value: Tensor, surface: Tensor, rim_tolerance: Tensor, scale: Scale) -> Tensor:
    """Tell whether `value` matches the surface at one of the eight sensor pixels around it."""
    step_x, step_y = (max(1, round(ratio)) for ratio in scale)
    surfaces = Neighbours(surface.nan_to_num(math.inf), max(step_x, step_y), math.inf)
    tolerances = Neighbours(rim_tolerance.nan_to_num(), max(step_x, step_y), 0.0)
    least_miss = torch.full_like(value, math.inf)
    for dx, dy in product((-step_x, 0, step_x), (-step_y, 0, step_y)):
        if dx or dy:
            miss = (value - surfaces.at(dx, dy)).abs_().sub_(tolerances.at(dx, dy))
            torch.minimum(least_miss, miss, out=least_miss)
    return at_most(least_miss, 0)


def _beside_the_thing(
    log_depth: Tensor, anchor: Tensor, surfaces: Surfaces, scale: Scale
) -> Tensor:
    """Mark pixels in a thin thing's blocky footprint that the network gives to the background.

    It may do so only where the readings form no surface, as those of a wire do not, and within half
    a sensor pixel of a place where it keeps the thing.
    """
    limit = anchor + surfaces.slack
    keeps = surfaces.thin & at_most(log_depth, limit + _RIM_TOLERANCE)
    kept_at = window_min(nan_outside(anchor, keeps), _half_pixel(scale))
    return ~surfaces.solid & at_most(kept_at, limit) & more(log_depth, anchor + JUMP)


def _middle_of(line: Tensor, scale: Scale) -> Tensor:
    """Mark the middle of a line's blocky footprint, however narrow registration has left that."""
    if max(scale) <= 2:
        return line
    inwardness = box_blur(as_float(line)[None, None], scale)[0, 0]
    return line & at_least(inwardness, _MIDDLE * window_max(inwardness, _half_pixel(scale)))


def _half_pixel(scale: Scale) -> tuple[int, int]:
    return math.ceil((scale[0] - 1) / 2), math.ceil((scale[1] - 1) / 2)


def _cannot_move(
    anchor: Tensor, departure: Tensor, is_sure: Tensor, surfaces: Surfaces, scale: Scale
) -> Tensor:
    """Mark pixels that no edge is near enough to pass, or that the network leaves in place."""
    radius = _half_pixel(scale)
    nearest, farthest = window_min(anchor, radius), window_max(anchor, radius)
    by_mixed = window_any(surfaces.observed & ~is_known(anchor), radius)
    least_edge = JUMP + 3 * surfaces.slack
    is_inside = ~by_mixed & less(farthest - nearest, least_edge)
    is_unchanged = less(departure, (farthest - anchor).mul_(_LEANING).clamp_(min=JUMP))
    # A doubtful point on the far side of an edge would carve into the thing in front of it.
    is_in_front = less(anchor - nearest, least_edge)
    return is_inside | (is_unchanged & (is_in_front | is_sure))
