"""DORNet and DORNet-T (Wang et al., CVPR 2025), without the parts that only their training uses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from spfnet_ros.network.blocks import conv
from spfnet_ros.network.model import Descriptor, Prediction
from spfnet_ros.network.papers.base import (
    PaperInput,
    PaperModel,
    extent_of,
    judged_by_slope,
    stretched,
)
from spfnet_ros.network.papers.blocks import AttentionBlock, Group
from spfnet_ros.network.papers.deformable import deformable_conv
from spfnet_ros.network.tensor_ops import fill_holes

_TINY_WIDTH = 24
_STEPS = 5
_SLOPE = 0.1
_TOF_RANGE = 0.0, 5.0  # metres
# Of the training depth within a frame: 0.10-0.11 for real ToF over 5 m, 0.24-0.27 once stretched.
_DEVIATION_IF_STRETCHED = 0.17


def _normalised(inputs: int, outputs: int, size: int) -> list[nn.Module]:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return [layer, nn.BatchNorm2d(outputs)]


class _EncoderBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        first, second = _normalised(inputs, outputs, 3), _normalised(outputs, outputs, 3)
        self.body = nn.Sequential(*first, nn.LeakyReLU(_SLOPE, inplace=True), *second)
        self.shortcut = nn.Sequential(*_normalised(inputs, outputs, 1))

    def forward(self, features: Tensor) -> Tensor:
        return functional.leaky_relu(self.body(features) + self.shortcut(features), _SLOPE)


class _Transfer(nn.Module):
    """Carry colour into depth, where and as the depth's degradation says: the paper's DOFT."""

    def __init__(self, width: int, reduction: int) -> None:
        super().__init__()
        self.attend = AttentionBlock(width, reduction, slope=0.0)
        self.sampling = conv(width, 27)
        self.channel_gains = nn.Conv2d(4 * width, width, 1, bias=False)
        self.kernel = nn.Parameter(torch.randn(width, width, 3, 3) / (3 * width))
        self.mix = nn.Conv2d(width, width, 1, bias=False)
        self.aligned = conv(width, width)
        self.gate, self.narrow = conv(width, width // 4, 1), conv(width, width // 4, 1)
        self.widen = conv(width // 4, width, 1)
        self.fuse = conv(2 * width, width)

    def forward(self, depth: Tensor, color: Tensor, local: Tensor, overall: Tensor) -> Tensor:
        color = self.attend(color)
        offsets, gains = self.sampling(local).split([18, 9], 1)
        kernel = self.kernel * self.channel_gains(overall)
        moved = deformable_conv(color, offsets, gains.sigmoid(), kernel)
        color = self.aligned(color + self.mix(moved))
        color = color + self.widen(self.narrow(color) * self.gate(local).sigmoid())
        return depth + self.fuse(torch.cat([color, depth], 1))


class Dornet(PaperModel):
    def __init__(self, width: int) -> None:
        super().__init__()
        is_tiny = width <= _TINY_WIDTH
        name, reduction = ("DORNet-T", 4) if is_tiny else ("DORNet", 16)
        self.descriptor = Descriptor(name, needs_speckles=True, depth_range=())
        widths = (1, width // 2), (width // 2, width), (width, width)
        self.local_degradation = nn.Sequential(*(_EncoderBlock(*pair) for pair in widths))
        self.overall_degradation = nn.Sequential(
            conv(width, 2 * width, stride=2),
            nn.BatchNorm2d(2 * width),
            nn.LeakyReLU(_SLOPE, inplace=True),
            conv(2 * width, 4 * width, stride=2),
            nn.BatchNorm2d(4 * width),
            nn.AdaptiveAvgPool2d(1),
        )
        self.depth_stem, self.color_stem = conv(1, width), conv(3, width)
        self.transfers = nn.ModuleList(_Transfer(width, reduction) for _ in range(_STEPS))
        self.groups = nn.ModuleList(Group(width, reduction, 2) for _ in range(_STEPS - 1))
        self.color_steps = nn.ModuleList(conv(width, width) for _ in range(_STEPS - 1))
        self.fuse = nn.Sequential(conv(_STEPS * width, width, 1), Group(width, reduction, 2))
        self.head = conv(width, 1)
        self.register_load_state_dict_post_hook(Dornet._recall_range)  # type: ignore

    @classmethod
    def shaped_like(cls, tensors: dict[str, Tensor]) -> "Dornet":
        return cls(len(tensors["depth_stem.bias"]))

    def forward(self, depth: Tensor, color: Tensor) -> Tensor:
        """One frame from 0 to 1, with `depth` already enlarged."""
        local = self.local_degradation(depth)
        degradation = local, self.overall_degradation(local)
        first = features = self.depth_stem(depth)
        color, levels = self.color_stem(color), []
        for number in range(_STEPS - 1):
            features = self.transfers[number](features, color, *degradation)
            # The weights know no activation on the first depth or on the last colour.
            features = functional.leaky_relu(features, _SLOPE) if number else features
            features, color = self.groups[number](features), self.color_steps[number](color)
            color = functional.leaky_relu(color, _SLOPE) if number < _STEPS - 2 else color
            levels.append(features)
        levels.append(self.transfers[-1](features, color, *degradation))
        return self.head(first + self.fuse(torch.cat(levels, 1)))

    def predict_batch(self, batch: PaperInput) -> Prediction:
        size = batch.sensor.shape[2:]
        ratios = zip(size, batch.scale[::-1], strict=True)
        coarse_size = [max(1, round(extent / max(ratio, 1))) for extent, ratio in ratios]
        coarse = fill_holes(functional.interpolate(batch.sensor, coarse_size, mode="nearest-exact"))
        trained_range = self.descriptor.depth_range or ()
        near, span = extent_of(coarse, batch.depth_range or trained_range)
        # With antialias, torch takes PIL's kernel, which the authors enlarge with.
        smooth = functional.interpolate(coarse, size, mode="bicubic", antialias=True)
        color = stretched(batch.color) if trained_range else batch.color
        return judged_by_slope(near + span * self((smooth - near) / span, color))

    def _recall_range(self, _keys: object) -> None:
        """No file says how its depth was scaled, but its first batch norm saw that depth."""
        state = self.local_degradation[0].get_submodule("shortcut").state_dict()
        deviation = (state["1.running_var"].sum() / state["0.weight"].square().sum()).sqrt()
        metres = () if deviation > _DEVIATION_IF_STRETCHED else _TOF_RANGE
        self.descriptor = self.descriptor._replace(depth_range=metres)
