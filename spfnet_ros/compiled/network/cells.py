"""Rows of pixels and rows of cells, and the ways between them.

The kernels work on one row of cells at a time, in small buffers that stay in the CPU's cache.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import part
from spfnet_ros.compiled.scalars import as_float, lerp
from spfnet_ros.network.cues import CELL
from spfnet_ros.network.inputs import SIZE_MULTIPLE

assert CELL == 4, "the loops below are written out for four pixels"
_BLOCK = SIZE_MULTIPLE // CELL  # cells that are moved together; every row holds whole blocks


@part
def mean_by_cell(column_sums: Array, means: Array) -> None:
    """From W sums over a cell's rows to W/4 means."""
    for cell in range(len(means)):
        left = column_sums[4 * cell] + column_sums[4 * cell + 1]
        means[cell] = (left + column_sums[4 * cell + 2] + column_sums[4 * cell + 3]) * (1 / 16)


@part
def enlarge_row(cells: Array, y: int, pixels: Array) -> None:
    """Interpolate pixel row `y` of the first K planes of Nxhxw `cells`, into KxW `pixels`."""
    rows, columns = cells.shape[1:]
    upper, share = (y - 2) // 4, (as_float((y - 2) % 4) + 0.5) * 0.25
    blended = np.empty(columns + 2, np.float32)
    for plane in range(len(pixels)):
        above, below = cells[plane, max(upper, 0)], cells[plane, min(upper + 1, rows - 1)]
        for cell in range(columns):
            blended[cell + 1] = lerp(above[cell], below[cell], share)
        blended[0], blended[-1] = blended[1], blended[-2]
        row = pixels[plane]
        for cell in range(columns):
            left, own, right = blended[cell], blended[cell + 1], blended[cell + 2]
            row[4 * cell], row[4 * cell + 1] = lerp(own, left, 0.375), lerp(own, left, 0.125)
            row[4 * cell + 2], row[4 * cell + 3] = lerp(own, right, 0.125), lerp(own, right, 0.375)


@part
def repeat_by_cell(cells: Array, pixels: Array) -> None:
    """From K x W/4 to KxW."""
    for plane in range(len(cells)):
        row = pixels[plane]
        for cell in range(cells.shape[1]):
            value = cells[plane, cell]
            row[4 * cell] = row[4 * cell + 1] = row[4 * cell + 2] = row[4 * cell + 3] = value


@intrinsic  # type: ignore[untyped-decorator]
def _copy_four(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Move four floats between two arrays in one instruction, which Numba would not do itself.

    `start` and `place` count the floats from the first of each array.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointer(number: int) -> Any:
            array = context.make_array(signature.args[number])(context, builder, arguments[number])
            first = builder.gep(array.data, [arguments[number + 1]])
            return builder.bitcast(first, ir.VectorType(ir.FloatType(), 4).as_pointer())

        builder.store(builder.load(pointer(0), align=4), pointer(2), align=4)

    return numba.void(source, numba.intp, target, numba.intp), generate


@part
def rows_to_cells(pixels: Array, cells: Array, cell_row: int, by_cell: Array) -> None:
    """Fill w x (16K + N) from 4K x W, four rows of each plane, and one row of Nxhxw `cells`."""
    (columns, channels), width = by_cell.shape, pixels.shape[1]
    for first in range(0, columns, _BLOCK):
        for row in range(len(pixels)):
            for cell in range(first, first + _BLOCK):
                _copy_four(pixels, row * width + 4 * cell, by_cell, cell * channels + 4 * row)
        for plane in range(len(cells)):
            for cell in range(first, first + _BLOCK):
                channel = np.uintp(4 * len(pixels) + plane)
                by_cell[np.uintp(cell), channel] = cells[plane, cell_row, np.uintp(cell)]


@part
def cells_to_rows(by_cell: Array, first_plane: int, pixels: Array) -> None:
    """The way back, for the pixels of K planes from `first_plane` on."""
    (columns, channels), width = by_cell.shape, pixels.shape[1]
    for first in range(0, columns, _BLOCK):
        for row in range(len(pixels)):
            channel = 16 * first_plane + 4 * row
            for cell in range(first, first + _BLOCK):
                _copy_four(by_cell, cell * channels + channel, pixels, row * width + 4 * cell)
