"""Tell small holes, which may be filled, from large ones, which stay unknown."""

import torch
from torch import Tensor

from spfnet_ros.windows import Neighbours

_DIRECTIONS = ((1, 0), (0, 1), (1, 1), (1, -1))


def small_holes(missing: Tensor, max_hole: int) -> Tensor:
    """Missing pixels that lie on no run of more than `max_hole`, along any axis or diagonal.

    A long, thin hole is not small: it may be a black pole that returned no light.
    """
    run = range(max_hole + 1)
    around = Neighbours(missing, max_hole, False)
    large = torch.zeros_like(missing)
    for dx, dy in _DIRECTIONS:
        starts = missing.clone()
        for step in run:
            starts &= around.at(step * dx, step * dy)
        run_starts = Neighbours(starts, max_hole, False)
        for step in run:
            large |= run_starts.at(-step * dx, -step * dy)
    return missing & ~large
