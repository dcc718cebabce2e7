"""From the layers' output to depth: each pixel takes its own depth, a near layer or a far one.

A layer is a mean of real readings, so it lies on a surface. Only the choice has to be sharp. Tosi
et al. (SMD-Nets, CVPR 2021) split stereo depth in the same way. The gains here let outputs of
about 1 saturate a choice, and are part of the weight format.
"""

import torch
from torch import Tensor

from spfnet_ros.network.cell_rows import CELL, CHANNELS, is_large
from spfnet_ros.network.model import CONFIDENCE_TOLERANCE, Choices
from spfnet_ros.network.spfnet_d.cells import Cells

_GROUPS = [CELL**2] * 4 + [3, 2, 2, 2] + [1] * 5  # for each pixel, and then for the cell
OUTPUTS = sum(_GROUPS)


def choices(head: Tensor, cells: Cells, star: Tensor) -> Choices:
    """`head` is N x H/4 x OUTPUTS x W/4, and `star` as in `read_cells`."""
    parts = (head[:, :, None] if is_large(cells.steps) else head).split(_GROUPS, CHANNELS)
    relief, side, edge, sure, far_color, place, width, offset, trust, gain, fit, doubt, faith = (
        parts
    )
    own = cells.smooth + torch.sigmoid(4 * trust - 1) * cells.steps + 0.5 * cells.contrast * relief
    level, unevenness = _layers(cells, star, place, width)
    level, gain = level + unevenness * offset, unevenness * gain
    near, far = (level[..., n : n + 1, :] + gain[..., n : n + 1, :] * relief for n in (0, 1))

    # Each cell says which colours lie on which side, so that outlines follow single pixels.
    far_color = 2 * far_color + (0.5 + 2 * fit) * cells.far_color
    far_color = far_color / cells.color_contrast
    layered = 4 * edge - 1
    farness = 4 * side - (far_color * cells.mean_color).sum(CHANNELS, keepdim=True)
    weights = (far_color / 255).split(1, CHANNELS)
    for shade, weight in zip(cells.color.split(CELL**2, CHANNELS), weights, strict=True):
        farness = farness + weight * shade

    reading, faith = cells.smooth + cells.steps, (1 + 4 * faith) * cells.is_read

    def borne_out(depth: Tensor) -> Tensor:
        """The log odds that the pixel's own reading lends to a depth."""
        miss = (reading - depth) / CONFIDENCE_TOLERANCE
        return faith / (1 + miss * miss)

    if is_large(reading):  # the layers have not seen these readings one by one
        farness = farness + 2 * (borne_out(far) - borne_out(near))

    # The loss tells no large error from a larger one, so a correction needs a limit of its own.
    depth = torch.where(layered > 0, torch.where(farness > 0, far, near), own).detach()
    leeway = 0.05 + (cells.far - cells.near) / 8
    depth = depth.maximum(reading.minimum(cells.near) - leeway)
    depth = depth.minimum(reading.maximum(cells.far) + leeway)

    # A close call is less sure, and an answer that the pixel's own reading bears out is surer.
    is_close_call = torch.sigmoid(layered.detach()) / (1 + farness.detach() ** 2 / 4)
    odds = 4 * sure - (1 + 4 * doubt) * is_close_call + borne_out(depth)
    return Choices(own, near, far, layered, farness, depth, odds, width)


def _layers(cells: Cells, star: Tensor, place: Tensor, width: Tensor) -> tuple[Tensor, Tensor]:
    """N x h x 2 x w: for the near and the far layer, the mean of the readings round a named depth.

    Their unevenness comes second. Corrections are in that unit, so a flat thing stays flat.
    """
    span = cells.far - cells.near
    inward = torch.sigmoid(2 * place - 2.5) * torch.cat([span, -span], CHANNELS)
    named = torch.cat([cells.near, cells.far], CHANNELS) + inward
    sharpness = (-width.clamp(-3, 3)).exp() / (0.06 * span + 0.003)
    closeness = (star * star).sum(0) / -4
    taps = cells.taps[..., None, :, :]  # N x h x 1 x taps x w, against N x h x 2 x 1 x w
    # Without the limit, gradients turn denormal, which a CPU multiplies very slowly.
    misses = ((taps - named[..., None, :]).abs() * sharpness[..., None, :]).clamp(max=25)
    weights = (closeness - misses).exp() * (cells.is_tapped[..., None, :, :] + 1e-3)
    total = weights.sum(CHANNELS)
    mean = (weights * taps).sum(CHANNELS) / total
    spread = (weights * (taps - mean[..., None, :]).abs()).sum(CHANNELS) / total
    return mean, 3 * spread + 0.01 * span + 0.001
