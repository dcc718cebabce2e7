"""How far the network may refine a smooth surface: as far as its noise goes, whatever its slope."""

import torch
from torch import Tensor

from spfnet_ros.stages.kernels.masks import as_float, less
from spfnet_ros.stages.kernels.windows import Neighbours, box_blur

_LEAST = 0.001  # log depth, on a surface without noise
_BENDS = 2.0  # the mean bend is twice the noise's standard deviation, so this allows four of those
_LARGEST_BEND = 0.2  # log depth. A larger one is an edge.


def find_leeway(surface: Tensor, is_inside: Tensor) -> Tensor:
    """Both are HxW at the sensor's size. `surface` is in metres, and the result in log depth."""
    level = surface.nan_to_num(1.0).log_()
    around = Neighbours(level, 1, 0.0)
    across, down = (
        (around.at(x, y) + around.at(-x, -y) - 2 * level).abs_() for x, y in ((1, 0), (0, 1))
    )
    bend = (across + down) / 2
    counts = as_float(is_inside & less(bend, _LARGEST_BEND))
    total, count = box_blur(torch.stack([bend * counts, counts])[None], (5, 5))[0]
    return _LEAST + _BENDS * total / count.clamp_(min=1e-3)
