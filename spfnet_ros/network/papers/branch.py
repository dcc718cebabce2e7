"""The depth branch, which SPFNet and its distilled form have in common: figure 2 of the paper."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.blocks import conv
from spfnet_ros.network.model import Priors
from spfnet_ros.network.papers.blocks import Group, enlargement_by, stem
from spfnet_ros.network.papers.stage import REDUCTION, FullSizeStage, for_each_prior, through
from spfnet_ros.network.tensor_ops import block_mean, fill_holes

LEAST_FULL_WIDTH = 4 * REDUCTION  # narrower, the attention of a full model would have no channel

_STAGES = 3


class BranchSize(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int = Field(default=42, ge=REDUCTION, le=128)
    scale: Literal[2, 4, 8, 16, 32] = 4

    @property
    def is_tiny(self) -> bool:
        return self.width < LEAST_FULL_WIDTH


class DepthBranch(nn.Module):
    def __init__(self, size: BranchSize) -> None:
        super().__init__()
        width, self._scale = size.width, size.scale
        narrow, wide = (REDUCTION, REDUCTION) if size.is_tiny else (2 * REDUCTION, 4 * REDUCTION)
        channels = [width * level for level in range(1, _STAGES + 2)]
        widest = channels[-1]

        def group(count: int) -> Group:
            return Group(count, narrow if count == width else wide, 4)

        self.stem = stem(1, width)
        self.groups = nn.ModuleList(map(group, channels))
        self.prior_groups = nn.ModuleList(
            for_each_prior(lambda: Group(width, narrow, 1)) for _ in range(_STAGES)
        )
        self.stages = nn.ModuleList(
            FullSizeStage(count, width, size.scale, (narrow, wide)) for count in channels[:-1]
        )
        self.prior_exits = for_each_prior(
            lambda: nn.Sequential(conv(width, widest, 1), Group(widest, narrow, 1))
        )
        self.enlarge = nn.ModuleList(enlargement_by(size.scale, count) for count in channels[::-1])
        self.fuse = nn.ModuleList(
            nn.Sequential(group(count), conv(count, count - width or widest, 1))
            for count in channels[::-1]
        )
        self.tail = nn.Sequential(Group(widest, wide, 8), Group(widest, wide, 8))
        self.head_hidden, self.head = stem(widest, width), conv(width, 1)

    def forward(self, depth: Tensor, priors: Priors) -> tuple[Tensor, Tensor]:
        """From Nx1xhxw depth, a correction at the priors' size and the features behind it."""
        levels = [self.groups[0](self.stem(depth))]
        for number, stage in enumerate(self.stages):
            refined = through(self.prior_groups[number], priors)  # type: ignore[arg-type]
            features, priors = stage(levels[-1], refined)
            levels.append(self.groups[number + 1](features))
        features = self.prior_exits["rgb"](priors.rgb)
        for name in ("semantic", "normal"):  # one at a time: these are the largest tensors
            features = features + self.prior_exits[name](getattr(priors, name))
        for level, enlarge, fuse in zip(levels[::-1], self.enlarge, self.fuse, strict=True):
            features = fuse(features + enlarge(level))  # equation 1
        hidden = self.head_hidden(self.tail(features))
        return self.head(hidden), hidden

    def enlarged(self, image: Tensor, mode: str = "bicubic") -> Tensor:
        return functional.interpolate(image, scale_factor=float(self._scale), mode=mode)

    def whole_blocks(self, image: Tensor, multiple: int = 1) -> Tensor:
        """NxCxHxW, padded until the scale and `multiple`, a power of two, divide its sides."""
        height, width = (-extent % max(self._scale, multiple) for extent in image.shape[2:])
        return functional.pad(image, (0, width, 0, height), "replicate")

    def coarse(self, sensor: Tensor) -> Tensor:
        """The branch's input. At the sensor's own scale these are its readings, holes filled."""
        return block_mean(fill_holes(sensor), self._scale)
