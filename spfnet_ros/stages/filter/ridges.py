"""Find thin, near things, such as poles and chair legs, by their contrast with what lies behind.

They are too narrow to show a surface: noise, a dropout or a mixed flank is half of what the sensor
saw of them.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.kernels.windows import Neighbours, window_max, window_min

CREST_SHARE = 0.25  # the crest is this near the top, as a share of the ridge's height
CREST_LIMIT = 0.15  # and in log depth
SKY_HEIGHT = 1.0  # in log depth; stands for anything higher, such as a ridge against a hole
SECOND_PIXEL = 0.6  # a neighbour with this share of the height makes a ridge two pixels wide


class Ridges(NamedTuple):
    raised: Tensor  # HxW bool: in front of what lies round it
    crest: Tensor  # HxW bool: near the top of a ridge that is at least two pixels wide
    top: Tensor  # HxW metres: the nearest reading within a pixel


def find_ridges(depth: Tensor, large_holes: Tensor, margin: Tensor, radius: int) -> Ridges:
    """Ridges are up to 2 `radius` pixels wide. They rise by over `margin`, in log depth."""
    log_depth = torch.where(~large_holes, depth.log(), math.inf)
    # A closing wipes out the near things that its window does not fit in.
    behind = window_min(window_max(log_depth, (radius, radius)), (radius, radius))
    top = window_min(log_depth, (1, 1))
    height = (behind - log_depth).clamp(max=SKY_HEIGHT)
    raised = height > margin

    crest = raised & (log_depth - top < (CREST_SHARE * height).clamp_(max=CREST_LIMIT))
    base, second_pixel = height + log_depth, SECOND_PIXEL * height
    around = Neighbours(log_depth, 1, math.inf)
    for dx, dy in ((1, 0), (0, 1)):
        # A dropout beside the crest may have hidden its second pixel.
        before, after = (
            (base - around.at(side * dx, side * dy)).nan_to_num_(math.inf) for side in (-1, 1)
        )
        is_flanked = torch.minimum(before, after) > JUMP
        crest &= is_flanked | (torch.maximum(before, after) > second_pixel)
    return Ridges(raised, crest, window_min(depth, (1, 1)))
