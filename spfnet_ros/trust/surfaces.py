"""What the sensor can vouch for, worked out on its own pixels before anything is resampled."""

import math
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.trust.holes import small_holes
from spfnet_ros.trust.links import JUMP, link_along
from spfnet_ros.windows import Neighbours, window_max, window_min

_TOLERANCE = 0.01  # log depth that the output may differ from a flat, quiet surface
_SLOPE_ALLOWANCE = 0.75  # and this many sensor pixels of the surface's slope or noise
_SPECKLE_RATIO = 1.5
_SPECKLE_NEIGHBOURS = 3


class Surfaces(NamedTuple):
    """HxW planes, at the sensor's size or carried to the output's."""

    anchor: Tensor  # metres at which a surface is known to lie; NaN at mixed pixels and holes
    slack: Tensor  # how far the output may be from the anchor, in log depth
    observed: Tensor  # bool: measured, or in a small hole
    solid: Tensor  # bool: measured, and two or more pixels wide both ways
    thin: Tensor  # bool: solid, in front of what lies round it, and too narrow to have an inside


def remove_speckles(depth: Tensor) -> Tensor:
    """Drop readings that are far from all their neighbours, before the network spreads them."""
    around = Neighbours(depth, 1, math.nan)
    low, high = depth / _SPECKLE_RATIO, depth * _SPECKLE_RATIO
    known = torch.zeros_like(depth, dtype=torch.uint8)
    has_company = torch.zeros_like(depth, dtype=torch.bool)
    for dx, dy in product((-1, 0, 1), repeat=2):
        if dx or dy:
            neighbour = around.at(dx, dy)
            known += neighbour > 0
            has_company |= (neighbour > low) & (neighbour < high)
    return depth.where(has_company | (known < _SPECKLE_NEIGHBOURS), math.nan)


def find_surfaces(depth: Tensor, missing: Tensor, max_hole: int, thin_radius: int) -> Surfaces:
    """`missing` is what the sensor left out. Things up to 2 `thin_radius` pixels wide are thin."""
    measured, fillable = ~depth.isnan(), small_holes(missing, max_hole)
    across, down = link_along(depth, (1, 0)), link_along(depth, (0, 1))
    solid = measured & across.joined & down.joined

    # A closing wipes out near things that its window does not fit in. Large holes count as far.
    radius = (thin_radius, thin_radius)
    behind = window_max(depth.masked_fill(missing & ~fillable, math.inf), radius)
    thin = solid & (window_min(behind, radius) > depth * (1 + JUMP))

    has_neighbour = ~(across.lone & down.lone)
    trusted = thin | (measured & has_neighbour & ~across.mixed & ~down.mixed)
    anchor = depth.where(trusted, math.nan)
    slack = _TOLERANCE + _SLOPE_ALLOWANCE * (across.slope + down.slope)

    # A small hole inside one surface lies on that surface.
    reach = ((max_hole + 1) // 2,) * 2
    low, high = window_min(anchor, reach), window_max(anchor, reach)
    spread = (high / low).log()
    enclosed = fillable & (spread < 2 * JUMP)
    return Surfaces(
        anchor=torch.where(enclosed, (low + high) / 2, anchor),
        slack=torch.where(enclosed, _TOLERANCE + spread / 2, slack),
        observed=measured | fillable,
        solid=solid & trusted,
        thin=thin,
    )


def placement(depth: Tensor, surfaces: Surfaces) -> Tensor:
    """The depth that sets each pixel's parallax.

    A mixed pixel moves with the nearer surface, on whose edge it lies. At its own reading it would
    land in the middle of the shadow.
    """
    nearby = torch.fmin(window_min(surfaces.anchor, (2, 2)), depth)
    nearby = nearby.where(surfaces.observed & nearby.isfinite(), math.nan)
    return surfaces.anchor.where(~surfaces.anchor.isnan(), nearby)


def reduction_rank(surfaces: Surfaces) -> Tensor:
    """Which of several sensor pixels stands for them all: lowest first, in steps of at least 1.

    The nearest thin thing comes first, so that it outlives the reduction, then any surface.
    """
    distance = (surfaces.anchor.log() / JUMP).round()
    return torch.where(surfaces.thin, distance, 10_000.0 + surfaces.anchor.isnan())
