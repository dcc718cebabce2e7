"""SPFNet-D (Wang et al., IJCV 2026), sized for real time: no convolution runs at full size."""

from typing import Annotated, NamedTuple

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.blocks import Residual, activation, conv, enlarge
from spfnet_ros.network.embedding import PriorEmbedding
from spfnet_ros.network.inputs import CELL, COLOR_PLANES, DEPTH_PLANES, NetworkInput
from spfnet_ros.network.propagation import PriorPropagation, Priors

CONFIDENCE_TOLERANCE = 0.02  # confidence is the chance of being within this share of the truth

_Channels = Annotated[int, Field(ge=1, le=512)]


class Architecture(BaseModel):
    """Channel counts at 1/4, 1/8 and 1/16 of the output size, and of each prior."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    fine: _Channels = 32
    middle: _Channels = 48
    coarse: _Channels = 64
    prior: _Channels = 8
    stages: int = Field(default=3, ge=1, le=16)


class Prediction(NamedTuple):
    log_depth: Tensor  # Nx1xHxW, log metres
    log_error: Tensor  # Nx1xHxW, log of the expected absolute error of log_depth

    def confidence(self) -> Tensor:
        """The chance of an error within CONFIDENCE_TOLERANCE, if errors follow Laplace's law."""
        return 1 - torch.exp(-CONFIDENCE_TOLERANCE * torch.exp(-self.log_error))


class Stage(nn.Module):
    def __init__(self, depth_channels: int, prior_channels: int) -> None:
        super().__init__()
        self.propagation = PriorPropagation(depth_channels, prior_channels)
        self.embedding = PriorEmbedding(depth_channels, prior_channels)
        self.refine = Residual(depth_channels)

    def forward(self, depth: Tensor, priors: Priors) -> tuple[Tensor, Priors]:
        depth, priors = self.embedding(depth, *self.propagation(depth, priors))
        return self.refine(depth), priors


def _prior_encoder(inputs: int, outputs: int) -> nn.Sequential:
    """Colour features at 1/4 size to a prior at 1/8: the student side of equation 2."""
    hidden = 2 * outputs
    return nn.Sequential(
        conv(inputs, hidden, stride=2),
        activation(),
        conv(hidden, hidden),
        activation(),
        conv(hidden, outputs),
    )


class SpfnetD(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        fine, middle, coarse = architecture.fine, architecture.middle, architecture.coarse
        prior = architecture.prior
        self.color_stem = nn.Sequential(conv(COLOR_PLANES, fine, 1), activation())
        self.normal_encoder = _prior_encoder(fine, prior)
        self.semantic_encoder = _prior_encoder(fine, prior)
        self.rgb_encoder = conv(fine, prior, stride=2)
        self.depth_stem = nn.Sequential(
            conv(DEPTH_PLANES + COLOR_PLANES, 2 * fine, 1),
            activation(),
            conv(2 * fine, fine, 1),
            Residual(fine),
        )
        self.reduce = conv(fine, middle, stride=2)
        self.context = nn.Sequential(
            conv(middle, coarse, stride=2),
            Residual(coarse),
            Residual(coarse),
            enlarge(coarse, middle),
        )
        self.stages = nn.ModuleList(Stage(middle, prior) for _ in range(architecture.stages))
        self.enlarge = enlarge(middle + len(Priors._fields) * prior, fine)
        self.refine = Residual(fine)
        self.head_hidden = nn.Sequential(conv(2 * fine, 3 * fine, 1), activation())
        self.head = conv(3 * fine, 4 * CELL**2, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)  # training starts from plain interpolation

    def forward(self, planes: NetworkInput) -> Prediction:
        color = self.color_stem(planes.color)
        priors = Priors(
            self.normal_encoder(color), self.semantic_encoder(color), self.rgb_encoder(color)
        )
        detail = self.depth_stem(torch.cat([planes.depth, planes.color], 1))
        depth = self.reduce(detail)
        depth = depth + self.context(depth)
        for stage in self.stages:
            depth, priors = stage(depth, priors)
        features = self.refine(detail + self.enlarge(torch.cat([*priors, depth], 1)))  # equation 1
        hidden = self.head_hidden(torch.cat([features, detail], 1))
        return _decode(self.head(hidden).float().contiguous(), planes)


def _decode(head: Tensor, planes: NetworkInput) -> Prediction:
    """Correct the interpolated depth, or at an edge choose the near or the far surface.

    A choice that saturates lands on a surface; a regressed step leaves points between the two.
    """
    correction, side, edge, error = functional.pixel_shuffle(head, CELL).split(1, 1)
    surface = torch.lerp(planes.near, planes.far, torch.sigmoid(4 * side))
    corrected = planes.smooth + correction * planes.contrast
    log_depth = torch.lerp(corrected, surface, torch.sigmoid(4 * edge - 2))
    return Prediction(log_depth, planes.contrast.log() + 2 * error - 1.5)
