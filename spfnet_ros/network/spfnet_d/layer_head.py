"""The head that moves outlines: each pixel takes its own depth, the near layer or the far layer.

A layer is a mean of real readings, so it lies on a surface, and is smooth across the outline. Only
the choice has to be sharp. Tosi et al. (SMD-Nets, CVPR 2021) split stereo depth in the same way.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from spfnet_ros.network.blocks import cells_to_pixels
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
_PLACE_BIAS = -2.5  # an untrained layer lies 8 % of the span inside the extreme reading
_WIDTH_SHARE, _LEAST_WIDTH, _WIDTH_LIMIT = 0.08, 0.002, 3.0  # of the span; log depth; log factor
_OFFSET_GAIN, _RELIEF_GAIN = 0.1, 0.1  # of the span; of the contrast
_PRESENCE_BIAS, _HOLE_GAIN = 4, -4
_SHARPNESS = 8  # on log odds. Unlike a plain threshold, it leaves engines agreeing at a tie.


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
        layer = torch.lerp(self.near, self.far, torch.sigmoid(_SHARPNESS * self.farness))
        depth = torch.lerp(self.own, layer, torch.sigmoid(_SHARPNESS * self.layered))
        return Prediction(depth, self.log_error, self.presence)


def decode(head: Tensor, planes: NetworkInput) -> Prediction:
    return choices(head, planes).decide()


def choices(head: Tensor, planes: NetworkInput) -> Choices:
    pixels, shared, layers = head.split([PIXEL_PLANES, _SHARED_PLANES, _LAYER_PLANES], 1)
    correction, side, edge, error, relief, presence = (
        _in_bands(plane) for plane in cells_to_pixels(pixels, CELL).split(1, 1)
    )
    texture, smooth, contrast = map(_in_bands, (planes.texture, planes.smooth, planes.contrast))
    holes, fitted_depth, fitted_holes = _in_bands(planes.detail[:, 3:6]).split(1, 1)
    # A cell's values are repeated along a row, and broadcast over the rows of its band.
    cells = torch.cat([shared, _layers(layers, planes)], 1)
    rows = torch.stack([cells] * CELL, -1).flatten(3).unsqueeze(3)
    far_color, doubt, thing_color, far_gain, hole_gain, near, far = rows.split(_CELL_GROUPS, 1)

    # Each cell says which colours lie on which side, so that outlines follow single pixels.
    farness = channel_dot(texture, far_color).addcmul_(far_gain, fitted_depth)
    farness = farness.mul_(COLOR_GAIN).add_(side, alpha=CHOICE_GAIN)
    by_color = channel_dot(texture, thing_color).addcmul_(hole_gain, fitted_holes)
    presence = by_color.mul_(COLOR_GAIN).add_(presence, alpha=CHOICE_GAIN)

    chance = torch.sigmoid(farness.detach())
    log_error = contrast.log().add_(error, alpha=ERROR_GAIN).add_(ERROR_BIAS)
    in_bands = Choices(
        own=smooth.addcmul(correction, contrast),
        near=near.addcmul(relief, contrast, value=_RELIEF_GAIN),
        far=far.addcmul(relief, contrast, value=_RELIEF_GAIN),
        layered=(CHOICE_GAIN * edge).add_(EDGE_BIAS),
        farness=farness,
        log_error=log_error.addcmul_(doubt, chance * (1 - chance), value=DOUBT_GAIN),
        presence=presence.add_(holes, alpha=_HOLE_GAIN).add_(_PRESENCE_BIAS),
    )
    return Choices(*(plane.flatten(2, 3) for plane in in_bands))


def _in_bands(image: Tensor) -> Tensor:
    """NxCxHxW to N x C x H/CELL x CELL x W."""
    batch, channels, _, width = image.shape
    return image.reshape(batch, channels, -1, CELL, width)


def _layers(head: Tensor, planes: NetworkInput) -> Tensor:
    """Nx2xhxw: for the near and the far layer, the mean of the readings round a named depth."""
    place, width, offset = head.split(2, 1)
    nearest, farthest = planes.extremes.split(1, 1)
    span = farthest - nearest
    inward = torch.sigmoid(2 * place + _PLACE_BIAS)
    named = torch.lerp(planes.extremes, torch.cat([farthest, nearest], 1), inward)
    width = (_WIDTH_SHARE * span + _LEAST_WIDTH) * width.clamp(-_WIDTH_LIMIT, _WIDTH_LIMIT).exp()
    taps = planes.taps[:, None]  # N x 1 x taps x h x w, against N x 2 x 1 x h x w
    distances = (taps - named[:, :, None]).abs_()
    scores = planes.tap_weights[:, None].addcmul(distances, -width.reciprocal()[:, :, None])
    if scores.requires_grad:  # smaller weights give denormal gradients, on which a CPU is slow
        scores = scores.clamp(min=scores.detach().amax(2, keepdim=True) - 30)
    mean = (scores.softmax(2) * taps).sum(2)
    return torch.minimum(mean, farthest) + _OFFSET_GAIN * offset * span  # the limit is for holes
