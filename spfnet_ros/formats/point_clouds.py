"""The points of an organised sensor_msgs/PointCloud2, from rclpy or from a bag."""

from typing import Any

import numpy as np

from spfnet_ros.arrays import LARGEST_DEPTH, Array, check_size
from spfnet_ros.errors import InputError

UNORGANISED = (
    "the point cloud is unorganised, so nothing tells which pixel a point came from. Have the "
    "driver send an organised cloud that keeps its invalid points, or a depth image. If it "
    "cannot, make one with rtabmap_util's pointcloud_to_depthimage"
)

_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), start=1))  # PointField's


def is_cloud(message: Any) -> bool:
    return hasattr(message, "point_step")


def is_organised(cloud: Any) -> bool:
    return bool(min(cloud.width, cloud.height) > 1)


def coordinates_of(cloud: Any) -> list[Array]:
    """x, y and z as HxW views of the message's bytes."""
    width, height, step = cloud.width, cloud.height, cloud.point_step
    if not is_organised(cloud):
        raise InputError(UNORGANISED)
    check_size((width, height), LARGEST_DEPTH)
    fields = {field.name: field for field in cloud.fields}
    if missing := [name for name in "xyz" if name not in fields]:
        raise InputError(f"the point cloud has no field {missing[0]}")
    # MaixSense's driver takes the rows for the columns in its row_step.
    row_step = width * step if len(cloud.data) == height * width * step else cloud.row_step
    planes = []
    for field in (fields[name] for name in "xyz"):
        dtype = np.dtype((">" if cloud.is_bigendian else "<") + _TYPES.get(field.datatype, "V1"))
        fits = field.offset + dtype.itemsize <= step and width * step <= row_step
        if dtype.kind == "V" or not fits or len(cloud.data) != height * row_step:
            raise InputError(
                f"the point cloud is corrupt: {width}x{height} points of {step} bytes with "
                f"{field.name} at byte {field.offset} do not fit its {len(cloud.data)} bytes"
            )
        planes.append(
            np.ndarray((height, width), dtype, cloud.data, field.offset, (row_step, step))
        )
    return planes
