"""Hold the network's answer against what the sensor saw."""

import math
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.trust.links import JUMP
from spfnet_ros.trust.surfaces import Surfaces
from spfnet_ros.windows import Neighbours, Scale, window_max, window_min

SENSOR_CONFIDENCE = 0.5  # reported where the sensor's reading stands in for the network's


class Estimate(NamedTuple):
    log_depth: Tensor  # HxW
    confidence: Tensor  # HxW
    interpolated: Tensor  # HxW log depth, from the sensor alone


class Verdict(NamedTuple):
    depth: Tensor  # HxW metres, NaN where unknown
    confidence: Tensor  # HxW
    overruled: Tensor  # count of pixels where the network contradicted the sensor


def judge(estimate: Estimate, surfaces: Surfaces, scale: Scale, min_confidence: float) -> Verdict:
    """All planes are at the output's size.

    The network's answer stands where it is confident and lies on a surface that the sensor saw
    there or next door. Elsewhere the sensor's reading stands in, inside surfaces and across thin
    things. What is left, the doubtful rim of an edge, is unknown.
    """
    anchor, slack = surfaces.anchor.log(), surfaces.slack
    low, high = anchor - slack, anchor + slack
    supported = _lies_between(estimate.log_depth, low, high, scale)
    accepted = surfaces.observed & supported & (estimate.confidence >= min_confidence)

    held = surfaces.thin | (surfaces.solid & _is_inside(anchor, surfaces, scale))
    pushed_away = held & (estimate.log_depth > high)
    restored = pushed_away | (held & ~accepted)
    reading = estimate.interpolated.where((estimate.interpolated - anchor).abs() < slack, anchor)

    log_depth = torch.where(restored, reading, estimate.log_depth.where(accepted, math.nan))
    confidence = estimate.confidence.masked_fill(restored, SENSOR_CONFIDENCE)
    overruled = pushed_away | (surfaces.observed & ~supported)
    return Verdict(log_depth.exp(), confidence, overruled.sum())


def _lies_between(value: Tensor, low: Tensor, high: Tensor, scale: Scale) -> Tensor:
    """Whether `value` is within the bounds of its own sensor pixel, or of one next to it."""
    step_x, step_y = (math.ceil(ratio - 1e-6) for ratio in scale)
    lows, highs = (Neighbours(bound, max(step_x, step_y), math.nan) for bound in (low, high))
    within = torch.zeros_like(value, dtype=torch.bool)
    for dx, dy in product((-step_x, 0, step_x), (-step_y, 0, step_y)):
        within |= (value >= lows.at(dx, dy)) & (value <= highs.at(dx, dy))
    return within


def _is_inside(anchor: Tensor, surfaces: Surfaces, scale: Scale) -> Tensor:
    """More than half a sensor pixel from any edge or mixed pixel: too far for an edge to move."""
    radius = int(scale[0] / 2), int(scale[1] / 2)
    mixed_as_far = anchor.masked_fill(surfaces.observed & anchor.isnan(), math.inf)
    spread = window_max(mixed_as_far, radius) - window_min(anchor, radius)
    return spread < JUMP + 3 * surfaces.slack
