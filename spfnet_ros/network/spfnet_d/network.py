"""SPFNet-D (Wang et al., IJCV 2026), sized for real time: no convolution runs at full size."""

from typing import Annotated, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.blocks import Residual, activation, conv, enlarge
from spfnet_ros.network.inputs import CELL, COLOR_PLANES, DEPTH_PLANES, NetworkInput, channel_dot
from spfnet_ros.network.model import Descriptor, ModelInput, Prediction
from spfnet_ros.network.spfnet_d.embedding import PriorEmbedding
from spfnet_ros.network.spfnet_d.propagation import PriorPropagation, Priors

PRIOR_STRIDE = 8  # output pixels for each of a distilled prior's

_PIXEL_OUTPUTS, _CELL_OUTPUTS = 4, 4  # see decode
HEAD_PLANES = _PIXEL_OUTPUTS * CELL**2 + _CELL_OUTPUTS

# `decode` scales and shifts the head's values by these. They are part of the weight format: with
# other numbers, every stored file would give another answer.
_SIDE_GAIN, _COLOR_GAIN = 4, 2  # logit of the far surface, per unit of `side` and of colour match
_EDGE_GAIN, _EDGE_BIAS = 4, -2  # logit of taking a surface in place of the interpolation
_ERROR_GAIN, _DOUBT_GAIN, _ERROR_BIAS = 2, 8, -1.5  # log error, relative to the local contrast

_Channels = Annotated[int, Field(ge=1, le=512)]


class Architecture(BaseModel):
    """Channel counts at 1/4, 1/8 and 1/16 of the output size, and of each prior."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: Literal["spfnet_d"] = Field(default="spfnet_d", exclude=True)  # a recipe may say it
    fine: _Channels = 32
    middle: _Channels = 48
    coarse: _Channels = 64
    prior: _Channels = 8
    stages: int = Field(default=3, ge=1, le=16)
    app_ope: bool = True  # False leaves each stage only its residual block


class RealTimeStage(nn.Module):
    def __init__(self, depth_channels: int, prior_channels: int, app_ope: bool) -> None:
        super().__init__()
        self._app_ope = app_ope
        if app_ope:
            self.propagation = PriorPropagation(depth_channels, prior_channels)
            self.embedding = PriorEmbedding(depth_channels, prior_channels)
        self.refine = Residual(depth_channels)

    def forward(self, depth: Tensor, priors: Priors) -> tuple[Tensor, Priors]:
        if self._app_ope:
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
    descriptor = Descriptor("SPFNet-D", is_exportable=True)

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
        )
        self.depth_shortcut = conv(DEPTH_PLANES, fine, 1)  # undoing a blur is mostly linear
        self.depth_block = Residual(fine)
        self.reduce = conv(fine, middle, stride=2)
        self.context = nn.Sequential(
            conv(middle, coarse, stride=2),
            Residual(coarse),
            Residual(coarse),
            enlarge(coarse, middle),
        )
        self.stages = nn.ModuleList(
            RealTimeStage(middle, prior, architecture.app_ope) for _ in range(architecture.stages)
        )
        self.enlarge = enlarge(middle + len(Priors._fields) * prior, fine)
        self.refine = Residual(fine)
        self.head_hidden = nn.Sequential(conv(2 * fine, 3 * fine, 1), activation())
        self.head = conv(3 * fine, HEAD_PLANES, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)  # training starts from plain interpolation

    def forward(self, planes: NetworkInput) -> Prediction:
        return decode(self.encode(planes)[0], planes)

    def predict(self, inputs: ModelInput) -> Prediction:
        return self.forward(inputs.planes)

    def encode(self, planes: NetworkInput) -> tuple[Tensor, Priors]:
        """The head's values for each cell, and for distillation the priors as first encoded."""
        head, priors = self.trunk(*planes.for_trunk())
        return head.float().contiguous(), priors

    @staticmethod
    def decode(head: Tensor, planes: NetworkInput) -> Prediction:
        return decode(head, planes)

    def set_trunk_precision(self, dtype: torch.dtype) -> None:
        """For inference. APP and OPE stay in float32, as they do in training."""
        for module in self.children():
            if module is not self.stages:
                module.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for stage in self.stages:
            stage.refine.to(dtype, memory_format=torch.channels_last)  # type: ignore

    def trunk(
        self, texture: Tensor, depth_detail: Tensor, color_cells: Tensor, depth_cells: Tensor
    ) -> tuple[Tensor, Priors]:
        """All that has weights, and so all that an engine runs."""
        dtype = self.head.weight.dtype
        color_planes = _stacked(texture.to(dtype), color_cells.to(dtype))
        depth_planes = _stacked(depth_detail.to(dtype), depth_cells.to(dtype))
        color = self.color_stem(color_planes)
        priors = encoded = Priors(
            self.normal_encoder(color), self.semantic_encoder(color), self.rgb_encoder(color)
        )
        detail = self.depth_stem(torch.cat([depth_planes, color_planes], 1))
        detail = self.depth_block(detail + self.depth_shortcut(depth_planes))
        depth = self.reduce(detail)
        depth = depth + self.context(depth)
        for stage in self.stages:
            depth, priors = stage(depth, priors)
        gathered = torch.cat([*priors, depth], 1).to(depth.dtype, memory_format=torch.channels_last)
        features = self.refine(detail + self.enlarge(gathered))  # equation 1
        hidden = self.head_hidden(torch.cat([features, detail], 1))
        return self.head(hidden), encoded


def _stacked(pixels: Tensor, cells: Tensor) -> Tensor:
    planes = torch.cat([functional.pixel_unshuffle(pixels, CELL), cells], 1)
    return planes.contiguous(memory_format=torch.channels_last)  # as convolutions run fastest


def _shuffled(cells: Tensor) -> Tensor:
    """`pixel_shuffle`, in a third of its time on a CPU."""
    batch, _, rows, columns = cells.shape
    by_place = cells.reshape(batch, -1, CELL, CELL, rows, columns).transpose(2, 4)
    pixels = torch.stack(by_place.unbind(3), -1)  # N x C x rows x CELL x columns x CELL
    return pixels.reshape(batch, -1, rows * CELL, columns * CELL)


def decode(head: Tensor, planes: NetworkInput) -> Prediction:
    """At an edge choose the near or the far surface; everywhere, add a correction.

    A choice that saturates lands on a surface; a regressed step leaves points between the two.
    Each cell also says which colours are near and which far, so that edges follow single pixels.
    """
    pixels, cells = head[:, :-_CELL_OUTPUTS], head[:, -_CELL_OUTPUTS:]
    correction, side, edge, error = _shuffled(pixels).split(1, 1)
    far_color, doubt = functional.interpolate(cells, scale_factor=float(CELL)).split([3, 1], 1)
    color_match = channel_dot(far_color, planes.texture)
    farness = torch.sigmoid(_SIDE_GAIN * side + _COLOR_GAIN * color_match)
    surface = torch.lerp(planes.near, planes.far, farness)
    chosen = torch.lerp(planes.smooth, surface, torch.sigmoid(_EDGE_GAIN * edge + _EDGE_BIAS))
    undecided = (farness * (1 - farness)).detach()  # greatest halfway between the two surfaces
    log_error = planes.contrast.log() + _ERROR_GAIN * error + _DOUBT_GAIN * doubt * undecided
    log_error = log_error + _ERROR_BIAS
    return Prediction(chosen + correction * planes.contrast, log_error)
