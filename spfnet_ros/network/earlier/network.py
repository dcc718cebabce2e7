"""The real-time SPFNet-D of weight formats 1 and 2."""

from typing import Literal

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.blocks import Channels, Residual, activation, conv, enlarge
from spfnet_ros.network.cell_rows import CELL
from spfnet_ros.network.earlier import layer_head, step_head
from spfnet_ros.network.earlier.inputs import (
    COLOR_PLANES,
    DEPTH_PLANES,
    STEP_CELLS,
    STEP_DETAIL,
    STEP_PLANES,
    NetworkInput,
    prepare,
)
from spfnet_ros.network.earlier.stray import StrayEstimate
from spfnet_ros.network.model import (
    Choices,
    Descriptor,
    Encoded,
    Images,
    ModelInput,
    Prediction,
    Priors,
    Regression,
)
from spfnet_ros.network.spfnet_d.embedding import PriorEmbedding
from spfnet_ros.network.spfnet_d.propagation import PriorPropagation


class EarlierArchitecture(BaseModel):
    """Channel counts at 1/4, 1/8 and 1/16 of the output size, and of each prior."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: Literal["spfnet_d"] = Field(default="spfnet_d", exclude=True)  # a recipe may say it
    fine: Channels = 32
    middle: Channels = 48
    coarse: Channels = 64
    prior: Channels = 8
    stages: int = Field(default=3, ge=1, le=16)
    plain_stages: int = Field(default=0, ge=0, le=16)  # after those, without APP and OPE
    app_ope: bool = True  # False leaves each stage only its residual block
    coarse_priors: bool = False  # the priors, APP and OPE at 1/16 size: a quarter of their work
    head: Literal["step", "layers"] = "step"  # files of format 1 name none, and have the first


class RealTimeStage(nn.Module):
    def __init__(self, architecture: EarlierArchitecture, app_ope: bool) -> None:
        super().__init__()
        depth_channels, prior_channels = architecture.middle, architecture.prior
        self._app_ope, self._coarse_priors = app_ope, architecture.coarse_priors
        if self._app_ope:
            self.propagation = PriorPropagation(depth_channels, prior_channels)
            self.embedding = PriorEmbedding(depth_channels, prior_channels)
        self.refine = Residual(depth_channels)

    def forward(self, depth: Tensor, priors: Priors) -> tuple[Tensor, Priors]:
        if self._app_ope and self._coarse_priors:
            coarse = functional.avg_pool2d(depth, 2)
            embedded, priors = self._embed(coarse, priors)
            depth = depth + _doubled(embedded - coarse)
        elif self._app_ope:
            depth, priors = self._embed(depth, priors)
        return self.refine(depth), priors

    def _embed(self, depth: Tensor, priors: Priors) -> tuple[Tensor, Priors]:
        # With so few channels, plain float32 planes run twice as fast as the trunk's layout.
        with torch.autocast("cuda" if depth.is_cuda else "cpu", enabled=False):
            planar, *planar_priors = (x.float().contiguous() for x in (depth, *priors))
            planar, priors = self.embedding(
                planar, *self.propagation(planar, Priors(*planar_priors))
            )
        return planar.to(depth.dtype, memory_format=torch.channels_last), priors


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def _prior_encoder(inputs: int, outputs: int) -> nn.Sequential:
    """Colour features to a prior of half their size: the student side of equation 2."""
    hidden = 2 * outputs
    return nn.Sequential(
        conv(inputs, hidden, stride=2),
        activation(),
        conv(hidden, hidden),
        activation(),
        conv(hidden, outputs),
    )


class EarlierSpfnetD(nn.Module):
    descriptor = Descriptor("SPFNet-D", is_exportable=True)

    def __init__(self, architecture: EarlierArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        fine, middle, coarse = architecture.fine, architecture.middle, architecture.coarse
        prior, has_layers = architecture.prior, architecture.head == "layers"
        depth_planes = DEPTH_PLANES if has_layers else STEP_DETAIL * CELL**2 + STEP_CELLS
        self.color_stem = nn.Sequential(conv(COLOR_PLANES, fine, 1), activation())
        self.normal_encoder = _prior_encoder(fine, prior)
        self.semantic_encoder = _prior_encoder(fine, prior)
        self.rgb_encoder = conv(fine, prior, stride=2)
        self.depth_stem = nn.Sequential(
            conv(depth_planes + COLOR_PLANES, 2 * fine, 1),
            activation(),
            conv(2 * fine, fine, 1),
        )
        self.depth_shortcut = conv(depth_planes, fine, 1)  # undoing a blur is mostly linear
        self.depth_block = Residual(fine)
        self.reduce = conv(fine, middle, stride=2)
        self.context = nn.Sequential(
            conv(middle, coarse, stride=2),
            Residual(coarse),
            Residual(coarse),
            enlarge(coarse, middle),
        )
        self.stray = StrayEstimate(middle) if has_layers else None
        self.stages = nn.ModuleList(
            RealTimeStage(architecture, architecture.app_ope and number < architecture.stages)
            for number in range(architecture.stages + architecture.plain_stages)
        )
        self.enlarge = enlarge(middle + len(Priors._fields) * prior, fine)
        self.refine = Residual(fine)
        self.head_hidden = nn.Sequential(conv(2 * fine, 3 * fine, 1), activation())
        self.head = conv(3 * fine, layer_head.PLANES if has_layers else step_head.PLANES, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)  # training starts from plain interpolation

    def predict(self, inputs: ModelInput) -> Prediction:
        color, sensor = inputs.color.permute(2, 0, 1)[None], inputs.sensor[None, None]
        planes = prepare(color, sensor, inputs.scale)
        return self.decode(self.encode(planes).head, planes).prediction()

    @staticmethod
    def prepare(images: Images) -> NetworkInput:
        """One sample at a time, as their windows differ with their scales."""
        samples = (
            prepare(color[None], sensor[None], (scale[0].item(), scale[1].item()))
            for color, sensor, scale in zip(*images[:3], strict=True)
        )
        return NetworkInput(*map(torch.cat, zip(*samples, strict=True)))

    def decode(self, head: Tensor, planes: NetworkInput) -> Choices | Regression:
        if self.architecture.head == "layers":
            return layer_head.choices(head, planes)
        surfaces = planes.smooth, planes.near, planes.far
        return step_head.decode(head, planes.texture, *surfaces, planes.contrast)

    def encode(self, planes: NetworkInput) -> Encoded:
        color, depth = planes.for_trunk()
        if self.stray is None:
            depth = torch.cat([depth[:, planes] for planes in STEP_PLANES], 1)
        color, depth = (x.contiguous(memory_format=torch.channels_last) for x in (color, depth))
        texture = self.color_stem(color)
        if self.architecture.coarse_priors:
            texture = functional.avg_pool2d(texture, 2)
        priors = encoded = Priors(
            self.normal_encoder(texture), self.semantic_encoder(texture), self.rgb_encoder(texture)
        )
        detail = self.depth_block(
            self.depth_stem(torch.cat([depth, color], 1)) + self.depth_shortcut(depth)
        )
        depth = self.reduce(detail)
        depth = depth + self.context(depth)
        if self.stray is not None:
            depth = self.stray(depth)
        for stage in self.stages:
            depth, priors = stage(depth, priors)
        if self.architecture.coarse_priors:
            priors = Priors(*map(_doubled, priors))
        gathered = torch.cat([*priors, depth], 1).to(depth.dtype, memory_format=torch.channels_last)
        features = self.refine(detail + self.enlarge(gathered))  # equation 1
        head = self.head(self.head_hidden(torch.cat([features, detail], 1)))
        return Encoded(head.float().contiguous(), encoded)
