"""The coloured point cloud of a result."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.geometry.clouds import POINT_FIELDS
from spfnet_ros.runtime.jit import Floats, Floats1, kernel
from spfnet_ros.runtime.scalars import at, is_known


def colored_points(depth: Depth, color: Color, camera: Camera, is_organized: bool = False) -> Array:
    """Return Nx4 float32 for the known pixels or, organised, HxWx4 with NaN for the others.

    As in PCL, the bytes of the last column are B, G, R and 255.
    """
    across, down = (ray.astype(np.float32).ravel() for ray in camera.rays())
    packed = cv2.cvtColor(color, cv2.COLOR_RGB2BGRA).view(np.float32)[..., 0]
    points = np.empty((depth.size, len(POINT_FIELDS)), np.float32)
    count = _list_points(depth, packed, across, down, is_organized, points)
    return points.reshape(*depth.shape, -1) if is_organized else points[:count]


@kernel
def _list_points(
    depth: Floats, packed: Floats, across: Floats1, down: Floats1, keeps_all: bool, points: Floats
) -> int:
    count = np.uintp(0)
    for y in range(len(down)):
        for x in range(len(across)):
            z = at(depth, y, x)
            points[count, 0], points[count, 1] = across[x] * z, down[y] * z
            points[count, 2], points[count, 3] = z, at(packed, y, x)
            count += np.uintp(keeps_all | is_known(z))  # or the next point takes its place
    return int(count)
