"""Two filters that need neither colour nor a network: what the model has to beat on a sensor."""

from itertools import product

import numpy as np

from spfnet_ros.arrays import Array, Depth, Size

_SURFACE = 0.03  # log depth within which neighbours lie on one surface
_PLAIN_STEP = 0.05  # log depth
_REACH, _SPATIAL_DEVIATION = 2, 1.5  # sensor pixels
_DEPTH_DEVIATION = 0.015  # log depth
_FILLING_NEIGHBOURS = 6  # of eight; the corner of a large hole has five


def color_blind(sensor: Depth, size: Size) -> Depth:
    """Fill lone dropouts, cut mixed pixels, then smooth and interpolate within surfaces."""
    depth = _smoothed(_without_mixed(_filled(np.log(sensor))))
    return np.asarray(np.exp(_interpolated(depth, size)), np.float32)


def plain_filter(sensor: Depth, size: Size) -> Depth:
    """What a user writes in an afternoon: cut both sides of each step, average, and interpolate."""
    depth = np.log(sensor)
    around = _around(depth, 1)
    steps = [np.abs(around[side] - depth) for side in ((1, 0), (-1, 0), (0, 1), (0, -1))]
    depth = np.where(np.fmax.reduce(steps) > _PLAIN_STEP, np.nan, depth)
    like = [(other, np.abs(other - depth) < _SURFACE) for other in _around(depth, 1).values()]
    return np.asarray(np.exp(_interpolated(_weighted_mean(like), size)), np.float32)


def _around(image: Array, reach: int) -> dict[tuple[int, int], Array]:
    padded, (height, width) = np.pad(image, reach, constant_values=np.nan), image.shape
    return {
        (dx, dy): padded[reach + dy :, reach + dx :][:height, :width]
        for dx, dy in product(range(-reach, reach + 1), repeat=2)
    }


def _filled(depth: Array) -> Array:
    ring = np.array(list(_around(depth, 1).values()))
    count = np.isfinite(ring).sum(0)
    is_flat = np.fmax.reduce(ring) - np.fmin.reduce(ring) < 2 * _SURFACE
    fills = np.isnan(depth) & is_flat & (count >= _FILLING_NEIGHBOURS)
    return np.where(fills, np.nansum(ring, 0) / np.maximum(count, 1), depth)


def _without_mixed(depth: Array) -> Array:
    """A mixed pixel lies well between its two neighbours along a row or a column."""
    around, is_mixed = _around(depth, 1), np.zeros(depth.shape, bool)
    for dx, dy in ((1, 0), (0, 1)):
        before, after = depth - around[-dx, -dy], around[dx, dy] - depth
        is_mixed |= (before * after > 0) & (np.minimum(np.abs(before), np.abs(after)) > _SURFACE)
    return np.where(is_mixed, np.nan, depth)


def _smoothed(depth: Array) -> Array:
    """The bilateral filter (Tomasi and Manduchi, ICCV 1998)."""
    pairs = []
    for (dx, dy), other in _around(depth, _REACH).items():
        distance = (dx * dx + dy * dy) / _SPATIAL_DEVIATION**2
        pairs.append((other, np.exp(-(distance + ((other - depth) / _DEPTH_DEVIATION) ** 2) / 2)))
    return _weighted_mean(pairs)


def _interpolated(depth: Array, size: Size) -> Array:
    """Bilinear, among the readings that lie on the surface of the nearest one."""
    rows, columns = (
        (np.arange(fine) + 0.5) * coarse / fine - 0.5
        for fine, coarse in zip(size[::-1], depth.shape, strict=True)
    )

    def read(row: Array, column: Array) -> Array:
        return depth.take(row.astype(int), 0, mode="clip").take(column.astype(int), 1, mode="clip")

    nearest, pairs = read(np.floor(rows + 0.5), np.floor(columns + 0.5)), []
    for dy, dx in product((0, 1), repeat=2):
        row, column = np.floor(rows) + dy, np.floor(columns) + dx
        weight = np.outer(1 - np.abs(row - rows), 1 - np.abs(column - columns))
        other = read(row, column)
        pairs.append((other, weight * (np.abs(other - nearest) < _SURFACE)))
    return _weighted_mean(pairs)


def _weighted_mean(pairs: list[tuple[Array, Array]]) -> Array:
    """Of values and their weights, skipping NaN. It is NaN where nothing has weight."""
    total, weights = np.zeros((2, *pairs[0][0].shape), np.result_type(*pairs[0]))
    for value, weight in pairs:
        term = value * weight
        counts = ~np.isnan(term)
        total += np.where(counts, term, 0)
        weights += np.where(counts, weight, 0)
    return np.asarray(total / np.where(weights, weights, np.nan))
