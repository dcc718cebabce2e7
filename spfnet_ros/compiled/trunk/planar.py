"""The kernels of APP and OPE. With so few channels, a vector holds neighbouring pixels instead.

Planes are rows x channels x columns. They have a row of zeros above and below, and `LANES` columns
of zeros on the left. On the right they run on to a whole vector, and one more.
A `weight` is outputs x inputs, with the bias as its last column. `work` is scratch: 2 x n x LANES.
"""

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.cache_hints import fetch_rows
from spfnet_ros.compiled.jit import (
    Floats,
    Floats1,
    Floats3,
    Strided3,
    inline,
    kernel_without_arrays,
)
from spfnet_ros.compiled.trunk.products import BLOCK, multiply_block
from spfnet_ros.compiled.vector_math import tanh
from spfnet_ros.compiled.vectors import (
    LANES,
    Vector,
    absolute,
    load,
    maximum,
    sqrt,
    store,
    zeros,
)
from spfnet_ros.network.spfnet_d.propagation import ENERGY_FLOOR

PRIORS = 3
ENERGIES = 2 * PRIORS + 1  # each prior with depth, each with itself, and depth with itself


@inline
def _rows(planes: Array) -> range:
    return range(1, len(planes) - 1)


@inline
def _columns(planes: Array) -> range:
    return range(LANES, planes.shape[2] - LANES, LANES)


@inline
def _fetch_next_row(first: Array, second: Array, out: Array, y: int) -> None:
    for planes in (first, second, out):
        fetch_rows(planes[y + 1], 0, planes.shape[1])


@inline
def _layer(weight: Array, work: Array) -> None:
    """From the inputs in `work[0]` to the outputs in `work[1]`."""
    inputs = weight.shape[1]
    store(work, (0, inputs - 1, 0), zeros() + 1.0)
    for first in range(0, len(weight), BLOCK):
        sums = multiply_block(weight, first, work[0, :inputs])
        for offset in range(BLOCK):
            store(work, (1, first + offset, 0), sums[offset])


@inline
def _join(first: Array, second: Array, y: int, x: int, work: Array) -> None:
    for channel in range(first.shape[1]):
        store(work, (0, channel, 0), load(first, (y, channel, x)))
    for channel in range(second.shape[1]):
        store(work, (0, first.shape[1] + channel, 0), load(second, (y, channel, x)))


@inline
def _patch_mean(planes: Array, y: int, channel: int, x: int) -> Vector:
    total = zeros()
    for row in range(y - 1, y + 2):
        sides = load(planes, (row, channel, x - 1)) + load(planes, (row, channel, x + 1))
        total += sides + load(planes, (row, channel, x))
    return total * (1 / 9)


@kernel_without_arrays
def copy_in(features: Strided3, planes: Strided3) -> None:
    """From h x w x channels."""
    for y in range(len(features)):
        for channel in range(planes.shape[1]):
            for x in range(features.shape[1]):
                planes[y + 1, channel, LANES + x] = features[y, x, channel]


@kernel_without_arrays
def find_energies(depth: Strided3, priors: Strided3, energies: Strided3) -> None:
    count = depth.shape[1]
    for y in _rows(depth):
        for x in _columns(depth):
            for prior in range(PRIORS):
                inner = of_prior = of_depth = zeros()
                for channel in range(count):
                    own = load(priors, (y, prior * count + channel, x))
                    other = load(depth, (y, channel, x))
                    inner += own * other
                    of_prior += own * own
                    of_depth += other * other
                store(energies, (y, prior, x), inner)
                store(energies, (y, PRIORS + prior, x), of_prior)
                store(energies, (y, 2 * PRIORS, x), of_depth)


@kernel_without_arrays
def weigh(
    energies: Strided3, gammas: Floats1, priors: Strided3, weights: Strided3, weighted: Strided3
) -> None:
    """Equals `similarity_weights`, and the product of each prior with its weight."""
    count = priors.shape[1] // PRIORS
    for y in _rows(priors):
        for x in _columns(priors):
            of_depth, by_the_others = _patch_mean(energies, y, 2 * PRIORS, x), zeros()
            for prior in range(PRIORS):
                product = _patch_mean(energies, y, PRIORS + prior, x) * of_depth
                weight = _patch_mean(energies, y, prior, x) / sqrt(product + ENERGY_FLOOR)
                if prior < len(gammas):
                    by_the_others += gammas[prior] * weight
                else:
                    weight += by_the_others
                store(weights, (y, prior, x), weight)
                for channel in range(prior * count, (prior + 1) * count):
                    store(weighted, (y, channel, x), weight * load(priors, (y, channel, x)))


@kernel_without_arrays
def enhance(
    prior: Strided3, weighted: Strided3, weight: Floats, work: Floats3, out: Strided3
) -> None:
    """`prior` plus a 3x3 convolution of `weighted`."""
    for y in _rows(prior):
        _fetch_next_row(weighted, prior, out, y)
        for x in _columns(prior):
            for channel in range(prior.shape[1]):
                for tap in range(9):
                    value = load(weighted, (y + tap // 3 - 1, channel, x + tap % 3 - 1))
                    store(work, (0, 9 * channel + tap, 0), value)
            _layer(weight, work)
            for channel in range(prior.shape[1]):
                change = load(work, (1, channel, 0))
                store(out, (y, channel, x), load(prior, (y, channel, x)) + change)


@kernel_without_arrays
def guided_filter(
    features: Strided3,
    guide: Strided3,
    similarity: Strided3,
    weight: Floats,
    divisor: float,
    work: Floats3,
    out: Strided3,
) -> None:
    """Equals `filter_per_pixel`, with the kernels of a `KernelGenerator`."""
    for y in _rows(features):
        _fetch_next_row(features, guide, out, y)
        for x in _columns(features):
            _join(guide, similarity, y, x, work)
            _layer(weight, work)
            size = zeros()
            for tap in range(9):
                share = tanh(load(work, (1, tap, 0))) * (1.0 / divisor)
                size += absolute(share)
                store(work, (1, tap, 0), share)
            factor = 1.0 / maximum(1.0, size)
            for channel in range(features.shape[1]):
                total = zeros()
                for tap in range(9):
                    neighbour = load(features, (y + tap // 3 - 1, channel, x + tap % 3 - 1))
                    total += neighbour * load(work, (1, tap, 0))
                store(out, (y, channel, x), load(features, (y, channel, x)) + total * factor)


@kernel_without_arrays
def merge(first: Strided3, second: Strided3, weight: Floats, work: Floats3, out: Strided3) -> None:
    """A 1x1 convolution of both."""
    for y in _rows(first):
        _fetch_next_row(first, second, out, y)
        for x in _columns(first):
            _join(first, second, y, x, work)
            _layer(weight, work)
            for channel in range(out.shape[1]):
                store(out, (y, channel, x), load(work, (1, channel, 0)))
