"""Two light clouds for a costmap: one to mark with, and one to clear with.

Both take the sensor's own image, and give Nx3 float32 metres in its camera's optical frame.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.geometry.cameras import Camera, pixel_rays
from spfnet_ros.runtime.jit import Floats, Ints, kernel
from spfnet_ros.runtime.scalars import INF, at, lower

MAX_POINTS = 20_000

# Metres along the optical axis. A point at the camera has no direction, and one at a huge range
# would overflow float32 or fall outside the height limits in config/nav2_costmap.yaml.
_NEAREST, _FARTHEST = 0.01, 1000.0

# A too-far pixel clears only if more than this share of the 3x3 blocks around it is too far.
# A few such pixels in a hole are more likely bad readings of a dark thing than open space.
_TOO_FAR_SHARE = 1 / 3

# The free-space cloud's points that are kept for the outline of the view, and the depth in metres
# over which they are spread: past the range at which a local costmap marks.
_OUTLINE_POINTS, _OUTLINE_DEPTH = 10_000, 3.5
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class _Pixels(NamedTuple):
    """Chosen pixels and a depth for each, as arrays of one shape."""

    rows: Array
    columns: Array
    depth: Array  # metres; a pixel gives a point only if this is positive and finite


def obstacle_points(depth: Depth, too_near: Array, camera: Camera, min_range: float) -> Array:
    """Return the nearest pixel of each block, on its own ray, so that thin things stay.

    A pixel of the HxW mask `too_near` counts as a point at `min_range`.
    """
    side = _block_side(camera, MAX_POINTS)
    padded = _in_whole_blocks(depth, side, np.nan)
    padded[: camera.height, : camera.width][too_near] = np.clip(min_range, _NEAREST, _FARTHEST)
    nearest = _nearest_of_blocks(padded, side)
    nearest.depth[nearest.depth > _FARTHEST] = np.nan
    return _points(nearest, camera)


def free_space_points(
    depth: Depth, too_near: Array, too_far: Array, camera: Camera, max_range: float
) -> Array:
    """Return the ends of rays from the camera that were seen to be free.

    `depth` must be NaN wherever it was not measured. Each block has one ray, to its nearest
    pixel, where a too-far pixel counts as `max_range`. A block with a too-near pixel has none.
    Shorter rays along the outline of the view follow; see `_outline_rays`.
    """
    side = _block_side(camera, MAX_POINTS - _OUTLINE_POINTS)
    padded = _in_whole_blocks(depth, side, np.nan)
    image = padded[: camera.height, : camera.width]
    image[too_far] = min(max_range, _FARTHEST)
    image[too_near] = 0  # wins its block, and gives no point
    ends = _nearest_of_blocks(padded, side)
    ends.depth[ends.depth > _FARTHEST] = _FARTHEST

    far = _in_whole_blocks(too_far.astype(np.uint8), side, 0)
    is_doubtful = _share_around_blocks(far, side) <= _TOO_FAR_SHARE
    ends.depth[is_doubtful & (far[ends.rows, ends.columns] > 0)] = np.nan

    outline = _outline_rays(image > 0, ends.depth, side)
    return np.concatenate([_points(ends, camera), _points(outline, camera)])


def _outline_rays(is_known: Array, block_ends: Array, side: int) -> _Pixels:
    """Choose rays of many lengths through the first and last known pixel of each row and column.

    Nav2 draws a ray between the centres of its first and last voxel, up to half a voxel off its
    true course. Inside the view a neighbouring ray makes up for that. At the outline none does,
    so whoever walks out of view would leave marks for good. A ray's last voxel is always cleared.
    """
    rows, columns = _row_ends(is_known)
    more_columns, more_rows = _row_ends(cv2.transpose(is_known.view(np.uint8)).view(bool))
    rows, columns = np.concatenate([rows, more_rows]), np.concatenate([columns, more_columns])

    count = _OUTLINE_POINTS if len(rows) else 0
    order = np.arange(count)
    chosen = order * len(rows) // _OUTLINE_POINTS
    rows, columns = rows[chosen], columns[chosen]
    # Multiples of the golden ratio give any run of neighbours evenly spread lengths, in (0, 1].
    length = 1 - order * _GOLDEN_RATIO % 1
    longest = np.minimum(block_ends[rows // side, columns // side], _OUTLINE_DEPTH)
    return _Pixels(rows, columns, length * longest)


def _row_ends(mask: Array) -> tuple[Array, Array]:
    """Return the rows and columns of each row's first set pixel, then of each row's last."""
    rows = np.flatnonzero(mask.any(axis=1))
    mirrored = cv2.flip(mask.view(np.uint8), 1).view(bool)
    first, last = mask.argmax(axis=1), mask.shape[1] - 1 - mirrored.argmax(axis=1)
    return np.tile(rows, 2), np.concatenate([first[rows], last[rows]])


def _block_side(camera: Camera, max_blocks: int) -> int:
    """Find the smallest square, in pixels, of which `max_blocks` cover the image."""
    side = 1
    while math.ceil(camera.width / side) * math.ceil(camera.height / side) > max_blocks:
        side += 1
    return side


def _in_whole_blocks(image: Array, side: int, fill: float) -> Array:
    """Copy the image, padded below and on the right to multiples of `side`."""
    below, right = -image.shape[0] % side, -image.shape[1] % side
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(fill,))


def _nearest_of_blocks(depth: Depth, side: int) -> _Pixels:
    """Find each block's nearest pixel, as (H/side)x(W/side) arrays. An empty block's is NaN."""
    shape = depth.shape[0] // side, depth.shape[1] // side
    rows, columns = np.empty((2, *shape), np.int32)
    nearest = _Pixels(rows, columns, np.empty(shape, np.float32))
    _find_nearest(depth, side, *nearest)
    return nearest


@kernel
def _find_nearest(depth: Floats, side: int, rows: Ints, columns: Ints, nearest: Floats) -> None:
    # Down each column first, which is vectorised, and then across the block's columns.
    least, its_row = np.empty(depth.shape[1], np.float32), np.empty(depth.shape[1], np.int32)
    for block_row in range(len(rows)):
        least[:], its_row[:] = INF, block_row * side
        for y in range(block_row * side, (block_row + 1) * side):
            for x in range(len(least)):
                its_row[x] = y if at(depth, y, x) < least[x] else its_row[x]
                least[x] = lower(least[x], at(depth, y, x))
        for block in range(rows.shape[1]):
            best = np.uintp(block * side)
            for x in range(block * side, (block + 1) * side):
                best = np.uintp(x) if least[np.uintp(x)] < least[best] else best
            rows[block_row, block], columns[block_row, block] = its_row[best], best
            nearest[block_row, block] = depth[its_row[best], best]


def _share_around_blocks(mask: Array, side: int) -> Array:
    """Average an image of 0 and 1 over the 3x3 blocks around each block."""
    corners = cv2.integral(mask)[::side, ::side]
    counts = np.diff(np.diff(corners, axis=0), axis=1).astype(np.float64)
    return cv2.boxFilter(counts, -1, (3, 3), normalize=False) / (3 * side) ** 2


def _points(pixels: _Pixels, camera: Camera) -> Array:
    has_point = np.isfinite(pixels.depth) & (pixels.depth > 0)
    rows, columns, z = (values[has_point] for values in pixels)
    x, y = pixel_rays(camera).reshape(2, -1).take(rows * camera.width + columns, axis=1)
    points = np.stack([x * z, y * z, z], axis=-1, dtype=np.float32)
    return points.compress(np.isfinite(x), axis=0)  # the corners of a very wide lens have no ray
