"""Equals `network.inputs.prepare`, but leaves the last pass until an engine asks for its rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, Size, size_of
from spfnet_ros.compiled.bands import in_bands, in_strips, together, windowed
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

_LEAST_VARIANCES = np.array([[[DEPTH_CONTRAST_FLOOR]], [[COLOR_CONTRAST_FLOOR]]], np.float32) ** 2


class CellInput(NamedTuple):
    """What the trunk's input is made from, and what decoding its output needs.

    The images are padded. Depths are log metres.
    """

    rgb: Array  # this and the next six are as `pixel_passes.write_cells` takes them
    measured: Array
    filled: Array
    smooth: Array
    fields: Array
    color_cells: Array
    depth_cells: Array
    taps: Taps
    scale: Scale
    size: Size  # without the padding

    @property
    def cells(self) -> tuple[int, int]:
        """How many rows and columns."""
        return self.fields.shape[1], self.fields.shape[2]

    def for_trunk(self, rows: slice) -> tuple[Array, Array]:
        """Those rows of `NetworkInput.for_trunk`. All at once are far too large for a cache."""
        shape = rows.stop - rows.start, self.cells[1]
        color, depth = (np.empty((*shape, n), np.float32) for n in (COLOR_PLANES, DEPTH_PLANES))
        passes.write_cells(rows.start, rows.stop, *self[:7], color, depth)
        return color, depth


def prepare(color: Color, depth: Depth, scale: Scale) -> CellInput:
    scale = (max(scale[0], 1.0), max(scale[1], 1.0))
    height, width = (extent + short_of_multiple(extent) for extent in depth.shape)
    rows, columns = height // CELL, width // CELL
    window = window_in_cells(CONTRAST_WINDOW, scale)

    def over_cells(work: Callable[..., None], *arguments: Array) -> None:
        in_bands(work, rows, CELL * width, *arguments)

    def planes(count: int) -> Array:
        return np.empty((count, rows, columns), np.float32)

    def local_means(cells: Array, out: Array) -> list[Callable[[], Array]]:
        return [partial(box_blur, plane, window, out[n]) for n, plane in enumerate(cells)]

    rgb = np.empty((3, height + 2, width + 2), np.uint8)
    measured = np.empty((height, width), np.float32)
    frame = color.reshape(len(color), -1), depth
    in_strips(passes.read_frame, len(depth), width, *frame, rgb, measured)
    measured[len(depth) :] = measured[len(depth) - 1]
    rgb[:, 0], rgb[:, len(depth) + 1 :] = rgb[:, 1], rgb[:, len(depth), None]
    filled = fill_holes(measured)
    smooth = windowed(partial(box_blur, size=scale), filled, math.ceil(scale[1] / 2))
    taps = gather_taps(measured, filled, scale)

    images = rgb, measured, filled, smooth
    means, fields = planes(6), planes(passes.FIELDS)
    over_cells(passes.measure_means, *images, means)
    color_cells, depth_cells = planes(4), planes(DEPTH_CELLS)
    together(
        partial(_find_roughness, filled, scale, depth_cells[4]),
        *local_means(means[5:], fields[passes.MEAN_DEPTH :]),
        *local_means(means[:3], fields[passes.MEAN_COLOR :]),
    )

    variances, correlation = planes(2), planes(3)
    over_cells(passes.measure_variances, rgb, filled, smooth, fields, variances)
    contrasts = fields[passes.DEPTH_CONTRAST : passes.CORRELATION]
    together(*local_means(variances, contrasts))
    np.sqrt(contrasts + _LEAST_VARIANCES, out=contrasts)
    over_cells(passes.measure_correlation, rgb, smooth, fields, correlation)

    def describe_color() -> None:
        color_cells[:3] = 2 * fields[passes.MEAN_COLOR : passes.DEPTH_CONTRAST] - 1
        color_cells[3] = np.log(contrasts[1]) + 3

    def describe_depth() -> None:
        depth_cells[3] = np.log(contrasts[0]) / 2 + 2
        depth_cells[5] = scale_hint(scale)
        to_extremes = taps.extremes[..., :columns] - means[5]
        np.tanh(to_extremes / (4 * contrasts[0]), out=depth_cells[10:])

    together(
        describe_depth, describe_color, *local_means(correlation, fields[passes.CORRELATION :])
    )
    depth_cells[:3] = fields[passes.CORRELATION : passes.LINES]
    fit_window = window_in_cells(FIT_WINDOW, scale)
    means[3] -= means[3].mean()  # for the reason that `cues.fit_to_color` gives
    fit_to_color(means[:5], fit_window, fields[passes.LINES :], depth_cells[6:10])

    return CellInput(*images, fields, color_cells, depth_cells, taps, scale, size_of(depth))


def _find_roughness(depth: Array, scale: Scale, out: Array) -> None:
    steps = [math.ceil(ratio / CELL) for ratio in scale]
    across, down = (
        np.insert([1.0, -2, 1], [1] * (step - 1) + [2] * (step - 1), 0) for step in steps
    )
    probes = np.ascontiguousarray(depth[1::CELL, 1::CELL])
    bends = cv2.sepFilter2D(probes, -1, across, down, borderType=cv2.BORDER_REPLICATE)
    window = ROUGHNESS_WINDOW * steps[0], ROUGHNESS_WINDOW * steps[1]
    out[...] = box_blur(np.log(np.abs(bends) / 6 + ROUGHNESS_FLOOR), window) / 1.5 + 5
