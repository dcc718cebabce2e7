"""How far the network may refine a smooth surface: as far as its noise goes, whatever its slope."""

import torch
from torch import Tensor

from spfnet_ros.stages.kernels.windows import Neighbours, box_blur

LEAST_LEEWAY = 0.001  # log depth, on a surface without noise
BENDS = 2.0  # the mean bend is twice the noise's standard deviation, so this allows four of those
LARGEST_BEND = 0.2  # log depth. A larger one is an edge.


def find_leeway(surface: Tensor, is_inside: Tensor) -> Tensor:
    """Both are HxW at the sensor's size. `surface` is in metres, and the result in log depth."""
    level = surface.log()
    around = Neighbours(level, 1, 0.0)
    across, down = (
        (around.at(x, y) + around.at(-x, -y) - 2 * level).abs_() for x, y in ((1, 0), (0, 1))
    )
    bend = (across + down) / 2
    counts = (is_inside & (bend < LARGEST_BEND)).float()
    total, count = box_blur(torch.stack([bend.nan_to_num() * counts, counts])[None], (5, 5))[0]
    return LEAST_LEEWAY + BENDS * total / count.clamp_(min=1e-3)
