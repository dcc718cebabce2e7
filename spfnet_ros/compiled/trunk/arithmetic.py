"""What all layers are made of: a block of a matrix product, and the activations."""

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import inline
from spfnet_ros.compiled.scalars import at
from spfnet_ros.compiled.trunk.vectors import Vector, load, maximum, minimum, zeros

BLOCK = 6  # rows of a product that are summed at once. Six vectors nearly fill AVX2's registers.

_TANH_LIMIT = 6.2971  # where the fraction below reaches 1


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


@inline
def tanh(value: Vector) -> Vector:
    """Lambert's continued fraction, cut after nine terms. Right to 1e-5."""
    value = minimum(maximum(value, -_TANH_LIMIT), _TANH_LIMIT)
    square = value * value
    above = 34459425.0 + square * (4729725.0 + square * (135135.0 + square * (990.0 + square)))
    below = 945945.0 + square * (13860.0 + square * 45.0)
    return value * above / (34459425.0 + square * (16216200.0 + square * below))


@inline
def silu(value: Vector) -> Vector:
    half = 0.5 * value
    return half + half * tanh(half)
