"""Hold the network's answer against what the sensor saw. `_judge` decides each pixel.

The guard has three jobs. It lets no depth through that the sensor saw nowhere close by. It keeps
what the network cannot judge: thin things, and outlines that colour does not show. And it leaves
out each pixel that is less sure than `min_confidence`. A mixed pixel's reading is never published.
"""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.guard.holding import hold_to_readings
from spfnet_ros.guard.silhouettes import BY_OPEN_SPACE, MAY_GROW, TRIMMED, find_silhouettes
from spfnet_ros.guard.surroundings import REACH, has_contrast, is_central, is_shown, probe_surfaces
from spfnet_ros.network.model import Estimate
from spfnet_ros.runtime.bands import in_strips
from spfnet_ros.runtime.jit import (
    Bytes,
    Bytes1,
    Bytes3,
    Floats,
    Floats1,
    Ints,
    Ints1,
    kernel,
)
from spfnet_ros.runtime.scalars import NAN, at, higher, is_known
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
    anchor = sightlines.depth(sensor.anchor)
    silhouettes = find_silhouettes(estimate.presence, sensor, sightlines, view.scale)
    depth, agrees = hold_to_readings(estimate.depth, anchor, sensor, sightlines.source, view.scale)
    reach = np.ceil(REACH * np.maximum(view.scale, 1) - 0.5).astype(np.int32)
    to_move = 1 - min(_DOUBT_TO_MOVE * max(view.scale), _MOST_DOUBT_TO_MOVE)

    network = estimate.depth, estimate.confidence, silhouettes
    in_view = color, anchor, agrees, sightlines.source
    at_sensor = sensor.kind.ravel(), sensor.slack.ravel(), sensor.noise.ravel()
    limits = reach, view.limits.trusts_lone_readings, to_move, min_confidence
    confidence = estimate.confidence.copy()
    arguments = *network, *in_view, *at_sensor, *limits, depth, confidence
    return Guarded(depth, confidence, sum(in_strips(_judge, *anchor.shape, *arguments)))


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
    overruled = 0
    for y in range(first, end):
        for x in range(anchor.shape[1]):
            depth, confidence = at(depth_out, y, x), at(confidences, y, x)
            agrees, silhouette = at(is_agreeing, y, x) > 0, at(silhouettes, y, x)
            if agrees and confidence >= SENSOR_CONFIDENCE and not silhouette & TRIMMED:
                if confidence < min_confidence:
                    depth_out[y, x] = NAN
                continue  # as for most pixels

            answer, own, kind, slack = answers[y, x], anchor[y, x], 0, 0.0
            if source[y, x] < len(kinds):
                kind, slack = kinds[source[y, x]], slacks[source[y, x]]
            if kind & ~BY_RIM or silhouette & MAY_GROW:  # a hole's pixel has no bit but BY_RIM
                around = probe_surfaces(y, x, reach, answer, anchor, source, slacks, noises)
                # The ratio of depths that counts as a step. A sloping surface needs a larger one.
                edge = 1.0 + JUMP + slack * (1.0 + agrees * (slack / _GRAZING_SLACK) ** 2)
                has_outline = (
                    around.farthest > edge * around.nearest or silhouette & BY_OPEN_SPACE > 0
                )
                is_behind = own > edge * around.nearest
                is_at_an_edge = kind & BY_RIM and (has_outline or not agrees)
                # A thin thing is missed, unless the network shows it here or close by.
                is_missed = kind & THIN > 0
                if is_missed and not trusts_lone_readings:
                    network = answers, confidences, silhouettes, SENSOR_CONFIDENCE
                    is_missed = not kind & NARROW or is_central(y, x, reach, kind, source)
                    if is_missed:
                        is_missed = not is_shown(y, x, reach, kind, slack, network, anchor)
                has_color = has_contrast(y, x, reach, color)
                may_be_moved = has_color and (is_at_an_edge or silhouette & TRIMMED)
                # The rim behind an edge may be slightly mixed, if the network doubts it.
                is_firm = kind & (INSIDE if agrees and is_behind else SOLID)

                if is_missed or (is_firm and not may_be_moved):
                    # The reading stands: only colour can move it, and only at an edge.
                    confidence = higher(SENSOR_CONFIDENCE, confidence if agrees else 0.0)
                    overruled += not agrees
                elif has_color and silhouette & TRIMMED:
                    depth = NAN
                elif not agrees:
                    # The pixel moves to a surface close by, or is unknown.
                    moves = confidence >= to_move
                    if is_known(own):
                        moves &= has_color
                        overruled += not is_known(around.answer)
                    elif not kind & (MIXED | FILLABLE):
                        # Only the thing in front grows into a hole, so no shadow closes. And it
                        # needs an outline there, so no black pole is painted over.
                        moves &= has_color and has_outline and silhouette & MAY_GROW > 0
                        moves &= answer < edge * around.nearest
                    depth = around.answer if moves else NAN

            depth_out[y, x] = depth if confidence >= min_confidence else NAN
            confidence_out[y, x] = confidence
    return overruled
