"""What the sensor can vouch for, worked out on its own pixels before anything is resampled."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.stages.filter.holes import small_holes
from spfnet_ros.stages.filter.links import JUMP, link_along
from spfnet_ros.stages.filter.ridges import find_ridges
from spfnet_ros.stages.kernels.masks import is_known, less, nan_outside, where
from spfnet_ros.stages.kernels.windows import window_max, window_min

_TOLERANCE = 0.004  # log depth that the output may differ from a flat, quiet surface
_SLOPE_ALLOWANCE = 0.75  # and this many sensor pixels of the surface's slope or noise


class Surfaces(NamedTuple):
    """HxW planes, at the sensor's size or carried to the output's."""

    anchor: Tensor  # metres at which a surface is known to lie; NaN at mixed pixels and holes
    slack: Tensor  # how far the output may be from the anchor, in log depth
    observed: Tensor  # bool: measured, or in a small hole
    solid: Tensor  # bool: measured, and two or more pixels wide both ways
    thin: Tensor  # bool: part of a near thing that is too narrow to have an inside


def find_surfaces(depth: Tensor, missing: Tensor, max_hole: int, thin_radius: int) -> Surfaces:
    """`missing` is what the sensor left out. Things up to 2 `thin_radius` pixels wide are thin."""
    measured, fillable = is_known(depth), small_holes(missing, max_hole)
    across, down = link_along(depth, (1, 0)), link_along(depth, (0, 1))
    unmixed = measured & ~across.mixed & ~down.mixed
    solid = unmixed & across.joined & down.joined

    noise = torch.minimum(across.slope, down.slope)
    ridges = find_ridges(depth, missing & ~fillable, noise, thin_radius)
    # A crest that shows no surface takes the ridge's nearest reading: its own may be mixed.
    crest = ridges.crest & ~solid & ~across.flank & ~down.flank
    anchor = where(crest, ridges.top, nan_outside(depth, unmixed))
    slack = _TOLERANCE + _SLOPE_ALLOWANCE * (across.slope + down.slope)

    # A small hole inside one surface lies on that surface.
    reach = ((max_hole + 1) // 2,) * 2
    low, high = window_min(anchor, reach), window_max(anchor, reach)
    spread = (high / low).nan_to_num_(2.0).log_()  # 2 where all is hole: log is slow on NaN
    enclosed = fillable & less(spread, 2 * JUMP)
    return Surfaces(
        anchor=where(enclosed, (low + high) / 2, anchor),
        slack=where(enclosed, _TOLERANCE + spread / 2, slack),
        observed=measured | fillable,
        solid=solid,
        thin=crest | (ridges.raised & solid),
    )


def placement(depth: Tensor, surfaces: Surfaces) -> Tensor:
    """The depth that sets each pixel's parallax.

    A mixed pixel moves with the nearer surface, on whose edge it lies. At its own reading it would
    land in the middle of the shadow.
    """
    nearby = torch.minimum(window_min(surfaces.anchor, (2, 2)), depth.nan_to_num(math.inf))
    nearby = nan_outside(nearby, surfaces.observed & less(nearby, math.inf))
    return where(is_known(surfaces.anchor), surfaces.anchor, nearby)


def reduction_rank(surfaces: Surfaces) -> Tensor:
    """Which of several sensor pixels stands for them all: lowest first, in steps of at least 1.

    The nearest thin thing comes first, so that it outlives the reduction, then any surface.
    """
    distance = (surfaces.anchor.log() / JUMP).round()
    return torch.where(surfaces.thin, distance, 10_000.0 + surfaces.anchor.isnan())
