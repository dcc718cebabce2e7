"""What the papers' models have in common: their input, and its way to 0-1 and back."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from spfnet_ros.arrays import Scale
from spfnet_ros.network.model import DepthRange, Descriptor, ModelInput, Prediction, Regression
from spfnet_ros.network.tensor_ops import window_max, window_min

_LEAST_SPAN = 1e-3  # so that a constant image divides by something
_NEAREST = 1e-3  # metres
_LEAST_ERROR = 1e-3  # log depth


class PaperInput(NamedTuple):
    """A `ModelInput` in the layout that the papers use."""

    color: Tensor  # 1x3xHxW, from 0 to 1
    sensor: Tensor  # 1x1xHxW metres: the reading that covers each pixel, or NaN
    scale: Scale
    maps: Tensor | None = None  # 1x4xHxW, from 0 to 1: normals, then segments
    depth_range: DepthRange = ()  # overrides the model's own


class PaperModel(nn.Module, ABC):
    descriptor: Descriptor

    def predict(self, inputs: ModelInput) -> Prediction:
        color = inputs.color.permute(2, 0, 1)[None] / 255
        maps = None if inputs.maps is None else inputs.maps.permute(2, 0, 1)[None]
        sensor = inputs.sensor[None, None]
        return self.predict_batch(PaperInput(color, sensor, inputs.scale, maps, inputs.depth_range))

    @abstractmethod
    def predict_batch(self, batch: PaperInput) -> Prediction: ...


def stretched(image: Tensor) -> Tensor:
    """From its own least and greatest value to 0 and 1, as the authors' loaders do."""
    low, span = extent_of(image, ())
    return (image - low) / span


def extent_of(image: Tensor, given: DepthRange) -> tuple[Tensor | float, Tensor | float]:
    """The value that is to be read as 0, and the span up to 1."""
    if given:
        return given[0], given[1] - given[0]
    low, high = image.aminmax()
    return low, (high - low).clamp(min=_LEAST_SPAN)


def judged_by_slope(metres: Tensor) -> Prediction:
    """For models that predict no error: it is taken as what a slip of half a pixel would cost."""
    log_depth = metres.clamp(min=_NEAREST).log()
    across_two_pixels = window_max(log_depth, (1, 1)) - window_min(log_depth, (1, 1))
    return Regression(log_depth, torch.log(across_two_pixels / 4 + _LEAST_ERROR)).prediction()
