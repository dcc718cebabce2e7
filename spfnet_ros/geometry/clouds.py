"""Points from a depth image."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.geometry.cameras import Camera

POINT_FIELDS = ("x", "y", "z", "rgb")


def colored_points(depth: Depth, color: Color, camera: Camera, is_organized: bool = False) -> Array:
    """Return Nx4 float32 for the known pixels or, organised, HxWx4 with NaN for the others.

    As in PCL, the bytes of the last column are B, G, R and 255.
    """
    x, y = (ray.astype(np.float32) for ray in camera.rays())
    packed = cv2.cvtColor(color, cv2.COLOR_RGB2BGRA).view(np.float32)[..., 0]
    points = cv2.merge([x * depth, y * depth, depth, packed])
    if is_organized:
        return points
    # As one value of 16 bytes each, the points are picked several times faster.
    known = points.view(np.complex128)[..., 0][np.isfinite(depth)]
    return known.view(np.float32).reshape(-1, len(POINT_FIELDS))


def world_points(depth: Depth, camera: Camera, camera_to_world: Array, is_wanted: Array) -> Array:
    """Nx3 float64 metres, for the pixels of a pinhole's image that the HxW mask has set."""
    rows, columns = np.nonzero(is_wanted)
    (across, down), z = camera.rays(), depth[rows, columns]
    points = np.column_stack([across[0, columns] * z, down[rows, 0] * z, z])
    return np.asarray(points @ camera_to_world[:3, :3].T + camera_to_world[:3, 3])
