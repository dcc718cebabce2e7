"""What the sensor can be trusted for, worked out on its own pixels before any resampling."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.stages.filter.holes import small_holes
from spfnet_ros.stages.filter.leeway import find_leeway
from spfnet_ros.stages.filter.limits import Limits
from spfnet_ros.stages.filter.lines import find_lines
from spfnet_ros.stages.filter.links import JUMP, link_along
from spfnet_ros.stages.filter.ridges import find_ridges
from spfnet_ros.stages.filter.zigzags import HIGHEST_ZIGZAG, find_zigzags
from spfnet_ros.stages.kernels.masks import is_known, nan_outside
from spfnet_ros.stages.kernels.windows import box_blur, window_max, window_min

LEAST_SLACK = 0.004  # log depth that the output may differ from a flat, quiet surface
SLOPE_ALLOWANCE = 0.75  # and this many sensor pixels of the surface's slope or noise
NOISE_MARGIN = 3.0  # noise alone makes nothing stand out by this many of its steps
SURFACE_RANK = 10_000.0  # beyond that of a thin thing at any depth


# The bits of `Surfaces.kind`.
OBSERVED = 1  # measured, or in a small hole
SOLID = 2  # measured, and two or more pixels wide both ways
THIN = 4  # part of a near thing that is too narrow to have an inside
LINE = 8  # part of a near thing that may be narrower than one pixel
INSIDE = 16  # joined to all four neighbours: not on the rim of its surface
NOISY = 32  # measured, among readings that zigzag
FIRM = SOLID | THIN  # either shows a surface for certain; a lone reading may be wrong


class Surfaces(NamedTuple):
    """HxW planes, at the sensor's size or carried to the output's.

    The filter protects three kinds of reading by their width in sensor pixels: a solid surface,
    a thin thing of two to four, and a line of one. A coarse sensor's line is all three.
    """

    anchor: Tensor  # metres at which a surface is known to lie; NaN at mixed pixels and holes
    slack: Tensor  # how far the output may be from the anchor, in log depth
    leeway: Tensor  # how far it may be from the interpolated readings, where those are smooth
    kind: Tensor  # uint8

    def is_any(self, kinds: int) -> Tensor:
        return (self.kind & kinds) > 0


def find_surfaces(depth: Tensor, readings: Tensor, limits: Limits, thin_radius: int) -> Surfaces:
    """`depth` is `readings` less speckles. Things up to 2 `thin_radius` pixels wide are thin."""
    max_hole, missing = limits.max_hole, ~is_known(readings)
    measured, fillable = is_known(depth), small_holes(missing, max_hole)
    across, down = link_along(depth, (1, 0)), link_along(depth, (0, 1))
    unmixed = measured & ~across.mixed & ~down.mixed
    solid = unmixed & across.joined & down.joined

    noise = box_blur(torch.minimum(across.slope, down.slope)[None, None], (5, 5))[0, 0]
    margin, large_holes = JUMP + NOISE_MARGIN * noise, missing & ~fillable
    ridges = find_ridges(depth, large_holes, margin, thin_radius)
    # A crest that shows no surface takes the ridge's nearest reading: its own may be mixed.
    crest = ridges.crest & ~solid & ~across.flank & ~down.flank
    lines = find_lines(depth.log(), large_holes, solid, margin, limits.trusts_lone_readings)
    if limits.trusts_mixed_readings:
        lines |= measured & ~solid
        crest &= ~lines
    anchor = torch.where(crest, ridges.top, nan_outside(depth, unmixed | lines))
    thin = crest | (ridges.raised & solid)
    if limits.trusts_lone_readings:  # the thing may be anywhere in so wide a pixel
        solid, thin = solid | lines, thin | lines
    else:
        lines &= ~thin
    slack = LEAST_SLACK + SLOPE_ALLOWANCE * (across.slope + down.slope)

    # A small hole inside one surface lies on that surface.
    reach = ((max_hole + 1) // 2,) * 2
    low, high = window_min(anchor, reach), window_max(anchor, reach)
    spread = (high / low).log()
    enclosed = fillable & (spread < 2 * JUMP)
    slack = torch.where(enclosed, LEAST_SLACK + spread / 2, slack)
    rim = across.rim | down.rim | ~unmixed
    # A low speckle there is one more zigzag. A coarse sensor's zigzags may well be things.
    noisy = find_zigzags(depth.log()) & (not limits.trusts_lone_readings)
    noisy &= (window_min(depth, (1, 1)) / readings).log() < HIGHEST_ZIGZAG
    kind = OBSERVED * (measured | fillable | noisy) + SOLID * solid + THIN * thin + LINE * lines
    return Surfaces(
        anchor=torch.where(enclosed, (low + high) / 2, anchor),
        slack=slack,
        leeway=torch.where(rim, slack, find_leeway(depth, ~rim)),
        kind=(kind + INSIDE * ~rim + NOISY * noisy).byte(),
    )


def placement(depth: Tensor, surfaces: Surfaces) -> Tensor:
    """The depth that sets each pixel's parallax.

    A mixed pixel moves with the nearer surface, on whose edge it lies. At its own reading it would
    land in the middle of the shadow.
    """
    nearby = torch.minimum(window_min(surfaces.anchor, (2, 2)), depth.nan_to_num(math.inf))
    nearby = nan_outside(nearby, surfaces.is_any(OBSERVED) & (nearby < math.inf))
    return torch.where(is_known(surfaces.anchor), surfaces.anchor, nearby)


def reduction_rank(depth: Tensor, surfaces: Surfaces, too_near: Tensor, too_far: Tensor) -> Tensor:
    """Rank the sensor pixels that share an output pixel: the lowest wins, in steps of at least 1.

    First comes what is too near, then the nearest thin thing, so that both outlive the reduction.
    Then come measured surfaces, then mixed pixels and holes, and last what is too far.
    """
    is_doubtful = ~(is_known(surfaces.anchor) & is_known(depth))
    rank = SURFACE_RANK + is_doubtful.float() + 2 * too_far.float()
    rank = torch.where(
        surfaces.is_any(THIN | LINE) & ~too_far,
        (surfaces.anchor.log() / JUMP).round(),
        rank,
    )
    return rank.masked_fill_(too_near, -SURFACE_RANK)
