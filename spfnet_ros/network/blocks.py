"""Convolution blocks shared by the parts of the network."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from spfnet_ros.arrays import Array

Channels = Annotated[int, Field(ge=1, le=512)]

BRANCH_WEIGHT = 0.25  # at full weight, training finds it easiest to silence the deep branches


def activation() -> nn.SiLU:
    """Not a plain ReLU: Muon's large steps leave most of those dead."""
    return nn.SiLU()


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2)


def fixed_conv(features: Tensor, weights: Array) -> Tensor:
    kernel = torch.from_numpy(weights.astype("float32"))
    return nn.functional.conv2d(features, kernel, padding=weights.shape[-1] // 2)


def enlarge(inputs: int, outputs: int) -> nn.Sequential:
    """Double the resolution: a 2x2 transposed convolution, in the form that CPUs run faster."""
    return nn.Sequential(conv(inputs, 4 * outputs, 1), nn.PixelShuffle(2))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(channels, channels), activation(), conv(channels, channels))

    def forward(self, features: Tensor) -> Tensor:
        return features.add(self.body(features), alpha=BRANCH_WEIGHT)
