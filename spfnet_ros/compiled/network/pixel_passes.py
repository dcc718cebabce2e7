"""The passes over all pixels that `compiled.network.inputs` needs.

Most take the rows of cells from `first` to `end`. `rgb` is 3 x (H + 2) x (W + 2) uint8, with its
edges repeated. `fields` holds the planes that are interpolated from cells to pixels.
"""

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.cache_hints import fetch_rows
from spfnet_ros.compiled.jit import (
    ByteRows,
    Bytes3,
    FloatRows,
    Floats,
    Floats3,
    inline,
    kernel,
    kernel_without_arrays,
    row_of,
)
from spfnet_ros.compiled.network.cells import (
    enlarged,
    mean,
    pixels_of,
)
from spfnet_ros.compiled.scalars import INF, log
from spfnet_ros.compiled.vector_math import limited
from spfnet_ros.compiled.vectors import (
    LANES,
    Vector,
    if_less,
    load_square,
    sqrt,
    store,
    zeros,
)
from spfnet_ros.network.cues import CELL, EDGE_GAIN, FIT_LIMIT
from spfnet_ros.network.inputs import DETAIL

# Where each group of planes starts in `fields`.
MEAN_DEPTH, MEAN_COLOR, DEPTH_CONTRAST, COLOR_CONTRAST, CORRELATION, LINES = 0, 1, 4, 5, 6, 9
FAR_LINE, HOLE_LINE, FIELDS = LINES, LINES + 4, LINES + 8

_LEVEL = 1 / 255


@inline
def _color(rgb: Array, channel: int, row: int, column: int, dx: int, dy: int) -> Vector:
    """From 0 to 255, `dx` and `dy` pixels off a cell."""
    return load_square(rgb, (channel, CELL * row + 1 + dy, CELL * column + 1 + dx))


@inline
def about_mean(rgb: Array, fields: Array, channel: int, row: int, column: int) -> Vector:
    local_mean = enlarged(fields[MEAN_COLOR + channel], row, column)
    return _LEVEL * _color(rgb, channel, row, column, 0, 0) - local_mean


@inline
def fitted(rgb: Array, fields: Array, line: int, row: int, column: int) -> Vector:
    """A plane of `ColorFit.pixels`."""
    value = 0.0 - enlarged(fields[line + 3], row, column)
    for channel in range(3):
        color = _LEVEL * _color(rgb, channel, row, column, 0, 0)
        value += color * enlarged(fields[line + channel], row, column)
    return limited(value, FIT_LIMIT)


@inline
def holes(measured: Array, row: int, column: int) -> Vector:
    return if_less(pixels_of(measured, row, column), INF, 0.0, 1.0)


@inline
def fetch_for(row: int, rgb: Array, smooth: Array, fields: Array) -> None:
    """What a row of cells reads that the row before did not."""
    for channel in range(3):
        fetch_rows(rgb[channel], CELL * row + 2, CELL)
    fetch_rows(smooth, CELL * row, CELL)
    fetch_rows(fields[:, min(row + 1, fields.shape[1] - 1)], 0, len(fields))


@inline
def _append(cells: Array, row: int, by_cell: Array) -> None:
    """Put a row of Nxhxw `cells` into the last N channels of w x channels."""
    tail = by_cell[:, by_cell.shape[1] - len(cells) :]
    for plane in range(len(cells)):
        for column in range(len(tail)):
            tail[column, plane] = cells[plane, row, column]


@kernel
def read_frame(
    first: int, end: int, color: ByteRows, depth: FloatRows, rgb: Bytes3, measured: Floats
) -> None:
    """Pad these rows of pixels on the right, and take the log of depth. `color` is H x 3W."""
    width, padded = depth.shape[1], measured.shape[1]
    for y in range(first, end):
        pixels, readings = row_of(color, y), row_of(depth, y)
        red, green, blue = rgb[0, y + 1, 1:], rgb[1, y + 1, 1:], rgb[2, y + 1, 1:]
        level = measured[y]
        for x in range(width):
            red[x], green[x], blue[x] = pixels[3 * x], pixels[3 * x + 1], pixels[3 * x + 2]
        for x in range(width):
            level[x] = log(readings[x])
        for x in range(width, padded):
            level[x] = level[x - 1]
        for channel in range(3):
            rgb[channel, y + 1, 0] = rgb[channel, y + 1, 1]
            for x in range(width, padded + 1):
                rgb[channel, y + 1, x + 1] = rgb[channel, y + 1, x]


@kernel_without_arrays
def measure_means(
    first: int,
    end: int,
    rgb: Bytes3,
    measured: Floats,
    filled: Floats,
    smooth: Floats,
    out: Floats3,
) -> None:
    """`out` is 6xhxw: red, green, blue, `filled`, holes and `smooth`."""
    for row in range(first, end):
        for column in range(out.shape[2]):
            for channel in range(3):
                out[channel, row, column] = _LEVEL * mean(_color(rgb, channel, row, column, 0, 0))
            out[3, row, column] = mean(pixels_of(filled, row, column))
            out[4, row, column] = mean(holes(measured, row, column))
            out[5, row, column] = mean(pixels_of(smooth, row, column))


@kernel_without_arrays
def measure_variances(
    first: int, end: int, rgb: Bytes3, filled: Floats, smooth: Floats, fields: Floats3, out: Floats3
) -> None:
    """`out` is 2xhxw: of depth and of colour, about their local means."""
    for row in range(first, end):
        for column in range(out.shape[2]):
            level = pixels_of(smooth, row, column)
            relief = level - enlarged(fields[MEAN_DEPTH], row, column)
            steps = pixels_of(filled, row, column) - level
            out[0, row, column] = mean(relief * relief + steps * steps)
            energy = zeros()
            for channel in range(3):
                texture = about_mean(rgb, fields, channel, row, column)
                energy += texture * texture
            out[1, row, column] = mean(energy) * (1 / 3)


@kernel_without_arrays
def measure_correlation(
    first: int, end: int, rgb: Bytes3, smooth: Floats, fields: Floats3, out: Floats3
) -> None:
    """`out` is 3xhxw: of each colour with depth."""
    for row in range(first, end):
        for column in range(out.shape[2]):
            relief = pixels_of(smooth, row, column) - enlarged(fields[MEAN_DEPTH], row, column)
            of_depth = enlarged(fields[DEPTH_CONTRAST], row, column)
            relief = relief / (of_depth * enlarged(fields[COLOR_CONTRAST], row, column))
            for channel in range(3):
                out[channel, row, column] = mean(
                    relief * about_mean(rgb, fields, channel, row, column)
                )


@kernel_without_arrays
def write_cells(
    first: int,
    end: int,
    rgb: Bytes3,
    measured: Floats,
    filled: Floats,
    smooth: Floats,
    fields: Floats3,
    color_cells: Floats3,
    depth_cells: Floats3,
    color_out: Floats3,
    depth_out: Floats3,
) -> None:
    """Write those rows of the trunk's two inputs, as `NetworkInput.for_trunk` lays them out."""
    for row in range(first, end):
        fetch_for(row, rgb, smooth, fields)
        fetch_rows(measured, CELL * row, CELL)
        fetch_rows(filled, CELL * row, CELL)
        fetch_rows(color_cells[:, row], 0, len(color_cells))
        fetch_rows(depth_cells[:, row], 0, len(depth_cells))
        for column in range(fields.shape[2]):
            by_color_contrast = 1.0 / enlarged(fields[COLOR_CONTRAST], row, column)
            predicted = energy = zeros()
            for channel in range(3):
                texture = about_mean(rgb, fields, channel, row, column) * by_color_contrast
                store(color_out, (row - first, column, LANES * channel), texture)
                predicted += texture * enlarged(fields[CORRELATION + channel], row, column)
                place = rgb, channel, row, column
                across = _color(*place, 1, 0) - _color(*place, -1, 0)
                down = _color(*place, 0, 1) - _color(*place, 0, -1)
                energy += across * across + down * down

            level = pixels_of(smooth, row, column)
            by_depth_contrast = 1.0 / enlarged(fields[DEPTH_CONTRAST], row, column)
            detail = (
                (level - enlarged(fields[MEAN_DEPTH], row, column)) * by_depth_contrast,
                2.0 * (pixels_of(filled, row, column) - level) * by_depth_contrast,
                predicted * (1 / 3),
                holes(measured, row, column),
                fitted(rgb, fields, FAR_LINE, row, column),
                fitted(rgb, fields, HOLE_LINE, row, column),
                EDGE_GAIN * _LEVEL * sqrt(energy) * by_color_contrast,
            )
            for plane in range(DETAIL):
                store(depth_out, (row - first, column, LANES * plane), detail[plane])
        _append(color_cells, row, color_out[row - first])
        _append(depth_cells, row, depth_out[row - first])
