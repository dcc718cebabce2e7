"""The twin of `network.inputs.prepare`, whose comments say what the planes are for."""

import math
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, Scale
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
from spfnet_ros.network.spfnet_d.compiled import passes
from spfnet_ros.network.spfnet_d.compiled.cells import PHASES, as_phases
from spfnet_ros.network.spfnet_d.compiled.color_fit import fit_to_color
from spfnet_ros.network.spfnet_d.compiled.holes import fill_holes
from spfnet_ros.network.spfnet_d.compiled.taps import gather_taps
from spfnet_ros.runtime.bands import in_bands, together, windowed
from spfnet_ros.runtime.windows import box_blur

_LEAST_VARIANCES = np.array([[[DEPTH_CONTRAST_FLOOR]], [[COLOR_CONTRAST_FLOOR]]], np.float32) ** 2


class CellInput:
    """The trunk's input for one frame, and what decoding needs. The next frame reuses its memory.

    All planes are padded, and depths are log metres.
    """

    def __init__(self) -> None:
        self.color = self.depth = self.smooth = np.empty((0, 0, 0), np.float32)

    def for_trunk(self) -> tuple[Array, Array]:
        return self.color, self.depth

    def fill(self, color: Color, sensor: Depth, scale: Scale) -> None:
        self.shape, self.scale = sensor.shape, (max(scale[0], 1.0), max(scale[1], 1.0))
        below, right = map(short_of_multiple, sensor.shape)
        cells = (sensor.shape[0] + below) // CELL, (sensor.shape[1] + right) // CELL
        if cells != self.color.shape[1:]:
            counts = COLOR_PLANES, DEPTH_PLANES, PHASES
            self.color, self.depth, self.smooth = (np.empty((n, *cells), "f4") for n in counts)
        means = self._planes(6)  # of each cell: red, green, blue, filled depth, holes, smooth depth
        together(
            partial(self._read_depth, sensor, below, right, means[3:]),
            partial(self._read_color, color, below, right, means[:3]),
        )
        self._normalise(means)

    def _read_color(self, color: Color, below: int, right: int, means: Array) -> None:
        padded = cv2.copyMakeBorder(color, 1, below + 1, 1, right + 1, cv2.BORDER_REPLICATE)
        rgb = np.empty((3, *padded.shape[:2]), np.uint8)
        cv2.split(padded, list(rgb))
        self._over_cells(passes.read_color, rgb, self.color, self.depth)
        self.color[: 3 * PHASES].reshape(3, *self.smooth.shape).mean(1, out=means)

    def _read_depth(self, sensor: Depth, below: int, right: int, means: Array) -> None:
        self.measured = cv2.copyMakeBorder(np.log(sensor), 0, below, 0, right, cv2.BORDER_REPLICATE)
        filled = fill_holes(self.measured)
        smooth = windowed(partial(box_blur, size=self.scale), filled, math.ceil(self.scale[1] / 2))
        self.taps = gather_taps(self.measured, filled, self.scale)
        steps, holes = (self.depth[start:][:PHASES] for start in (passes.STEPS, passes.HOLES))
        for image, phases in ((filled, steps), (self.measured, holes), (smooth, self.smooth)):
            as_phases(image, phases)
        for phases, mean in zip((steps, np.isnan(holes), self.smooth), means, strict=True):
            phases.mean(0, np.float32, mean)
        self._roughness = _log_roughness(filled, self.scale)

    def _normalise(self, means: Array) -> None:
        color_cells, depth_cells = self.color[3 * PHASES :], self.depth[-DEPTH_CELLS:]
        fields, variances, correlation = self._planes(12), self._planes(2), self._planes(3)
        self._local_means([*means[:3], means[5]], fields)
        means[3] -= means[3].mean()  # for the reason that `cues.fit_to_color` gives
        fit_window = window_in_cells(FIT_WINDOW, self.scale)
        fit_to_color(means[:5], fit_window, fields[4:], depth_cells[6:10])
        self._over_cells(passes.centre, self.smooth, fields, self.color, self.depth, variances)

        self.contrasts = self._planes(2)  # of depth and of colour
        self._local_means(list(variances), self.contrasts)
        np.sqrt(self.contrasts + _LEAST_VARIANCES, out=self.contrasts)
        self._over_cells(passes.normalise, self.contrasts, self.color, self.depth, correlation)
        self._local_means(list(correlation), depth_cells)
        self._over_cells(passes.predict_relief, depth_cells[:3], self.color, self.depth)

        color_cells[:3] = 2 * fields[:3] - 1
        color_cells[3] = np.log(self.contrasts[1]) + 3
        depth_cells[3] = np.log(self.contrasts[0]) / 2 + 2
        depth_cells[4] = self._roughness / 1.5 + 5
        depth_cells[5] = scale_hint(self.scale)
        np.tanh((self.taps.extremes - means[5]) / (4 * self.contrasts[0]), out=depth_cells[10:])

    def _planes(self, count: int) -> Array:
        return np.empty((count, *self.color.shape[1:]), np.float32)

    def _over_cells(self, work: Callable[..., None], *arguments: Array) -> None:
        in_bands(work, self.color.shape[1], PHASES * self.color.shape[2], *arguments)

    def _local_means(self, planes: list[Array], out: Array) -> None:
        window = window_in_cells(CONTRAST_WINDOW, self.scale)
        for plane, mean in zip(planes, out, strict=False):
            box_blur(plane, window, mean)


def _log_roughness(depth: Array, scale: Scale) -> Array:
    steps = [math.ceil(ratio / CELL) for ratio in scale]
    across, down = (
        np.insert([1.0, -2, 1], [1] * (step - 1) + [2] * (step - 1), 0) for step in steps
    )
    probes = np.ascontiguousarray(depth[1::CELL, 1::CELL])
    bends = cv2.sepFilter2D(probes, -1, across, down, borderType=cv2.BORDER_REPLICATE)
    window = ROUGHNESS_WINDOW * steps[0], ROUGHNESS_WINDOW * steps[1]
    return box_blur(np.log(np.abs(bends) / 6 + ROUGHNESS_FLOOR), window)
