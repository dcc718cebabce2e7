"""Equals rules 1 to 3 of `stages.filter.rules.judge`, whose comments give their reasons.

Most pixels have a sure answer that agrees with their reading. Only the others look around.
"""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import Bytes, Bytes1, Floats, Floats1, Ints, Places, inline, kernel
from spfnet_ros.compiled.scalars import (
    INF,
    NAN,
    at,
    clamp,
    higher,
    known_or,
    log,
    lower,
    row_and_column,
)
from spfnet_ros.compiled.view.tracing import sample
from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.reach import MOST_SLACK
from spfnet_ros.stages.filter.rules import LOW_LINE, STEEP_SLACK, TOLERANCE
from spfnet_ros.stages.filter.surfaces import FIRM, LINE, OBSERVED, SOLID

# The bits of a pixel's verdict.
AGREES = 1  # the answer is close to the reading
ACCEPTED = 2  # the answer is used
KEPT = 4  # the pixel has a depth
CONTRADICTS = 8  # the answer neither agrees with the reading nor may move it


@kernel
def carry_surfaces(
    first: int,
    end: int,
    source: Ints,
    gain: Floats,
    offset: float,
    sensor_anchor: Floats1,
    sensor_slack: Floats1,
    sensor_kind: Bytes1,
    anchor: Floats,
    slack: Floats,
    kind: Bytes,
) -> None:
    """Bring the surfaces into the output's view, with `anchor` as log depth."""
    for y in range(first, end):
        for x in range(source.shape[1]):
            seen = np.uintp(source[y, x])
            if seen < np.uintp(len(sensor_kind)):
                anchor[y, x], slack[y, x] = sensor_anchor[seen], sensor_slack[seen]
                kind[y, x] = sensor_kind[seen]
            else:
                anchor[y, x], slack[y, x], kind[y, x] = NAN, 0.0, 0
        for x in range(source.shape[1]):
            z = anchor[y, x] * gain[y, x] + offset
            anchor[y, x] = log(z if z > 0.0 else NAN)


@inline
def _least_edge(slack: float) -> float:
    return JUMP + slack * (1.0 + slack / STEEP_SLACK)


@inline
def reading_of(interpolated: float, anchor: float, slack: float) -> float:
    return interpolated if abs(interpolated - anchor) < slack else anchor


@kernel
def refine(
    first: int,
    end: int,
    answer: Floats,
    confidence: Floats,
    interpolated: Floats,
    is_covered: Bytes,
    anchor: Floats,
    slack: Floats,
    kind: Bytes,
    source: Ints,
    sensor_leeway: Floats1,
    min_confidence: float,
    log_depth: Floats,
    verdict: Bytes,
    is_open: Bytes,
) -> None:
    """Give each pixel its refined answer. `is_covered` and `is_open` start at row `first`."""
    for y in range(first, end):
        for x in range(answer.shape[1]):
            # Parked there for the next loop, which a gather would keep from being vectorised.
            log_depth[y, x] = sample(sensor_leeway, source[y, x], NAN)
        for x in range(answer.shape[1]):
            own, smooth = answer[y, x], interpolated[y, x]
            level, own_slack, leeway = anchor[y, x], slack[y, x], log_depth[y, x]
            limit = leeway if abs(smooth - level) < own_slack else own_slack
            reading = reading_of(smooth, level, own_slack)
            on_surface = clamp(own, level - own_slack, level + own_slack)
            log_depth[y, x] = clamp(on_surface, reading - limit, reading + limit)
            agrees = abs(own - level) <= _least_edge(own_slack)
            covered = is_covered[y - first, x] > 0
            is_plain = agrees & (confidence[y, x] >= min_confidence) & covered
            is_void = ((kind[y, x] & OBSERVED) == 0) & ~covered
            verdict[y, x] = AGREES * agrees | (ACCEPTED | KEPT) * is_plain
            is_open[y - first, x] = ~is_plain & ~is_void


@inline
def _probe(
    answer: float, anchor: Array, slack: Array, kind: Array, y: int, x: int, probes: Array
) -> tuple[float, float, float]:
    """Equals `stages.filter.reach.probe_surfaces`."""
    nearest, farthest, least_miss, side = INF, -INF, INF, INF
    for probe in range(len(probes)):
        row, column = y + probes[probe, 1], x + probes[probe, 0]
        is_inside = 0 <= row < anchor.shape[0] and 0 <= column < anchor.shape[1]
        if is_inside and at(kind, row, column) & FIRM:
            depth = at(anchor, row, column)
            nearest, farthest = lower(nearest, depth), higher(farthest, depth)
            miss = abs(answer - depth) - lower(at(slack, row, column), MOST_SLACK)
            side = answer - depth if miss < least_miss else side
            least_miss = lower(least_miss, miss)
    least_miss = higher(least_miss, 0.0)
    return nearest, farthest, least_miss if side >= 0.0 else -least_miss


@kernel
def look_around(
    first: int,
    pixels: Places,
    answer: Floats,
    confidence: Floats,
    interpolated: Floats,
    is_covered: Bytes,
    has_contrast: Bytes,
    anchor: Floats,
    slack: Floats,
    kind: Bytes,
    is_deep_inside: Bytes,
    is_in_reach: Bytes,
    is_enclosed: Bytes,
    probes: Ints,
    has_presence: bool,
    min_confidence: float,
    confidence_to_move: float,
    log_depth: Floats,
    verdict: Bytes,
) -> None:
    """Settle the pixels that `refine` left. The masks named `is_` start at row `first`."""
    for pixel in pixels:
        y, x = row_and_column(pixel, answer)
        own, sureness, own_kind = answer[y, x], confidence[y, x], kind[y, x]
        observed, solid = (own_kind & OBSERVED) > 0, (own_kind & SOLID) > 0
        firm, line = (own_kind & FIRM) > 0, (own_kind & LINE) > 0
        in_contrast, agrees = has_contrast[y, x] > 0, (verdict[y, x] & AGREES) > 0
        nearest, farthest, offset = _probe(own, anchor, slack, kind, y, x, probes)
        level = known_or(anchor[y, x], own)
        least_edge = _least_edge(slack[y, x])
        by_rim = at(is_deep_inside, y - first, x) == 0
        is_behind_an_edge = by_rim & (level - nearest > least_edge)
        is_before_an_edge = by_rim & (farthest - level > least_edge)

        is_pinned = (firm | line) & ~(in_contrast & by_rim)
        is_pinned |= line & (solid | (own - level > LOW_LINE))
        moves = ~is_pinned & (sureness >= confidence_to_move) & (abs(offset) <= TOLERANCE)
        accepted = observed & (moves | (agrees & (sureness >= min_confidence)))

        stands = (agrees & ~is_before_an_edge) | (firm & is_pinned)
        stands &= ~is_behind_an_edge

        if not has_presence:
            stands |= solid & ~is_behind_an_edge
        elif in_contrast:
            by_open_space, covered = is_enclosed[y - first, x] == 0, is_covered[y - first, x] > 0
            may_grow = (by_open_space | is_before_an_edge) & ~is_behind_an_edge
            accepted |= may_grow & moves & covered & (is_in_reach[y - first, x] > 0)
            if by_open_space and not line and not covered:
                accepted = stands = False

        if not accepted:
            log_depth[y, x] = reading_of(interpolated[y, x], anchor[y, x], slack[y, x])
        elif not agrees:
            log_depth[y, x] = own - offset
        outcome = AGREES * agrees | ACCEPTED * accepted | KEPT * (accepted | stands)
        verdict[y, x] = outcome | CONTRADICTS * (observed & ~agrees & ~moves)
