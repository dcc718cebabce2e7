"""The node's output messages, for rclpy and for bags alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spfnet_ros.arrays import Array, to_millimetres
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.geometry.clouds import POINT_FIELDS, colored_points
from spfnet_ros.pipeline import Result

# Topics below the node's name, with their sensor_msgs types. Info goes first, so that a consumer
# has it when the image comes.
OUTPUTS = {
    "depth/camera_info": "CameraInfo",
    "color/camera_info": "CameraInfo",
    "depth/image": "Image",
    "color/image": "Image",
    "confidence/image": "Image",
    "points": "PointCloud2",
}
OPTIONAL_OUTPUTS = ("color/image", "confidence/image", "points")

_FLOAT32 = 7  # in sensor_msgs/PointField


class MessageBuilder:
    def __init__(self, make: Callable[..., Any]) -> None:
        """`make` takes a sensor_msgs type's name and all its fields; `data` is a uint8 array."""
        self._make = make

    def outputs(
        self, header: Any, result: Result, depth_encoding: str
    ) -> dict[str, Callable[[], Any]]:
        """For each of `OUTPUTS`, a call that builds its message."""
        camera = result.camera
        assert camera is not None  # messages always come with a calibration
        info = self.info(header, camera)
        depth = to_millimetres(result.depth) if depth_encoding == "16UC1" else result.depth
        return {
            "depth/camera_info": lambda: info,
            "color/camera_info": lambda: info,
            "depth/image": lambda: self.image(header, depth, depth_encoding),
            "color/image": lambda: self.image(header, result.color, "rgb8"),
            "confidence/image": lambda: self.image(header, result.confidence, "32FC1"),
            "points": lambda: self.cloud(
                header, colored_points(result.depth, result.color, camera)
            ),
        }

    def image(self, header: Any, pixels: Array, encoding: str) -> Any:
        return self._make(
            "Image",
            header=header,
            height=pixels.shape[0],
            width=pixels.shape[1],
            encoding=encoding,
            is_bigendian=0,
            step=pixels[0].nbytes,
            data=_as_bytes(pixels),
        )

    def info(self, header: Any, camera: Camera) -> Any:
        """K equals P's left three columns, because some consumers read one and some the other."""
        whole = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
        return self._make(
            "CameraInfo",
            header=header,
            height=camera.height,
            width=camera.width,
            distortion_model=camera.distortion_model,
            d=list(camera.distortion) or [0.0] * 5,
            k=camera.matrix.ravel(),
            r=np.eye(3).ravel(),
            p=np.column_stack([camera.matrix, np.zeros(3)]).ravel(),
            binning_x=0,
            binning_y=0,
            roi=self._make("RegionOfInterest", **whole),
        )

    def cloud(self, header: Any, points: Array) -> Any:
        """`points` is as `colored_points` gives them."""
        fields = [
            self._make("PointField", name=name, offset=4 * index, datatype=_FLOAT32, count=1)
            for index, name in enumerate(POINT_FIELDS)
        ]
        return self._make(
            "PointCloud2",
            header=header,
            height=1,
            width=len(points),
            fields=fields,
            is_bigendian=False,
            point_step=4 * len(fields),
            row_step=points.nbytes,
            data=_as_bytes(points),
            is_dense=True,
        )


def _as_bytes(values: Array) -> Array:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)
