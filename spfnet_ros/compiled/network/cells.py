"""The 4x4 pixels of one cell as a `Vector`, in the order in which the trunk has them."""

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import inline
from spfnet_ros.compiled.scalars import at, lerp
from spfnet_ros.compiled.vectors import (
    LANES,
    Vector,
    constant,
    halves,
    load_square,
    total,
)
from spfnet_ros.network.cues import CELL

assert CELL**2 == LANES

# A pixel's shares of the cells beside its own, in linear interpolation.
_of_left = constant([0.375, 0.125, 0, 0] * CELL)
_of_own = constant([0.625, 0.875, 0.875, 0.625] * CELL)
_of_right = constant([0, 0, 0.125, 0.375] * CELL)
_of_other_row = constant(share for share in (0.375, 0.125, 0.125, 0.375) for _ in range(CELL))


@inline
def pixels_of(image: Array, row: int, column: int) -> Vector:
    return load_square(image, (CELL * row, CELL * column))


@inline
def mean(pixels: Vector) -> float:
    return total(pixels) * (1 / 16)


@inline
def _along_row(cells: Array, row: int, column: int) -> Vector:
    left, right = max(column - 1, 0), min(column + 1, cells.shape[1] - 1)
    own = _of_own() * at(cells, row, column)
    return own + _of_left() * at(cells, row, left) + _of_right() * at(cells, row, right)


@inline
def enlarged(cells: Array, row: int, column: int) -> Vector:
    """Interpolate the hxw plane `cells` at the pixels of one cell."""
    above = _along_row(cells, max(row - 1, 0), column)
    below = _along_row(cells, min(row + 1, len(cells) - 1), column)
    return lerp(_along_row(cells, row, column), halves(above, below), _of_other_row())
