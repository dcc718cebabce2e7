"""SPFNet and SPFNet-T (Wang et al., IJCV 2026), which read a normal and a semantic map."""

import re

import numpy as np
import torch
from torch import Tensor, nn

from spfnet_ros.arrays import Array, Color, PriorMaps
from spfnet_ros.errors import InputError
from spfnet_ros.network.model import Descriptor, Prediction, Priors
from spfnet_ros.network.papers.base import (
    PaperInput,
    PaperModel,
    extent_of,
    judged_by_slope,
    stretched,
)
from spfnet_ros.network.papers.blocks import stem
from spfnet_ros.network.papers.branch import BranchSize, DepthBranch
from spfnet_ros.network.papers.stage import through


def map_planes(maps: PriorMaps, color: Color) -> Array:
    """Return HxWx4 float32, each map from 0 to 1."""
    planes = []
    for name, image, count in zip(maps._fields, map(np.atleast_3d, maps), (3, 1), strict=True):
        if image.shape != (wanted := (*color.shape[:2], count)):
            raise InputError(f"the {name} map has the shape {image.shape}, and needs {wanted}")
        if not np.isfinite(image).all():
            raise InputError(f"the {name} map has values that are not finite")
        planes.append(stretched(torch.from_numpy(image.astype(np.float32))).numpy())
    return np.dstack(planes)


class Spfnet(PaperModel):
    def __init__(self, size: BranchSize) -> None:
        super().__init__()
        name = f"SPFNet-T x{size.scale}" if size.is_tiny else f"SPFNet x{size.scale}"
        self.descriptor = Descriptor(
            name, size.scale, needs_maps=True, needs_speckles=True, depth_range=()
        )
        planes = {"normal": 3, "semantic": 1, "rgb": 3}
        self.stems = nn.ModuleDict({name: stem(n, size.width) for name, n in planes.items()})
        self.branch = DepthBranch(size)

    @classmethod
    def shaped_like(cls, tensors: dict[str, Tensor]) -> "Spfnet":
        doublings = sum(bool(re.fullmatch(r"branch.enlarge.0.\d+.0.bias", key)) for key in tensors)
        size = {"width": len(tensors["branch.stem.0.bias"]), "scale": 2**doublings}
        return cls(BranchSize.model_validate(size))

    def forward(self, depth: Tensor, images: Priors) -> Tensor:
        """All from 0 to 1, with `depth` smaller by the scale."""
        return self.branch.enlarged(depth) + self.branch(depth, through(self.stems, images))[0]

    def predict_batch(self, batch: PaperInput) -> Prediction:
        assert batch.maps is not None
        images = (*batch.maps.split([3, 1], 1), stretched(batch.color))
        coarse = self.branch.coarse(self.branch.whole_blocks(batch.sensor))
        near, span = extent_of(coarse, batch.depth_range)
        output = self((coarse - near) / span, Priors(*map(self.branch.whole_blocks, images)))
        return judged_by_slope(near + span * output)
