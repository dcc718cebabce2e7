"""Modulated deformable convolution (Zhu et al., CVPR 2019), from torch's own operations."""

import torch
from torch import Tensor
from torch.nn import functional


def deformable_conv(features: Tensor, offsets: Tensor, gains: Tensor, kernel: Tensor) -> Tensor:
    """A 3x3 convolution of 1xCxHxW features, each of whose taps has moved and has a gain.

    `offsets` is 1x18xHxW pixels, y then x for each tap; `gains` is 1x9xHxW.
    """
    height, width = features.shape[2:]
    rows, columns, steps = (torch.arange(n, device=features.device) for n in (height, width, 3))
    total = features.new_zeros(1, len(kernel), height, width)
    # Three taps at a time: a CPU samples each image of a batch on one thread, and nine fill memory.
    for row, moves in enumerate(offsets[0].unflatten(0, (3, 3, 2))):
        y = moves[:, 0] + (rows[:, None] + row - 1)
        x = moves[:, 1] + (columns + steps[:, None, None] - 1)
        grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], 3)
        taps = functional.grid_sample(features.expand(3, -1, -1, -1), grid, align_corners=False)
        taps *= gains[0, 3 * row : 3 * row + 3, None]
        weights = kernel[:, :, row].transpose(1, 2).flatten(1)
        total += (weights @ taps.reshape(-1, height * width)).view_as(total)
    return total
