"""What all layers are made of: a block of a matrix product."""

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import inline
from spfnet_ros.compiled.scalars import at
from spfnet_ros.compiled.vectors import Vector, load, zeros

BLOCK = 6  # rows of a product that are summed at once. Six vectors nearly fill AVX2's registers.


@inline
def multiply_block(left: Array, first: int, right: Array) -> tuple[Vector, ...]:
    """`BLOCK` rows of `left @ right`, from row `first`. `right` is K x LANES.

    Past the end of `left`, its last row is repeated.
    """
    last = len(left) - 1
    a = b = c = d = e = f = zeros()
    for k in range(len(right)):
        weights = load(right, (k, 0))
        a += weights * at(left, first, k)
        b += weights * at(left, min(first + 1, last), k)
        c += weights * at(left, min(first + 2, last), k)
        d += weights * at(left, min(first + 3, last), k)
        e += weights * at(left, min(first + 4, last), k)
        f += weights * at(left, min(first + 5, last), k)
    return a, b, c, d, e, f
