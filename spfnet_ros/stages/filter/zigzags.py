"""Find where the readings zigzag by several percent, as a raw sensor's do along edges.

No single reading shows a surface there. An edge does not zigzag, and a pole only toward the sensor.
"""

import math

import torch
from torch import Tensor

from spfnet_ros.stages.kernels.windows import Neighbours, box_blur

WINDOW = 11  # sensor pixels
LARGEST_TURN = 0.05  # log depth. No turn counts for more, so a few real things cannot add up.
HIGHEST_ZIGZAG = 0.25  # log depth. Anything higher is a real thing, such as a fence or a leaf.
LEAST_MEAN_TURN = 0.006  # log depth, which white noise of about 1.3 % reaches


def find_zigzags(log_depth: Tensor) -> Tensor:
    """HxW bool: many readings round here are nearer than both neighbours, and many farther."""
    around = Neighbours(log_depth, 1, math.nan)
    by_axis = []
    for dx, dy in ((1, 0), (0, 1)):
        before, after = around.at(-dx, -dy) - log_depth, around.at(dx, dy) - log_depth
        turns = torch.stack([torch.minimum(before, after), -torch.maximum(before, after)])
        by_axis.append(turns.where(turns < HIGHEST_ZIGZAG, 0).clamp(0, LARGEST_TURN))
    peaks, pits = box_blur((by_axis[0] + by_axis[1])[None], (WINDOW, WINDOW))[0]
    return torch.minimum(peaks, pits) > LEAST_MEAN_TURN
