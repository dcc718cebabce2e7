"""The head that moves outlines: each pixel takes its own depth, the near layer or the far layer.

A layer is a mean of real readings, so it lies on a surface, and is smooth across the outline. Only
the choice has to be sharp. Tosi et al. (SMD-Nets, CVPR 2021) split stereo depth in the same way.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.network.cues import CELL, channel_dot
from spfnet_ros.network.inputs import NetworkInput
from spfnet_ros.network.model import Prediction
from spfnet_ros.network.spfnet_d.step_head import (
    CHOICE_GAIN,
    COLOR_GAIN,
    DOUBT_GAIN,
    EDGE_BIAS,
    ERROR_BIAS,
    ERROR_GAIN,
)

# Each group starts with the step head's planes, so that its weights can be trained on.
PIXEL_PLANES, _SHARED_PLANES, _LAYER_PLANES = 6 * CELL**2, 9, 6
PLANES = PIXEL_PLANES + _SHARED_PLANES + _LAYER_PLANES
_CELL_GROUPS = [3, 1, 3, 1, 1, 1, 1]  # the shared planes, then the two layers

# These are part of the weight format too.
PLACE_BIAS = -2.5  # an untrained layer lies 8 % of the span inside the extreme reading
WIDTH_SHARE, LEAST_WIDTH, WIDTH_LIMIT = 0.08, 0.002, 3.0  # of the span; log depth; log factor
OFFSET_GAIN, RELIEF_GAIN = 0.1, 0.1  # of the span; of the contrast
PRESENCE_BIAS, HOLE_GAIN = 4.0, -4.0
SHARPNESS = 8.0  # on log odds. Unlike a threshold, it leaves engines agreeing at a tie.


class Choices(NamedTuple):
    """Nx1xHxW each. Depths are log metres."""

    own: Tensor  # the interpolated reading, corrected
    near: Tensor
    far: Tensor
    layered: Tensor  # log odds of a layer against `own`
    farness: Tensor  # log odds of the far layer against the near one
    log_error: Tensor
    presence: Tensor

    def decide(self) -> Prediction:
        layer = torch.lerp(self.near, self.far, torch.sigmoid(SHARPNESS * self.farness))
        depth = torch.lerp(self.own, layer, torch.sigmoid(SHARPNESS * self.layered))
        return Prediction(depth, self.log_error, self.presence)


def decode(head: Tensor, planes: NetworkInput) -> Prediction:
    return choices(head, planes).decide()


def choices(head: Tensor, planes: NetworkInput) -> Choices:
    pixels, shared, layers = head.split([PIXEL_PLANES, _SHARED_PLANES, _LAYER_PLANES], 1)
    pixels = functional.pixel_shuffle(pixels, CELL)
    correction, side, edge, error, relief, presence = pixels.split(1, 1)
    cells = torch.cat([shared, _layers(layers, planes)], 1)
    repeated = functional.interpolate(cells, scale_factor=float(CELL))
    far_color, doubt, thing_color, far_gain, hole_gain, near, far = repeated.split(_CELL_GROUPS, 1)
    holes, fitted_depth, fitted_holes = planes.detail[:, 3:6].split(1, 1)

    # Each cell says which colours lie on which side, so that outlines follow single pixels.
    looks_far = channel_dot(planes.texture, far_color) + far_gain * fitted_depth
    looks_present = channel_dot(planes.texture, thing_color) + hole_gain * fitted_holes
    farness = CHOICE_GAIN * side + COLOR_GAIN * looks_far
    presence = CHOICE_GAIN * presence + COLOR_GAIN * looks_present

    chance = torch.sigmoid(farness.detach())
    error = ERROR_GAIN * error + DOUBT_GAIN * doubt * chance * (1 - chance) + ERROR_BIAS
    relief = RELIEF_GAIN * relief * planes.contrast
    return Choices(
        own=planes.smooth + correction * planes.contrast,
        near=near + relief,
        far=far + relief,
        layered=CHOICE_GAIN * edge + EDGE_BIAS,
        farness=farness,
        log_error=planes.contrast.log() + error,
        presence=presence + HOLE_GAIN * holes + PRESENCE_BIAS,
    )


def _layers(head: Tensor, planes: NetworkInput) -> Tensor:
    """Nx2xhxw: for the near and the far layer, the mean of the readings round a named depth."""
    place, width, offset = head.split(2, 1)
    nearest, farthest = planes.extremes.split(1, 1)
    span = farthest - nearest
    inward = torch.sigmoid(2 * place + PLACE_BIAS)
    named = torch.lerp(planes.extremes, torch.cat([farthest, nearest], 1), inward)
    width = (WIDTH_SHARE * span + LEAST_WIDTH) * width.clamp(-WIDTH_LIMIT, WIDTH_LIMIT).exp()
    taps = planes.taps[:, None]  # N x 1 x taps x h x w, against N x 2 x 1 x h x w
    scores = planes.tap_weights[:, None] - (taps - named[:, :, None]).abs() / width[:, :, None]
    if scores.requires_grad:  # smaller weights give denormal gradients, on which a CPU is slow
        scores = scores.clamp(min=scores.detach().amax(2, keepdim=True) - 30)
    mean = (scores.softmax(2) * taps).sum(2)
    return torch.minimum(mean, farthest) + OFFSET_GAIN * offset * span  # the limit is for holes
