"""Equals `stages.filter.links`."""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import Bytes, Floats, Pair, inline, kernel
from spfnet_ros.compiled.scalars import NAN, at, flag, higher, is_known, known_or, log, places_of
from spfnet_ros.compiled.sensor.borders import columns_of, plane_like, rows_of
from spfnet_ros.stages.filter.links import (
    BRIDGED_SLOPE_STEPS,
    JUMP,
    LIKE_STEPS,
    NOISE,
    SLOPE_STEPS,
)

JOINED, MIXED, RIM, FLANK = 1, 2, 4, 8  # the bits of `Links.flags`
_LIKE_MEASURED, _LIKE_BRIDGED = 1, 2


class Links(NamedTuple):
    flags: Array
    slope: Array


def link_along(inverse: Array, axis: tuple[int, int]) -> Links:
    """`inverse` is a bordered plane of 1 / metres."""
    step, slope = plane_like(inverse, NAN), plane_like(inverse, 0)
    likeness, is_smooth, roles, flags = (plane_like(inverse, 0, np.uint8) for _ in range(4))
    _measure_steps(inverse, axis, step, likeness)
    _mark_smooth_steps(step, likeness, axis, is_smooth)
    _find_roles(step, is_smooth, axis, roles)
    _find_flanks_and_slopes(step, is_smooth, roles, axis, flags, slope)
    return Links(flags, slope)


@inline
def _has_like_steps(first: float, second: float, third: float) -> bool:
    rise, next_rise = second - first, third - second
    allowed = LIKE_STEPS * higher(abs(rise), abs(next_rise)) + NOISE * first
    return (abs(rise - next_rise) < allowed) & (rise * next_rise > 0.0)


@kernel
def _measure_steps(inverse: Floats, axis: Pair, step: Floats, likeness: Bytes) -> None:
    dx, dy = axis
    for y in rows_of(inverse):
        for x in columns_of(inverse):
            before, own = at(inverse, y - dy, x - dx), at(inverse, y, x)
            second, third = at(inverse, y + dy, x + dx), at(inverse, y + 2 * dy, x + 2 * dx)
            fourth = at(inverse, y + 3 * dy, x + 3 * dx)
            bridged_own = known_or(own, 0.5 * (before + second))
            bridged_second = known_or(second, 0.5 * (own + third))
            bridged_third = known_or(third, 0.5 * (second + fourth))
            step[y, x] = log(bridged_own / bridged_second)
            as_measured = _has_like_steps(own, second, third)
            as_bridged = _has_like_steps(bridged_own, bridged_second, bridged_third)
            likeness[y, x] = flag(_LIKE_MEASURED, as_measured) | flag(_LIKE_BRIDGED, as_bridged)


@kernel
def _mark_smooth_steps(step: Floats, likeness: Bytes, axis: Pair, is_smooth: Bytes) -> None:
    dx, dy = axis
    may_be_slope, places = np.zeros(step.shape[1], np.uint8), np.empty(step.shape[1], np.uint32)
    for y in rows_of(step):
        for x in columns_of(step):
            size = abs(at(step, y, x))
            is_smooth[y, x] = size < JUMP
            has_a_like = (at(likeness, y, x) | at(likeness, y - dy, x - dx)) > 0
            may_be_slope[x] = (size >= JUMP) & has_a_like
        # Few steps are jumps, so only those search for the steady slope that they may be part of.
        for number in range(places_of(may_be_slope, places)):
            x = places[number]
            for bit, steps in ((_LIKE_MEASURED, SLOPE_STEPS), (_LIKE_BRIDGED, BRIDGED_SLOPE_STEPS)):
                before = after = 0
                while before < steps - 1:
                    if not at(likeness, y - (before + 1) * dy, x - (before + 1) * dx) & bit:
                        break
                    before += 1
                while after < steps - 1 and at(likeness, y + after * dy, x + after * dx) & bit:
                    after += 1
                if before + after >= steps - 1:
                    is_smooth[y, x] = 1


@kernel
def _find_roles(step: Floats, is_smooth: Bytes, axis: Pair, roles: Bytes) -> None:
    dx, dy = axis
    for y in rows_of(step):
        for x in columns_of(step):
            step_in, step_out = at(step, y - dy, x - dx), at(step, y, x)
            smooth_in, smooth_out = at(is_smooth, y - dy, x - dx) > 0, at(is_smooth, y, x) > 0
            jump_in, jump_out = is_known(step_in) & ~smooth_in, is_known(step_out) & ~smooth_out
            joined, trend = smooth_in | smooth_out, step_in * step_out
            steepens = abs(step_in) > NOISE + 2.0 * abs(at(step, y - 2 * dy, x - 2 * dx))
            flattens = abs(step_out) > NOISE + 2.0 * abs(at(step, y + dy, x + dx))
            is_tail = (steepens & jump_out) | (jump_in & flattens)
            is_middle = steepens & flattens & (abs(step_in + step_out) > JUMP)
            mixed = (~joined & ~(trend < 0.0)) | ((is_tail | is_middle) & (trend > 0.0))
            on_the_rim = ~(smooth_in & smooth_out)
            roles[y, x] = flag(JOINED, joined) | flag(MIXED, mixed) | flag(RIM, on_the_rim)


@kernel
def _find_flanks_and_slopes(
    step: Floats, is_smooth: Bytes, roles: Bytes, axis: Pair, flags: Bytes, slope: Floats
) -> None:
    dx, dy = axis
    for y in rows_of(step):
        for x in columns_of(step):
            step_in, step_out = at(step, y - dy, x - dx), at(step, y, x)
            before, own = at(roles, y - dy, x - dx), at(roles, y, x)
            after = at(roles, y + dy, x + dx)
            flank = ((before & (JOINED | MIXED)) == JOINED) & (step_in > 0.0)
            flank |= ((after & (JOINED | MIXED)) == JOINED) & (step_out < 0.0)
            flags[y, x] = own | flag(FLANK, flank & ((own & MIXED) > 0))
            counts_in = (at(is_smooth, y - dy, x - dx) > 0) & (((before | own) & MIXED) == 0)
            counts_out = (at(is_smooth, y, x) > 0) & (((own | after) & MIXED) == 0)
            slope_in = abs(step_in) if counts_in else 0.0
            slope[y, x] = higher(slope_in, abs(step_out) if counts_out else 0.0)
