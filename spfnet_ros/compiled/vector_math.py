"""Functions of a `Vector`. Each passes NaN on."""

from spfnet_ros.compiled.jit import inline
from spfnet_ros.compiled.scalars import LARGEST_EXPONENT, LN_2, ROUNDER
from spfnet_ros.compiled.vectors import Vector, maximum, minimum, power_of_two

_TANH_LIMIT = 6.2971  # where the fraction in `tanh` reaches 1


@inline
def limited(value: Vector, limit: float) -> Vector:
    return minimum(limit, maximum(-limit, value))


@inline
def exp(value: Vector) -> Vector:
    """A power of two, times the Taylor series of what is left. Right to 1e-5."""
    value = limited(value, LARGEST_EXPONENT)
    rounded = value * (1.0 / LN_2) + ROUNDER
    rest = value - (rounded - ROUNDER) * LN_2
    series = 1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * (1 / 120)))
    return (1.0 + rest * (1.0 + rest * series)) * power_of_two(rounded)


@inline
def tanh(value: Vector) -> Vector:
    """Lambert's continued fraction, cut after nine terms. Right to 1e-5."""
    value = limited(value, _TANH_LIMIT)
    square = value * value
    above = 34459425.0 + square * (4729725.0 + square * (135135.0 + square * (990.0 + square)))
    below = 945945.0 + square * (13860.0 + square * 45.0)
    return value * above / (34459425.0 + square * (16216200.0 + square * below))


@inline
def sigmoid(odds: Vector) -> Vector:
    return 0.5 + 0.5 * tanh(0.5 * odds)


@inline
def silu(value: Vector) -> Vector:
    half = 0.5 * value
    return half + half * tanh(half)
