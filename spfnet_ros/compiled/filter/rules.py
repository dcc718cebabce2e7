"""Equals rules 1 to 3 of `stages.filter.rules.judge`, whose comments give their reasons.

Most pixels have a sure answer that agrees with their reading. Only the others look around.
"""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import Bytes, Floats, Ints, Places, inline, kernel
from spfnet_ros.compiled.scalars import (
    INF,
    NAN,
    at,
    clamp,
    flag,
    known_or,
    lower,
    row_and_column,
)
from spfnet_ros.compiled.vectors import (
    LANES,
    absolute,
    if_any_bit,
    if_less,
    load,
    maximum,
    minimum,
    store,
    zeros,
)
from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.reach import MOST_SLACK
from spfnet_ros.stages.filter.rules import (
    LOW_LINE,
    NOISY_RELIEF,
    NOISY_TOLERANCE,
    STEEP_SLACK,
    TOLERANCE,
)
from spfnet_ros.stages.filter.surfaces import FIRM, LINE, NOISY, OBSERVED, SOLID

# The bits of a pixel's verdict.
AGREES = 1  # the answer is close to the reading
ACCEPTED = 2  # the answer is used
KEPT = 4  # the pixel has a depth
CONTRADICTS = 8  # the answer neither agrees with the reading nor may move it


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
    leeway: Floats,
    min_confidence: float,
    log_depth: Floats,
    verdict: Bytes,
    is_open: Bytes,
) -> None:
    """Give each pixel its refined answer. `leeway` and the masks named `is_` start at `first`."""
    for y in range(first, end):
        for x in range(answer.shape[1]):
            own, smooth = answer[y, x], interpolated[y, x]
            level, own_slack, own_leeway = anchor[y, x], slack[y, x], leeway[y - first, x]
            limit = own_leeway if abs(smooth - level) < own_slack else own_slack
            reading = reading_of(smooth, level, own_slack)
            on_surface = clamp(own, level - own_slack, level + own_slack)
            log_depth[y, x] = clamp(on_surface, reading - limit, reading + limit)
        for x in range(answer.shape[1]):
            agrees = abs(answer[y, x] - anchor[y, x]) <= _least_edge(slack[y, x])
            covered = is_covered[y - first, x] > 0
            is_plain = agrees & (confidence[y, x] >= min_confidence) & covered
            is_plain &= (kind[y, x] & NOISY) == 0
            is_void = ((kind[y, x] & OBSERVED) == 0) & ~covered
            verdict[y, x] = flag(AGREES, agrees) | flag(ACCEPTED | KEPT, is_plain)
            is_open[y - first, x] = ~is_plain & ~is_void


@inline
def _probe(
    answer: Array,
    anchor: Array,
    slack: Array,
    kind: Array,
    y: int,
    x: int,
    probes: Array,
    out: Array,
) -> None:
    """Equals `probe_surfaces`, for `LANES` pixels from x on. `out` gets the planes of `Nearby`."""
    for lane in range(LANES):
        out[0, lane] = at(answer, y, min(x + lane, answer.shape[1] - 1))
    own, farthest = load(out, (0, 0)), zeros() - INF
    nearest = least_miss = side = zeros() + INF
    for probe in range(len(probes)):
        place = y + probes[probe, 1], x + probes[probe, 0]
        if 0 <= place[0] < len(answer):
            depth = if_any_bit(load(kind, place), FIRM, load(anchor, place), NAN)
            nearest, farthest = minimum(depth, nearest), maximum(depth, farthest)
            miss = absolute(own - depth) - minimum(load(slack, place), MOST_SLACK)
            side = if_less(miss, least_miss, own - depth, side)
            least_miss = minimum(miss, least_miss)
    least_miss = maximum(least_miss, 0.0)
    store(out, (0, 0), nearest)
    store(out, (1, 0), farthest)
    store(out, (2, 0), if_less(side, 0.0, 0.0 - least_miss, least_miss))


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
    confidence_in_noise: float,
    log_depth: Floats,
    verdict: Bytes,
) -> None:
    """Settle the pixels that `refine` left. The masks named `is_` start at row `first`."""
    nearby, probed, probed_end = np.empty((3, LANES), np.float32), 0, 0
    for pixel in pixels:
        y, x = row_and_column(pixel, answer)
        if pixel >= probed_end:  # such pixels come in runs
            probed, probed_end = pixel, pixel + min(LANES, answer.shape[1] - x)
            _probe(answer, anchor, slack, kind, y, x, probes, nearby)
        lane = pixel - probed
        nearest, farthest, offset = at(nearby, 0, lane), at(nearby, 1, lane), at(nearby, 2, lane)
        own, sureness, own_kind = answer[y, x], confidence[y, x], kind[y, x]
        observed, solid = (own_kind & OBSERVED) > 0, (own_kind & SOLID) > 0
        firm, line = (own_kind & FIRM) > 0, (own_kind & LINE) > 0
        in_contrast, agrees = has_contrast[y, x] > 0, (verdict[y, x] & AGREES) > 0
        level = known_or(anchor[y, x], own)
        least_edge = _least_edge(slack[y, x])
        by_rim = at(is_deep_inside, y - first, x) == 0
        is_behind_an_edge = by_rim & (level - nearest > least_edge)
        is_before_an_edge = by_rim & (farthest - level > least_edge)

        is_pinned = (firm | line) & ~(in_contrast & by_rim)
        is_pinned |= line & (solid | (own - level > LOW_LINE))
        moves = ~is_pinned & (sureness >= confidence_to_move) & (abs(offset) <= TOLERANCE)
        accepted = observed & (moves | (agrees & (sureness >= min_confidence)))
        denoises = ((own_kind & NOISY) > 0) & in_contrast & (sureness >= confidence_in_noise)
        relief = farthest - lower(lower(nearest, anchor[y, x]), interpolated[y, x])
        denoises &= (relief < NOISY_RELIEF) & (abs(offset) <= NOISY_TOLERANCE)
        accepted, moves = accepted | denoises, moves | denoises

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
        elif denoises or not agrees:
            log_depth[y, x] = own - offset
        outcome = AGREES * agrees | ACCEPTED * accepted | KEPT * (accepted | stands)
        verdict[y, x] = outcome | CONTRADICTS * (observed & ~agrees & ~moves)
