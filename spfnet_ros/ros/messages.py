"""Build outgoing messages."""

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from spfnet_ros.arrays import Array
from spfnet_ros.camera.calibration import Camera
from spfnet_ros.camera.cloud import POINT_FIELDS


def image_message(header: Header, pixels: Array, encoding: str) -> Image:
    height, width = pixels.shape[:2]
    message = Image(
        header=header, height=height, width=width, encoding=encoding, step=pixels[0].nbytes
    )
    _fill(message, pixels)
    return message


def info_message(header: Header, camera: Camera) -> CameraInfo:
    """K equals P's left three columns, because some consumers read one and some the other."""
    return CameraInfo(
        header=header,
        height=camera.height,
        width=camera.width,
        distortion_model=camera.distortion_model,
        d=list(camera.distortion) or [0.0] * 5,
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([camera.matrix, np.zeros(3)]).ravel(),
    )


def cloud_message(header: Header, points: Array) -> PointCloud2:
    """`points` is as `colored_points` gives them."""
    fields = [
        PointField(name=name, offset=points.itemsize * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate(POINT_FIELDS)
    ]
    message = PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=fields,
        point_step=points.itemsize * len(fields),
        row_step=points.nbytes,
        is_dense=True,
    )
    _fill(message, points)
    return message


def _fill(message: Image | PointCloud2, values: Array) -> None:
    # Assigning to `data` can check every byte in Python, which takes 300 ms for one frame.
    message.data.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
