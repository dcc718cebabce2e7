"""Equals `network.inputs.prepare`, but writes the trunk's input in the layout that engines read."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, Size, size_of
from spfnet_ros.compiled.bands import in_bands, windowed
from spfnet_ros.compiled.network import pixel_passes as passes
from spfnet_ros.compiled.network.color_fit import fit_to_color
from spfnet_ros.compiled.network.holes import fill_holes
from spfnet_ros.compiled.network.taps import Taps, gather_taps
from spfnet_ros.compiled.windows import box_blur
from spfnet_ros.network.cues import CELL, FIT_WINDOW, window_in_cells
from spfnet_ros.network.inputs import (
    COLOR_CONTRAST_FLOOR,
    COLOR_PLANES,
    CONTRAST_WINDOW,
    DEPTH_CELLS,
    DEPTH_CONTRAST_FLOOR,
    DEPTH_PLANES,
    ROUGHNESS_FLOOR,
    ROUGHNESS_WINDOW,
    scale_hint,
    short_of_multiple,
)
from spfnet_ros.stages.kernels.windows import Scale


class CellInput(NamedTuple):
    """The trunk's two inputs, and what decoding its output needs. Depths are log metres."""

    color: Array  # h x w x COLOR_PLANES
    depth: Array  # h x w x DEPTH_PLANES
    measured: Array  # HxW, padded, NaN in holes
    smooth: Array  # HxW, padded
    contrasts: Array  # 2xhxw: of depth, and of colour as the network reads it
    taps: Taps
    scale: Scale
    size: Size  # without the padding


def prepare(color: Color, depth: Depth, scale: Scale) -> CellInput:
    scale = (max(scale[0], 1.0), max(scale[1], 1.0))
    height, width = (extent + short_of_multiple(extent) for extent in depth.shape)
    rows, columns = height // CELL, width // CELL
    window = window_in_cells(CONTRAST_WINDOW, scale)

    def over_cells(work: Callable[..., None], *arguments: Array) -> None:
        in_bands(work, rows, CELL * width, *arguments)

    def planes(count: int) -> Array:
        return np.empty((count, rows, columns), np.float32)

    def local_means(cells: Array, out: Array) -> None:
        for plane, mean in zip(cells, out, strict=False):
            box_blur(plane, window, mean)

    rgb, measured = np.empty((3, height, width), np.uint8), np.empty((height, width), np.float32)
    means, fields = planes(6), planes(passes.FIELDS)  # red, green, blue, filled, holes, smooth
    over_cells(passes.read_frame, color, depth, rgb, measured, means)
    filled = fill_holes(measured)
    smooth = windowed(partial(box_blur, size=scale), filled, math.ceil(scale[1] / 2))
    taps = gather_taps(measured, filled, scale)

    def reduce_depth(first: int, end: int) -> None:
        passes.block_mean(first, end, filled, means[3])
        passes.block_mean(first, end, smooth, means[5])

    over_cells(reduce_depth)
    local_means(means[5:], fields[passes.MEAN_DEPTH :])
    local_means(means[:3], fields[passes.MEAN_COLOR :])

    variances, correlation = planes(2), planes(3)
    over_cells(passes.measure_variances, rgb, filled, smooth, fields, variances)
    contrasts = fields[passes.DEPTH_CONTRAST : passes.CORRELATION]
    local_means(variances, contrasts)
    for contrast, floor in zip(
        contrasts, (DEPTH_CONTRAST_FLOOR, COLOR_CONTRAST_FLOOR), strict=True
    ):
        np.sqrt(contrast + floor**2, out=contrast)
    over_cells(passes.measure_correlation, rgb, smooth, fields, correlation)
    local_means(correlation, fields[passes.CORRELATION :])

    color_cells, depth_cells = planes(4), planes(DEPTH_CELLS)
    color_cells[:3] = 2 * fields[passes.MEAN_COLOR : passes.DEPTH_CONTRAST] - 1
    color_cells[3] = np.log(contrasts[1]) + 3
    depth_cells[:3] = fields[passes.CORRELATION : passes.LINES]
    depth_cells[3] = np.log(contrasts[0]) / 2 + 2
    depth_cells[4] = _log_roughness(filled, scale) / 1.5 + 5
    depth_cells[5] = scale_hint(scale)
    fit_window = window_in_cells(FIT_WINDOW, scale)
    fit_to_color(means[:5], fit_window, fields[passes.LINES :], depth_cells[6:10])
    np.tanh((taps.extremes - means[5]) / (4 * contrasts[0]), out=depth_cells[10:])

    by_cell = [np.empty((rows, columns, n), np.float32) for n in (COLOR_PLANES, DEPTH_PLANES)]
    images = rgb, measured, filled, smooth
    over_cells(passes.write_cells, *images, fields, color_cells, depth_cells, *by_cell)
    for_decoding = measured, smooth, np.stack([contrasts[0], color_cells[3]]), taps
    return CellInput(by_cell[0], by_cell[1], *for_decoding, scale, size_of(depth))


def _log_roughness(depth: Array, scale: Scale) -> Array:
    steps = [math.ceil(ratio / CELL) for ratio in scale]
    across, down = (
        np.insert([1.0, -2, 1], [1] * (step - 1) + [2] * (step - 1), 0) for step in steps
    )
    probes = np.ascontiguousarray(depth[1::CELL, 1::CELL])
    bends = cv2.sepFilter2D(probes, -1, across, down, borderType=cv2.BORDER_REPLICATE)
    window = ROUGHNESS_WINDOW * steps[0], ROUGHNESS_WINDOW * steps[1]
    return box_blur(np.log(np.abs(bends) / 6 + ROUGHNESS_FLOOR), window)
