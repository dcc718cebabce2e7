"""1x1 convolutions, and the layers that are several of them on strided views.

Features are h x w x channels, and a layer's outputs are padded with zeros to whole vectors.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_chunks
from spfnet_ros.compiled.cache_hints import prefetch_rows
from spfnet_ros.compiled.jit import Floats1, Floats3, Strided3, kernel_without_arrays
from spfnet_ros.compiled.trunk.features import Features, in_vectors, padded
from spfnet_ros.compiled.trunk.products import BLOCK, multiply_block
from spfnet_ros.compiled.vector_math import silu
from spfnet_ros.compiled.vectors import LANES, load, store, whole_vectors


class Pointwise:
    def __init__(self, weight: Array, bias: Array | None = None, activates: bool = False) -> None:
        """`weight` is outputs x inputs."""
        self._weight, self._activates = in_vectors(weight), activates
        self._bias = padded(np.zeros(len(weight)) if bias is None else bias, 0)

    def __call__(self, source: Array, out: Array | None = None, plus: Array | None = None) -> Array:
        """`plus` is added before the activation, and may be `out`."""
        if out is None:
            out = np.empty((*source.shape[:2], len(self._bias)), np.float32)
        base = out if plus is None else plus
        _apply(source, self._weight, self._bias, base, plus is not None, self._activates, out)
        return out


class Halving:
    """A 3x3 convolution with a stride of 2. A row's three pixels are read as one long one."""

    def __init__(self, weight: Array, bias: Array, activates: bool = False) -> None:
        """`weight` is outputs x inputs x 3 x 3."""
        above, level, below = padded(weight, 1).transpose(2, 0, 3, 1).reshape(3, len(weight), -1)
        self._rows = Pointwise(above, bias), Pointwise(level), Pointwise(below, None, activates)

    def __call__(self, source: Features, out: Features, rows: slice) -> None:
        target, (down, across, within) = out.inner[rows], source.bordered.strides
        shape = *target.shape[:2], 3 * source.bordered.shape[2]
        for dy, layer in enumerate(self._rows):
            top = source.bordered[2 * rows.start + dy :]
            triples = as_strided(top, shape, (2 * down, 2 * across, within))
            layer(triples, target, target if dy else None)


class Doubling:
    """`blocks.enlarge`, of the channels of several sources in a row."""

    def __init__(self, weights: list[Array], bias: Array) -> None:
        """Each of `weights` is 4 outputs x the channels of one source."""

        def for_row(values: Array, dy: int) -> Array:
            by_pixel = padded(values.reshape(-1, 2, 2, *values.shape[1:]), 0)[:, dy].swapaxes(0, 1)
            return by_pixel.reshape(-1, *values.shape[1:])

        self._pair = 2 * whole_vectors(len(bias) // 4)
        self._rows = [
            [
                Pointwise(for_row(weight, dy), None if number else for_row(bias, dy))
                for number, weight in enumerate(weights)
            ]
            for dy in range(2)
        ]

    def __call__(self, sources: list[Array], plus: Array, out: Array) -> None:
        """`plus` and `out` have twice the rows and the columns of each source."""

        def enlarge(rows: slice) -> None:
            for dy, layers in enumerate(self._rows):
                base, target = (x[dy::2].reshape(len(x) // 2, -1, self._pair) for x in (plus, out))
                for layer, source in zip(layers, sources, strict=True):
                    layer(source[rows], target[rows], base[rows])
                    base = target

        in_chunks(enlarge, *sources[0].shape[:2])


@kernel_without_arrays
def _apply(
    source: Strided3,
    weight: Floats3,
    bias: Floats1,
    base: Strided3,
    has_base: bool,
    activates: bool,
    out: Strided3,
) -> None:
    height, width = out.shape[:2]
    for y in range(height):
        for first in range(0, width, BLOCK):
            prefetch_rows(source[y], first + BLOCK, BLOCK)
            prefetch_rows(out[y], first + BLOCK, BLOCK)
            for group in range(len(weight)):
                channel = LANES * group
                sums = multiply_block(source[y], first, weight[group])
                for offset in range(BLOCK):
                    x = first + offset
                    if x < width:
                        value = sums[offset] + load(bias, (channel,))
                        if has_base:
                            value += load(base, (y, x, channel))
                        store(out, (y, x, channel), value)
            if activates:
                for x in range(first, min(first + BLOCK, width)):
                    for channel in range(0, len(bias), LANES):
                        store(out, (y, x, channel), silu(load(out, (y, x, channel))))
