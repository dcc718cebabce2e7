"""Point clouds and meshes as binary PLY files."""

import numpy as np

from spfnet_ros.arrays import Array

_POSITION = [f"property float {axis}" for axis in "xyz"]


def cloud_as_ply(points: Array) -> bytes:
    """`points` is as `colored_points` gives them."""
    rows = np.ascontiguousarray(points, "<f4").view(np.uint8)[:, [*range(12), 14, 13, 12]]
    colors = [f"property uchar {channel}" for channel in ("red", "green", "blue")]
    return _header(f"element vertex {len(rows)}", *_POSITION, *colors) + rows.tobytes()


def mesh_as_ply(vertices: Array, triangles: Array) -> bytes:
    faces = np.empty(len(triangles), [("corners", "u1"), ("vertices", "<i4", 3)])
    faces["corners"], faces["vertices"] = 3, triangles
    header = _header(
        f"element vertex {len(vertices)}",
        *_POSITION,
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
    )
    return header + vertices.astype("<f4").tobytes() + faces.tobytes()


def _header(*lines: str) -> bytes:
    return "\n".join(["ply", "format binary_little_endian 1.0", *lines, "end_header\n"]).encode()
