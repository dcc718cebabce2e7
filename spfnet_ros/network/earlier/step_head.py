"""The head of format 1, which moves an edge by up to one sensor pixel. `bicubic` uses it."""

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.network.cell_rows import CELL
from spfnet_ros.network.earlier.cues import channel_dot
from spfnet_ros.network.model import Regression

PIXEL_PLANES, CELL_PLANES = 4 * CELL**2, 4
PLANES = PIXEL_PLANES + CELL_PLANES

# These gains are part of the weight format. They let outputs of about 1 saturate a choice.
CHOICE_GAIN, COLOR_GAIN, EDGE_BIAS = 4.0, 2.0, -2.0
ERROR_GAIN, DOUBT_GAIN, ERROR_BIAS = 2.0, 8.0, -1.5


def decode(
    head: Tensor, texture: Tensor, smooth: Tensor, near: Tensor, far: Tensor, contrast: Tensor
) -> Regression:
    """At an edge choose the near or the far surface; everywhere, add a correction.

    A choice that saturates lands on a surface; a regressed step leaves points between the two.
    Each cell also says which colours are near and which far, so that edges follow single pixels.
    The other arguments are those of `NetworkInput`.
    """
    pixels = functional.pixel_shuffle(head[:, :PIXEL_PLANES], CELL)
    correction, side, edge, error = pixels.split(1, 1)
    cells = functional.interpolate(head[:, PIXEL_PLANES:], scale_factor=float(CELL))
    far_color, doubt = cells.split([3, 1], 1)
    by_color = channel_dot(far_color, texture)
    farness = torch.sigmoid(CHOICE_GAIN * side + COLOR_GAIN * by_color)
    surface = torch.lerp(near, far, farness)
    chosen = torch.lerp(smooth, surface, torch.sigmoid(CHOICE_GAIN * edge + EDGE_BIAS))
    undecided = (farness * (1 - farness)).detach()
    log_error = contrast.log() + ERROR_GAIN * error + DOUBT_GAIN * doubt * undecided
    return Regression(chosen + correction * contrast, log_error + ERROR_BIAS)
