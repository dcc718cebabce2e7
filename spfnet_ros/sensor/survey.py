"""What each of the sensor's pixels can be trusted for, before any resampling."""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Depth, Readings
from spfnet_ros.runtime.bands import in_bands, with_overlap
from spfnet_ros.runtime.jit import Bytes1, Floats1, kernel
from spfnet_ros.runtime.scalars import INF, NAN, higher, is_known, lower
from spfnet_ros.sensor.blends import mark_blends
from spfnet_ros.sensor.borders import BORDER, bordered, inside, pixels_where
from spfnet_ros.sensor.holes import SmallHoles, find_small_holes
from spfnet_ros.sensor.limits import Limits
from spfnet_ros.sensor.noise import find_noise
from spfnet_ros.sensor.speckles import finite_readings, without_speckles
from spfnet_ros.sensor.surfaces import (
    BY_RIM,
    FILLABLE,
    JUMP,
    MIXED,
    SOLID,
    THIN,
    find_surfaces,
)
from spfnet_ros.sensor.thin_things import mark_thin_things

_OVERLAP = 2 * BORDER  # rows that all steps look across together
_WILD = 5.0  # times the farthest surface close by. A real gap so narrow would read nearer.
_LEAST_SLACK, _SLOPE_SHARE = 0.004, 0.75


class Survey(NamedTuple):
    """HxW planes at the sensor's size."""

    readings: Readings  # as they came
    small_holes: SmallHoles
    depth: Depth  # without infinities and speckles
    anchor: Depth  # at which a surface is known to lie: NaN at mixed pixels and most holes
    place: Depth  # that sets the pixel's parallax
    slack: Array  # share of depth by which the surface may differ from the anchor within the pixel
    noise: Array  # deviation, as a share of depth
    kind: Array  # uint8, with the bits of surfaces.py


def survey(readings: Readings, limits: Limits, keeps_speckles: bool = False) -> Survey:
    holes = find_small_holes(readings, limits.max_hole)
    is_fillable = np.zeros(readings.shape, np.uint8)
    is_fillable.put(holes.pixels, FILLABLE)
    planes = [np.empty(readings.shape, dtype) for dtype in (*[np.float32] * 5, np.uint8)]

    def survey_band(first: int, end: int) -> None:
        wide, own = with_overlap(first, end, _OVERLAP)
        depth = measured = finite_readings(readings[wide])
        if not keeps_speckles:
            depth = without_speckles(measured, limits.trusts_lone_readings)
        noise = find_noise(depth)
        kind, slope = find_surfaces(depth, noise)
        kind |= bordered(is_fillable[wide], 0)
        mark_thin_things(depth, noise, limits.trusts_lone_readings, kind)
        if not limits.trusts_lone_readings:
            mark_blends(depth, noise, kind)
        if limits.trusts_mixed_readings:
            kind[np.isfinite(depth) & (kind & SOLID == 0)] = THIN
        anchor, place = depth.copy(), depth.copy()
        flat = (plane.ravel() for plane in (depth, kind, anchor, place, slope))
        _anchor(depth.shape[1], max(2, (limits.max_hole + 1) // 2), keeps_speckles, *flat)
        slack = _LEAST_SLACK + _SLOPE_SHARE * slope + noise
        for whole, part in zip(planes, (depth, anchor, place, slack, noise, kind), strict=True):
            whole[first:end] = inside(part)[own]

    in_bands(survey_band, *readings.shape)
    return Survey(readings, holes, *planes)


@kernel
def _anchor(
    stride: int,
    reach: int,
    keeps_speckles: bool,
    depth: Floats1,
    kind: Bytes1,
    anchor: Floats1,
    place: Floats1,
    slope: Floats1,
) -> None:
    """Give the pixels that show no surface of their own a depth from those within `reach`."""
    is_wanted = np.empty_like(kind)
    for pixel in range(len(kind)):
        is_lone = (kind[pixel] & (SOLID | THIN) == 0) & is_known(depth[pixel])
        is_wanted[pixel] = is_lone | (kind[pixel] & FILLABLE > 0)
    for pixel in pixels_where(is_wanted):
        kind[pixel] |= MIXED if is_known(depth[pixel]) else 0
        nearest, farthest = INF, 0.0
        for dy in range(-reach, reach + 1):
            for other in range(pixel + dy * stride - reach, pixel + dy * stride + reach + 1):
                surface = depth[np.uintp(other)] if kind[np.uintp(other)] & (SOLID | THIN) else NAN
                nearest, farthest = lower(nearest, surface), higher(farthest, surface)
        spread = farthest / nearest - 1.0
        if not is_known(depth[pixel]) and 0.0 <= spread < 2.0 * JUMP:  # a hole in one surface
            anchor[pixel] = place[pixel] = 0.5 * (nearest + farthest)
            slope[pixel] = spread
        else:
            if depth[pixel] > _WILD * farthest > 0.0 and not keeps_speckles:
                # Speckles side by side. The network would take them for a gap, and widen it.
                depth[pixel], kind[pixel] = NAN, kind[pixel] & BY_RIM
            # A mixed pixel moves with the nearer surface, on whose edge it lies. At its own reading
            # it would land in the middle of the shadow.
            nearest = lower(nearest, depth[pixel])
            anchor[pixel], place[pixel] = NAN, nearest if nearest < INF else NAN
