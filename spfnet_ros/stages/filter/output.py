"""From the network's estimate to the planes that are published: filter, completion and range."""

from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.settings import Settings
from spfnet_ros.stages.completion import complete
from spfnet_ros.stages.filter.rules import SENSOR_CONFIDENCE, Estimate, judge
from spfnet_ros.stages.kernels.masks import (
    as_float,
    at_least,
    at_most,
    is_known,
    nan_outside,
    where,
)
from spfnet_ros.stages.kernels.windows import Scale
from spfnet_ros.stages.view import Registered


class Filtered(NamedTuple):
    """The fields of the same names in `Result`, as tensors."""

    depth: Tensor
    confidence: Tensor
    overruled: Tensor


def filter_estimate(
    estimate: Estimate, sensor: Registered, color: Tensor, scale: Scale, settings: Settings
) -> Filtered:
    if not settings.filter:
        return _unfiltered(estimate, sensor, color, settings)
    depth, confidence, overruled = judge(estimate, sensor.surfaces, scale, settings.min_confidence)
    if settings.complete:
        # A reading out of range stays, to be masked below, but it must not spread.
        seeds = nan_outside(depth, _is_in_range(depth, settings))
        confidence = confidence * as_float(is_known(depth))
        depth = where(is_known(depth), depth, complete(seeds, color))
    return _kept_where(_is_in_range(depth, settings), depth, confidence, overruled)


def filter_sensor(sensor: Registered, settings: Settings) -> Filtered:
    """Keep the sensor's own readings, less its mixed pixels."""
    depth, surfaces = sensor.depth, sensor.surfaces
    if settings.filter:
        depth = nan_outside(surfaces.anchor, surfaces.solid | surfaces.thin)
    is_kept = _is_in_range(depth, settings) if settings.filter else is_known(depth)
    return _kept_where(is_kept, depth, torch.full_like(depth, SENSOR_CONFIDENCE), _zero(depth))


def _unfiltered(
    estimate: Estimate, sensor: Registered, color: Tensor, settings: Settings
) -> Filtered:
    depth, confidence = estimate.log_depth.exp(), estimate.confidence
    is_measured = is_known(sensor.depth)
    if settings.complete:
        confidence = confidence * as_float(is_measured)
        depth = where(is_measured, depth, complete(nan_outside(depth, is_measured), color))
    return _kept_where(is_measured.any().expand_as(depth), depth, confidence, _zero(depth))


def _kept_where(is_kept: Tensor, depth: Tensor, confidence: Tensor, overruled: Tensor) -> Filtered:
    return Filtered(nan_outside(depth, is_kept), confidence * as_float(is_kept), overruled)


def _is_in_range(depth: Tensor, settings: Settings) -> Tensor:
    return at_least(depth, settings.min_range) & at_most(depth, settings.max_range)


def _zero(like: Tensor) -> Tensor:
    return like.new_zeros((), dtype=torch.int64)
