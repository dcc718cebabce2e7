"""From the network's estimate to the planes that are published: filter, completion and range."""

from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.settings import Settings
from spfnet_ros.stages.completion import complete
from spfnet_ros.stages.filter.rules import SENSOR_CONFIDENCE, Estimate, judge
from spfnet_ros.stages.filter.surfaces import FIRM, LINE
from spfnet_ros.stages.kernels.masks import is_known, nan_outside
from spfnet_ros.stages.kernels.windows import Scale
from spfnet_ros.stages.view import Registered

_LEAST_MEASURED_CONFIDENCE = 0.02  # so that a filled pixel has room below it, and above 0


class Filtered(NamedTuple):
    """The fields of the same names in `Result`, as tensors."""

    depth: Tensor
    confidence: Tensor
    too_near: Tensor
    too_far: Tensor
    filled: Tensor
    overruled: Tensor


def filter_estimate(
    estimate: Estimate, sensor: Registered, color: Tensor, scale: Scale, settings: Settings
) -> Filtered:
    """`estimate` covers the sensor's footprint. `color` and the result cover the whole output."""
    if not settings.filter:
        return _unfiltered(estimate, sensor, color, settings)
    least_confidence, filled_share = confidence_limits(settings)
    surfaces = sensor.surfaces_in_view()
    depth, confidence, overruled = judge(estimate, surfaces, scale, least_confidence)
    confidence = confidence.where(is_known(sensor.depth), confidence * filled_share)
    filtered = _within_range(depth, confidence, overruled, sensor, settings)
    return completed(filtered, color) if settings.complete else filtered


def confidence_limits(settings: Settings) -> tuple[float, float]:
    """The least that an answer needs, and the factor that ranks filled pixels below measured."""
    least = max(settings.min_confidence, _LEAST_MEASURED_CONFIDENCE)
    return least, min(least, SENSOR_CONFIDENCE) / 2


def filter_sensor(sensor: Registered, settings: Settings) -> Filtered:
    """Keep the sensor's own readings, less its mixed pixels."""
    depth, surfaces = sensor.depth, sensor.surfaces_in_view()
    confidence = torch.full_like(depth, SENSOR_CONFIDENCE)
    if not settings.filter:
        return _unmarked(depth, confidence, sensor)
    depth = nan_outside(surfaces.anchor, surfaces.is_any(FIRM | LINE))
    return _within_range(depth, confidence, _zero(depth), sensor, settings)


def _within_range(
    depth: Tensor, confidence: Tensor, overruled: Tensor, sensor: Registered, settings: Settings
) -> Filtered:
    """Turn what lies out of range into marks. A near thing may reach over a too-far reading."""
    readings = sensor.sightlines.sample(sensor.readings)
    too_near = (readings < settings.min_range) | (depth < settings.min_range)
    is_kept = is_known(depth) & ~too_near & ~(depth > settings.max_range)
    too_far = (readings > settings.max_range) | (depth > settings.max_range)
    padded = sensor.footprint.padded
    return Filtered(
        depth=padded(nan_outside(depth, is_kept), torch.nan),
        confidence=padded(confidence * is_kept.float(), 0),
        too_near=padded(too_near, False),
        too_far=padded(too_far & ~too_near & ~is_kept, False),
        filled=padded(is_kept & ~is_known(sensor.depth), False),
        overruled=overruled,
    )


def completed(filtered: Filtered, color: Tensor) -> Filtered:
    """Guess every pixel that has neither depth nor a mark. Its confidence stays 0."""
    is_open = ~(is_known(filtered.depth) | filtered.too_near | filtered.too_far)
    depth = torch.where(is_open, complete(filtered.depth, color), filtered.depth)
    return filtered._replace(depth=depth, filled=filtered.filled | (is_open & is_known(depth)))


def _unfiltered(
    estimate: Estimate, sensor: Registered, color: Tensor, settings: Settings
) -> Filtered:
    is_measured = is_known(sensor.depth)
    is_kept = is_measured if settings.complete else is_measured.any().expand_as(is_measured)
    dense = _unmarked(nan_outside(estimate.log_depth.exp(), is_kept), estimate.confidence, sensor)
    return completed(dense, color) if settings.complete else dense


def _unmarked(depth: Tensor, confidence: Tensor, sensor: Registered) -> Filtered:
    is_kept = is_known(depth)
    return Filtered(
        depth=depth,
        confidence=confidence * is_kept.float(),
        too_near=torch.zeros_like(is_kept),
        too_far=torch.zeros_like(is_kept),
        filled=is_kept & ~is_known(sensor.depth),
        overruled=_zero(depth),
    )


def _zero(like: Tensor) -> Tensor:
    return like.new_zeros((), dtype=torch.int64)
