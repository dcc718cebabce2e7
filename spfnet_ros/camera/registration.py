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
from spfnet_ros.camera.calibration import Camera
from spfnet_ros.windows import Scale, window_min

_NEAREST_SURFACE = 0.1  # metres; the grid's margin holds the parallax of anything this near
_SAME_SURFACE = 0.1  # share of depth by which the two sides of a crack may differ
_EMPTY = 0x7F800000 << 32  # a z-buffer entry: +inf as float32 bits, above a cell number


class Sightlines(NamedTuple):
    """For each output pixel, the sensor pixel that it sees."""

    source: Tensor  # HxW, row-major number of the sensor pixel; one past the last for none
    gain: Tensor  # HxW, with offset: colour-frame z = gain * sensor z + offset
    offset: float

    def sample(self, plane: Tensor, outside: float = math.nan) -> Tensor:
        """Carry a sensor-sized plane into the output's view."""
        return _take(functional.pad(plane.flatten(), (0, 1), value=outside), self.source)

    def depth(self, sensor_depth: Tensor) -> Tensor:
        depth = self.sample(sensor_depth) * self.gain + self.offset
        return depth.where(depth > 0, math.nan)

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
        source = _take(self._cells.source, cells).masked_fill(nearest.isinf(), self._nothing)
        return Sightlines(source, _take(self._cells.gain, cells), self._cells.offset)

    def _splat(self, depth: Tensor) -> tuple[Tensor, Tensor]:
        """The cell that wins each output pixel, and its depth: +inf where none lands."""
        output, (tx, ty, tz) = self._output, self._translation
        column = (output.fx * (self._x + (tx - self._x * tz) / depth) + output.cx).round()
        row = (output.fy * (self._y + (ty - self._y * tz) / depth) + output.cy).round()
        pixels = output.width * output.height
        target = _number(column, row, output, pixels)
        # Positive floats sort as their bits do, so one minimum finds both the depth and its cell.
        entries = depth.view(torch.int32).flatten().long() << 32
        entries |= torch.arange(len(entries), device=depth.device)
        buffer = entries.new_full((pixels + 1,), _EMPTY)
        buffer.scatter_reduce_(0, target.flatten(), entries, "amin")
        buffer = buffer[:-1].view(output.height, output.width)
        return buffer & 0xFFFFFFFF, (buffer >> 32).int().view(torch.float32)

    def _close_cracks(self, cells: Tensor, nearest: Tensor, cell_depth: Tensor) -> None:
        """Mend, in place, gaps that opened inside a surface whose cells moved by unequal steps.

        Looking back from a crack at the depth of its rim finds that same surface. Looking back from
        a shadow, or from just past a silhouette, finds another, and the pixel stays as it is.
        A gap under a quarter of a sensor pixel is too narrow to be told from a crack.
        """
        output, grid, (tx, ty, tz) = self._output, self._grid, self._translation
        rim = window_min(nearest, (math.ceil(self._crack),) * 2)
        rows, columns = (nearest > rim * (1 + _SAME_SURFACE / 4)).nonzero(as_tuple=True)
        guess = rim[rows, columns]
        x = ((columns - output.cx) / output.fx * guess - tx) / (guess - tz)
        y = ((rows - output.cy) / output.fy * guess - ty) / (guess - tz)
        column, row = (grid.fx * x + grid.cx).round(), (grid.fy * y + grid.cy).round()
        cell = _number(column, row, grid, -1)
        found = _take(cell_depth, cell.clamp(min=0))
        parallax = output.fx * math.hypot(tx, ty, tz) * (1 / found - 1 / guess).abs()
        is_crack = ((found / guess - 1).abs() < _SAME_SURFACE) | (parallax < self._crack)
        is_crack &= cell >= 0
        is_crack &= found * (1 + _SAME_SURFACE / 4) < nearest[rows, columns]
        cracks = rows[is_crack], columns[is_crack]
        cells[cracks], nearest[cracks] = cell[is_crack], found[is_crack]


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


def _number(column: Tensor, row: Tensor, camera: Camera, outside: int) -> Tensor:
    """Row-major pixel numbers."""
    inside = (column >= 0) & (column < camera.width) & (row >= 0) & (row < camera.height)
    return (row.long() * camera.width + column.long()).where(inside, outside)


def _take(plane: Tensor, numbers: Tensor) -> Tensor:
    return plane.flatten().index_select(0, numbers.flatten()).view(numbers.shape)
