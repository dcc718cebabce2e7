"""Tell a dropout from a small thing that returned no light, by the colour image.

The colour in each small hole is compared with that on three rings of measured pixels round it.
"""

import math

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.guard.surroundings import within
from spfnet_ros.runtime.bands import in_bands, with_overlap
from spfnet_ros.runtime.jit import Bytes, Bytes1, Bytes3, Floats, Floats1, Ints, inline, kernel
from spfnet_ros.runtime.scalars import as_float, at, higher, is_known, places_of
from spfnet_ros.runtime.windows import window_any, window_max, window_min
from spfnet_ros.sensor.surfaces import FILLABLE
from spfnet_ros.sensor.survey import Survey
from spfnet_ros.view.shifting import shifted
from spfnet_ros.view.view import View

_DIRECTIONS = 8
_DEVIATIONS = 1.5  # of the surroundings' colour, that a thing differs from their mean by
_MARGIN = 12.0  # 8-bit levels on top of that, for noise and shading
_PRINTED_SHARE = 0.45  # of the rim; a thing that the calibration has shifted covers less
_LEAST_SHARE = 0.401  # of a sensor pixel's footprint; not a round share, so that none ties with it
_NEAREST_THING = 0.4  # metres, down to which a thing's parallax is searched
_SEARCH_SLACK = 8  # output pixels


def keep_doubtful_holes_open(
    sensor: Survey, color: Color | None, depth: Depth, source: Array, view: View
) -> None:
    """Take from `sensor` the small holes that may hold a thing. Without colour, any of them may.

    `color`, the registered `depth` and the sightlines' `source` cover the view's footprint.
    """
    pixels, labels = sensor.small_holes
    if color is not None and len(pixels):
        is_doubtful = _votes(color, depth, source, sensor.kind, view)[pixels] <= 0
        pixels = pixels[np.isin(labels, labels[is_doubtful])]
    _keep_open(sensor, pixels)


def keep_new_holes_open(sensor: Survey, had_reading: Array) -> None:
    """For a frame that is guided by earlier colour, which cannot show a thing that has just come.

    `had_reading` is of that colour's frame. One new pixel alone is taken for a dropout.
    """
    pixels, labels = sensor.small_holes
    holes, new_pixels = np.unique(labels[had_reading.take(pixels)], return_counts=True)
    _keep_open(sensor, pixels[np.isin(labels, holes[new_pixels > 1])])


def _keep_open(sensor: Survey, pixels: Array) -> None:
    sensor.anchor.put(pixels, np.nan)
    sensor.kind.put(pixels, 0)


def _votes(color: Color, depth: Depth, source: Array, kind: Array, view: View) -> Array:
    """For each sensor pixel in a small hole, a number above 0 if colour shows nothing there."""
    scale, max_hole = np.maximum(view.scale, 1), view.limits.max_hole
    turns = np.exp(2j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS)
    # In sensor pixels. The outer ring clears the largest hole from any of its corners.
    places = np.outer([1, 1 + max_hole / 3, 1 + max_hole], turns).ravel()
    rings = np.rint(np.column_stack([places.real, places.imag]) * scale).astype(np.int32)
    stride = max(1, int(min(scale) / 2))  # a few samples of each footprint are enough

    def vote(first: int, end: int) -> Array:
        tally, by_a_spot = np.zeros(kind.size, np.float32), _by_a_dark_spot(color, first, end, view)
        _vote(first, end, stride, color, depth, source, kind.ravel(), by_a_spot, rings, tally)
        return tally

    total, *others = in_bands(vote, *depth.shape)
    return sum(others, total)


def _by_a_dark_spot(color: Color, first: int, end: int, view: View) -> Array:
    """A uint8 mask of the rows from `first` to `end`.

    A hole is registered at its background's depth, so a nearer thing's colour lies off to one side.
    """
    camera, (tx, ty, tz) = view.camera, view.depth_to_color[:3, 3] / _NEAREST_THING
    half_shifts, spread = (camera.fx * tx / 2, camera.fy * ty / 2), abs(tz) * max(camera.size) / 2
    if max(map(abs, half_shifts)) + spread < 0.5:
        return np.zeros((end - first, color.shape[1]), np.uint8)
    right, down = map(round, half_shifts)
    reach_x, reach_y = (abs(shift) + round(spread) + _SEARCH_SLACK for shift in (right, down))
    spot = (math.ceil(max(*view.scale, 1) * (view.limits.max_hole + 1) / 2),) * 2
    wide, own = with_overlap(first, end, 2 * spot[1] + reach_y + abs(down))
    brightness = cv2.extractChannel(color[wide], 1)  # green
    darkening = window_min(window_max(brightness, spot), spot) - brightness
    is_spot = (darkening > brightness) & (darkening > int(_MARGIN))  # under half as bright
    return shifted(window_any(is_spot.view(np.uint8), (reach_x, reach_y)), (-right, -down), 0)[own]


@inline
def _color_at(color: Array, y: int, x: int) -> tuple[float, float, float]:
    row, column = np.uintp(y), np.uintp(x)
    red, green, blue = color[row, column, 0], color[row, column, 1], color[row, column, 2]
    return as_float(red), as_float(green), as_float(blue)


@inline
def _is_unusual(own: float, total: float, squares: float, count: float) -> bool:
    variance = higher(count * squares - total * total, 0.0) / (count * count)
    return abs(own - total / count) > _DEVIATIONS * np.sqrt(variance) + _MARGIN


@inline
def _on_ring(depth: Array, y: int, x: int, rings: Array, place: int) -> tuple[int, int]:
    row, column = within(depth, y + rings[place, 1], x + rings[place, 0])
    return int(row), int(column)


@inline
def _difference(color: Array, y: int, x: int, row: int, column: int) -> float:
    (red, green, blue), (r, g, b) = _color_at(color, y, x), _color_at(color, row, column)
    return higher(higher(abs(r - red), abs(g - green)), abs(b - blue))


@inline
def _is_plain(color: Array, depth: Array, y: int, x: int, rings: Array) -> bool:
    """Whether the colour goes on to all four sides, as it does round most dropouts."""
    for place in range(len(rings) - _DIRECTIONS, len(rings), 2):
        row, column = _on_ring(depth, y, x, rings, place)
        if not (
            is_known(at(depth, row, column)) and _difference(color, y, x, row, column) < _MARGIN
        ):
            return False
    return True


@inline
def _stands_out(color: Array, depth: Array, y: int, x: int, rings: Array) -> bool:
    """Whether a pixel's colour is unlike that of its surroundings."""
    if _is_plain(color, depth, y, x, rings):
        return False
    red, green, blue = _color_at(color, y, x)
    darkest, count = 512.0, 0.0
    reds = greens = blues = red_squares = green_squares = blue_squares = 0.0
    for place in range(len(rings)):
        row, column = _on_ring(depth, y, x, rings, place)
        if is_known(at(depth, row, column)):
            r, g, b = _color_at(color, row, column)
            darkest = min(darkest, higher(higher(r, g), b))
            if place >= _DIRECTIONS:
                count, reds, greens, blues = count + 1.0, reds + r, greens + g, blues + b
                red_squares += r * r
                green_squares += g * g
                blue_squares += b * b
    # On a bold pattern the deviation hides anything, but a black thing is darker than all.
    if darkest > higher(higher(red, green), blue) + _MARGIN:
        return True
    count = higher(count, 1.0)
    if not (
        _is_unusual(red, reds, red_squares, count)
        or _is_unusual(green, greens, green_squares, count)
        or _is_unusual(blue, blues, blue_squares, count)
    ):
        return False

    # Print goes on past the hole's rim, over pixels that the sensor measured.
    contrast = higher(abs(red - reds / count), abs(green - greens / count))
    contrast, alike, on_the_rim = higher(contrast, abs(blue - blues / count)), 0.0, 0.0
    for place in range(_DIRECTIONS):
        row, column = _on_ring(depth, y, x, rings, place)
        if is_known(at(depth, row, column)):
            alike += 1.0 if _difference(color, y, x, row, column) < contrast / 3.0 else 0.0
            on_the_rim += 1.0
    return alike / higher(on_the_rim, 1.0) < _PRINTED_SHARE


@kernel
def _vote(
    first: int,
    end: int,
    stride: int,
    color: Bytes3,
    depth: Floats,
    source: Ints,
    kinds: Bytes1,
    by_a_spot: Bytes,
    rings: Ints,
    tally: Floats1,
) -> None:
    is_hole, places = np.empty(depth.shape[1], np.uint8), np.empty(depth.shape[1], np.intp)
    for y in range(first + -first % stride, end, stride):
        for x in range(len(is_hole)):
            is_hole[x] = np.isnan(at(depth, y, x)) & (at(source, y, x) < len(kinds))
        for number in range(places_of(is_hole[::stride], places)):
            x = stride * places[number]
            seen = source[y, x]
            if kinds[seen] & FILLABLE:
                shows_a_thing = by_a_spot[y - first, x] or _stands_out(color, depth, y, x, rings)
                tally[seen] += _LEAST_SHARE - (1.0 if shows_a_thing else 0.0)
