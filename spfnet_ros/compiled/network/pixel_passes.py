"""The passes over all pixels that `compiled.network.inputs` needs.

Each takes the rows of cells from `first` to `end`. `rgb` is 3xHxW uint8. `fields` holds the
planes that are interpolated from cells to pixels, in the order in which the passes need them.
"""

import numpy as np

from spfnet_ros.compiled.jit import Bytes3, Floats, Floats3, kernel
from spfnet_ros.compiled.network.cells import enlarge_row, mean_by_cell, rows_to_cells
from spfnet_ros.compiled.scalars import clamp, is_known, log
from spfnet_ros.network.cues import CELL, EDGE_GAIN, FIT_LIMIT
from spfnet_ros.network.inputs import DETAIL

# Where each group of planes starts in `fields`.
MEAN_DEPTH, MEAN_COLOR, DEPTH_CONTRAST, COLOR_CONTRAST, CORRELATION, LINES = 0, 1, 4, 5, 6, 9
FIELDS = 17

_LEVEL = 1 / 255


@kernel
def read_frame(
    first: int,
    end: int,
    color: Bytes3,
    depth: Floats,
    rgb: Bytes3,
    measured: Floats,
    means: Floats3,
) -> None:
    """Pad both images, take the log of depth, and give `means` its colours (0-2) and holes (4)."""
    (height, width), padded = depth.shape, measured.shape[1]
    sums = np.empty((4, padded), np.float32)
    for row in range(first, end):
        sums.fill(0.0)
        for y in range(CELL * row, CELL * row + CELL):
            pixels, readings = color[min(y, height - 1)].ravel(), depth[min(y, height - 1)]
            red, green, blue, level = rgb[0, y], rgb[1, y], rgb[2, y], measured[y]
            for x in range(width):
                red[x], green[x], blue[x] = pixels[3 * x], pixels[3 * x + 1], pixels[3 * x + 2]
            for x in range(width):
                level[x] = log(readings[x])
            for x in range(width, padded):
                red[x], green[x], blue[x] = red[x - 1], green[x - 1], blue[x - 1]
                level[x] = level[x - 1]
            for channel in range(3):
                for x in range(padded):
                    sums[channel, x] += _LEVEL * rgb[channel, y, x]
            for x in range(padded):
                sums[3, x] += 0.0 if is_known(level[x]) else 1.0
        for channel in range(3):
            mean_by_cell(sums[channel], means[channel, row])
        mean_by_cell(sums[3], means[4, row])


@kernel
def block_mean(first: int, end: int, image: Floats, means: Floats) -> None:
    sums = np.empty(image.shape[1], np.float32)
    for row in range(first, end):
        y = CELL * row
        for x in range(len(sums)):
            sums[x] = image[y, x] + image[y + 1, x] + image[y + 2, x] + image[y + 3, x]
        mean_by_cell(sums, means[row])


@kernel
def measure_variances(
    first: int, end: int, rgb: Bytes3, filled: Floats, smooth: Floats, fields: Floats3, out: Floats3
) -> None:
    """`out` is 2xhxw: of depth and of colour, about their local means."""
    width = filled.shape[1]
    local, sums = np.empty((DEPTH_CONTRAST, width), np.float32), np.empty((2, width), np.float32)
    for row in range(first, end):
        sums.fill(0.0)
        for y in range(CELL * row, CELL * row + CELL):
            enlarge_row(fields, y, local)
            for x in range(width):
                relief, step = smooth[y, x] - local[MEAN_DEPTH, x], filled[y, x] - smooth[y, x]
                sums[0, x] += relief * relief + step * step
            for channel in range(3):
                for x in range(width):
                    texture = _LEVEL * rgb[channel, y, x] - local[MEAN_COLOR + channel, x]
                    sums[1, x] += texture * texture * (1 / 3)
        for plane in range(2):
            mean_by_cell(sums[plane], out[plane, row])


@kernel
def measure_correlation(
    first: int, end: int, rgb: Bytes3, smooth: Floats, fields: Floats3, out: Floats3
) -> None:
    """`out` is 3xhxw: of each colour with depth."""
    width = smooth.shape[1]
    local, sums = np.empty((CORRELATION, width), np.float32), np.empty((3, width), np.float32)
    relief = np.empty(width, np.float32)
    for row in range(first, end):
        sums.fill(0.0)
        for y in range(CELL * row, CELL * row + CELL):
            enlarge_row(fields, y, local)
            for x in range(width):
                contrasts = local[DEPTH_CONTRAST, x] * local[COLOR_CONTRAST, x]
                relief[x] = (smooth[y, x] - local[MEAN_DEPTH, x]) / contrasts
            for channel in range(3):
                for x in range(width):
                    texture = _LEVEL * rgb[channel, y, x] - local[MEAN_COLOR + channel, x]
                    sums[channel, x] += texture * relief[x]
        for plane in range(3):
            mean_by_cell(sums[plane], out[plane, row])


@kernel
def write_cells(
    first: int,
    end: int,
    rgb: Bytes3,
    measured: Floats,
    filled: Floats,
    smooth: Floats,
    fields: Floats3,
    color_cells: Floats3,
    depth_cells: Floats3,
    color_out: Floats3,
    depth_out: Floats3,
) -> None:
    """Write the trunk's two inputs, as `NetworkInput.for_trunk` lays them out."""
    height, width = filled.shape
    local, energy = np.empty((FIELDS, width), np.float32), np.empty(width, np.float32)
    texture = np.empty((3, CELL, width), np.float32)
    detail = np.empty((DETAIL, CELL, width), np.float32)
    line = np.empty(width + 2, np.float32)  # one colour of a row, with its ends repeated
    for row in range(first, end):
        for dy in range(CELL):
            y = CELL * row + dy
            enlarge_row(fields, y, local)
            relief, steps, predicted = detail[0, dy], detail[1, dy], detail[2, dy]
            holes, far_fit, hole_fit = detail[3, dy], detail[4, dy], detail[5, dy]
            edges, by_contrast = detail[6, dy], local[COLOR_CONTRAST]
            for x in range(width):
                factor = 1.0 / local[DEPTH_CONTRAST, x]
                relief[x] = (smooth[y, x] - local[MEAN_DEPTH, x]) * factor
                steps[x] = 2.0 * (filled[y, x] - smooth[y, x]) * factor
                holes[x] = 0.0 if is_known(measured[y, x]) else 1.0
            for x in range(width):
                by_contrast[x] = 1.0 / by_contrast[x]
                predicted[x] = energy[x] = 0.0
                far_fit[x], hole_fit[x] = -local[LINES + 3, x], -local[LINES + 7, x]
            for channel in range(3):
                above, below = rgb[channel, max(y - 1, 0)], rgb[channel, min(y + 1, height - 1)]
                for x in range(width):
                    line[x + 1] = value = _LEVEL * rgb[channel, y, x]
                    far_fit[x] += value * local[LINES + channel, x]
                    hole_fit[x] += value * local[LINES + 4 + channel, x]
                line[0], line[-1] = line[1], line[-2]
                for x in range(width):
                    own = (line[x + 1] - local[MEAN_COLOR + channel, x]) * by_contrast[x]
                    texture[channel, dy, x] = own
                    predicted[x] += own * local[CORRELATION + channel, x] * (1 / 3)
                for x in range(width):
                    across = line[x + 2] - line[x]
                    down = _LEVEL * (np.float32(below[x]) - np.float32(above[x]))
                    energy[x] += across * across + down * down
            for x in range(width):
                far_fit[x] = clamp(far_fit[x], -FIT_LIMIT, FIT_LIMIT)
                hole_fit[x] = clamp(hole_fit[x], -FIT_LIMIT, FIT_LIMIT)
                edges[x] = EDGE_GAIN * np.sqrt(energy[x]) * by_contrast[x]
        rows_to_cells(texture.reshape(-1, width), color_cells, row, color_out[row])
        rows_to_cells(detail.reshape(-1, width), depth_cells, row, depth_out[row])
