"""Turn colour and enlarged sensor depth into the planes that the network reads.

Everything is normalised by local contrast, in log depth. Small and large edges then look alike,
the scene's distance does not matter, and no outlier can rescale the frame.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.stages.kernels.masks import as_float, is_known
from spfnet_ros.stages.kernels.windows import (
    Scale,
    block_mean,
    box_blur,
    enlarged,
    fill_holes,
    window_max,
    window_min,
)

CELL = 4  # the network's finest features stand for CELL x CELL pixels
SIZE_MULTIPLE = 16  # its coarsest for 16 x 16
COLOR_PLANES = 3 * CELL**2 + 4
DEPTH_PLANES = 4 * CELL**2 + 6

_LARGEST_SCALE_HINT = 16.0
_CONTRAST_WINDOW = 3.0  # sensor pixels
_DEPTH_CONTRAST_FLOOR = 1e-3  # log depth: 0.1 %
_COLOR_CONTRAST_FLOOR = 0.01  # of full brightness
_ROUGHNESS_WINDOW = 5  # probes
_ROUGHNESS_FLOOR = 1e-4  # log depth


class NetworkInput(NamedTuple):
    """H and W are padded to a multiple of SIZE_MULTIPLE. Depths are log metres."""

    texture: Tensor  # Nx3xHxW, colour about its local mean
    detail: Tensor  # Nx4xHxW: relief, the sensor's steps, the relief that colour predicts, holes
    color_cells: Tensor  # N x 4 x H/4 x W/4: mean colour and its contrast
    depth_cells: Tensor  # N x 6 x H/4 x W/4: correlation with colour, contrast, roughness, scale
    smooth: Tensor  # Nx1xHxW, the sensor's depth interpolated
    near: Tensor  # Nx1xHxW, the nearest reading within a sensor pixel
    far: Tensor  # Nx1xHxW, the farthest
    contrast: Tensor  # Nx1xHxW, local deviation of depth

    def for_trunk(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.texture, self.detail, self.color_cells, self.depth_cells

    def color(self) -> Tensor:
        """The colour image again, Nx3xHxW from 0 to 1."""
        mean, contrast = (self.color_cells[:, :3] + 1) / 2, (self.color_cells[:, 3:] - 3).exp()
        return (_per_pixel(mean) + self.texture * _per_pixel(contrast)).clamp(0, 1)

    def sensor(self) -> Tensor:
        """The sensor's readings again, Nx1xHxW log metres with NaN unknown."""
        _, steps, _, holes = self.detail.split(1, 1)
        return (self.smooth + steps / 2 * self.contrast).masked_fill(holes > 0, math.nan)


def prepare(color: Tensor, depth: Tensor, scale: Scale) -> NetworkInput:
    """Build a batch of one from HxWx3 uint8 RGB and HxW metres.

    Each pixel of `depth` holds the reading of the sensor pixel that covers it, or NaN.
    """
    scale = (max(scale[0], 1.0), max(scale[1], 1.0))
    height, width = depth.shape
    padding = (0, _short_of_multiple(width), 0, _short_of_multiple(height))
    rgb = functional.pad(color.permute(2, 0, 1).contiguous()[None].float(), padding, "replicate")
    rgb /= 255
    measured = functional.pad(depth.log()[None, None], padding, mode="replicate")

    filled = fill_holes(measured)
    smooth = box_blur(filled, scale)  # a box over blocks of its own size interpolates linearly
    reach = (max(2, math.ceil(scale[0])), max(2, math.ceil(scale[1])))
    near = torch.minimum(window_min(measured, reach), smooth)
    far = torch.maximum(window_max(measured, reach), smooth)

    relief = smooth - _per_pixel(_local_mean(smooth, scale))
    steps = filled - smooth
    depth_variance = _local_mean((relief * relief).addcmul_(steps, steps), scale)
    cell_contrast = (depth_variance + _DEPTH_CONTRAST_FLOOR**2).sqrt()
    contrast = _per_pixel(cell_contrast)
    relief /= contrast
    steps /= contrast

    mean_color = _local_mean(rgb, scale)
    texture = rgb.sub_(_per_pixel(mean_color))
    color_variance = _local_mean(channel_dot(texture, texture), scale) / 3
    color_contrast = (color_variance + _COLOR_CONTRAST_FLOOR**2).sqrt()
    texture /= _per_pixel(color_contrast)

    # Convolutions are slow to learn products, so hand them the relief that colour alone predicts.
    correlation = _local_mean(texture * relief, scale)
    predicted_relief = channel_dot(texture, _per_pixel(correlation / 3))

    scale_hint = math.log(min(math.sqrt(scale[0] * scale[1]), _LARGEST_SCALE_HINT) / 4)
    holes = as_float(~is_known(measured))
    detail = torch.cat([relief, 2 * steps, predicted_relief, holes], 1)
    color_cells = [2 * mean_color - 1, color_contrast.log() + 3]
    depth_cells = [
        correlation,
        cell_contrast.log() / 2 + 2,
        _log_roughness(filled, scale) / 1.5 + 5,
        torch.full_like(cell_contrast, scale_hint),
    ]
    cells = torch.cat(color_cells, 1), torch.cat(depth_cells, 1)
    return NetworkInput(texture, detail, *cells, smooth, near, far, contrast)


def _short_of_multiple(extent: int) -> int:
    """No negative number goes into the remainder, on which ONNX engines disagree."""
    return SIZE_MULTIPLE - 1 - (extent - 1) % SIZE_MULTIPLE


def _log_roughness(depth: Tensor, scale: Scale) -> Tensor:
    """The sensor's noise, one value per cell. Beside an edge, normalising by contrast hides it.

    Second differences along both axes cancel planes, and a mean of logarithms ignores edges.
    """
    step_x, step_y = (math.ceil(ratio / CELL) for ratio in scale)
    probes = depth[..., 1::CELL, 1::CELL]
    probes = functional.pad(probes, (step_x, step_x, step_y, step_y), mode="replicate")
    for axis, step in ((-1, step_x), (-2, step_y)):
        length = probes.shape[axis] - 2 * step
        before, centre, after = (probes.narrow(axis, n * step, length) for n in range(3))
        probes = before + after - 2 * centre
    window = _ROUGHNESS_WINDOW * step_x, _ROUGHNESS_WINDOW * step_y
    return box_blur((probes.abs() / 6 + _ROUGHNESS_FLOOR).log(), window)  # 6: the mask's norm


def channel_dot(first: Tensor, second: Tensor) -> Tensor:
    """Nx1xHxW from two Nx3xHxW images, without making their whole product."""
    total = first[:, :1] * second[:, :1]
    for channel in (1, 2):
        total.addcmul_(first[:, channel : channel + 1], second[:, channel : channel + 1])
    return total


def _local_mean(image: Tensor, scale: Scale) -> Tensor:
    """Mean over a few sensor pixels, one value per cell."""
    side_x, side_y = (max(3.0, _CONTRAST_WINDOW * ratio / CELL) for ratio in scale)
    return box_blur(block_mean(image, CELL), (side_x, side_y))


def _per_pixel(cells: Tensor) -> Tensor:
    return enlarged(cells, CELL)
