"""The head that moves outlines: each pixel takes its own depth, the near layer or the far layer.

A layer is a mean of real readings, so it lies on a surface, and is smooth across the outline. Only
the choice has to be sharp. Tosi et al. (SMD-Nets, CVPR 2021) split stereo depth in the same way.
"""

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.network.cell_rows import CELL, by_cell
from spfnet_ros.network.earlier.cues import channel_dot
from spfnet_ros.network.earlier.inputs import NetworkInput
from spfnet_ros.network.earlier.step_head import (
    CHOICE_GAIN,
    COLOR_GAIN,
    DOUBT_GAIN,
    EDGE_BIAS,
    ERROR_BIAS,
    ERROR_GAIN,
)
from spfnet_ros.network.model import CONFIDENCE_TOLERANCE, Choices

# The planes that are skipped below drew silhouettes against holes, which nothing reads.
PIXEL_PLANES, _SHARED_PLANES, _LAYER_PLANES = 6 * CELL**2, 9, 6
PLANES = PIXEL_PLANES + _SHARED_PLANES + _LAYER_PLANES
_CELL_GROUPS = [3, 1, 3, 1, 1, 1, 1]  # the shared planes, then the two layers

# These are part of the weight format too.
PLACE_BIAS = -2.5  # an untrained layer lies 8 % of the span inside the extreme reading
WIDTH_SHARE, LEAST_WIDTH, WIDTH_LIMIT = 0.08, 0.002, 3.0  # of the span; log depth; log factor
OFFSET_GAIN, RELIEF_GAIN = 0.1, 0.1  # of the span; of the contrast
SHARPNESS = 8.0  # on log odds. Unlike a threshold, it leaves engines agreeing at a tie.


def choices(head: Tensor, planes: NetworkInput) -> Choices:
    pixels, shared, layers = head.split([PIXEL_PLANES, _SHARED_PLANES, _LAYER_PLANES], 1)
    pixels = functional.pixel_shuffle(pixels, CELL)
    correction, side, edge, error, relief, _ = pixels.split(1, 1)
    cells = torch.cat([shared, _layers(layers, planes)], 1)
    repeated = functional.interpolate(cells, scale_factor=float(CELL))
    far_color, doubt, _, far_gain, _, near, far = repeated.split(_CELL_GROUPS, 1)

    # Each cell says which colours lie on which side, so that outlines follow single pixels.
    looks_far = channel_dot(planes.texture, far_color) + far_gain * planes.detail[:, 4:5]
    layered, farness = CHOICE_GAIN * edge + EDGE_BIAS, CHOICE_GAIN * side + COLOR_GAIN * looks_far
    relief = RELIEF_GAIN * relief * planes.contrast
    own, near, far = planes.smooth + correction * planes.contrast, near + relief, far + relief
    layer = torch.lerp(near, far, torch.sigmoid(SHARPNESS * farness))
    depth = torch.lerp(own, layer, torch.sigmoid(SHARPNESS * layered))

    chance = torch.sigmoid(farness.detach())
    error = ERROR_GAIN * error + DOUBT_GAIN * doubt * chance * (1 - chance) + ERROR_BIAS
    rate = CONFIDENCE_TOLERANCE * (-error - planes.contrast.log()).clamp(-5, 7).exp()
    odds = rate + torch.log(1 - torch.exp(-rate))  # of Laplace's law
    chosen = own, near, far, layered, farness, depth.detach(), odds
    return Choices(*map(by_cell, chosen))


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
