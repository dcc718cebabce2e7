"""Take from the network's answer what a map must not get. No depth is added or changed here."""

import math
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Depth, Scale, only_where
from spfnet_ros.network.model import CONFIDENCE_TOLERANCE
from spfnet_ros.runtime.bands import in_bands
from spfnet_ros.runtime.jit import Floats, inline, kernel
from spfnet_ros.runtime.scalars import NAN, as_float, at, higher, is_known, lower, places_of
from spfnet_ros.runtime.windows import fits_a_window
from spfnet_ros.sensor.speckles import LIKE_READINGS

_CLOSE_BY = 3  # sensor pixels: an outline may move by two, and a mixed pixel lies beyond that


class Guarded(NamedTuple):
    depth: Depth
    overruled: int  # pixels that the network was sure of, and the sensor contradicted


def guard(
    answer: Depth, is_sure: Array, measured: Depth, unmixed: Depth, scale: Scale, max_hole: int
) -> Guarded:
    """`measured` has the reading that covers each pixel, and `unmixed` those that are no blend.

    `max_hole` is in sensor pixels.
    """
    step_x, step_y = (max(float(ratio), 1.0) for ratio in scale)  # one sensor pixel

    # 1 and 2: the network is unsure of it, or it lies in a wide hole or beyond the last reading.
    too_wide = (math.ceil(max_hole * step - 1e-3) + 1 for step in (step_x, step_y))
    is_wanted = is_sure & ~fits_a_window(np.isnan(measured), *too_wide)
    wanted = only_where(is_wanted, answer)

    # 3: the sensor saw that depth nowhere close by, or only as a blend of two surfaces.
    seen, reach = np.empty_like(wanted), max(_CLOSE_BY, (max_hole + 1) // 2)
    in_bands(_keep_what_was_seen, *seen.shape, wanted, unmixed, step_x, step_y, reach, seen)

    # 4: it would put the background over a nearer reading that no pixel close by shows.
    kept = np.empty_like(seen)
    in_bands(_keep_what_hides_nothing, *seen.shape, seen, measured, step_x, step_y, kept)
    return Guarded(kept, int(np.count_nonzero(is_wanted) - np.count_nonzero(kept == kept)))


@inline
def _beside(plane: Array, y: int, x: int, down: float, across: float) -> float:
    row = min(max(y + int(np.rint(down)), 0), plane.shape[0] - 1)
    return at(plane, row, min(max(x + int(np.rint(across)), 0), plane.shape[1] - 1))  # type: ignore[no-any-return]


@inline
def _slope(measured: Array, y: int, x: int, step_x: float, step_y: float) -> float:
    """Metres by which a grazing surface recedes within one sensor pixel. An edge has no slope."""
    own, slope = at(measured, y, x), 0.0
    for down, across in ((step_y, 0.0), (0.0, step_x)):
        before = own - _beside(measured, y, x, -down, -across)
        after = _beside(measured, y, x, down, across) - own
        slope = higher(slope, lower(abs(before), abs(after)) if before * after > 0.0 else 0.0)
    return slope


@inline
def _has_between(
    plane: Array, y: int, x: int, step_x: float, step_y: float, steps: int, low: float, high: float
) -> bool:
    """Whether a value within so many steps of a pixel lies between `low` and `high`."""
    for down in range(-steps, steps + 1):
        for across in range(-steps, steps + 1):
            if low < _beside(plane, y, x, down * step_y, across * step_x) < high:
                return True
    return False


@kernel
def _keep_what_was_seen(
    first: int,
    end: int,
    depth: Floats,
    measured: Floats,
    step_x: float,
    step_y: float,
    reach: int,
    kept: Floats,
) -> None:
    differs, places = np.empty(depth.shape[1], np.uint8), np.empty(depth.shape[1], np.uint32)
    for y in range(first, end):
        for x in range(len(differs)):
            own = kept[np.uintp(y), x] = at(depth, y, x)
            is_read = abs(at(measured, y, x) - own) < CONFIDENCE_TOLERANCE * own
            differs[x] = is_known(own) & ~is_read
        for number in range(places_of(differs, places)):
            x = int(places[number])
            own = at(depth, y, x)
            slack = CONFIDENCE_TOLERANCE * own + 0.5 * _slope(measured, y, x, step_x, step_y)
            if not _has_between(measured, y, x, step_x, step_y, reach, own - slack, own + slack):
                kept[y, x] = NAN


@kernel
def _keep_what_hides_nothing(
    first: int,
    end: int,
    depth: Floats,
    measured: Floats,
    step_x: float,
    step_y: float,
    kept: Floats,
) -> None:
    # The network may have narrowed the thing, so the search takes several steps in a sensor pixel.
    parts = int(min(step_x, step_y, 4.0))
    step_x, step_y = step_x / as_float(parts), step_y / as_float(parts)
    for y in range(first, end):
        for x in range(depth.shape[1]):
            own, behind = at(depth, y, x), at(measured, y, x) * (1.0 + LIKE_READINGS)
            hides = own > behind and not _has_between(
                depth, y, x, step_x, step_y, _CLOSE_BY * parts, 0.0, behind
            )
            kept[y, x] = NAN if hides else own
