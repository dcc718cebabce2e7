"""SPFNet-D (Wang et al., IJCV 2026), sized for real time: no convolution runs at full size.

It is one graph. `cells.py` makes its input, `Layers` has all its weights, and `head.py` turns their
output into depth. Only `Layers` may run in fewer than 32 bits.
"""

from typing import Literal

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from spfnet_ros.network.blocks import Channels, conv, enlarge
from spfnet_ros.network.cell_rows import as_planes
from spfnet_ros.network.model import (
    Choices,
    Descriptor,
    Encoded,
    Images,
    ModelInput,
    Prediction,
    Priors,
)
from spfnet_ros.network.spfnet_d.cells import COLOR_FEATURES, FEATURES, TAPS, Cells, read_cells
from spfnet_ros.network.spfnet_d.embedding import PriorEmbedding
from spfnet_ros.network.spfnet_d.head import OUTPUTS, choices
from spfnet_ros.network.spfnet_d.large_cells import read_large_cells
from spfnet_ros.network.spfnet_d.propagation import PriorPropagation
from spfnet_ros.network.spfnet_d.sizing import at_working_size

_LARGEST_FEATURE = 4.0

InputRanges = list[tuple[float, float]]
"""The least and greatest input of each wide convolution, in the order in which they run."""


class Architecture(BaseModel):
    """Channel counts at 1/4, 1/8 and 1/16 of the output size, and of each prior."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: Literal["spfnet_d_dense"] = "spfnet_d_dense"
    fine: Channels = 48
    middle: Channels = 64
    coarse: Channels = 80
    prior: Channels = 8
    blocks: int = Field(default=2, ge=1, le=16)  # at 1/16 size, and again at 1/8 on the way up
    app_ope: bool = True  # False leaves the priors out


class Block(nn.Module):
    """A residual block."""

    rectify = staticmethod(torch.relu)

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = conv(channels, channels), conv(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.rectify(self.first(features.relu())))


class DeepBlock(Block):
    """Below 1/4 size a branch is mere noise at first, and training would silence it for good by
    driving every ReLU under zero. An absolute value cannot die."""

    rectify = staticmethod(torch.abs)


class PriorStage(nn.Module):
    """Encode the three priors from colour, weigh them (APP), and embed them into depth (OPE)."""

    def __init__(self, depth: int, prior: int) -> None:
        super().__init__()
        width = 4 * prior
        self.encode = nn.Sequential(
            *(conv(COLOR_FEATURES, width, 1), nn.ReLU(), nn.AvgPool2d(2)),
            *(conv(width, width, stride=2), nn.ReLU(), conv(width, len(Priors._fields) * prior)),
        )
        self.propagation, self.embedding = (
            PriorPropagation(depth, prior),
            PriorEmbedding(depth, prior),
        )

    def forward(self, depth: Tensor, color: Tensor) -> tuple[Tensor, Priors]:
        encoded = self.encode(color)
        # Products of energies would overflow 16 bits.
        with torch.autocast("cuda" if depth.is_cuda else "cpu", enabled=False):
            priors = Priors(*encoded.float().contiguous().chunk(len(Priors._fields), 1))
            planar = depth.float().contiguous()
            embedded, _ = self.embedding(planar, *self.propagation(planar, priors))
        return embedded.to(depth.dtype, memory_format=torch.channels_last), priors


class Layers(nn.Module):
    """A U-Net from 1/4 to 1/16 size, with the priors at its bottom."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        fine, middle, coarse = architecture.fine, architecture.middle, architecture.coarse

        def blocks(channels: int) -> list[Block]:
            return [DeepBlock(channels) for _ in range(architecture.blocks)]

        self.stem = conv(FEATURES, 2 * fine, 1)
        self.fine_in = nn.Sequential(conv(2 * fine, fine, 1), Block(fine))
        self.middle_in = nn.Sequential(conv(fine, middle, stride=2), DeepBlock(middle))
        self.coarse_in = conv(middle, coarse, stride=2)
        self.priors = PriorStage(coarse, architecture.prior) if architecture.app_ope else None
        self.coarse_out = nn.Sequential(*blocks(coarse), enlarge(coarse, middle))
        self.middle_out = nn.Sequential(*blocks(middle), enlarge(middle, fine))
        self.fine_out = Block(fine)
        self.from_fine, self.from_stem = conv(fine, 3 * fine, 1), conv(2 * fine, 3 * fine, 1)
        self.head = conv(3 * fine, OUTPUTS, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)  # training starts from plain interpolation

    def forward(self, features: Tensor) -> Encoded:
        """`features` and the head's output are cells in rows."""
        count, height, _, width = features.shape
        stem = self.stem(self._as_input(features)).relu()
        fine = self.fine_in(stem)
        middle = self.middle_in(fine)
        coarse, priors = self.coarse_in(middle), None
        if self.priors:
            coarse, priors = self.priors(coarse, self._as_input(features[:, :, :COLOR_FEATURES]))
        # With large cells, `middle` may have an odd side, which `coarse` has rounded up.
        middle = middle + self.coarse_out(coarse)[..., : height // 2, : width // 2]
        fine = self.fine_out(fine + self.middle_out(middle))
        hidden = (self.from_fine(fine) + self.from_stem(stem)).relu().permute(0, 2, 3, 1)
        # As a batch of rows, which is the same memory. The output then needs no transposing.
        head = self.head(hidden.reshape(-1, 1, width, self.head.in_channels).permute(0, 3, 1, 2))
        return Encoded(head.float().contiguous().view(count, -1, OUTPUTS, width), priors)

    def _as_input(self, cells: Tensor) -> Tensor:
        return as_planes(cells).to(self.stem.weight.dtype, memory_format=torch.channels_last)


class SpfnetD(nn.Module):
    descriptor = Descriptor("SPFNet-D", is_exportable=True, runs_on_engines=True)
    _star: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.layers = architecture, Layers(architecture)
        self.input_ranges: InputRanges = []  # without them, it never runs in 8 bits
        star = torch.tensor(TAPS, dtype=torch.float32).T[..., None].contiguous()
        self.register_buffer("_star", star, persistent=False)

    @property
    def head(self) -> nn.Conv2d:
        return self.layers.head

    def convolve_in(self, dtype: torch.dtype) -> None:
        """For inference. APP and OPE stay in float32, as they do in training."""
        for layer in self.layers.children():
            (layer.encode if isinstance(layer, PriorStage) else layer).to(dtype)

    def predict(self, inputs: ModelInput) -> Prediction:
        return at_working_size(self, inputs)

    def forward(self, images: Images, in_large_cells: bool = False) -> Prediction:
        """The graph that every engine runs."""
        cells = self.prepare(images, in_large_cells)
        return self.decode(self.encode(cells).head, cells).prediction()

    # Training takes the same three steps one by one.

    def prepare(self, images: Images, in_large_cells: bool = False) -> Cells:
        return (read_large_cells if in_large_cells else read_cells)(images, self._star)

    def encode(self, cells: Cells) -> Encoded:
        encoded: Encoded = self.layers(cells.features.clamp(-_LARGEST_FEATURE, _LARGEST_FEATURE))
        return encoded

    def decode(self, head: Tensor, cells: Cells) -> Choices:
        return choices(head, cells, self._star)
