"""Residual blocks with channel attention (Zhang et al., ECCV 2018), and learned resizing."""

import math

from torch import Tensor, nn

from spfnet_ros.network.blocks import conv

SLOPE = 0.2  # of the leaky ReLUs


class AttentionBlock(nn.Module):
    def __init__(self, channels: int, reduction: int, slope: float = SLOPE) -> None:
        super().__init__()
        hidden = channels // reduction
        self.body = nn.Sequential(
            conv(channels, channels), nn.LeakyReLU(slope, inplace=True), conv(channels, channels)
        )
        self.gate = nn.Sequential(
            conv(channels, hidden, 1), nn.ReLU(), conv(hidden, channels, 1), nn.Sigmoid()
        )

    def forward(self, features: Tensor) -> Tensor:
        change = self.body(features)
        return features.addcmul(change, self.gate(change.mean((2, 3), keepdim=True)))


class Group(nn.Module):
    def __init__(self, channels: int, reduction: int, blocks: int) -> None:
        super().__init__()
        layers = [AttentionBlock(channels, reduction) for _ in range(blocks)]
        self.body = nn.Sequential(*layers, conv(channels, channels))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


def stem(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs), nn.LeakyReLU(SLOPE, inplace=True))


def reduction_by(factor: int, channels: int) -> nn.Sequential:
    return _steps([nn.Conv2d(channels, channels, 3, 2, 1, bias=False) for _ in _doublings(factor)])


def enlargement_by(factor: int, channels: int) -> nn.Sequential:
    return _steps([nn.ConvTranspose2d(channels, channels, 2, 2) for _ in _doublings(factor)])


def _doublings(factor: int) -> range:
    return range(round(math.log2(factor)))


def _steps(layers: list[nn.Module]) -> nn.Sequential:
    return nn.Sequential(*(nn.Sequential(layer, nn.PReLU()) for layer in layers))
