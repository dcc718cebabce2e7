"""Equals `stages.filter.surfaces.find_surfaces`, with `stages.filter.leeway`."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import Bytes, Floats, kernel
from spfnet_ros.compiled.scalars import (
    INF,
    NAN,
    at,
    flag,
    higher,
    is_known,
    known_or,
    log,
    lower,
    places_of,
)
from spfnet_ros.compiled.sensor import thin_things
from spfnet_ros.compiled.sensor.borders import (
    columns_of,
    extremes_near,
    inside,
    plane_like,
    rows_of,
)
from spfnet_ros.compiled.sensor.holes import large_holes
from spfnet_ros.compiled.sensor.links import FLANK, JOINED, MIXED, RIM, link_along
from spfnet_ros.compiled.sensor.thin_things import goes_on, is_crest
from spfnet_ros.compiled.sensor.zigzags import mark_zigzags
from spfnet_ros.compiled.windows import box_blur, window_max, window_min
from spfnet_ros.stages.filter.leeway import BENDS, LARGEST_BEND, LEAST_LEEWAY
from spfnet_ros.stages.filter.limits import Limits
from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.ridges import SKY_HEIGHT
from spfnet_ros.stages.filter.surfaces import (
    INSIDE,
    LEAST_SLACK,
    LINE,
    NOISE_MARGIN,
    OBSERVED,
    SLOPE_ALLOWANCE,
    SOLID,
    THIN,
)

_UNMIXED, _FLANK = 64, 128  # further bits of `kind`, until `_classify` has read them
_LASTING = OBSERVED | SOLID | THIN | LINE | INSIDE


class BorderedSurfaces(NamedTuple):
    """The planes of `Surfaces`."""

    anchor: Array
    slack: Array
    leeway: Array
    kind: Array


def find_surfaces(
    depth: Array, readings: Array, missing: Array, limits: Limits, thin_radius: int
) -> BorderedSurfaces:
    """All are bordered. `depth` is `readings` less speckles, and `missing` is uint8."""
    # Each step is a function, so that the next reuses its planes while they are in the cache.
    large = large_holes(missing, limits.max_hole)
    level, background = plane_like(depth, NAN), plane_like(depth, INF)
    _find_levels(depth, large, level, background)
    kind, slack, margin = _link(depth)
    anchor = _find_anchors(depth, level, background, margin, limits, thin_radius, kind)
    small = cv2.subtract(missing, large)
    _fill_small_holes(small, anchor.copy(), limits.max_hole, kind, anchor, slack)
    if not limits.trusts_lone_readings:
        mark_zigzags(level, readings, kind)
    return BorderedSurfaces(anchor, slack, _leeway_of(level, kind, slack), kind)


def _link(depth: Array) -> tuple[Array, Array, Array]:
    """Return `kind` as far as links tell it, `slack`, and the step that noise cannot explain."""
    inverse, kind = cv2.divide(1.0, depth), plane_like(depth, 0, np.uint8)
    across, down = link_along(inverse, (1, 0)), link_along(inverse, (0, 1))
    _join_axes(depth, across.flags, down.flags, kind)
    margin = _local_mean(np.minimum(across.slope, down.slope, out=inverse))
    margin *= NOISE_MARGIN
    margin += JUMP
    slopes = across.slope, SLOPE_ALLOWANCE, down.slope, SLOPE_ALLOWANCE
    return kind, cv2.addWeighted(*slopes, LEAST_SLACK, dst=across.slope), margin


def _find_anchors(
    depth: Array,
    level: Array,
    background: Array,
    margin: Array,
    limits: Limits,
    thin_radius: int,
    kind: Array,
) -> Array:
    """This completes `kind`."""
    peaks = plane_like(depth, NAN)
    thin_things.find_peaks(level, background, margin, peaks)
    if not limits.trusts_lone_readings:
        thin_things.drop_jutting_peaks(level, kind, peaks)
    behind, radius = np.empty_like(depth), (thin_radius, thin_radius)
    window_min(window_max(inside(background), radius), radius, inside(behind))
    anchor = plane_like(depth, NAN)
    trusts = limits.trusts_lone_readings, limits.trusts_mixed_readings
    _classify(depth, level, background, behind, margin, peaks, *trusts, kind, anchor)
    return anchor


def _leeway_of(level: Array, kind: Array, slack: Array) -> Array:
    bends, counts = np.empty_like(level), np.empty_like(level)
    _find_bends(level, kind, bends, counts)
    bends = _local_mean(bends)
    counts = _local_mean(counts)
    leeway = np.empty_like(level)
    _find_leeway(bends, counts, kind, slack, leeway)
    return leeway


def _local_mean(bordered: Array) -> Array:
    mean = plane_like(bordered, 0)
    box_blur(inside(bordered), (5, 5), inside(mean))
    return mean


@kernel
def _find_levels(depth: Floats, large: Bytes, level: Floats, background: Floats) -> None:
    for y in rows_of(depth):
        for x in columns_of(depth):
            level[y, x] = own_level = log(depth[y, x])
            background[y, x] = INF if large[y, x] > 0 else known_or(own_level, -INF)


@kernel
def _join_axes(depth: Floats, across: Bytes, down: Bytes, kind: Bytes) -> None:
    for y in rows_of(depth):
        for x in columns_of(depth):
            own, along_x, along_y = depth[y, x], across[y, x], down[y, x]
            either = along_x | along_y
            unmixed = is_known(own) & ((either & MIXED) == 0)
            solid = unmixed & ((along_x & along_y & JOINED) > 0)
            is_inside = unmixed & ((either & RIM) == 0)
            passing = flag(_UNMIXED, unmixed) | flag(_FLANK, (either & FLANK) > 0)
            lasting = flag(OBSERVED, is_known(own)) | flag(SOLID, solid) | flag(INSIDE, is_inside)
            kind[y, x] = lasting | passing


@kernel
def _classify(
    depth: Floats,
    level: Floats,
    background: Floats,
    behind: Floats,
    margin: Floats,
    peaks: Floats,
    trusts_lone: bool,
    trusts_mixed: bool,
    kind: Bytes,
    anchor: Floats,
) -> None:
    """Add thin things and lines to `kind`, and anchor each reading that shows a surface."""
    is_special, special = np.zeros(depth.shape[1], np.uint8), np.empty(depth.shape[1], np.uint32)
    for y in rows_of(depth):
        for x in columns_of(depth):
            own, reading = kind[y, x], depth[y, x]
            raised = lower(behind[y, x] - level[y, x], SKY_HEIGHT) > margin[y, x]
            is_special[x] = trusts_mixed | raised | is_known(peaks[y, x])
            anchor[y, x] = reading if own & _UNMIXED else NAN
        for number in range(places_of(is_special, special)):
            x = special[number]
            own = kind[y, x]
            solid = (own & SOLID) > 0
            height = lower(behind[y, x] - level[y, x], SKY_HEIGHT)
            raised = height > margin[y, x]
            line = is_known(peaks[y, x]) and (trusts_lone or goes_on(peaks, y, x))
            line |= trusts_mixed and not solid and (own & OBSERVED) > 0
            crest = raised and not (solid or own & _FLANK or (trusts_mixed and line))
            if crest and is_crest(level, background, y, x, height):
                anchor[y, x], thin = extremes_near(depth, y, x, 1)[0], True
            else:
                anchor[y, x] = depth[y, x] if line or own & _UNMIXED else NAN
                thin = raised and solid
            if line and trusts_lone:
                own |= SOLID | THIN | LINE
            elif thin:
                own |= THIN
            elif line:
                own |= LINE
            kind[y, x] = own
        for x in columns_of(depth):
            kind[y, x] &= _LASTING


@kernel
def _fill_small_holes(
    is_small: Bytes,
    anchor: Floats,
    max_hole: int,
    kind: Bytes,
    filled_anchor: Floats,
    slack: Floats,
) -> None:
    holes = np.empty(anchor.shape[1], np.uint32)
    for y in rows_of(anchor):
        for number in range(places_of(is_small[y], holes)):
            x = holes[number]
            kind[y, x] |= OBSERVED
            low, high = extremes_near(anchor, y, x, (max_hole + 1) // 2)
            spread = log(high / low if low <= high else NAN)
            if spread < 2.0 * JUMP:
                filled_anchor[y, x] = 0.5 * (low + high)
                slack[y, x] = LEAST_SLACK + 0.5 * spread


@kernel
def _find_bends(level: Floats, kind: Bytes, bends: Floats, counts: Floats) -> None:
    for y in rows_of(level):
        for x in columns_of(level):
            twice = 2.0 * level[y, x]
            across = at(level, y, x - 1) + at(level, y, x + 1) - twice
            down = at(level, y - 1, x) + at(level, y + 1, x) - twice
            bend = 0.5 * (abs(across) + abs(down))
            is_counted = ((kind[y, x] & INSIDE) > 0) & (bend < LARGEST_BEND)
            bends[y, x] = bend if is_counted else 0.0
            counts[y, x] = 1.0 if is_counted else 0.0


@kernel
def _find_leeway(bends: Floats, counts: Floats, kind: Bytes, slack: Floats, leeway: Floats) -> None:
    for y in rows_of(bends):
        for x in columns_of(bends):
            by_noise = LEAST_LEEWAY + BENDS * bends[y, x] / higher(counts[y, x], 1e-3)
            at_a_rim = slack[y, x]
            leeway[y, x] = by_noise if kind[y, x] & INSIDE else at_a_rim
