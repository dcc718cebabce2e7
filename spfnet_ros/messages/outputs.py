"""The node's output messages, for rclpy and for bags alike."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spfnet_ros.arrays import Array, Readings, size_of, to_millimetres, with_range_marks
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.geometry.clouds import POINT_FIELDS
from spfnet_ros.messages.frames import MessageFrame, SensorFrame
from spfnet_ros.pipeline.frame import Result
from spfnet_ros.pipeline.points import colored_points
from spfnet_ros.sensor.costmap import costmap_clouds
from spfnet_ros.sensor.witness import Witness
from spfnet_ros.settings import NodeSettings
from spfnet_ros.view.view import BLOCK

# Topics below the node's name, with their sensor_msgs types. Info goes first, so that a consumer
# has it when the image comes.
OUTPUTS = {
    "depth/camera_info": "CameraInfo",
    "color/camera_info": "CameraInfo",
    "depth/image": "Image",
    "dense/image": "Image",
    "color/image": "Image",
    "confidence/image": "Image",
    "points": "PointCloud2",
    "obstacles": "PointCloud2",
    "free_space": "PointCloud2",
}
COSTMAP_OUTPUTS = "obstacles", "free_space"
OPTIONAL_OUTPUTS = "dense/image", "color/image", "confidence/image", "points", *COSTMAP_OUTPUTS

_FLOAT32 = 7  # in sensor_msgs/PointField


class MessageBuilder:
    def __init__(self, make: Callable[..., Any]) -> None:
        """`make` takes a sensor_msgs type's name and all its fields; `data` is a uint8 array."""
        self._make = make

    def outputs(
        self, header: Any, result: Result, settings: NodeSettings
    ) -> dict[str, Callable[[], Any]]:
        """Return for each of the map's `OUTPUTS` a call that builds its message."""
        camera = result.camera
        assert camera is not None  # messages always come with a calibration
        info = self.info(header, camera)
        encoding = settings.depth_encoding
        builders = {
            "depth/camera_info": lambda: info,
            "color/camera_info": lambda: info,
            "depth/image": lambda: self.image(header, _depth_pixels(result, encoding), encoding),
            "dense/image": lambda: self.image(header, _encoded(result.dense, encoding), encoding),
            "color/image": lambda: self.image(header, result.color, "rgb8"),
            "confidence/image": lambda: self.image(header, result.confidence, "32FC1"),
            "points": lambda: self.cloud(
                header,
                colored_points(result.depth, result.color, camera, settings.organized_points),
            ),
        }
        if not result.has_color:
            del builders["color/camera_info"], builders["color/image"]
        return builders

    def costmap_outputs(
        self, header: Any, readings: Readings, frame: SensorFrame, witness: Witness | None = None
    ) -> dict[str, Callable[[], Any]]:
        """The same for `COSTMAP_OUTPUTS`. `readings` are the frame's, decoded."""
        clouds = costmap_clouds(readings, frame.camera, frame.settings, witness)._asdict()
        if (move := frame.to_frame) is not None:
            clouds = {n: np.float32(p @ move[:3, :3].T + move[:3, 3]) for n, p in clouds.items()}
        return {topic: partial(self.cloud, header, points) for topic, points in clouds.items()}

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
        """`points` is N x fields, or H x W x fields with NaN unknown, in the order x y z rgb."""
        is_organized = points.ndim == 3
        rows = points if is_organized else points[None]
        fields = [
            self._make("PointField", name=name, offset=4 * index, datatype=_FLOAT32, count=1)
            for index, name in enumerate(POINT_FIELDS[: points.shape[-1]])
        ]
        return self._make(
            "PointCloud2",
            header=header,
            height=rows.shape[0],
            width=rows.shape[1],
            fields=fields,
            is_bigendian=False,
            point_step=4 * len(fields),
            row_step=rows[0].nbytes,
            data=_as_bytes(points),
            is_dense=not is_organized,
        )


def in_whole_blocks(result: Result, frame: MessageFrame) -> Result:
    """Cut up to three columns and rows off the right and the bottom, as RTAB-Map needs.

    It cannot map without a colour camera, so the depth camera's own view stays whole.
    """
    width, height = (side - side % BLOCK or side for side in size_of(result.depth))
    if result.depth.shape[1] == frame.settings.max_width:  # the user's choice
        width = frame.settings.max_width
    if (width, height) == size_of(result.depth) or frame.is_in_own_view or result.camera is None:
        return result
    planes = {name: x for name, x in vars(result).items() if isinstance(x, np.ndarray)}
    cut: dict[str, Any] = {name: x[:height, :width].copy() for name, x in planes.items()}
    return replace(result, camera=result.camera.cropped((width, height)), **cut)


def _encoded(depth: Array, encoding: str) -> Array:
    return to_millimetres(depth) if encoding == "16UC1" else depth


def _depth_pixels(result: Result, encoding: str) -> Array:
    if encoding == "16UC1":
        return to_millimetres(result.depth)
    return with_range_marks(result.depth, result.too_near, result.too_far)


def _as_bytes(values: Array) -> Array:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)
