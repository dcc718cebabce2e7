"""Turn colour and enlarged sensor depth into the planes that the network reads.

Everything is normalised by local contrast, in log depth. Small and large edges then look alike,
the scene's distance does not matter, and no outlier can rescale the frame.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import Scale
from spfnet_ros.network.cell_rows import CELL
from spfnet_ros.network.earlier.cues import (
    channel_dot,
    color_edges,
    fit_to_color,
    gather_readings,
    window_in_cells,
)
from spfnet_ros.network.tensor_ops import (
    block_mean,
    box_blur,
    enlarged,
    fill_holes,
    is_known,
    padded_to_whole_blocks,
    window_max,
    window_min,
)

COLOR_PLANES = 3 * CELL**2 + 4
DETAIL, DEPTH_CELLS = 7, 12  # planes of `detail` and of `depth_cells`
STEP_DETAIL, STEP_CELLS = 4, 6  # the first of them, which a network with the step head reads
DEPTH_PLANES = DETAIL * CELL**2 + DEPTH_CELLS
STEP_PLANES = (
    slice(0, STEP_DETAIL * CELL**2),
    slice(DETAIL * CELL**2, DETAIL * CELL**2 + STEP_CELLS),
)

_LARGEST_SCALE_HINT = 16.0
CONTRAST_WINDOW = 3.0  # sensor pixels
DEPTH_CONTRAST_FLOOR = 1e-3  # log depth: 0.1 %
COLOR_CONTRAST_FLOOR = 0.01  # of full brightness
ROUGHNESS_WINDOW = 5  # probes
ROUGHNESS_FLOOR = 1e-4  # log depth


class NetworkInput(NamedTuple):
    """H and W are padded to a multiple of 16. Depths are log metres."""

    texture: Tensor  # Nx3xHxW, colour about its local mean
    # Nx7xHxW: relief, the sensor's steps, the relief that colour predicts, holes, the two planes
    # of `ColorFit`, and colour edges
    detail: Tensor
    color_cells: Tensor  # N x 4 x H/4 x W/4: mean colour and its contrast
    # N x 12 x H/4 x W/4: correlation with colour (3), contrast, roughness, scale, the four planes
    # of `ColorFit`, and how far off the extreme readings are (2)
    depth_cells: Tensor
    smooth: Tensor  # Nx1xHxW, the sensor's depth interpolated
    near: Tensor  # Nx1xHxW, the nearest reading within a sensor pixel
    far: Tensor  # Nx1xHxW, the farthest
    contrast: Tensor  # Nx1xHxW, local deviation of depth
    taps: Tensor  # this and the next two are `Readings`
    tap_weights: Tensor
    extremes: Tensor

    def for_trunk(self) -> tuple[Tensor, Tensor]:
        """N x COLOR_PLANES x H/4 x W/4 and the same of DEPTH_PLANES: all values of each cell."""
        return _by_cell(self.texture, self.color_cells), _by_cell(self.detail, self.depth_cells)


def prepare(color: Tensor, depth: Tensor, scale: Scale) -> NetworkInput:
    """Take Nx3xHxW uint8 RGB and Nx1xHxW metres.

    Each pixel of `depth` holds the reading of the sensor pixel that covers it, or NaN.
    """
    scale = (max(scale[0], 1.0), max(scale[1], 1.0))
    rgb = padded_to_whole_blocks(color.contiguous().float()) / 255
    measured = padded_to_whole_blocks(depth.log())

    filled = fill_holes(measured)
    smooth = box_blur(filled, scale)  # a box over blocks of its own size interpolates linearly
    near, far = step_surfaces(measured, smooth, scale)

    relief = smooth - _per_pixel(_local_mean(smooth, scale))
    steps = filled - smooth
    depth_variance = _local_mean(relief.square() + steps.square(), scale)
    cell_contrast = (depth_variance + DEPTH_CONTRAST_FLOOR**2).sqrt()
    contrast = _per_pixel(cell_contrast)
    relief /= contrast
    steps /= contrast

    mean_color = _local_mean(rgb, scale)
    texture = rgb - _per_pixel(mean_color)
    color_variance = _local_mean(channel_dot(texture, texture), scale) / 3
    color_contrast = (color_variance + COLOR_CONTRAST_FLOOR**2).sqrt()
    pixel_contrast = _per_pixel(color_contrast)
    texture /= pixel_contrast

    # Convolutions are slow to learn products, so hand them the relief that colour alone predicts.
    correlation = _local_mean(texture * relief, scale)
    predicted_relief = channel_dot(texture, _per_pixel(correlation / 3))

    holes = (~is_known(measured)).float()
    fit = fit_to_color(rgb, filled, holes, scale)
    edges = color_edges(rgb, pixel_contrast)
    detail = torch.cat([relief, 2 * steps, predicted_relief, holes, fit.pixels, edges], 1)
    readings = gather_readings(measured, filled, scale)
    to_extremes = (readings.extremes - block_mean(smooth, CELL)) / cell_contrast
    color_cells = [2 * mean_color - 1, color_contrast.log() + 3]
    depth_cells = [
        correlation,
        cell_contrast.log() / 2 + 2,
        _log_roughness(filled, scale) / 1.5 + 5,
        torch.full_like(cell_contrast, scale_hint(scale)),
        fit.cells,
        (to_extremes / 4).tanh(),
    ]
    cells = torch.cat(color_cells, 1), torch.cat(depth_cells, 1)
    return NetworkInput(texture, detail, *cells, smooth, near, far, contrast, *readings)


def scale_hint(scale: Scale) -> float:
    return math.log(min(math.sqrt(scale[0] * scale[1]), _LARGEST_SCALE_HINT) / 4)


def step_surfaces(measured: Tensor, smooth: Tensor, scale: Scale) -> tuple[Tensor, Tensor]:
    """The two surfaces that the step head chooses between: the extremes within a sensor pixel."""
    reach = max(2, math.ceil(scale[0])), max(2, math.ceil(scale[1]))
    return window_min(measured, reach).minimum(smooth), window_max(measured, reach).maximum(smooth)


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
    window = ROUGHNESS_WINDOW * step_x, ROUGHNESS_WINDOW * step_y
    return box_blur((probes.abs() / 6 + ROUGHNESS_FLOOR).log(), window)  # 6: the mask's norm


def _local_mean(image: Tensor, scale: Scale) -> Tensor:
    """Mean over a few sensor pixels, one value per cell."""
    return box_blur(block_mean(image, CELL), window_in_cells(CONTRAST_WINDOW, scale))


def _per_pixel(cells: Tensor) -> Tensor:
    return enlarged(cells, CELL)


def _by_cell(pixels: Tensor, cells: Tensor) -> Tensor:
    return torch.cat([functional.pixel_unshuffle(pixels, CELL), cells], 1)
