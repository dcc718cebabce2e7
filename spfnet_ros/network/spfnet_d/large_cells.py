"""Cells of 8x8 pixels, for a sensor that is nearly as fine as the output.

Such a sensor leaves little to find out, so the layers read the means of 2x2 pixels, which is a
quarter of the work. The head still decides each pixel by its own colour and its own reading.
"""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.network.cell_rows import (
    CHANNELS,
    LARGE_CELL,
    as_planes,
    as_rows,
    by_large_cell,
    by_pixel,
)
from spfnet_ros.network.model import Images
from spfnet_ros.network.spfnet_d.cells import NO_READING, Cells, cells_of, in_log_metres

_QUARTERS = 2  # the axis that runs over 2x2 pixels
# Log metres. A mean that lies further behind the nearest reading would blend a thin thing away.
_ONE_SURFACE = 0.02


def read_large_cells(images: Images, star: Tensor) -> Cells:
    """As `read_cells`. The layers know these cells by their scale, which is under 1."""
    color, readings = by_large_cell(images.color), by_large_cell(in_log_metres(images.sensor))
    is_read = (readings < NO_READING).float()
    total, count = (readings * is_read).sum(_QUARTERS), is_read.sum(_QUARTERS)
    means = (total / count.clamp(min=1)).where(count > 0, NO_READING)
    nearest = readings.amin(_QUARTERS)
    means = means.where(means < nearest + _ONE_SURFACE, nearest)
    # An engine fuses these casts and sums. For `mean`, it would write all colour out as floats.
    shades = reduce(torch.add, (each.float() for each in color.split(1, _QUARTERS))) / 4
    # Here and below, torch 2.11 could not compile a `_replace`.
    halved = Images(images.color, images.sensor, images.scale / 2, images.has_zones)
    features, *shared = cells_of(shades[:, :, 0], means, by_pixel(means), halved, star)
    cells = Cells(features, *(field[:, :, None] for field in shared))
    smooth = cells.smooth + _tilt(cells.smooth[:, :, 0].mean(CHANNELS, keepdim=True))
    steps = (readings - smooth) * is_read
    colors = color, cells.mean_color, cells.color_contrast, cells.far_color
    around = cells.contrast, cells.taps, cells.is_tapped, cells.near, cells.far
    return Cells(features, *colors, smooth, steps, is_read, *around)


def _tilt(level: Tensor) -> Tensor:
    """N x h x 4 x 1 x w: how far a sloping surface lies, at each of 2x2 pixels, from their mean."""
    wide = as_rows(functional.pad(as_planes(level), (1, 1, 1, 1), mode="replicate"))

    def half_a_pixel(before: Tensor, after: Tensor) -> Tensor:
        """By the gentler of the slopes on the two sides, so that an edge has none."""
        before, after = level - before, after - level
        gentler = before.minimum(after).relu() - (-before.maximum(after)).relu()
        return gentler / (2 * LARGE_CELL)

    x = half_a_pixel(wide[:, 1:-1, :, :-2], wide[:, 1:-1, :, 2:])
    y = half_a_pixel(wide[:, :-2, :, 1:-1], wide[:, 2:, :, 1:-1])
    return torch.stack([-y - x, x - y, y - x, y + x], _QUARTERS)
