"""Guess depth wherever there is none, by spreading what is known along like colours."""

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import Color, Depth
from spfnet_ros.network.tensor_ops import Neighbours, block_mean, is_known

_COLOR_DEVIATION = 6.0  # 8-bit levels between neighbours
_LEAST_WEIGHT = 0.001  # so that a thing with no reading takes its surroundings' depth
_SWEEPS = 8  # at full size; each coarser level has twice as many, up to the next
_MOST_SWEEPS = 32
_SIDES = (1, 0), (-1, 0), (0, 1), (0, -1)


def complete(depth: Depth, color: Color) -> Depth:
    """A guess in metres for every pixel, unless all is NaN. Planes are flat in inverse depth."""
    guide = torch.from_numpy(color).permute(2, 0, 1)[None].float()
    return 1 / _spread(1 / torch.from_numpy(depth)[None, None], guide, _SWEEPS)[0, 0].numpy()


def _spread(image: Tensor, guide: Tensor, sweeps: int) -> Tensor:
    """From coarse to fine, until each unknown pixel is near the weighted mean of its neighbours."""
    height, width = image.shape[2:]
    if height == width == 1:
        return image
    known = is_known(image)
    planes = torch.cat([image.nan_to_num(0.0), known.float(), guide], 1)
    halved = block_mean(functional.pad(planes, (0, width % 2, 0, height % 2), "replicate"), 2)
    total, share, coarse_guide = halved.split([1, 1, 3], 1)
    coarse = _spread(total / share, coarse_guide, min(2 * sweeps, _MOST_SWEEPS))
    guess = functional.interpolate(coarse, scale_factor=2.0, mode="bilinear")[..., :height, :width]

    colors = Neighbours(guide, 1, torch.nan)
    gaps = torch.cat([(colors.at(*side) - guide).square().mean(1, True) for side in _SIDES], 1)
    weights = (
        (-gaps / (2 * _COLOR_DEVIATION**2)).clamp(min=-20).exp() + _LEAST_WEIGHT
    ).nan_to_num()
    weights /= weights.sum(1, True)
    guess = torch.where(known, image, guess)
    for _ in range(sweeps):
        around, mean = Neighbours(guess, 1, 0.0), torch.zeros_like(guess)
        for side, weight in zip(_SIDES, weights.split(1, 1), strict=True):
            mean.addcmul_(around.at(*side), weight)
        guess = torch.where(known, image, (mean + guess) / 2)  # undamped, a chequer would stay
    return guess
