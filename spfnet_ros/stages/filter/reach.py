"""How far an outline may move, and which surfaces lie that near."""

import math
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.stages.kernels.windows import Neighbours, Scale

# In sensor pixels. An outline that is two off has mixed pixels between it and the surface behind.
_GROWTH, _OUTLINE, _SEARCH = 2, 2.5, 3
MOST_SLACK = 0.02  # of a probe: among sixteen, the noisiest would let anything pass
_DIRECTIONS = [step for step in product((-1, 0, 1), repeat=2) if any(step)]

Radius = tuple[int, int]


class Reach(NamedTuple):
    """Distances in output pixels, along x and y."""

    flank: Radius  # from the middle of a sensor pixel to its side
    pixel: Radius
    outline: Radius  # the farthest that a surface may be brought
    growth: Radius  # the farthest that a thing may grow into a hole
    twice: Radius  # that growth
    search: Radius  # from a reading on a fat outline to the inside of its thing

    @classmethod
    def at(cls, scale: Scale) -> "Reach":
        flank_x, flank_y = (max(0, math.floor(ratio) - 1) // 2 for ratio in scale)

        def radius(sensor_pixels: float) -> Radius:
            x, y = (max(1, round(sensor_pixels * ratio)) for ratio in scale)
            return x, y

        return cls((flank_x, flank_y), *map(radius, (1, _OUTLINE, _GROWTH, 2 * _GROWTH, _SEARCH)))

    def probes(self) -> list[tuple[int, int]]:
        """Offsets in eight directions, at the outline's reach and half of it."""
        rings = [math.ceil(far / 2) for far in self.outline], self.outline
        return [(x * step_x, y * step_y) for step_x, step_y in rings for x, y in _DIRECTIONS]


class Nearby(NamedTuple):
    """The surfaces that a pixel's probes meet, as HxW planes of log depth."""

    nearest: Tensor  # +inf if there is none
    farthest: Tensor  # -inf if there is none
    offset: Tensor  # of the answer, behind the surface that it matches best and beyond its slack


def probe_surfaces(answer: Tensor, surface: Tensor, slack: Tensor, reach: Reach) -> Nearby:
    """All are HxW log depth, and `surface` is NaN where there is none."""
    depths = Neighbours(surface, max(reach.outline), math.nan)
    slacks = Neighbours(slack.clamp(max=MOST_SLACK), max(reach.outline), 0.0)
    nearest = least_miss = side = torch.full_like(answer, math.inf)
    farthest = -nearest
    for probe in reach.probes():
        depth = depths.at(*probe)
        nearest, farthest = nearest.fmin(depth), farthest.fmax(depth)
        difference = answer - depth
        miss = difference.abs() - slacks.at(*probe)
        side, least_miss = difference.where(miss < least_miss, side), least_miss.fmin(miss)
    return Nearby(nearest, farthest, least_miss.clamp(min=0).copysign(side))
