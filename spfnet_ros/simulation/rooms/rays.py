"""Where a camera's rays meet a room's solids."""

from itertools import product
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.runtime.jit import Floats, Floats1, Floats3, Ints, Ints1, inline, kernel
from spfnet_ros.simulation.rooms.room import Room
from spfnet_ros.simulation.rooms.solids import BALL, BOX

_NEAREST = 0.01  # metres
_CORNERS = np.array([(*corner, 1) for corner in product((-1, 1), repeat=3)]).T


class Hits(NamedTuple):
    depth: Array  # HxW metres, +inf where a ray meets nothing
    solids: Array  # HxW int32: the row in the room's arrays
    to_unit_shapes: Array  # Nx4x4 float32, from the camera's frame


def cast(room: Room, camera: Camera, pose: Array) -> Hits:
    """`pose` takes the optical frame of a pinhole camera into the room."""
    corners = (np.linalg.inv(pose) @ room.placements @ _CORNERS)[:, :3]
    is_ahead = corners[:, 2] > _NEAREST
    pixels = (camera.matrix @ corners)[:, :2] / np.maximum(corners[:, 2:], _NEAREST)
    # A solid that reaches behind the camera may show anywhere.
    is_whole = is_ahead.all(1, keepdims=True)
    first = np.where(is_whole, pixels.min(2), 0).clip(0, camera.size)
    end = np.where(is_whole, pixels.max(2) + 1, np.inf).clip(0, camera.size)
    windows = np.hstack([first, end * is_ahead.any(1, keepdims=True)]).astype(np.int32)

    shape = camera.height, camera.width
    to_unit = (room.to_unit_shapes @ pose).astype(np.float32)
    hits = Hits(np.full(shape, np.inf, np.float32), np.zeros(shape, np.int32), to_unit)
    _cast(room.shapes, to_unit, windows, *ray_slopes(camera), hits.depth, hits.solids)
    return hits


def ray_slopes(camera: Camera) -> tuple[Array, Array]:
    across, down = (slopes.ravel().astype(np.float32) for slopes in camera.rays())
    return across, down


@inline
def _between_planes(start: float, step: float) -> tuple[float, float]:
    """Where a ray enters and leaves the slab from -1 to 1."""
    first, second = (-1.0 - start) / step, (1.0 - start) / step
    return min(first, second), max(first, second)


@kernel
def _cast(
    shapes: Ints1,
    to_unit: Floats3,
    windows: Ints,
    across: Floats1,
    down: Floats1,
    depth: Floats,
    solids: Ints,
) -> None:
    """A ray's step has a z of 1 in the camera's frame, so its length in steps is depth."""
    for solid in range(len(shapes)):
        shape, m = shapes[solid], to_unit[solid]
        x, y, z = m[0, 3], m[1, 3], m[2, 3]
        round_z = 1.0 if shape == BALL else 0.0
        left, top, right, bottom = windows[solid]
        for row in range(top, bottom):
            for column in range(left, right):
                dx = m[0, 0] * across[column] + m[0, 1] * down[row] + m[0, 2]
                dy = m[1, 0] * across[column] + m[1, 1] * down[row] + m[1, 2]
                dz = m[2, 0] * across[column] + m[2, 1] * down[row] + m[2, 2]
                enter, leave = _between_planes(z, dz)
                if shape == BOX:
                    enter_x, leave_x = _between_planes(x, dx)
                    enter_y, leave_y = _between_planes(y, dy)
                    enter, leave = max(enter, enter_x, enter_y), min(leave, leave_x, leave_y)
                else:  # from the closest approach, since the usual formula loses a wire's digits
                    speed = dx * dx + dy * dy + round_z * dz * dz
                    closest = -(x * dx + y * dy + round_z * z * dz) / speed
                    cx, cy, cz = x + closest * dx, y + closest * dy, z + closest * dz
                    spare = 1.0 - cx * cx - cy * cy - round_z * cz * cz
                    if spare < 0.0:
                        continue
                    half = np.sqrt(spare / speed)
                    enter, leave = max(enter, closest - half), min(leave, closest + half)
                if _NEAREST < enter < min(leave, depth[row, column]):
                    depth[row, column], solids[row, column] = enter, solid
