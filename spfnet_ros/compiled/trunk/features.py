"""How the trunk's features and weights lie in memory."""

import torch

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.vectors import LANES, whole_vectors

TILE = 4  # side of the square of outputs that a 3x3 convolution makes at once


class Features:
    """h x w x channels as `inner`, within zeros: a border of one, round whole tiles."""

    def __init__(self, height: int, width: int, channels: int) -> None:
        rows, columns = (extent + -extent % TILE + 2 for extent in (height, width))
        self.bordered = aligned_zeros(rows, columns, whole_vectors(channels))
        self.inner = self.bordered[1 : height + 1, 1 : width + 1]


def aligned_zeros(*shape: int) -> Array:
    """Torch starts an array on a cache line, so that no vector straddles two. NumPy does not."""
    return torch.zeros(shape, dtype=torch.float32, device="cpu").numpy()


def padded(values: Array, axis: int) -> Array:
    """A float32 copy, with zeros up to whole vectors along `axis`."""
    shape = list(values.shape)
    shape[axis] = whole_vectors(shape[axis])
    result = aligned_zeros(*shape)
    result[tuple(map(slice, values.shape))] = values
    return result


def in_vectors(weight: Array) -> Array:
    """From ... x outputs x inputs to ... x groups of outputs x inputs x LANES."""
    *others, _, inputs = weight.shape
    return padded(padded(weight, -2).reshape(*others, -1, LANES, inputs).swapaxes(-1, -2), -1)
