"""How far this sensor's outlines stray from the colour's, judged over the whole frame.

One edge cannot tell whether to trust a mixed reading or the colour beside it. All edges can.
"""

import torch
from torch import Tensor, nn

from spfnet_ros.network.blocks import activation, conv

_USUAL = 0.55  # the answer for a frame without edges
_USUAL_WEIGHT = 4.0  # in cells of full weight
_HIDDEN = 16


class StrayEstimate(nn.Module):
    """Stray is the square root of the outlines' RMS displacement in sensor pixels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.votes = nn.Sequential(conv(channels, _HIDDEN, 1), activation(), conv(_HIDDEN, 2, 1))
        self.effect = conv(1, 2 * channels, 1)
        for parameter in self.effect.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor, told: Tensor | None) -> tuple[Tensor, Tensor]:
        """The features adjusted to the stray, and its Nx1x1x1 estimate.

        Training tells the true stray, or NaN: a crop has too few edges for a good estimate.
        """
        vote, weight = self.votes(features).float().split(1, 1)
        weight = torch.sigmoid(4 * weight - 2)
        total, count = (x.sum((2, 3), keepdim=True) for x in (vote * weight, weight))
        estimate = _USUAL + total / (count + _USUAL_WEIGHT)
        stray = estimate.detach().clamp(0, 1.2)
        if told is not None:
            stray = torch.where(told.isnan(), stray, told)
        gain, shift = self.effect((3 * (stray - _USUAL)).to(features.dtype)).chunk(2, 1)
        return torch.addcmul(shift, features, 1 + gain), estimate
