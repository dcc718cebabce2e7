"""Move each cell of registration's grid by its parallax. The nearest to land wins a pixel."""

import math

import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.runtime.bands import in_bands, in_strips, with_overlap
from spfnet_ros.runtime.jit import Floats, Floats1, Ints, Ints1, kernel
from spfnet_ros.runtime.scalars import INF, NAN, as_float, at, places_of
from spfnet_ros.runtime.windows import window_min
from spfnet_ros.view.sightlines import Sightlines

_SAME_SURFACE = 0.1  # share of depth by which the two sides of a crack may differ
_NOWHERE = -1
_BEYOND = np.int32(2**31 - 1)  # greater than any pixel's number


def moved_by_parallax(
    cells: Sightlines, depth: Depth, grid: Camera, output: Camera, translation: Array, crack: float
) -> Sightlines:
    """From the sightlines of `grid` to those of `output`, whose centre is `translation` away.

    A gap under `crack` output pixels is too narrow to be a shadow.
    """
    cell_depth, targets = cells.depth(depth), np.empty_like(cells.source)
    spans = np.empty((grid.height, 2), np.int32)
    (x, y), (tx, ty, tz) = grid.rays(), translation
    columns = _projection(x.ravel(), tx, tz, output.fx, output.cx)
    rows = _projection(y.ravel(), ty, tz, output.fy, output.cy)
    in_bands(_project, *targets.shape, cell_depth, columns, rows, *output.size, targets, spans)

    source, gain = (np.empty(output.size[::-1], dtype) for dtype in (np.int32, np.float32))
    radius, shift = math.ceil(crack), translation.astype(np.float32)
    pinholes = np.array([[c.fx, c.fy, c.cx, c.cy] for c in (output, grid)], np.float32)

    def splat(first: int, end: int) -> None:
        wide, own = with_overlap(first, end, radius)
        nearest = np.full(gain[wide].shape, INF, np.float32)
        winners = np.full(nearest.shape, _NOWHERE, np.int32)
        start = wide.start * output.width
        _splat(cell_depth, targets, spans, start, nearest.ravel(), winners.ravel())
        rim = window_min(nearest, (radius, radius))
        _close_cracks(
            first, nearest[own], rim[own], cell_depth, pinholes, shift, crack, winners[own]
        )
        tables = cells.source.ravel(), cells.gain.ravel(), depth.size
        _look_up(winners[own].ravel(), *tables, source[first:end].ravel(), gain[first:end].ravel())

    in_strips(splat, *source.shape)
    return Sightlines(source, gain, cells.offset)


def _projection(ray: Array, shift: float, forward: float, focal: float, centre: float) -> Array:
    """2xN: a cell at depth z lands at `[0] + [1] / z`, counted from one pixel before the image.

    That is because a cell on `ray` lies at ray * (z - forward) + shift in the output's frame.
    """
    return np.array([focal * ray + (centre + 1), focal * (shift - ray * forward)], np.float32)


@kernel
def _project(
    first: int,
    end: int,
    depth: Floats,
    columns: Floats,
    rows: Floats,
    width: int,
    height: int,
    targets: Ints,
    spans: Ints,
) -> None:
    """Number the pixel that each cell lands on. `spans` gets each row's least and greatest."""
    right, bottom, stride = as_float(width), as_float(height), np.int32(width)
    for y in range(first, end):
        row_at_infinity, row_parallax = rows[0, y], rows[1, y]
        for x in range(depth.shape[1]):
            inverse = 1.0 / depth[y, x]
            column = np.rint(columns[0, x] + columns[1, x] * inverse) - 1.0
            row = np.rint(row_at_infinity + row_parallax * inverse) - 1.0
            lands = (column >= 0.0) & (column < right) & (row >= 0.0) & (row < bottom)
            row, column = row if lands else 0.0, column if lands else -1.0
            targets[y, x] = np.int32(row) * stride + np.int32(column)
        least, greatest = _BEYOND, np.int32(_NOWHERE)
        for x in range(depth.shape[1]):
            target = targets[y, x]
            least, greatest = min(least, _BEYOND if target < 0 else target), max(greatest, target)
        spans[y, 0], spans[y, 1] = least, greatest


@kernel
def _splat(
    depth: Floats, targets: Ints, spans: Ints, start: int, nearest: Floats1, cells: Ints1
) -> None:
    """Fill the z-buffer of the output pixels from number `start` on."""
    for y in range(len(depth)):
        if spans[y, 1] < start or spans[y, 0] >= start + len(nearest):
            continue
        for x in range(depth.shape[1]):
            pixel, z = np.uintp(targets[y, x] - start), depth[y, x]
            if pixel < np.uintp(len(nearest)) and z < nearest[pixel]:
                nearest[pixel], cells[pixel] = z, y * depth.shape[1] + x


@kernel
def _close_cracks(
    first_row: int,
    nearest: Floats,
    rim: Floats,
    cell_depth: Floats,
    pinholes: Floats,
    translation: Floats1,
    crack: float,
    cells: Ints,
) -> None:
    """Repair `cells` where gaps opened inside a surface whose cells moved by unequal steps.

    Looking back from a crack at the depth of its rim finds that same surface. Looking back from a
    shadow, or from just past a silhouette, finds another, and the pixel stays as it is.
    """
    fx, fy, cx, cy = pinholes[0]
    grid_fx, grid_fy, grid_cx, grid_cy = pinholes[1]
    tx, ty, tz = translation
    parallax_at_one_metre = fx * np.sqrt(tx * tx + ty * ty + tz * tz)
    least_gap = 1.0 + 0.25 * _SAME_SURFACE
    height, width = cell_depth.shape
    is_gap, gaps = np.empty(rim.shape[1], np.uint8), np.empty(rim.shape[1], np.uint32)
    for y in range(len(rim)):
        for x in range(len(is_gap)):
            is_gap[x] = nearest[y, x] > rim[y, x] * least_gap
        for number in range(places_of(is_gap, gaps)):
            x = gaps[number]
            guess = rim[y, x]
            ray_x = ((as_float(x) - cx) / fx * guess - tx) / (guess - tz)
            ray_y = ((as_float(first_row + y) - cy) / fy * guess - ty) / (guess - tz)
            column, row = np.rint(grid_fx * ray_x + grid_cx), np.rint(grid_fy * ray_y + grid_cy)
            if (column >= 0.0) & (column < width) & (row >= 0.0) & (row < height):
                found = at(cell_depth, int(row), int(column))
                parallax = parallax_at_one_metre * abs(1.0 / found - 1.0 / guess)
                is_same = (abs(found / guess - 1.0) < _SAME_SURFACE) | (parallax < crack)
                is_crack = is_same & (found * least_gap < nearest[y, x])
                cells[y, x] += is_crack * (int(row) * width + int(column) - cells[y, x])


@kernel
def _look_up(
    cells: Ints1, cell_source: Ints1, cell_gain: Floats1, nothing: int, source: Ints1, gain: Floats1
) -> None:
    for pixel in range(len(cells)):
        cell = cells[pixel]
        if cell == _NOWHERE:
            source[pixel], gain[pixel] = nothing, NAN
        else:
            source[pixel], gain[pixel] = cell_source[np.uintp(cell)], cell_gain[np.uintp(cell)]
