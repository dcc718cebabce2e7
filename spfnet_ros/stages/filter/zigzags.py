"""Find where the readings zigzag by several percent, as a raw sensor's do along edges.

No single reading shows a surface there. An edge does not zigzag, and a pole only toward the sensor.
"""

import math

import torch
from torch import Tensor

from spfnet_ros.stages.kernels.windows import Neighbours, box_blur

WINDOW = 11  # sensor pixels
LARGEST_TURN = 0.05  # log depth. No turn counts for more, so a few real things cannot add up.
LEAST_MEAN_TURN = 0.006  # log depth, which white noise of about 1.3 % reaches


def find_zigzags(log_depth: Tensor) -> Tensor:
    """HxW bool: many readings round here are nearer than both neighbours, and many farther."""
    around = Neighbours(log_depth, 1, math.nan)
    turns = []
    for dx, dy in ((1, 0), (0, 1)):
        before, after = around.at(-dx, -dy), around.at(dx, dy)
        peak, pit = (
            torch.minimum(before, after) - log_depth,
            log_depth - torch.maximum(before, after),
        )
        turns.append(torch.stack([peak, pit]).nan_to_num().clamp(0, LARGEST_TURN))
    return box_blur((turns[0] + turns[1])[None], (WINDOW, WINDOW))[0].amin(0) > LEAST_MEAN_TURN
