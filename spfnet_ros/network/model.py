"""What the rest of the package knows of a model, whether it is ours or a paper's."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from spfnet_ros.arrays import Array, Color, Depth, Scale

CONFIDENCE_TOLERANCE = 0.02  # confidence is the chance of being within this share of the truth

DepthRange = tuple[float, ...]
"""The metres that a model reads as 0 and 1. Empty stands for each frame's own extremes."""


class Descriptor(NamedTuple):
    """What a model needs, and what can be done with it."""

    name: str
    scale: int | None = None  # the one scale that its layers are built for; None serves any
    needs_maps: bool = False  # of normals and segments
    needs_speckles: bool = False  # unfiltered, it gets every reading, as its authors score it
    is_exportable: bool = False  # to ONNX, which every engine but torch needs
    depth_range: DepthRange | None = None  # None if it does not scale depth to run from 0 to 1

    def describe(self, given_range: DepthRange) -> str:
        """Give the name, with the scaling of depth where that was set or inferred from the file."""
        if self.depth_range is None:
            return self.name
        if metres := given_range or self.depth_range:
            return f"{self.name} (for depth from {metres[0]:g} to {metres[1]:g} m)"
        return f"{self.name} (for depth scaled to each image's range)"


class Question(NamedTuple):
    """One frame in the output's view. Each model reads the fields that it needs."""

    color: Color
    sensor: Depth  # the reading that covers each pixel
    scale: Scale
    maps: Array | None = None  # HxWx4 from 0 to 1: normals, then segments
    depth_range: DepthRange = ()  # overrides the model's own


class Estimate(NamedTuple):
    """The network's answer, as HxW float32 planes without holes."""

    depth: Array  # metres
    confidence: Array
    presence: Array | None = None  # log odds that a measured thing covers the pixel


class ModelInput(NamedTuple):
    """A `Question` in tensors."""

    color: Tensor
    sensor: Tensor
    scale: Scale
    maps: Tensor | None = None
    depth_range: DepthRange = ()


class Prediction(NamedTuple):
    """H and W may be padded on the right and at the bottom."""

    log_depth: Tensor  # Nx1xHxW, log metres
    log_error: Tensor  # Nx1xHxW, log of the scale of log_depth's error
    presence: Tensor | None = None  # Nx1xHxW log odds that a measured thing covers the pixel

    def confidence(self) -> Tensor:
        """The chance of an error within CONFIDENCE_TOLERANCE.

        The formula is Laplace's law. The layer head is trained on this chance itself, so it holds
        at edges too, where errors follow no such law.
        """
        return 1 - torch.exp(-CONFIDENCE_TOLERANCE * torch.exp(-self.log_error))

    def as_estimate(self, height: int, width: int) -> dict[str, Tensor]:
        """The fields of an `Estimate`, without the batch axes and the padding."""
        planes = self.log_depth.exp(), self.confidence(), self.presence
        named = zip(Estimate._fields, planes, strict=True)
        return {name: x[0, 0, :height, :width].contiguous() for name, x in named if x is not None}


class Model(Protocol):
    """A torch module with trained weights."""

    @property
    def descriptor(self) -> Descriptor: ...

    def predict(self, inputs: ModelInput) -> Prediction: ...
