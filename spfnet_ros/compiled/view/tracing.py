"""Equals `Registration.trace` and `Sightlines`, on the tables of `stages.registration`.

A plane of the sensor comes flat, and a `source` past its end stands for no sensor pixel.
"""

import math
from typing import Any

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_bands, in_strips, with_overlap
from spfnet_ros.compiled.cache_hints import fetch_sources
from spfnet_ros.compiled.jit import Floats, Floats1, Ints, Ints1, inline, kernel
from spfnet_ros.compiled.scalars import INF, NAN, as_float, at, places_of
from spfnet_ros.compiled.windows import window_min
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.stages.registration import SAME_SURFACE, Registration

_NOWHERE = -1
_BEYOND = np.int32(2**31 - 1)  # greater than any pixel's number


def trace(registration: Registration, places: Array) -> tuple[Array, Array]:
    """Return each output pixel's source and gain. `places` is the sensor's plane of depths."""
    cell_source, cell_gain = registration.cells.source.numpy(), registration.cells.gain.numpy()
    if not registration.has_parallax:
        return cell_source, cell_gain
    grid, output = registration.grid, registration.output
    translation = registration.translation.numpy()

    cell_depth, targets = np.empty_like(cell_gain), np.empty_like(cell_source)
    spans = np.empty((grid.height, 2), np.int32)
    x, y = (ray.ravel() for ray in grid.rays())
    columns = _projection(x, translation[0], translation[2], output.fx, output.cx)
    rows = _projection(y, translation[1], translation[2], output.fy, output.cy)

    def project(first: int, end: int) -> None:
        carry_depth(first, end, places.ravel(), cell_source, cell_gain, translation[2], cell_depth)
        _project(first, end, cell_depth, columns, rows, output.width, output.height, targets, spans)

    in_strips(project, *cell_source.shape)

    source, gain = (np.empty(output.size[::-1], dtype) for dtype in (np.int32, np.float32))
    radius, pinholes = math.ceil(registration.crack), np.stack([_pinhole(output), _pinhole(grid)])

    def splat(first: int, end: int) -> None:
        wide, own = with_overlap(first, end, radius)
        nearest = np.full(gain[wide].shape, INF, np.float32)
        cells = np.full(nearest.shape, _NOWHERE, np.int32)
        _splat(
            cell_depth, targets, spans, wide.start * output.width, nearest.ravel(), cells.ravel()
        )
        rim = window_min(nearest, (radius, radius))
        cracks = nearest[own], rim[own], cell_depth, pinholes, translation, registration.crack
        _close_cracks(first, *cracks, cells[own])
        tables = cell_source.ravel(), cell_gain.ravel()
        _look_up(
            cells[own].ravel(),
            *tables,
            places.size,
            *(x[first:end].ravel() for x in (source, gain)),
        )

    in_strips(splat, *source.shape)
    return source, gain


def thinned(source: Array, gain: Array, factor: int, rank: Array) -> tuple[Array, Array]:
    shape = source.shape[0] // factor, source.shape[1] // factor
    kept = np.empty(shape, np.int32), np.empty(shape, np.float32)
    in_bands(_thin, shape[0], factor * source.shape[1], source, gain, factor, rank.ravel(), *kept)
    return kept


def _projection(ray: Array, shift: float, forward: float, focal: float, centre: float) -> Array:
    """2xN: a cell at depth z lands at `[0] + [1] / z`, counted from one pixel before the image."""
    ray = ray.astype(np.float32)
    return np.stack([focal * ray + (centre + 1), focal * (shift - ray * forward)]).astype(
        np.float32
    )


def _pinhole(camera: Camera) -> Array:
    return np.array([camera.fx, camera.fy, camera.cx, camera.cy], np.float32)


@inline
def sample(plane: Array, source: int, outside: float) -> float:
    return plane[np.uintp(source)] if source < len(plane) else outside


@inline
def within(source: int, count: np.int32) -> Any:
    """An index that is safe to read, without a branch: the last pixel stands in for none."""
    return np.uintp(min(np.uint32(source), np.uint32(count - 1)))


@kernel
def carry_depth(
    first: int, end: int, plane: Floats1, source: Ints, gain: Floats, offset: float, depth: Floats
) -> None:
    metres, count = np.empty(source.shape[1], np.float32), np.int32(len(plane))
    for y in range(first, end):
        sources = source[y]
        fetch_sources(plane, source, y)
        # A loop that gathers is not vectorised, so it does nothing else.
        for x in range(len(metres)):
            metres[x] = plane[within(sources[x], count)]
        for x in range(len(metres)):
            z = metres[x] * gain[y, x] + offset
            depth[y, x] = z if (z > 0.0) & (sources[x] < count) else NAN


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
    fx, fy, cx, cy = pinholes[0]
    grid_fx, grid_fy, grid_cx, grid_cy = pinholes[1]
    tx, ty, tz, parallax_at_one_metre = translation
    least_gap = 1.0 + 0.25 * SAME_SURFACE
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
                is_same = (abs(found / guess - 1.0) < SAME_SURFACE) | (parallax < crack)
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


@kernel
def _thin(
    first: int,
    end: int,
    source: Ints,
    gain: Floats,
    factor: int,
    rank: Floats1,
    kept_source: Ints,
    kept_gain: Floats,
) -> None:
    area = as_float(factor * factor)
    for y in range(first, end):
        for x in range(kept_source.shape[1]):
            best, best_row, best_column = INF, factor * y, factor * x
            for dy in range(factor):
                for dx in range(factor):
                    row, column = factor * y + dy, factor * x + dx
                    off_centre = as_float((dy - factor // 2) ** 2 + (dx - factor // 2) ** 2)
                    score = sample(rank, at(source, row, column), INF) + off_centre / area
                    if score < best:
                        best, best_row, best_column = score, row, column
            kept_source[y, x] = at(source, best_row, best_column)
            kept_gain[y, x] = at(gain, best_row, best_column)
