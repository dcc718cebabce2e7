"""Find the sensor pixel that each output pixel sees. No two readings are ever blended.

The depth lens and the rotation do not depend on depth, so they are looked up once, on a grid of
cells that has the output's focal length and direction but sits at the depth camera. For each frame
only the translation is left: it moves each cell by its parallax, and the nearest to land wins a
pixel.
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
    places_to_check,
)
from spfnet_ros.stages.kernels.windows import Scale, window_min

_NEAREST_SURFACE = 0.1  # metres; the grid's margin holds the parallax of anything this near
SAME_SURFACE = 0.1  # share of depth by which the two sides of a crack may differ
_MARGIN_STEP = 32  # cells; margins are whole steps, so that most translations share one grid
# A smaller shift in metres, or turn in radians, is rounding in TF. It moves a point at
# `_NEAREST_SURFACE` by about a thousandth of a pixel at most.
_LEAST_MOTION = 1e-7
_INFINITY_BITS = 0x7F800000  # +inf as float32


class Sightlines(NamedTuple):
    """For each output pixel, the sensor pixel that it sees."""

    source: Tensor  # HxW int32, row-major number of the sensor pixel; one past the last for none
    gain: Tensor  # HxW, with offset: colour-frame z = gain * sensor z + offset
    offset: Tensor | None  # metres; None where the two cameras share their centre

    def sample(self, plane: Tensor, outside: float = math.nan) -> Tensor:
        """Carry a sensor-sized plane into the output's view."""
        return _take_or(plane, self.source, outside)

    def depth(self, sensor_depth: Tensor) -> Tensor:
        depth = self.sample(sensor_depth).mul_(self.gain)
        if self.offset is None:
            return depth
        # The offset may carry a reading behind the colour camera, where it cannot be seen.
        return functional.threshold(depth.add_(self.offset), 0, math.nan, inplace=True)

    def thinned(self, factor: int, rank: Tensor) -> "Sightlines":
        """Keep one line in each factor x factor block: lowest sensor `rank`, then most central."""
        offsets = (torch.arange(factor, device=rank.device) - factor // 2) ** 2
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
        self._sensor, self.output, self._device = sensor, output, device
        self.crack = max(scale_between(sensor, output)) / 4  # output pixels
        self._nothing = sensor.width * sensor.height
        # A tensor, so that a CUDA graph reads new values: x, y and z in metres, then the
        # parallax in pixels of a point at one metre.
        self.translation = torch.zeros(4, device=device)
        self._transform = np.full((4, 4), np.nan)
        self._layout: tuple[Camera, Camera] | None = None  # the grid, before and after cropping
        self._rotation = np.full((3, 3), np.nan)  # that the cells were looked up for
        self.has_parallax = False
        self.set_transform(sensor_to_output)

    def set_transform(self, sensor_to_output: Array) -> bool:
        """Return whether every tensor stayed in place. Only a new rotation needs a new look-up."""
        if np.array_equal(sensor_to_output, self._transform):
            return True
        self._transform = sensor_to_output
        rotation, translation = sensor_to_output[:3, :3], sensor_to_output[:3, 3].tolist()
        baseline = math.hypot(*translation)
        self.translation.copy_(torch.tensor([*translation, self.output.fx * baseline]))

        had_parallax, self.has_parallax = self.has_parallax, baseline > _LEAST_MOTION
        whole_grid = _widened(self.output, translation) if self.has_parallax else self.output
        has_turned = not np.abs(rotation - self._rotation).max() <= _LEAST_MOTION
        if had_parallax != self.has_parallax:
            self._layout = None
        if self._layout and self._layout[0] == whole_grid and not has_turned:
            return True
        return self._look_up_cells(whole_grid, rotation)

    def _look_up_cells(self, whole_grid: Camera, rotation: Array) -> bool:
        grid, self._rotation = whole_grid, rotation
        source, gain = _look_up(self._sensor, grid, rotation)
        if self.has_parallax:
            grid, window = _cropped(grid, source < self._nothing)
            source, gain = source[window], gain[window]
        cells = Sightlines(
            torch.tensor(source, device=self._device),
            torch.tensor(gain, dtype=torch.float32, device=self._device),
            self.translation[2] if self.has_parallax else None,
        )
        if self._layout == (whole_grid, grid):
            self.cells.source.copy_(cells.source)
            self.cells.gain.copy_(cells.gain)
            return True
        self._layout, self.grid = (whole_grid, grid), grid
        self.cells: Sightlines = cells
        self._cell_numbers = torch.arange(source.size, device=self._device)
        self._x, self._y = (
            torch.tensor(ray, dtype=torch.float32, device=self._device) for ray in grid.rays()
        )
        return False

    def trace(self, depth: Tensor) -> Sightlines:
        """`depth` places each sensor pixel, in metres along the sensor's own axis."""
        if not self.has_parallax:
            return self.cells
        cell_depth = self.cells.depth(depth)
        cells, nearest = self._splat(cell_depth)
        self._close_cracks(cells, nearest, cell_depth)
        source = _take_or(self.cells.source, cells, self._nothing)
        return Sightlines(source, _take_or(self.cells.gain, cells, math.nan), self.cells.offset)

    def _splat(self, depth: Tensor) -> tuple[Tensor, Tensor]:
        """Find the cell that wins each output pixel, and its depth.

        Where none lands, that is one past the last cell, and +inf.
        """
        output, (tx, ty, tz, _) = self.output, self.translation
        inverse = depth.reciprocal()
        # A cell with no depth lands on the top border. It keeps its column there, because a GPU's
        # threads would queue for a single place.
        column = _project_axis(
            self._x, inverse.nan_to_num(), tx, tz, _Axis(output.fx, output.cx, output.width)
        )
        row = _project_axis(self._y, inverse, ty, tz, _Axis(output.fy, output.cy, output.height))
        padded_size = output.height + 2, output.width + 2
        pixel_numbers = column.add_(row, alpha=padded_size[1]).long()

        entries = _pack_depth_and_index(depth.flatten(), self._cell_numbers)
        z_buffer = entries.new_full(padded_size, _INFINITY_BITS << 32 | len(entries))
        z_buffer.view(-1).scatter_reduce_(0, pixel_numbers.flatten(), entries, "amin")
        return _unpack_index_and_depth(z_buffer[1:-1, 1:-1])

    def _close_cracks(self, cells: Tensor, nearest: Tensor, cell_depth: Tensor) -> None:
        """Repair `cells` where gaps opened inside a surface whose cells moved by unequal steps.

        Looking back from a crack at the depth of its rim finds that same surface. Looking back from
        a shadow, or from just past a silhouette, finds another, and the pixel stays as it is.
        A gap under a quarter of a sensor pixel is too narrow to be told from a crack.
        """
        output, grid = self.output, self.grid
        tx, ty, tz, parallax_at_one_metre = self.translation
        rim = window_min(nearest, (math.ceil(self.crack),) * 2)
        is_gap = (nearest > rim * (1 + SAME_SURFACE / 4)).flatten()
        pixels = places_to_check(is_gap)
        rows, columns = pixels // output.width, pixels % output.width
        guess = rim.flatten()[pixels]
        x = ((columns - output.cx) / output.fx * guess - tx) / (guess - tz)
        y = ((rows - output.cy) / output.fy * guess - ty) / (guess - tz)
        column, row = (grid.fx * x + grid.cx).round(), (grid.fy * y + grid.cy).round()
        is_crack = (column >= 0) & (column < grid.width) & (row >= 0) & (row < grid.height)
        cell = (row.long() * grid.width + column.long()).where(is_crack, 0)
        found = cell_depth.flatten()[cell]
        parallax = parallax_at_one_metre * (1 / found - 1 / guess).abs()
        is_crack &= ((found / guess - 1).abs() < SAME_SURFACE) | (parallax < self.crack)
        is_crack &= is_gap[pixels] & (found * (1 + SAME_SURFACE / 4) < nearest.flatten()[pixels])
        cells.view(-1).scatter_(0, pixels, cell.where(is_crack, cells.view(-1)[pixels]))


def scale_between(sensor: Camera, output: Camera) -> Scale:
    return output.fx / sensor.fx, output.fy / sensor.fy


class _Axis(NamedTuple):
    """One axis of the output's pinhole, in pixels."""

    focal: float
    centre: float
    extent: int


def _project_axis(
    ray: Tensor, inverse_depth: Tensor, shift: Tensor, forward: Tensor, axis: _Axis
) -> Tensor:
    """Find each cell's column or row, in an image with a border of one pixel for all that misses.

    A cell on `ray`, at depth z in the output's frame, lies at ray * (z - forward) + shift, so

        pixel = focal * ray + centre + focal * (shift - ray * forward) / z
    """
    at_infinity = axis.focal * ray + (axis.centre + 1)
    pixel = torch.addcmul(at_infinity, axis.focal * (shift - ray * forward), inverse_depth)
    return pixel.nan_to_num_().clamp_(0, axis.extent + 1).round_().int()


def _pack_depth_and_index(depth: Tensor, index: Tensor) -> Tensor:
    """Put a float32's bits above an index, in one int64.

    Positive floats sort as their bits do, so one minimum finds both the nearest depth and its cell.
    """
    return index.add(depth.view(torch.int32), alpha=1 << 32)


def _unpack_index_and_depth(entries: Tensor) -> tuple[Tensor, Tensor]:
    return entries & 0xFFFFFFFF, (entries >> 32).int().view(torch.float32)


def _widened(output: Camera, translation: list[float]) -> Camera:
    """`output` with margins for the cells that parallax can bring into view."""
    tx, ty, tz = translation
    margins = []
    for rays, shift, focal in zip(output.rays(), (tx, ty), (output.fx, output.fy), strict=True):
        first, last = (focal * (ray * tz - shift) / _NEAREST_SURFACE for ray in rays.flat[[0, -1]])
        # Half a step is added, so that a translation near zero does not lie between two margins.
        steps = np.clip([-first, last], 0, rays.size) / _MARGIN_STEP + 0.5
        margins += [_MARGIN_STEP * math.ceil(count) for count in steps]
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
    return source.astype(np.int32), np.broadcast_to(gain, source.shape)


def _cropped(grid: Camera, sees: Array) -> tuple[Camera, tuple[slice, slice]]:
    """Cut the grid to the whole steps that hold all cells that see the sensor."""
    spans = []
    for is_seen in (np.asarray(sees.any(axis)) for axis in (1, 0)):
        steps = np.flatnonzero(is_seen) // _MARGIN_STEP if is_seen.any() else [0]
        spans += [
            _MARGIN_STEP * int(steps[0]),
            min(_MARGIN_STEP * int(steps[-1] + 1), len(is_seen)),
        ]
    top, bottom, left, right = spans
    grid = replace(grid, cx=grid.cx - left, cy=grid.cy - top).cropped((right - left, bottom - top))
    return grid, np.s_[top:bottom, left:right]


def _take_or(plane: Tensor, numbers: Tensor, outside: float) -> Tensor:
    """`numbers` are HxW and row-major. One past the last gives `outside`."""
    values = functional.pad(plane.flatten(), (0, 1), value=outside)
    return values.index_select(0, numbers.flatten()).view(numbers.shape)
