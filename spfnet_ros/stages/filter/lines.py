"""Find things that are one sensor pixel wide, or narrower: wires, table edges and fences.

Such a reading is joined to no surface, and may be a blend of the thing and its background. It is
kept all the same, since a point that is somewhat too far is better than none.
"""

import math
from functools import reduce
from itertools import product
from operator import or_

import torch
from torch import Tensor

from spfnet_ros.stages.filter.links import JUMP, Axis
from spfnet_ros.stages.kernels.masks import is_known, nan_outside
from spfnet_ros.stages.kernels.windows import Neighbours, ring_min, window_min

LIKE_READINGS = 0.05  # share of depth within which two readings across a gap belong together

_REACH = 3  # sensor pixels to look across a hole
_AROUND = [step for step in product((-1, 0, 1), repeat=2) if any(step)]


def find_lines(
    log_depth: Tensor, large_holes: Tensor, solid: Tensor, margin: Tensor, trusts_lone: bool
) -> Tensor:
    """Mark readings that are nearer than both sides, along rows or along columns.

    `margin` is the step in log depth that noise cannot explain, and `solid` marks wider surfaces.
    """
    readings = Neighbours(log_depth, _REACH, math.nan)
    # A large hole, and whatever lies outside the image, may be open space: +inf. A dropout shows no
    # background at all: -inf.
    behind = torch.where(~large_holes, log_depth, math.inf).nan_to_num_(-math.inf, math.inf)
    backgrounds = Neighbours(behind, 2, math.inf)
    clearly_behind, clearly_in_front = log_depth + margin, log_depth - JUMP

    def falls_away(dx: int, dy: int) -> Tensor:
        background = torch.maximum(backgrounds.at(dx, dy), backgrounds.at(2 * dx, 2 * dy))
        is_blocked = _first_reading(readings, (dx, dy)) < clearly_in_front
        return (background > clearly_behind) & ~is_blocked

    lines = (falls_away(1, 0) & falls_away(-1, 0)) | (falls_away(0, 1) & falls_away(0, -1))
    if trusts_lone:
        return lines
    # A mixed pixel that juts out from a nearer surface is part of that one's edge.
    lines &= ~(window_min(nan_outside(log_depth, solid), (1, 1)) < clearly_in_front)
    # A line goes on in the next pixel, or in the one after. A speckle does not.
    around = Neighbours(lines, 1, False)
    goes_on = reduce(or_, (around.at(*step) for step in _AROUND))
    resumes = (ring_min(nan_outside(log_depth, lines)) - log_depth).abs_() < LIKE_READINGS
    return lines & (goes_on | resumes)


def _first_reading(readings: Neighbours, direction: Axis) -> Tensor:
    """Return the nearest known value within `_REACH` steps in one direction, or NaN."""
    *nearer, first = (readings.at(n * direction[0], n * direction[1]) for n in range(1, _REACH + 1))
    for reading in reversed(nearer):
        first = torch.where(is_known(reading), reading, first)
    return first
