"""Where a pixel's point lay in the depth image before the camera moved."""

from functools import lru_cache

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.runtime.jit import inline
from spfnet_ros.runtime.scalars import as_float


@lru_cache(maxsize=20)  # a camera needs up to five
def lens_table(camera: Camera, step: int = 1, centre: float = 0.0) -> Array:
    """6xHxW float32, for every `step`th pixel from `centre` on.

    It holds the ray's x/z and y/z, and the 2x2 derivative of the table's column and row by those.
    Between two frames a point moves so little that the lens is linear over its way.
    """
    columns, rows = (centre + np.arange(0, side, step) for side in camera.size)
    x, y = np.meshgrid((columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy)
    x, y = camera.lens.undistort(x, y)
    nudge = 1e-4
    here, across, down = (
        np.array(camera.project(x + dx, y + dy)) for dx, dy in ((0, 0), (nudge, 0), (0, nudge))
    )
    by_x, by_y = ((there - here) / (nudge * step) for there in (across, down))
    return np.stack([x, y, by_x[0], by_y[0], by_x[1], by_y[1]], dtype=np.float32)


@inline
def carried_back(
    lens: Array, row: int, column: int, depth: float, motion: Array
) -> tuple[float, float, float, float, float]:
    """The point's earlier column and row, and its earlier x/z, y/z and z.

    `motion` is the 4x4 transform from the camera's frame now to its frame then.
    """
    j, i = np.uintp(row), np.uintp(column)  # with a signed index, no loop is vectorised
    ray_x, ray_y, m = lens[0, j, i], lens[1, j, i], motion
    x = (m[0, 0] * ray_x + m[0, 1] * ray_y + m[0, 2]) * depth + m[0, 3]
    y = (m[1, 0] * ray_x + m[1, 1] * ray_y + m[1, 2]) * depth + m[1, 3]
    z = (m[2, 0] * ray_x + m[2, 1] * ray_y + m[2, 2]) * depth + m[2, 3]
    nearness = 1.0 / z
    x, y = x * nearness, y * nearness
    right = lens[2, j, i] * (x - ray_x) + lens[3, j, i] * (y - ray_y)
    down = lens[4, j, i] * (x - ray_x) + lens[5, j, i] * (y - ray_y)
    return as_float(column) + right, as_float(row) + down, x, y, z
