"""Points from a depth image."""

import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.geometry.cameras import Camera

POINT_FIELDS = ("x", "y", "z", "rgb")


def world_points(depth: Depth, camera: Camera, camera_to_world: Array, is_wanted: Array) -> Array:
    """Nx3 float64 metres, for the pixels of a pinhole's image that the HxW mask has set."""
    rows, columns = np.nonzero(is_wanted)
    (across, down), z = camera.rays(), depth[rows, columns]
    points = np.column_stack([across[0, columns] * z, down[rows, 0] * z, z])
    return np.asarray(points @ camera_to_world[:3, :3].T + camera_to_world[:3, 3])
