"""Turn colour and enlarged sensor depth into the planes that the network reads.

Everything is normalised by local contrast, in log depth. Small and large edges then look alike,
the scene's distance does not matter, and no outlier can rescale the frame.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.windows import Scale, box_blur, fill_holes, window_max, window_min

CELL = 4  # the network's finest features stand for CELL x CELL pixels
SIZE_MULTIPLE = 16  # its coarsest for 16 x 16
COLOR_PLANES = 3 * CELL**2 + 4
DEPTH_PLANES = 4 * CELL**2 + 5

_LARGEST_SCALE_HINT = 16.0
_CONTRAST_WINDOW = 3.0  # sensor pixels
_DEPTH_CONTRAST_FLOOR = 1e-3  # log depth: 0.1 %
_COLOR_CONTRAST_FLOOR = 0.02  # of full brightness


class NetworkInput(NamedTuple):
    """H and W are padded to a multiple of SIZE_MULTIPLE. Depths are log metres."""

    color: Tensor  # N x COLOR_PLANES x H/4 x W/4
    depth: Tensor  # N x DEPTH_PLANES x H/4 x W/4
    smooth: Tensor  # Nx1xHxW, the sensor's depth interpolated
    near: Tensor  # Nx1xHxW, the nearest reading within a sensor pixel
    far: Tensor  # Nx1xHxW, the farthest
    contrast: Tensor  # Nx1xHxW, local deviation of depth

    def channels_last(self) -> "NetworkInput":
        """Lay the planes out as convolutions run them fastest."""
        return self._replace(
            color=self.color.contiguous(memory_format=torch.channels_last),
            depth=self.depth.contiguous(memory_format=torch.channels_last),
        )


def prepare(color: Tensor, depth: Tensor, scale: Scale) -> NetworkInput:
    """Build a batch of one from HxWx3 uint8 RGB and HxW metres.

    Each pixel of `depth` holds the reading of the sensor pixel that covers it, or NaN.
    """
    scale = (max(scale[0], 1.0), max(scale[1], 1.0))
    height, width = depth.shape
    padding = (0, -width % SIZE_MULTIPLE, 0, -height % SIZE_MULTIPLE)
    rgb = color.permute(2, 0, 1).contiguous()[None] / 255
    rgb = functional.pad(rgb, padding, mode="replicate")
    measured = functional.pad(depth.log()[None, None], padding, mode="replicate")

    filled = fill_holes(measured)
    smooth = box_blur(filled, scale)  # a box over blocks of its own size interpolates linearly
    reach = (max(2, math.ceil(scale[0])), max(2, math.ceil(scale[1])))
    near = torch.minimum(window_min(measured, reach), smooth)
    far = torch.maximum(window_max(measured, reach), smooth)

    relief = smooth - _per_pixel(_local_mean(smooth, scale))
    steps = filled - smooth
    cell_contrast = (_local_mean(relief**2 + steps**2, scale) + _DEPTH_CONTRAST_FLOOR**2).sqrt()
    contrast = _per_pixel(cell_contrast)
    relief, steps = relief / contrast, steps / contrast

    mean_color = _local_mean(rgb, scale)
    texture = rgb - _per_pixel(mean_color)
    color_variance = _local_mean(texture.square().mean(1, keepdim=True), scale)
    color_contrast = (color_variance + _COLOR_CONTRAST_FLOOR**2).sqrt()
    texture = texture / _per_pixel(color_contrast)

    # Convolutions are slow to learn products, so hand them the relief that colour alone predicts.
    correlation = _local_mean(texture * relief, scale)
    predicted_relief = (texture * _per_pixel(correlation)).mean(1, keepdim=True)

    scale_hint = math.log(min(math.sqrt(scale[0] * scale[1]), _LARGEST_SCALE_HINT) / 4)
    holes = measured.isnan().to(relief.dtype)
    depth_detail = torch.cat([relief, 2 * steps, predicted_relief, holes], 1)
    color_planes = [
        functional.pixel_unshuffle(texture, CELL),
        2 * mean_color - 1,
        color_contrast.log() + 2.5,
    ]
    depth_planes = [
        functional.pixel_unshuffle(depth_detail, CELL),
        correlation,
        cell_contrast.log() / 2 + 2,
        torch.full_like(cell_contrast, scale_hint),
    ]
    return NetworkInput(
        torch.cat(color_planes, 1), torch.cat(depth_planes, 1), smooth, near, far, contrast
    )


def _local_mean(image: Tensor, scale: Scale) -> Tensor:
    """Mean over a few sensor pixels, one value per cell."""
    side_x, side_y = (max(3.0, _CONTRAST_WINDOW * ratio / CELL) for ratio in scale)
    return box_blur(functional.avg_pool2d(image, CELL), (side_x, side_y))


def _per_pixel(cells: Tensor) -> Tensor:
    return functional.interpolate(cells, scale_factor=float(CELL), mode="bilinear")
