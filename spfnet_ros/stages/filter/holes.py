"""Tell small holes, which may be filled, from large ones, which stay unknown."""

from functools import reduce

import torch
from torch import Tensor

from spfnet_ros.stages.kernels.windows import Neighbours

Steps = list[tuple[int, int]]

_STRAIGHT: tuple[Steps, ...] = ([(1, 0)], [(0, 1)], [(1, 1)], [(1, -1)])
_WINDING: tuple[Steps, ...] = ([(1, -1), (1, 0), (1, 1)], [(-1, 1), (0, 1), (1, 1)])
WINDING_ALLOWANCE = 3  # scattered dropouts form short winding paths by chance


def small_holes(missing: Tensor, max_hole: int) -> Tensor:
    """Missing pixels on no straight run of over `max_hole`, and on no long line at another angle.

    A long, thin hole is not small: it may be a black pole that returned no light.
    """
    small = missing.clone()
    for paths, limit in ((_STRAIGHT, max_hole), (_WINDING, WINDING_ALLOWANCE * max_hole)):
        for steps in paths:
            ahead = _path_length(missing, steps, limit)
            behind = _path_length(missing, [(-dx, -dy) for dx, dy in steps], limit)
            small &= ahead + behind <= limit + 1
    return small


def _path_length(missing: Tensor, steps: Steps, limit: int) -> Tensor:
    """Pixels on the longest path of `steps` through the hole from each pixel, up to `limit` + 1."""
    length = inside = missing.byte()
    for _ in range(limit):
        around = Neighbours(length, 1, 0)
        length = (reduce(torch.maximum, (around.at(*step) for step in steps)) + 1) * inside
    return length
