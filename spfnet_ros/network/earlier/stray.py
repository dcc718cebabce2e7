"""How far this sensor's outlines stray from the colour's, judged over the whole frame.

One edge cannot tell whether to trust a mixed reading or the colour beside it. All edges can.
"""

import torch
from torch import Tensor, nn

from spfnet_ros.network.blocks import activation, conv

USUAL = 0.55  # the answer for a frame without edges
USUAL_WEIGHT = 4.0  # in cells of full weight
LARGEST = 1.2  # the estimate is cut off there
WEIGHT_GAIN, WEIGHT_BIAS, EFFECT_GAIN = 4.0, -2.0, 3.0  # part of the weight format
_HIDDEN = 16


class StrayEstimate(nn.Module):
    """Stray is the square root of the outlines' RMS displacement in sensor pixels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.votes = nn.Sequential(conv(channels, _HIDDEN, 1), activation(), conv(_HIDDEN, 2, 1))
        self.effect = conv(1, 2 * channels, 1)
        for parameter in self.effect.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        """The features, adjusted to the stray."""
        vote, weight = self.votes(features).float().split(1, 1)
        weight = torch.sigmoid(WEIGHT_GAIN * weight + WEIGHT_BIAS)
        total, count = (x.sum((2, 3), keepdim=True) for x in (vote * weight, weight))
        stray = (USUAL + total / (count + USUAL_WEIGHT)).clamp(0, LARGEST)
        gain, shift = self.effect((EFFECT_GAIN * (stray - USUAL)).to(features.dtype)).chunk(2, 1)
        return torch.addcmul(shift, features, 1 + gain)
