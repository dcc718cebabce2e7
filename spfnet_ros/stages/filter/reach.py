"""How far an outline may move, and which surfaces lie that near."""

import math
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.stages.kernels.windows import Neighbours, Scale

TOLERANCE = 0.006  # log depth that an answer may be off a surface, on top of the surface's slack

# In sensor pixels. An outline that is two off has mixed pixels between it and the surface behind.
_OUTLINE, _SEARCH = 2.5, 3
_MOST_SLACK = 0.02  # of a neighbour: among sixteen, the noisiest would let anything pass
_NO_SURFACE = 100.0  # log metres, far from any answer
_DIRECTIONS = [step for step in product((-1, 0, 1), repeat=2) if any(step)]

Radius = tuple[int, int]


class Reach(NamedTuple):
    """Distances in output pixels, along x and y."""

    scale: Scale
    half_pixel: Radius
    pixel: Radius
    outline: Radius  # the farthest that a surface may be brought
    twice: Radius
    search: Radius  # from a reading on a fat outline to the inside of its thing

    @classmethod
    def at(cls, scale: Scale) -> "Reach":
        half_x, half_y = (math.ceil((ratio - 1) / 2) for ratio in scale)

        def radius(sensor_pixels: float) -> Radius:
            x, y = (max(1, round(sensor_pixels * ratio)) for ratio in scale)
            return x, y

        return cls(scale, (half_x, half_y), *map(radius, (1, _OUTLINE, 2 * _OUTLINE, _SEARCH)))


def offset_from_a_surface(answer: Tensor, surface: Tensor, slack: Tensor, reach: Reach) -> Tensor:
    """Return how far `answer` lies behind the surface that it matches best, beyond its slack.

    The surfaces are one or two sensor pixels away, in eight directions. All depths are HxW log
    metres, and `surface` is NaN where there is none.
    """
    depths = Neighbours(surface.nan_to_num(_NO_SURFACE), max(reach.outline), _NO_SURFACE)
    slacks = Neighbours(slack.nan_to_num().clamp_(max=_MOST_SLACK), max(reach.outline), 0.0)
    least_miss, side = torch.full_like(answer, _NO_SURFACE), torch.zeros_like(answer)
    for step_x, step_y in {reach.outline, tuple(math.ceil(far / 2) for far in reach.outline)}:
        for x, y in _DIRECTIONS:
            offset = x * step_x, y * step_y
            difference = answer - depths.at(*offset)
            miss = difference.abs().sub_(slacks.at(*offset))
            is_better = (least_miss - miss).sign_().clamp_(min=0)  # as floats, which is faster
            side.lerp_(difference, is_better)
            torch.minimum(least_miss, miss, out=least_miss)
    return least_miss.clamp_(min=0).copysign_(side)
