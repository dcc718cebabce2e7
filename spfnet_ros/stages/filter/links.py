"""Along one axis of the sensor: which neighbours lie on one surface, and which pixels are mixed."""

from functools import reduce
from operator import and_, or_
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.stages.kernels.masks import is_known
from spfnet_ros.stages.kernels.windows import Neighbours

JUMP = 0.03  # a larger step in log depth is an edge, unless it is part of a steady slope

SLOPE_STEPS = 5  # this many like steps in a row are a slope; fewer are a ramp across an edge
BRIDGED_SLOPE_STEPS = 8  # bridging a dropout makes up like steps, so it takes more
LIKE_STEPS = 0.25  # share by which like steps may differ
NOISE = 0.012  # steps in log depth below this say nothing

Axis = tuple[int, int]  # (1, 0) along rows, (0, 1) along columns


class Links(NamedTuple):
    joined: Tensor  # HxW bool: on one surface with a neighbour
    mixed: Tensor  # HxW bool: between two surfaces, or perhaps so, for all that a hole hides
    flank: Tensor  # HxW bool: mixed, beside a nearer surface that is joined and unmixed
    rim: Tensor  # HxW bool: not joined to both neighbours
    slope: Tensor  # HxW: the largest step in log depth to a joined neighbour


def link_along(depth: Tensor, axis: Axis) -> Links:
    """`depth` is HxW metres."""
    measured = depth.reciprocal()
    across_dropout = (_shifted(measured, axis, -1) + _shifted(measured, axis, 1)) / 2
    inverse = torch.where(is_known(measured), measured, across_dropout)

    # A step belongs to the pixel before it: step_out leaves a pixel, and step_in arrives at it.
    step_out = (inverse / _shifted(inverse, axis, 1)).log()
    size_out = step_out.abs()
    smooth_out = (size_out < JUMP) | _on_steady_slope(measured, axis, SLOPE_STEPS)
    smooth_out |= _on_steady_slope(inverse, axis, BRIDGED_SLOPE_STEPS)
    jump_out = ~smooth_out & is_known(step_out)
    step_in, smooth_in, jump_in = (_shifted(x, axis, -1) for x in (step_out, smooth_out, jump_out))
    joined = smooth_in | smooth_out

    # A ridge one pixel wide may be a real wire. Anything else that joins nothing is on a ramp.
    trend = step_in * step_out
    mixed = ~joined & ~(trend < 0)
    # So is the faint end of one: a small step toward the edge, which the surface behind it lacks.
    clearly_more = NOISE + 2 * size_out
    steepens = _shifted(size_out > _shifted(clearly_more, axis, -1), axis, -1)
    flattens = size_out > _shifted(clearly_more, axis, 1)
    is_tail = (steepens & jump_out) | (jump_in & flattens)
    # And so is the middle of a low edge, whose two halves are each too small to be a jump.
    is_middle = steepens & flattens & ((step_in + step_out).abs_() > JUMP)
    mixed |= (is_tail | is_middle) & (trend > 0)

    sound = joined & ~mixed
    flank = _shifted(sound, axis, -1) & (step_in > 0)
    flank |= _shifted(sound, axis, 1) & (step_out < 0)
    slope_out = torch.where(smooth_out & ~mixed & ~_shifted(mixed, axis, 1), size_out, 0.0)
    slope = torch.maximum(slope_out, Neighbours(slope_out, 1, 0.0).at(-axis[0], -axis[1]))
    return Links(joined, mixed, mixed & flank, ~(smooth_in & smooth_out), slope)


def _on_steady_slope(inverse: Tensor, axis: Axis, steps: int) -> Tensor:
    """Steps in a run of like ones. A plane gives equal steps of inverse depth, however grazing."""
    rise = _shifted(inverse, axis, 1) - inverse
    next_rise = _shifted(rise, axis, 1)
    allowed = torch.maximum(rise.abs(), next_rise.abs()).mul_(LIKE_STEPS)
    allowed.add_(inverse, alpha=NOISE)
    like_next = ((rise - next_rise).abs_() < allowed) & (rise * next_rise > 0)
    starts = reduce(and_, _run(like_next, axis, range(steps - 1)))
    return reduce(or_, _run(starts, axis, range(0, -steps, -1)))


def _run(mask: Tensor, axis: Axis, offsets: range) -> list[Tensor]:
    around = Neighbours(mask, len(offsets), False)
    return [around.at(offset * axis[0], offset * axis[1]) for offset in offsets]


def _shifted(image: Tensor, axis: Axis, offset: int) -> Tensor:
    outside = False if image.dtype == torch.bool else torch.nan
    return Neighbours(image, abs(offset), outside).at(offset * axis[0], offset * axis[1])
