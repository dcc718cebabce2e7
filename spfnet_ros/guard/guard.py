"""Hold the network's answer against what the sensor saw. `_judge` decides each pixel.

The guard has three jobs. It lets no depth through that the sensor saw nowhere close by. It keeps
what the network cannot judge: clean lines, and outlines that colour does not show. And it leaves
out each pixel that is less sure than `min_confidence`. A mixed pixel's reading is never published.
"""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.guard.holding import hold_to_readings
from spfnet_ros.guard.narrow_things import discounted_confidence
from spfnet_ros.guard.silhouettes import BY_OPEN_SPACE, MAY_GROW, TRIMMED, find_silhouettes
from spfnet_ros.guard.surroundings import (
    REACH,
    Network,
    Surfaces,
    has_contrast,
    is_central,
    is_shown,
    nearest_and_farthest,
    on_a_surface,
)
from spfnet_ros.network.model import Estimate
from spfnet_ros.runtime.bands import both, in_strips
from spfnet_ros.runtime.jit import (
    Bytes,
    Bytes1,
    Bytes3,
    Floats,
    Floats1,
    Ints,
    Ints1,
    inline,
    kernel,
)
from spfnet_ros.runtime.scalars import NAN, at, higher, is_known, places_of
from spfnet_ros.sensor.surfaces import BY_RIM, FILLABLE, INSIDE, JUMP, MIXED, NARROW, SOLID, THIN
from spfnet_ros.sensor.survey import Survey
from spfnet_ros.view.sightlines import Sightlines
from spfnet_ros.view.view import View

# A reading that stands without the network's support has this confidence. It is the default of
# `min_confidence`, so that any higher one leaves only what the network is sure of.
SENSOR_CONFIDENCE = 0.55
# To move a pixel to another surface, the network may doubt this much for each output pixel in a
# sensor pixel. A wrong move invents a point, and a fine sensor pays for caution with a thin gap.
_DOUBT_TO_MOVE, _MOST_DOUBT_TO_MOVE = 0.07, 0.35

_GRAZING_SLACK = 0.05  # with more, a slope alone would look like an edge over the probes' reach

_Sight = tuple[Array, Array, int, bool]
"""The colour and the anchors, with one pixel's silhouette bits and whether the network agrees."""


class Guarded(NamedTuple):
    """HxW planes in the footprint."""

    depth: Depth
    confidence: Array  # it means nothing where the depth is unknown
    overruled: int  # pixels at which the network contradicted the sensor


def guard(
    estimate: Estimate,
    sensor: Survey,
    sightlines: Sightlines,
    color: Color,
    view: View,
    min_confidence: float,
) -> Guarded:
    anchor, source = sightlines.depth(sensor.anchor), sightlines.source
    held, opinions = both(
        lambda: hold_to_readings(estimate.depth, anchor, sensor, source, view.scale),
        lambda: (
            find_silhouettes(estimate.presence, sensor, sightlines, view.scale),
            discounted_confidence(estimate, sensor, sightlines),
        ),
    )
    (depth, agrees), (silhouettes, sureness) = held, opinions
    reach = np.ceil(REACH * np.maximum(view.scale, 1) - 0.5).astype(np.int32)
    to_move = 1 - min(_DOUBT_TO_MOVE * max(view.scale), _MOST_DOUBT_TO_MOVE)

    network = estimate.depth, sureness, silhouettes
    in_view = color, anchor, agrees, source
    at_sensor = sensor.kind.ravel(), sensor.slack.ravel(), sensor.noise.ravel()
    limits = reach, view.limits.trusts_lone_readings, to_move, min_confidence
    confidence = np.empty_like(depth)
    arguments = *network, *in_view, *at_sensor, *limits, depth, confidence
    return Guarded(depth, confidence, sum(in_strips(_judge, *anchor.shape, *arguments)))


@inline
def _misses_a_thin_thing(
    y: int, x: int, reach: Array, kind: int, slack: float, network: Network, surfaces: Surfaces
) -> bool:
    """The network may show it here or close by. Of a narrow one, the middle is enough."""
    anchor, source, _, _ = surfaces
    if kind & NARROW and not is_central(y, x, reach, kind, source):
        return False
    return not is_shown(y, x, reach, kind, slack, network, anchor)


@inline
def _has_outline(nearest: float, farthest: float, step: float, silhouette: int) -> bool:
    return farthest > step * nearest or silhouette & BY_OPEN_SPACE > 0


@inline
def _is_firm(y: int, x: int, reach: Array, kind: int, slack: float, sight: _Sight) -> bool:
    """Whether a solid reading stands against the network. Only colour can move it, at an edge."""
    color, anchor, silhouette, agrees = sight
    if not (kind & BY_RIM or silhouette & TRIMMED):
        return True
    has_color = has_contrast(y, x, reach, color)
    if has_color and (silhouette & TRIMMED or kind & MIXED or not agrees):
        return False
    if not agrees:
        return True
    # The network only doubts it, as it does on a steep slope, which needs a larger step.
    step = 1.0 + JUMP + slack * (1.0 + (slack / _GRAZING_SLACK) ** 2)
    nearest, farthest = nearest_and_farthest(y, x, reach, anchor)
    if has_color and _has_outline(nearest, farthest, step, silhouette):
        return False
    # The rim behind an edge may be slightly mixed.
    return kind & INSIDE > 0 or not anchor[y, x] > step * nearest


@inline
def _may_grow(y: int, x: int, reach: Array, answer: float, slack: float, sight: _Sight) -> bool:
    """Only the thing in front grows into a hole, so no shadow closes. And it needs an outline
    there, so no black pole is painted over.
    """
    color, anchor, silhouette, _ = sight
    if not (silhouette & MAY_GROW and has_contrast(y, x, reach, color)):
        return False
    step, (nearest, farthest) = 1.0 + JUMP + slack, nearest_and_farthest(y, x, reach, anchor)
    return _has_outline(nearest, farthest, step, silhouette) and answer < step * nearest


@kernel
def _judge(
    first: int,
    end: int,
    answers: Floats,
    confidences: Floats,
    silhouettes: Bytes,
    color: Bytes3,
    anchor: Floats,
    is_agreeing: Bytes,
    source: Ints,
    kinds: Bytes1,
    slacks: Floats1,
    noises: Floats1,
    reach: Ints1,
    trusts_lone_readings: bool,
    to_move: float,
    min_confidence: float,
    depth_out: Floats,
    confidence_out: Floats,
) -> int:
    """Judge rows `first` to `end`, and count the pixels at which the network was overruled.

    `anchor` has the depth of the surface that each pixel sees, and `source` its sensor pixel, which
    indexes `kinds`, `slacks` and `noises`. `depth_out` comes with the network's depth, already
    pulled to within the noise of the readings; `is_agreeing` tells where that was a small pull.
    """
    network = answers, confidences, silhouettes, SENSOR_CONFIDENCE
    surfaces = anchor, source, slacks, noises
    width, overruled = anchor.shape[1], 0
    is_open, places = np.empty(width, np.uint8), np.empty(width, np.intp)
    for y in range(first, end):
        # Most pixels agree and are sure, or have no reading and are not sure enough to get one.
        for x in range(width):
            confidence, silhouette = at(confidences, y, x), at(silhouettes, y, x)
            is_sure = (at(is_agreeing, y, x) > 0) & (confidence >= SENSOR_CONFIDENCE)
            is_in_view = (at(source, y, x) < len(kinds)) | (silhouette & MAY_GROW > 0)
            may_be_known = is_known(at(depth_out, y, x)) | (is_in_view & (confidence >= to_move))
            is_open[x] = may_be_known & ~(is_sure & (silhouette & TRIMMED == 0))
            confidence_out[np.uintp(y), x] = confidence

        for number in range(places_of(is_open, places)):
            x = int(places[number])
            answer, depth, confidence = (
                at(answers, y, x),
                at(depth_out, y, x),
                at(confidences, y, x),
            )
            agrees, silhouette = at(is_agreeing, y, x) > 0, at(silhouettes, y, x)
            seen, kind, slack = np.uintp(at(source, y, x)), 0, 0.0
            if seen < len(kinds):
                kind, slack = kinds[seen], slacks[seen]
            if not (kind & ~BY_RIM or silhouette & MAY_GROW):  # a hole has no bit but BY_RIM
                continue
            sight = color, anchor, silhouette, agrees

            stands = kind & SOLID > 0 and _is_firm(y, x, reach, kind, slack, sight)
            if kind & THIN and not stands:
                stands = trusts_lone_readings or (
                    not kind & MIXED
                    and _misses_a_thin_thing(y, x, reach, kind, slack, network, surfaces)
                )
            if stands:
                confidence = higher(SENSOR_CONFIDENCE, confidence if agrees else 0.0)
                overruled += not agrees
            elif silhouette & TRIMMED and has_contrast(y, x, reach, color):
                depth = NAN
            elif not agrees:
                # The pixel moves to a surface close by, or is unknown.
                has_reading, moves = is_known(depth), confidence >= to_move
                if moves and has_reading:
                    moves = has_contrast(y, x, reach, color)
                elif moves and not kind & (MIXED | FILLABLE):
                    moves = _may_grow(y, x, reach, answer, slack, sight)
                moved = on_a_surface(y, x, reach, answer, surfaces) if moves or has_reading else NAN
                overruled += has_reading and not is_known(moved)
                depth = moved if moves else NAN
            depth_out[y, x], confidence_out[y, x] = depth, confidence

        for x in range(width):
            is_kept = at(confidence_out, y, x) >= min_confidence
            depth_out[np.uintp(y), x] = at(depth_out, y, x) if is_kept else NAN
    return overruled
