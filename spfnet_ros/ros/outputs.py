"""The node's publishers."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header

from spfnet_ros.arrays import to_millimetres
from spfnet_ros.camera.cloud import colored_points
from spfnet_ros.pipeline import Result
from spfnet_ros.ros.messages import cloud_message, image_message, info_message

_QUEUE = 2  # and reliable, which reaches both kinds of subscriber


class Outputs:
    def __init__(self, node: Node, depth_encoding: str) -> None:
        self._depth_encoding = depth_encoding
        self._depth_info = node.create_publisher(CameraInfo, "~/depth/camera_info", _QUEUE)
        self._depth = node.create_publisher(Image, "~/depth/image", _QUEUE)
        self._color_info = node.create_publisher(CameraInfo, "~/color/camera_info", _QUEUE)
        self._color = node.create_publisher(Image, "~/color/image", _QUEUE)
        self._confidence = node.create_publisher(Image, "~/confidence/image", _QUEUE)
        self._points = node.create_publisher(PointCloud2, "~/points", _QUEUE)

    def publish(self, header: Header, result: Result) -> None:
        camera = result.camera
        assert camera is not None  # the node always gives a calibration
        # Info goes first, so that a consumer has it when the image comes.
        info = info_message(header, camera)
        self._depth_info.publish(info)
        self._color_info.publish(info)
        depth = to_millimetres(result.depth) if self._depth_encoding == "16UC1" else result.depth
        self._depth.publish(image_message(header, depth, self._depth_encoding))
        _if_heard(self._color, lambda: image_message(header, result.color, "rgb8"))
        _if_heard(self._confidence, lambda: image_message(header, result.confidence, "32FC1"))
        _if_heard(
            self._points,
            lambda: cloud_message(header, colored_points(result.depth, result.color, camera)),
        )


def _if_heard(publisher: Any, build: Callable[[], Any]) -> None:
    if publisher.get_subscription_count():
        publisher.publish(build())
