"""All that `View.register` works out at the sensor's size, for bands of rows at once."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_bands, with_overlap
from spfnet_ros.compiled.jit import Bytes, Floats, kernel
from spfnet_ros.compiled.scalars import INF, NAN, clamp, is_known, log, lower, places_of
from spfnet_ros.compiled.sensor.borders import (
    BORDER,
    columns_of,
    extremes_near,
    inside,
    plane_like,
    rows_of,
)
from spfnet_ros.compiled.sensor.speckles import remove_speckles
from spfnet_ros.compiled.sensor.surfaces import find_surfaces
from spfnet_ros.settings import Settings
from spfnet_ros.stages.filter.holes import WINDING_ALLOWANCE
from spfnet_ros.stages.filter.limits import Limits
from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.surfaces import LINE, OBSERVED, SURFACE_RANK, THIN
from spfnet_ros.stages.view import FAR_AWAY, NEAR_BY

_LEAST_OVERLAP = 20  # rows that speckles, slopes, lines and placement look across together
_BEYOND_HOLES = 9  # the same without speckles and slopes, which do not tell what is a small hole


class Survey(NamedTuple):
    """HxW planes at the sensor's size."""

    depth: Array  # metres, without infinities and speckles
    places: Array  # the depth that sets each pixel's parallax
    anchor: Array  # this and the next three are `Surfaces`
    slack: Array
    leeway: Array
    kind: Array


def survey(
    readings: Array, limits: Limits, thin_radius: int, keeps_speckles: bool, settings: Settings
) -> Survey:
    whole = Survey._make(
        np.empty(readings.shape, np.uint8 if name == "kind" else np.float32)
        for name in Survey._fields
    )
    of_holes = WINDING_ALLOWANCE * limits.max_hole + _BEYOND_HOLES
    overlap = max(_LEAST_OVERLAP, of_holes) + limits.max_hole + 2 * thin_radius

    def survey_band(first: int, end: int) -> None:
        wide, own = with_overlap(first, end, overlap)
        raw = cv2.copyMakeBorder(readings[wide], *(BORDER,) * 4, cv2.BORDER_CONSTANT, value=(NAN,))
        finite, missing = plane_like(raw, NAN), plane_like(raw, 0, np.uint8)
        _drop_infinities(raw, finite, missing)
        depth = finite
        if not keeps_speckles:
            depth = plane_like(raw, NAN)
            remove_speckles(finite, limits.trusts_lone_readings, depth)
        surfaces = find_surfaces(depth, finite, missing, limits, thin_radius)
        places, ranges = np.empty_like(raw), (settings.min_range, settings.max_range)
        _place(raw, depth, surfaces.anchor, surfaces.kind, *ranges, places)
        for plane, part in zip(whole, (depth, places, *surfaces), strict=True):
            plane[first:end] = inside(part)[own]

    in_bands(survey_band, *readings.shape)
    return whole


def reduction_rank(readings: Array, found: Survey, settings: Settings) -> Array:
    """Equals the function of that name in `stages.filter.surfaces`."""
    rank, ranges = np.empty_like(readings), (settings.min_range, settings.max_range)
    _rank(readings, found.depth, found.anchor, found.kind, *ranges, rank)
    return rank


@kernel
def _drop_infinities(raw: Floats, depth: Floats, missing: Bytes) -> None:
    for y in rows_of(raw):
        for x in columns_of(raw):
            own = raw[y, x]
            is_finite = abs(own) < INF
            depth[y, x], missing[y, x] = own if is_finite else NAN, not is_finite


@kernel
def _place(
    raw: Floats,
    depth: Floats,
    anchor: Floats,
    kind: Bytes,
    min_range: float,
    max_range: float,
    places: Floats,
) -> None:
    is_mixed, mixed = np.zeros(raw.shape[1], np.uint8), np.empty(raw.shape[1], np.uint32)
    for y in rows_of(raw):
        for x in columns_of(raw):
            reading, place = raw[y, x], anchor[y, x]
            is_mark = (reading < min_range) | ((reading > max_range) & ~is_known(depth[y, x]))
            places[y, x] = clamp(reading, NEAR_BY, FAR_AWAY) if is_mark else place
            is_mixed[x] = ~is_mark & ~is_known(place) & (kind[y, x] & OBSERVED > 0)
        for number in range(places_of(is_mixed, mixed)):
            x = mixed[number]
            nearby = lower(extremes_near(anchor, y, x, 2)[0], depth[y, x])
            places[y, x] = nearby if nearby < INF else NAN


@kernel
def _rank(
    readings: Floats,
    depth: Floats,
    anchor: Floats,
    kind: Bytes,
    min_range: float,
    max_range: float,
    rank: Floats,
) -> None:
    for y in range(rank.shape[0]):
        for x in range(rank.shape[1]):
            reading, own_anchor = readings[y, x], anchor[y, x]
            is_doubtful = not is_known(own_anchor + depth[y, x])
            on_a_surface = SURFACE_RANK + (1.0 if is_doubtful else 0.0)
            as_thin = np.rint(log(own_anchor) / JUMP)
            own = as_thin if kind[y, x] & (THIN | LINE) > 0 else on_a_surface
            own = on_a_surface + 2.0 if reading > max_range else own
            rank[y, x] = -SURFACE_RANK if reading < min_range else own
