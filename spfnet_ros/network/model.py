"""What the rest of the package knows of a model, whether it is ours or a paper's."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from spfnet_ros.arrays import Array, Color, Depth, Scale
from spfnet_ros.network.cell_rows import CELL, by_pixel

CONFIDENCE_TOLERANCE = 0.02  # confidence is the chance of being within this share of the truth
LARGEST_SCALE = 3 * CELL  # output pixels for each sensor pixel, in `Images`
FINE_SCALE = 1.6  # under this scale, a large frame is answered in large cells

DepthRange = tuple[float, ...]
"""The metres that a model reads as 0 and 1. Empty stands for each frame's own extremes."""


class Descriptor(NamedTuple):
    """What a model needs, and what can be done with it."""

    name: str
    scale: int | None = None  # the one scale that its layers are built for; None serves any
    needs_maps: bool = False  # of normals and segments
    needs_speckles: bool = False  # unfiltered, it gets every reading, as its authors score it
    is_exportable: bool = False  # to ONNX
    runs_on_engines: bool = False  # other than torch: one ONNX graph serves every scale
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
    has_zones: bool = False  # a sensor pixel is so wide that a thing may fill just one


class Estimate(NamedTuple):
    """The network's answer, as HxW float32 planes without holes."""

    depth: Array  # metres
    confidence: Array


class ModelInput(NamedTuple):
    """A `Question` in tensors."""

    color: Tensor
    sensor: Tensor
    scale: Scale
    maps: Tensor | None = None
    depth_range: DepthRange = ()
    has_zones: bool = False


class Images(NamedTuple):
    """A batch of questions, as training and the engines pose them."""

    color: Tensor  # Nx3xHxW uint8
    sensor: Tensor  # Nx1xHxW metres: the reading that covers each pixel, or 0 or NaN
    scale: Tensor  # Nx2x1x1, along x and y
    has_zones: Tensor  # Nx1x1x1, as 0 or 1


class Prediction(NamedTuple):
    """Nx1xHxW planes. H and W may be padded on the right and at the bottom."""

    depth: Tensor  # metres
    confidence: Tensor  # the chance of an error within CONFIDENCE_TOLERANCE

    def as_estimate(self, height: int, width: int) -> dict[str, Tensor]:
        """The fields of an `Estimate`, without the batch axes and the padding."""
        return {name: x[0, 0, :height, :width].contiguous() for name, x in self._asdict().items()}


class Regression(NamedTuple):
    """The answer of a model that predicts its own error. Both are Nx1xHxW."""

    log_depth: Tensor
    log_error: Tensor  # log of the scale of log_depth's error

    def prediction(self) -> Prediction:
        """The confidence follows Laplace's law."""
        rate = CONFIDENCE_TOLERANCE * torch.exp(-self.log_error)
        return Prediction(self.log_depth.exp(), 1 - torch.exp(-rate))


class Choices(NamedTuple):
    """The answer of a model that chooses a surface. Each has cells in rows, in log metres."""

    own: Tensor  # the interpolated reading, corrected
    near: Tensor
    far: Tensor
    layered: Tensor  # log odds of a layer against `own`
    farness: Tensor  # log odds of the far layer against the near one
    log_depth: Tensor  # what is chosen
    odds: Tensor  # log odds that it is right
    width: Tensor | None = None  # log of how widely each layer gathers readings, for each cell

    def prediction(self) -> Prediction:
        planes = self.log_depth.exp(), self.odds.sigmoid()
        return Prediction(*map(by_pixel, planes))


class Priors(NamedTuple):
    """One tensor for each scene prior, in the order in which they are embedded."""

    normal: Tensor
    semantic: Tensor
    rgb: Tensor


class Encoded(NamedTuple):
    """What the layers of a trainable model give."""

    head: Tensor
    priors: Priors | None  # as first encoded, for distillation


class Model(Protocol):
    """A torch module with trained weights."""

    @property
    def descriptor(self) -> Descriptor: ...

    def predict(self, inputs: ModelInput) -> Prediction: ...
