"""What the rest of the package knows of a model, whether it is ours or a paper's."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from spfnet_ros.network.inputs import NetworkInput
from spfnet_ros.stages.filter.rules import Estimate
from spfnet_ros.stages.kernels.windows import Scale

CONFIDENCE_TOLERANCE = 0.02  # confidence is the chance of being within this share of the truth

DepthRange = tuple[float, ...]
"""The metres that a model reads as 0 and 1. Empty stands for each frame's own extremes."""


class Descriptor(NamedTuple):
    """What a model needs, and what can be done with it."""

    name: str
    scale: int | None = None  # the one scale that its layers are built for; None serves any
    needs_maps: bool = False  # of normals and segments
    is_from_paper: bool = False  # unfiltered, it gets every reading, as its authors score it
    is_exportable: bool = False  # to ONNX, which every engine but torch needs
    depth_range: DepthRange | None = None  # None if it does not scale depth to run from 0 to 1

    def describe(self, given_range: DepthRange) -> str:
        """Give the name, with the scaling of depth where that was set or inferred from the file."""
        if self.depth_range is None:
            return self.name
        if metres := given_range or self.depth_range:
            return f"{self.name} (for depth from {metres[0]:g} to {metres[1]:g} m)"
        return f"{self.name} (for depth scaled to each image's range)"


class ModelInput(NamedTuple):
    """One frame in the output's view. Each model reads the fields that it needs."""

    color: Tensor  # HxWx3 uint8 RGB
    sensor: Tensor  # HxW metres: the reading that covers each pixel, or NaN
    scale: Scale
    planes: NetworkInput  # the same frame, normalised
    maps: Tensor | None = None  # HxWx4 from 0 to 1: normals, then segments
    depth_range: DepthRange = ()  # overrides the model's own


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

    def as_estimate(self, inputs: ModelInput) -> Estimate:
        """Remove the batch axes and the padding, for the filter."""
        height, width = inputs.sensor.shape
        planes = inputs.planes
        padded = self.log_depth, self.confidence(), planes.smooth, planes.has_contrast()
        crop = 0, 0, slice(height), slice(width)
        log_depth, confidence, interpolated, has_contrast = (plane[crop] for plane in padded)
        presence = None if self.presence is None else self.presence[crop]
        is_finite = (log_depth.sum() + confidence.sum()).isfinite()
        return Estimate(log_depth, confidence, interpolated, has_contrast, presence, is_finite)


class Model(Protocol):
    """A torch module with trained weights."""

    @property
    def descriptor(self) -> Descriptor: ...

    def predict(self, inputs: ModelInput) -> Prediction: ...


class Engine(Protocol):
    """A model that is ready to run on one device, in one precision."""

    description: str  # the engine's name and precision

    def __call__(self, inputs: ModelInput) -> Prediction: ...
