"""Drop lone, wild readings before the network spreads them."""

import math
from functools import reduce
from itertools import product

import torch
from torch import Tensor

from spfnet_ros.stages.filter.lines import LIKE_READINGS
from spfnet_ros.stages.kernels.masks import nan_outside
from spfnet_ros.stages.kernels.windows import Neighbours, ring_min

RATIO = 1.5  # beyond all its neighbours by this factor, a reading is a speckle
RATIO_ON_A_SURFACE = 1.1  # or by this one, if the neighbours are within it of each other
LEAST_NEIGHBOURS = 3


def remove_speckles(depth: Tensor, keeps_near_ones: bool) -> Tensor:
    offsets = [offset for offset in product((-1, 0, 1), repeat=2) if any(offset)]

    def ring(image: Tensor, outside: float) -> list[Tensor]:
        around = Neighbours(image.nan_to_num(outside), 1, outside)
        return [around.at(*offset) for offset in offsets]

    nearest = reduce(torch.minimum, ring(depth, math.inf))
    farthest = reduce(torch.maximum, ring(depth, 0.0))
    known = reduce(torch.add, ring((depth > 0).float(), 0.0))
    on_a_surface = farthest < nearest * RATIO_ON_A_SURFACE
    excess = depth / farthest
    if not keeps_near_ones:
        # A wire that the sensor hits only now and then has a like reading two pixels on.
        is_alone = ~((ring_min(depth) / depth - 1).abs_() < LIKE_READINGS)
        excess = torch.maximum(excess, nearest / depth * is_alone.float())
    is_wild = (excess > RATIO) | (on_a_surface & (excess > RATIO_ON_A_SURFACE))
    return nan_outside(depth, ~(is_wild & (known >= LEAST_NEIGHBOURS)))
