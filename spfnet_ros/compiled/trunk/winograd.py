"""3x3 convolutions with a quarter of the multiplications: Winograd's F(4x4, 3x3).

A 6x6 tile of the input is spread into 36 values, each of which meets its own matrix of weights. The
36 products are gathered into 4x4 outputs. See Lavin and Gray, CVPR 2016, for the coefficients.
"""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_bands
from spfnet_ros.compiled.cache_hints import prefetch_rows
from spfnet_ros.compiled.jit import (
    Floats1,
    Floats3,
    Floats4,
    Strided3,
    inline,
    kernel_without_arrays,
)
from spfnet_ros.compiled.trunk.features import TILE, Features, in_vectors, padded
from spfnet_ros.compiled.trunk.products import BLOCK, multiply_block
from spfnet_ros.compiled.vector_math import silu
from spfnet_ros.compiled.vectors import LANES, Vector, load, store

_SPAN = TILE + 2
_SPREAD_WEIGHTS = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)


class Convolution:
    def __init__(self, weight: Array, bias: Array, activates: bool = False) -> None:
        """`weight` is outputs x inputs x 3 x 3."""
        spread = np.einsum("ay,oiyx,bx->aboi", _SPREAD_WEIGHTS, padded(weight, 1), _SPREAD_WEIGHTS)
        self._weight = in_vectors(spread.reshape(_SPAN**2, len(weight), -1))
        self._bias, self._activates = padded(bias, 0), activates

    def __call__(self, source: Features, out: Features, adds: bool = False) -> None:
        """If it `adds`, the result is added to what `out` holds."""
        rows, columns = ((extent - 2) // TILE for extent in out.bordered.shape[:2])
        inputs, outputs = self._weight.shape[2], len(self._bias)
        layer = self._weight, self._bias, adds, self._activates

        def convolve(first: int, end: int) -> None:
            spread, products = (
                np.empty((_SPAN**2, BLOCK, n), np.float32) for n in (inputs, outputs)
            )
            _convolve(first, end, source.bordered, *layer, spread, products, out.inner)

        in_bands(convolve, rows * columns, TILE**2 * outputs)


@inline
def _spread(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector, f: Vector) -> tuple[Vector, ...]:
    even, odd = e - 4.0 * c, d - 4.0 * b
    rise, fall = e - c, d - b
    return (
        4.0 * a + (e - 5.0 * c),
        even + odd,
        even - odd,
        rise + 2.0 * fall,
        rise - 2.0 * fall,
        4.0 * b + (f - 5.0 * d),
    )


@inline
def _gather(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector, f: Vector) -> tuple[Vector, ...]:
    inner_sum, inner_step, outer_sum, outer_step = b + c, b - c, d + e, d - e
    return (
        a + inner_sum + outer_sum,
        inner_step + 2.0 * outer_step,
        inner_sum + 4.0 * outer_sum,
        inner_step + 8.0 * outer_step + f,
    )


@inline
def _six(array: Array, first: int, step: int, column: int, channel: int) -> tuple[Vector, ...]:
    """Vectors along the first axis."""
    return (
        load(array, (first, column, channel)),
        load(array, (first + step, column, channel)),
        load(array, (first + 2 * step, column, channel)),
        load(array, (first + 3 * step, column, channel)),
        load(array, (first + 4 * step, column, channel)),
        load(array, (first + 5 * step, column, channel)),
    )


@inline
def _spread_tile(source: Array, top: int, left: int, spread: Array, slot: int) -> None:
    for channel in range(0, spread.shape[2], LANES):
        for x in range(_SPAN):
            column = _spread(*_six(source, top, 1, left + x, channel))
            for y in range(_SPAN):
                store(spread, (_SPAN * y + x, slot, channel), column[y])
        for y in range(_SPAN):
            row = _spread(*_six(spread, _SPAN * y, 1, slot, channel))
            for x in range(_SPAN):
                store(spread, (_SPAN * y + x, slot, channel), row[x])


@inline
def _gather_tile(
    products: Array, slot: int, bias: Array, adds: bool, activates: bool, tile: Array
) -> None:
    """`tile` is the part of the output that these products make. At a border it is smaller."""
    for channel in range(0, len(bias), LANES):
        for x in range(_SPAN):
            column = _gather(*_six(products, x, _SPAN, slot, channel))
            for y in range(TILE):
                store(products, (_SPAN * y + x, slot, channel), column[y])
        for y in range(tile.shape[0]):
            row = _gather(*_six(products, _SPAN * y, 1, slot, channel))
            for x in range(TILE):
                if x < tile.shape[1]:
                    value = row[x] + load(bias, (channel,))
                    if adds:
                        value += load(tile, (y, x, channel))
                    store(tile, (y, x, channel), silu(value) if activates else value)


@kernel_without_arrays
def _convolve(
    first: int,
    end: int,
    source: Floats3,
    weight: Floats4,
    bias: Floats1,
    adds: bool,
    activates: bool,
    spread: Floats3,
    products: Floats3,
    out: Strided3,
) -> None:
    """For the tiles from `first` to `end`, numbered row by row, `BLOCK` at a time."""
    columns = (source.shape[1] - 2) // TILE
    for start in range(first, end, BLOCK):
        for slot in range(BLOCK):
            row, column = divmod(min(start + slot, end - 1), columns)
            _spread_tile(source, TILE * row, TILE * column, spread, slot)
        row, column = divmod(start + BLOCK, columns)
        for place in range(_SPAN * _SPAN):
            # Meanwhile the next block's input arrives, and this one's output.
            y, x = TILE * row + place // BLOCK, TILE * (column + place % BLOCK)
            prefetch_rows(source[min(y, len(source) - 1)], x + 2, TILE)
            if place < TILE * BLOCK:
                prefetch_rows(out[min(y, len(out) - 1)], x - TILE * BLOCK, TILE)
            for group in range(weight.shape[1]):
                sums = multiply_block(spread[place, :BLOCK], 0, weight[place, group])
                for slot in range(BLOCK):
                    store(products, (place, slot, LANES * group), sums[slot])
        for slot in range(min(BLOCK, end - start)):
            row, column = divmod(start + slot, columns)
            tile = out[TILE * row : TILE * (row + 1), TILE * column : TILE * (column + 1)]
            _gather_tile(products, slot, bias, adds, activates, tile)
