"""Turn colour and the sensor's readings into what the network reads, cell by cell.

A cell is 4x4 pixels, and its pixels are 16 channels. Depth is in log metres, and relative to its
surroundings. Small and large edges then look alike, and the scene's distance does not matter.
"""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.network.cell_rows import CELL, CHANNELS, as_planes, as_rows, by_cell
from spfnet_ros.network.model import Images
from spfnet_ros.network.tensor_ops import block_mean, is_known

# Where a cell looks for the surfaces round it, in sensor pixels: a star with eight arms. An outline
# that is two pixels off and blurred has its surface at three.
TAPS = [
    (x, y)
    for x, y in product(range(-3, 4), repeat=2)
    if x * x + y * y <= 9 and (x * y == 0 or abs(x) == abs(y))
]
COLOR_FEATURES = 3 * CELL**2 + 4
FEATURES = COLOR_FEATURES + 3 * CELL**2 + 2 * len(TAPS) + 11

# The weights were trained with these and with every number below, so they are part of the format.
_LEAST_SPACING = 1.5  # pixels between taps, so that those of a fine sensor still span a cell
_HALVINGS, _FADING = 5, 1 / 8  # of the pyramid that fills holes; the weight of each coarser level
NO_READING = 100.0  # log metres


class Cells(NamedTuple):
    """N x H/4 x channels x W/4, as `by_cell` gives, with the number of channels in brackets.

    In large cells, all but `features` have one more axis, as `by_large_cell` gives. Its length is
    1 in the fields that 2x2 pixels share.
    """

    features: Tensor  # (FEATURES) all that the layers read, unclamped. Colour's come first.
    color: Tensor  # (3 x 16) from 0 to 255
    mean_color: Tensor  # (3) round the cell, from 0 to 1
    color_contrast: Tensor  # (1) its deviation there
    far_color: Tensor  # (3) the direction in colour in which depth grows round here
    smooth: Tensor  # (16) the readings interpolated, across holes too
    steps: Tensor  # (16) each reading less `smooth`; 0 in holes
    is_read: Tensor  # (16) 1 where there is a reading
    contrast: Tensor  # (1) the local deviation of depth
    taps: Tensor  # (len(TAPS)) the readings round the cell; its own level where there is none
    is_tapped: Tensor  # (len(TAPS)) 1 where there is one
    near: Tensor  # (1) the least of `taps`
    far: Tensor  # (1) the greatest


def read_cells(images: Images, star: Tensor) -> Cells:
    """The images' sides must be whole cells. `star` is `TAPS` as 2 x len(TAPS) x 1."""
    measured = in_log_metres(images.sensor)
    return cells_of(by_cell(images.color), by_cell(measured), measured, images, star)


def in_log_metres(sensor: Tensor) -> Tensor:
    has_reading = (sensor > 0) & is_known(sensor)  # to OpenVINO, NaN exceeds 0
    return sensor.where(has_reading, 1.0).log().where(has_reading, NO_READING)


def cells_of(
    shades: Tensor, readings: Tensor, measured: Tensor, images: Images, star: Tensor
) -> Cells:
    """`shades` and `readings` are cells, and `measured` is the readings as an image."""
    is_read = (readings < NO_READING).float()
    readings = readings * is_read
    level, gap = _filled(as_planes(_mean(readings)), as_planes(_mean(is_read)))
    level, gap = as_rows(_without_stairs(level, images.scale)), as_rows(gap)
    smooth = _at_pixels(level)
    steps = (readings - smooth) * is_read

    # In a hole the taps spread out until they reach its rims.
    scale = as_rows(images.scale)
    spacing = torch.maximum(scale, (0.8 * gap).clamp(min=_LEAST_SPACING))
    taps = _tapped(measured, spacing, star)
    is_tapped = (taps < NO_READING).float()
    relief = (taps - level) * is_tapped
    taps = level + relief
    near, far = taps.amin(CHANNELS, keepdim=True), taps.amax(CHANNELS, keepdim=True)
    roughness = _mean(steps * steps)
    contrast = (_mean(relief * relief) + roughness + 1e-6).sqrt()

    def side_of(depth: Tensor) -> Tensor:
        """-1 on the near surface, 1 on the far one, and 0 if mixed, however high the edge is."""
        return 0.04 / (0.04 + (far - depth).abs()) - 0.04 / (0.04 + (depth - near).abs())

    color = shades.unflatten(2, (3, CELL**2)).float() / 255
    cell_color = color.mean(CHANNELS)
    mean_color = _local_mean(cell_color, (3, 3))
    energy = _mean((color * color).flatten(2, 3))
    variance = energy + _mean(mean_color * (mean_color - 2 * cell_color))
    color_contrast = (_local_mean(variance, (3, 3)) + 1e-4).sqrt()
    texture = ((color - mean_color[..., None, :]) / color_contrast[..., None, :]).flatten(2, 3)
    far_color, farness = _color_of_depth(cell_color, level)

    features = [
        texture,
        2 * mean_color - 1,
        color_contrast.log() + 3,
        2 * steps / contrast,
        2 * side_of(readings) * is_read,
        is_read - 1,
        relief / contrast,
        2 * side_of(taps) * is_tapped,
        (near - level) / (2 * contrast),
        (far - level) / (2 * contrast),
        contrast.log() / 2 + 2,
        (roughness + 1e-8).log() / 4 + 3,
        gap.log() / 2,
        (_mean(scale) / 3).log().expand_as(level),
        images.has_zones.expand_as(level),
        2 * far_color,
        farness,
    ]
    colors = shades, mean_color, color_contrast, far_color
    depths = smooth, steps, is_read, contrast, taps, is_tapped, near, far
    return Cells(torch.cat(features, CHANNELS), *colors, *depths)


def _filled(total: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's mean reading, or that of the nearest ones; and about how many pixels away.

    `share` is the part of a cell that has readings, and `total` their mean times that.
    """
    levels = [torch.cat([total, share], 1)]
    for _ in range(_HALVINGS):
        # Padded for odd sides. With `ceil_mode`, OpenVINO crashes once a side is down to 1.
        levels.append(block_mean(functional.pad(levels[-1], (0, 1, 0, 1), "replicate"), 2))
    wider = levels[-1].mean((2, 3), keepdim=True)
    for finer in levels[:0:-1]:
        wider = finer + _FADING * functional.interpolate(wider, finer.shape[2:], mode="bilinear")
    wider = _FADING * functional.interpolate(wider, total.shape[2:], mode="bilinear")
    wider_total, wider_share = wider[:, :1], wider[:, 1:] + 1e-14
    level = (total + 1e-3 * wider_total) / (share + 1e-3 * wider_share)
    return level, (share + wider_share) ** (-1 / 3)  # the weight falls to 1/8 at twice the distance


def _without_stairs(level: Tensor, scale: Tensor) -> Tensor:
    """A box of one sensor pixel's size interpolates linearly. It spans up to three cells."""
    of_three = (1.5 * (1 - CELL / scale)).clamp(0, 1)
    level = level + of_three[:, :1] * (_pooled(level, (1, 3)) - level)
    return level + of_three[:, 1:] * (_pooled(level, (3, 1)) - level)


def _at_pixels(level: Tensor) -> Tensor:
    """Interpolate linearly between cells. To enlarge and regroup takes an engine longer."""
    offsets = (torch.arange(CELL, device=level.device)[:, None] - (CELL - 1) / 2) / CELL
    before, after = (-offsets).clamp(min=0), offsets.clamp(min=0)
    own = 1 - before - after
    wide = as_rows(functional.pad(as_planes(level), (1, 1, 1, 1), mode="replicate"))
    rows = (before * wide[..., :-2] + own * wide[..., 1:-1] + after * wide[..., 2:])[:, :, None]
    before, own, after = before[:, None], own[:, None], after[:, None]
    return (before * rows[:, :-2] + own * rows[:, 1:-1] + after * rows[:, 2:]).flatten(2, 3)


def _tapped(measured: Tensor, spacing: Tensor, star: Tensor) -> Tensor:
    """The pixels at `TAPS` round each cell. `spacing` has their distance along x and y."""
    count, height, _, width = spacing.shape
    ones = torch.ones_like(spacing[:, :, :1])
    columns, rows = (torch.arange(side, device=ones.device).float() for side in (width, height))
    numbers = torch.cat([ones * columns, ones * rows[:, None, None]], CHANNELS)
    to_grid = torch.cat([ones / width, ones / height], CHANNELS) * (2 / CELL)
    centres = CELL * numbers + 1.87  # not 2: engines disagree on a tie between two pixels

    # The grid has x and y in turn along each row. To regroup it at its full size would be slow.
    def in_turn(pairs: Tensor) -> Tensor:
        return pairs.transpose(-1, -2).reshape(-1, 1, 1, 2 * width)

    offsets = in_turn(star.transpose(0, 1) * ones[0, 0]).transpose(0, 2)
    grid = in_turn(centres * to_grid - 1) + in_turn(spacing * to_grid) * offsets
    grid = grid.reshape(count, -1, width, 2)
    taps = functional.grid_sample(measured, grid, "nearest", "border", align_corners=False)
    return taps.view(-1, height, len(TAPS), width)


def _color_of_depth(color: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
    """The local correlation of colour with depth, and how far a cell's own colour then looks.

    Convolutions are slow to learn such products.
    """
    moments = [color, color * level, level, level * level, _mean(color * color)]
    means = as_rows(_pooled(_pooled(as_planes(torch.cat(moments, CHANNELS)), (1, 7)), (7, 1)))
    mean, with_level, mean_level, level_energy, energy = means.split([3, 3, 1, 1, 1], CHANNELS)
    color_deviation = (energy - _mean(mean * mean) + 4e-4).sqrt()
    level_deviation = ((level_energy - mean_level * mean_level).abs() + 2e-4).sqrt()
    correlation = (with_level - mean * mean_level) / (color_deviation * level_deviation)
    return correlation, 2 * _mean(correlation * (color - mean)) / color_deviation


def _mean(channels: Tensor) -> Tensor:
    return channels.mean(CHANNELS, keepdim=True)


def _local_mean(cells: Tensor, window: tuple[int, int]) -> Tensor:
    return as_rows(_pooled(as_planes(cells), window))


def _pooled(planes: Tensor, window: tuple[int, int]) -> Tensor:
    padding = window[0] // 2, window[1] // 2
    return functional.avg_pool2d(planes, window, 1, padding, count_include_pad=False)
