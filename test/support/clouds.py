"""Organised clouds, laid out as real drivers send them."""

import numpy as np

from support.scenes import rays

FLOAT32 = 7  # in a PointField


def points_of(depth, camera):
    return np.float32(rays(camera) * depth[..., None])


def cloud(make, header, points, step=16, row_step=None, padding=0):
    """`make` builds a sensor_msgs message by its name. A point has `step` bytes."""
    height, width = points.shape[:2]
    floats = np.zeros((height, width, step // 4), np.float32)
    floats[..., :3] = points
    rows = np.pad(floats.reshape(height, -1).view(np.uint8), ((0, 0), (0, padding)))
    fields = [
        make("PointField", name=name, offset=4 * n, datatype=FLOAT32, count=1)
        for n, name in enumerate("xyz")
    ]
    layout = {"point_step": step, "row_step": row_step or rows.shape[1], "data": rows.ravel()}
    facts = {"header": header, "height": height, "width": width, "fields": fields}
    return make("PointCloud2", is_bigendian=False, is_dense=False, **facts, **layout)
