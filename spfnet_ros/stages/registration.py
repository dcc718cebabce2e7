"""Find the sensor pixel that each output pixel sees. No two readings are ever blended.

The lens and the rotation do not depend on depth, so they are looked up once, on a grid of cells
that has the output's focal length and direction but sits at the depth camera. For each frame only
the translation is left: it moves each cell by its parallax, and the nearest to land wins a pixel.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import Array
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.stages.kernels.masks import (
    more,
    nan_outside,
    places_to_check,
)
from spfnet_ros.stages.kernels.windows import Scale, window_min

_NEAREST_SURFACE = 0.1  # metres; the grid's margin holds the parallax of anything this near
_SAME_SURFACE = 0.1  # share of depth by which the two sides of a crack may differ
_FAR = 0x7F800000 << 32  # +inf as float32 bits, in a z-buffer entry above its cell number


class Sightlines(NamedTuple):
    """For each output pixel, the sensor pixel that it sees."""

    source: Tensor  # HxW, row-major number of the sensor pixel; one past the last for none
    gain: Tensor  # HxW, with offset: colour-frame z = gain * sensor z + offset
    offset: float

    def sample(self, plane: Tensor, outside: float = math.nan) -> Tensor:
        """Carry a sensor-sized plane into the output's view."""
        return _take_or(plane, self.source, outside)

    def depth(self, sensor_depth: Tensor) -> Tensor:
        depth = self.sample(sensor_depth).mul_(self.gain)
        if self.offset < 0:  # it may carry a reading behind the camera
            return nan_outside(depth.add_(self.offset), more(depth, 0))
        return depth.add_(self.offset)

    def thinned(self, factor: int, rank: Tensor) -> "Sightlines":
        """Keep one line in each factor x factor block: lowest sensor `rank`, then most central."""
        offsets = (torch.arange(factor, device=rank.device) - (factor - 1) / 2) ** 2
        off_centre = (offsets[:, None] + offsets).reshape(-1, 1, 1) / factor**2  # below 1
        ranks, sources, gains = (
            functional.pixel_unshuffle(plane[None], factor)
            for plane in (self.sample(rank, math.inf), self.source, self.gain)
        )
        best = (ranks + off_centre).min(0, keepdim=True).indices
        return Sightlines(sources.gather(0, best)[0], gains.gather(0, best)[0], self.offset)


class Registration:
    def __init__(
        self, sensor: Camera, output: Camera, sensor_to_output: Array, device: torch.device
    ) -> None:
        """`output` is a pinhole. `sensor_to_output` is a 4x4 matrix."""
        self._output = output
        self._translation: list[float] = sensor_to_output[:3, 3].tolist()
        self._crack = max(scale_between(sensor, output)) / 4  # output pixels
        self._grid = _widened(output, self._translation)
        source, gain = _look_up(sensor, self._grid, sensor_to_output[:3, :3])
        self._nothing = sensor.width * sensor.height
        if any(self._translation):
            self._grid, window = _cropped(self._grid, source < self._nothing)
            source, gain = source[window], gain[window]
        self._cell_numbers = torch.arange(source.size, device=device)
        self._cells = Sightlines(
            torch.tensor(source, device=device),
            torch.tensor(gain, dtype=torch.float32, device=device),
            self._translation[2],
        )
        self._x, self._y = (
            torch.tensor(ray, dtype=torch.float32, device=device) for ray in self._grid.rays()
        )

    def trace(self, depth: Tensor) -> Sightlines:
        """`depth` places each sensor pixel, in metres along the sensor's own axis."""
        if not any(self._translation):
            return self._cells
        cell_depth = self._cells.depth(depth)
        cells, nearest = self._splat(cell_depth)
        self._close_cracks(cells, nearest, cell_depth)
        source = _take_or(self._cells.source, cells, self._nothing)
        return Sightlines(source, _take_or(self._cells.gain, cells, math.nan), self._cells.offset)

    def _splat(self, depth: Tensor) -> tuple[Tensor, Tensor]:
        """The cell that wins each output pixel, and its depth.

        Where none lands, that is one past the last cell, and +inf.
        """
        output, (tx, ty, tz) = self._output, self._translation
        inverse = depth.reciprocal()
        # Whatever misses the image, or has no depth, lands on a border one pixel wide. The latter
        # keeps its column, because a GPU's threads would queue for a single place.
        column, row = (
            torch.addcmul(focal * ray + (centre + 1), focal * (shift - ray * tz), nearness)
            .nan_to_num_()
            .clamp_(0, extent + 1)
            .round_()
            .int()
            for ray, nearness, shift, focal, centre, extent in (
                (self._x, inverse.nan_to_num(), tx, output.fx, output.cx, output.width),
                (self._y, inverse, ty, output.fy, output.cy, output.height),
            )
        )
        target = column.add_(row, alpha=output.width + 2).long()
        # Positive floats sort as their bits do, so one minimum finds both the depth and its cell.
        entries = self._cell_numbers.add(depth.view(torch.int32).flatten(), alpha=1 << 32)
        buffer = entries.new_full((output.height + 2, output.width + 2), _FAR | len(entries))
        buffer.view(-1).scatter_reduce_(0, target.flatten(), entries, "amin")
        buffer = buffer[1:-1, 1:-1]
        return buffer & 0xFFFFFFFF, (buffer >> 32).int().view(torch.float32)

    def _close_cracks(self, cells: Tensor, nearest: Tensor, cell_depth: Tensor) -> None:
        """Mend `cells` where gaps opened inside a surface whose cells moved by unequal steps.

        Looking back from a crack at the depth of its rim finds that same surface. Looking back from
        a shadow, or from just past a silhouette, finds another, and the pixel stays as it is.
        A gap under a quarter of a sensor pixel is too narrow to be told from a crack.
        """
        output, grid, (tx, ty, tz) = self._output, self._grid, self._translation
        rim = window_min(nearest, (math.ceil(self._crack),) * 2)
        is_gap = more(nearest, rim * (1 + _SAME_SURFACE / 4)).flatten()
        pixels = places_to_check(is_gap)
        rows, columns = pixels // output.width, pixels % output.width
        guess = rim.flatten()[pixels]
        x = ((columns - output.cx) / output.fx * guess - tx) / (guess - tz)
        y = ((rows - output.cy) / output.fy * guess - ty) / (guess - tz)
        column, row = (grid.fx * x + grid.cx).round(), (grid.fy * y + grid.cy).round()
        is_crack = (column >= 0) & (column < grid.width) & (row >= 0) & (row < grid.height)
        cell = (row.long() * grid.width + column.long()).where(is_crack, 0)
        found = cell_depth.flatten()[cell]
        parallax = output.fx * math.hypot(tx, ty, tz) * (1 / found - 1 / guess).abs()
        is_crack &= ((found / guess - 1).abs() < _SAME_SURFACE) | (parallax < self._crack)
        is_crack &= is_gap[pixels] & (found * (1 + _SAME_SURFACE / 4) < nearest.flatten()[pixels])
        cells.view(-1).scatter_(0, pixels, cell.where(is_crack, cells.view(-1)[pixels]))


def scale_between(sensor: Camera, output: Camera) -> Scale:
    return output.fx / sensor.fx, output.fy / sensor.fy


def _widened(output: Camera, translation: list[float]) -> Camera:
    """`output` with margins for the cells that parallax can bring into view."""
    tx, ty, tz = translation
    margins = []
    for rays, shift, focal in zip(output.rays(), (tx, ty), (output.fx, output.fy), strict=True):
        first, last = (focal * (ray * tz - shift) / _NEAREST_SURFACE for ray in rays.flat[[0, -1]])
        margins += [math.ceil(np.clip(reach, 0, rays.size)) for reach in (-first, last)]
    left, right, top, bottom = margins
    return replace(
        output,
        width=left + output.width + right,
        height=top + output.height + bottom,
        cx=output.cx + left,
        cy=output.cy + top,
    )


def _look_up(sensor: Camera, grid: Camera, rotation: Array) -> tuple[Array, Array]:
    """Each cell's sensor pixel, and the factor from that pixel's z to the cell's."""
    x, y = grid.rays()
    gain = np.ones((1, 1))
    if not np.array_equal(rotation, np.eye(3)):
        x, y, z = (axis[0] * x + axis[1] * y + axis[2] for axis in rotation.T)
        gain = 1 / np.where(z > 1e-6, z, np.nan)
        x, y = x * gain, y * gain
    # The small term sends every exact tie the same way, whatever the rounding before it.
    column, row = (np.floor(place + 0.5 + 1e-7) for place in sensor.project(x, y))
    inside = (column >= 0) & (column < sensor.width) & (row >= 0) & (row < sensor.height)
    source = np.where(inside, row * sensor.width + column, sensor.width * sensor.height)
    return source.astype(np.int64), np.broadcast_to(gain, source.shape)


def _cropped(grid: Camera, sees: Array) -> tuple[Camera, tuple[slice, slice]]:
    """The part of the grid that holds all cells that see the sensor."""
    rows, columns = (np.flatnonzero(sees.any(axis)).tolist() or [0] for axis in (1, 0))
    top, bottom, left, right = rows[0], rows[-1] + 1, columns[0], columns[-1] + 1
    grid = replace(grid, cx=grid.cx - left, cy=grid.cy - top).cropped((right - left, bottom - top))
    return grid, np.s_[top:bottom, left:right]


def _take_or(plane: Tensor, numbers: Tensor, outside: float) -> Tensor:
    """`numbers` are HxW and row-major. One past the last gives `outside`."""
    values = functional.pad(plane.flatten(), (0, 1), value=outside)
    return values.expand(len(numbers), -1).gather(1, numbers)  # by rows, to use all threads
