"""What the network should say beside holes and on narrow things."""

import math

from torch import Tensor

from spfnet_ros.network.tensor_ops import box_blur, is_known, window_any, window_max, window_min

_REACH = 2.5  # sensor pixels from which a surface may be brought to a pixel
_STEP = 1.05  # depths that differ by this factor are two surfaces
_SMOOTHING = 2.2  # sensor pixels: the side of a box that is applied twice


def targets(truth: Tensor, sensor: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """The log depth and the presence to learn, each HxW with NaN where nothing is taught.

    `truth` is HxW metres, with +inf where nothing returns light. A thing is present up to its true
    outline: not beyond it where the sensor drew it fat, and still where the sensor dropped its rim.
    The rest of a hole is not: it may be a shadow, or a black thing. Its border is only smoothed.
    """
    is_measured, is_void = is_known(sensor), truth.isinf()
    radius = (math.ceil(_REACH * scale),) * 2
    nearest, farthest = window_min(sensor, radius), window_max(sensor, radius)
    is_in_reach = (truth * _STEP > nearest) & (truth < farthest * _STEP)
    is_taught = ~is_void & (is_in_reach | ~window_any(~is_measured, radius))

    # Against the next pixel, so that a slope is no outline.
    is_outline = window_max(truth, (1, 1)) > truth * _STEP
    rims = window_max(truth.where(is_outline, math.nan), radius)
    is_rim = truth < rims * _STEP
    presence = (is_taught & (_smoothed(is_measured, scale) | is_rim)).float()

    # The guard fills or keeps narrow holes inside a surface, whatever the network says of them.
    pixel = (math.ceil(scale),) * 2
    is_narrow = ~is_measured & ~window_any(~window_any(is_measured, pixel), pixel)
    is_moot = ~is_known(truth) | (is_narrow & rims.isinf() & ~is_void)
    return truth.where(is_taught, math.nan).log(), presence.where(~is_moot, math.nan)


def nearest_bulk(truth: Tensor, scale: float) -> Tensor:
    """HxW log depth of the nearest surface close by that is wide enough for a clean reading."""
    radius = math.ceil(_REACH * scale)
    return window_min(window_max(truth, (radius,) * 2), (2 * radius,) * 2).clamp(min=0).log()


def _smoothed(is_measured: Tensor, scale: float) -> Tensor:
    """Round off the staircase of sensor pixels, but keep what is too thin to outlast that."""
    box = (_SMOOTHING * scale,) * 2
    is_mostly_measured = box_blur(box_blur(is_measured[None, None].float(), box), box)[0, 0] > 0.47
    is_near_the_bulk = window_any(is_mostly_measured, (math.ceil(scale),) * 2)
    return is_mostly_measured | (is_measured & ~is_near_the_bulk)
