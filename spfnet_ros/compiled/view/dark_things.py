"""Equals `stages.filter.dark_things.DropoutFinder`."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color
from spfnet_ros.compiled.bands import in_bands, with_overlap
from spfnet_ros.compiled.jit import Bytes, Bytes1, Bytes3, Floats, Floats1, Ints, inline, kernel
from spfnet_ros.compiled.scalars import as_float, at, higher, is_known, places_of
from spfnet_ros.compiled.windows import window_any, window_max, window_min
from spfnet_ros.stages.alignment import shifted
from spfnet_ros.stages.filter.dark_things import (
    DEVIATIONS,
    DIRECTIONS,
    LEAST_SHARE,
    MARGIN,
    PRINTED_SHARE,
    DropoutFinder,
)


def find_dropouts(
    finder: DropoutFinder, color: Color, depth: Array, source: Array, small_holes: Array
) -> Array:
    """`small_holes` and the result are masks at the sensor's size. The rest is at the output's."""
    rings = np.stack([finder.dx.numpy(), finder.dy.numpy()], 1).astype(np.int32)
    holes = small_holes.view(np.uint8).ravel()

    def vote(first: int, end: int) -> Array:
        tally = np.zeros(holes.size, np.float32)
        by_a_spot = _by_a_dark_spot(finder, color, first, end)
        _vote(first, end, finder.stride, color, depth, source, holes, by_a_spot, rings, tally)
        return tally

    total, *others = in_bands(vote, *depth.shape)
    return sum(others, total).reshape(small_holes.shape) > 0


def _by_a_dark_spot(finder: DropoutFinder, color: Color, first: int, end: int) -> Array:
    """A uint8 mask of the rows from `first` to `end`."""
    if finder.search is None:
        return np.zeros((end - first, color.shape[1]), np.uint8)
    (right, down), radius = finder.search
    wide, own = with_overlap(first, end, 2 * finder.spot_radius + radius[1] + abs(down))
    brightness, spot = cv2.extractChannel(color[wide], 1), (finder.spot_radius,) * 2
    darkening = window_min(window_max(brightness, spot), spot) - brightness
    is_spot = (darkening > brightness) & (darkening > int(MARGIN))
    return shifted(window_any(is_spot.view(np.uint8), radius), (-right, -down), 0)[own]


@inline
def _color_at(color: Array, y: int, x: int) -> tuple[float, float, float]:
    row, column = np.uintp(y), np.uintp(x)
    red, green, blue = color[row, column, 0], color[row, column, 1], color[row, column, 2]
    return as_float(red), as_float(green), as_float(blue)


@inline
def _is_unusual(own: float, total: float, squares: float, count: float) -> bool:
    variance = higher(count * squares - total * total, 0.0) / (count * count)
    return abs(own - total / count) > DEVIATIONS * np.sqrt(variance) + MARGIN


@inline
def _stands_out(color: Array, depth: Array, y: int, x: int, rings: Array) -> bool:
    last_row, last_column = depth.shape[0] - 1, depth.shape[1] - 1
    red, green, blue = _color_at(color, y, x)
    darkest, count = 512.0, 0.0
    reds = greens = blues = red_squares = green_squares = blue_squares = 0.0
    for place in range(len(rings)):
        row = min(max(y + rings[place, 1], 0), last_row)
        column = min(max(x + rings[place, 0], 0), last_column)
        if is_known(at(depth, row, column)):
            r, g, b = _color_at(color, row, column)
            darkest = min(darkest, higher(higher(r, g), b))
            if place >= DIRECTIONS:
                count, reds, greens, blues = count + 1.0, reds + r, greens + g, blues + b
                red_squares += r * r
                green_squares += g * g
                blue_squares += b * b
    if darkest > higher(higher(red, green), blue) + MARGIN:
        return True
    count = higher(count, 1.0)
    if not (
        _is_unusual(red, reds, red_squares, count)
        or _is_unusual(green, greens, green_squares, count)
        or _is_unusual(blue, blues, blue_squares, count)
    ):
        return False

    contrast = higher(abs(red - reds / count), abs(green - greens / count))
    contrast, alike, on_the_rim = higher(contrast, abs(blue - blues / count)), 0.0, 0.0
    for place in range(DIRECTIONS):
        row = min(max(y + rings[place, 1], 0), last_row)
        column = min(max(x + rings[place, 0], 0), last_column)
        if is_known(at(depth, row, column)):
            r, g, b = _color_at(color, row, column)
            difference = higher(higher(abs(r - red), abs(g - green)), abs(b - blue))
            alike += 1.0 if difference < contrast / 3.0 else 0.0
            on_the_rim += 1.0
    return alike / higher(on_the_rim, 1.0) < PRINTED_SHARE


@kernel
def _vote(
    first: int,
    end: int,
    stride: int,
    color: Bytes3,
    depth: Floats,
    source: Ints,
    small_holes: Bytes1,
    by_a_spot: Bytes,
    rings: Ints,
    tally: Floats1,
) -> None:
    is_open, columns = np.empty(depth.shape[1], np.uint8), np.empty(depth.shape[1], np.uint32)
    is_sampled, count = (np.arange(len(is_open)) % stride == 0), np.int32(len(small_holes))
    for y in range(first + -first % stride, end, stride):
        row = np.uintp(y)
        for x in range(len(is_open)):
            is_open[x] = is_sampled[x] & (source[row, x] < count) & ~is_known(depth[row, x])
        for number in range(places_of(is_open, columns)):
            x = columns[number]
            seen = np.uintp(source[row, x])
            if small_holes[seen]:
                is_by_a_spot = at(by_a_spot, y - first, x) > 0
                shows_a_thing = is_by_a_spot or _stands_out(color, depth, y, x, rings)
                tally[seen] += LEAST_SHARE - (1.0 if shows_a_thing else 0.0)
