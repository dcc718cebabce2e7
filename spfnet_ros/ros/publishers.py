"""The node's publishers."""

from collections.abc import Callable
from typing import Any

import sensor_msgs.msg
from rclpy.node import Node
from std_msgs.msg import Header

from spfnet_ros.arrays import Readings
from spfnet_ros.messages.outputs import COSTMAP_OUTPUTS, OPTIONAL_OUTPUTS, OUTPUTS
from spfnet_ros.ros.messages import build

_QUEUE = 2  # and reliable, which reaches both kinds of subscriber


class Publishers:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers = {
            topic: node.create_publisher(getattr(sensor_msgs.msg, kind), f"~/{topic}", _QUEUE)
            for topic, kind in OUTPUTS.items()
        }
        # For RViz, which cannot follow a driver's QoS, transport and unit as the node does.
        self._input = node.create_publisher(sensor_msgs.msg.Image, "~/input/image", _QUEUE)

    def publish_input(self, header: Header, depth: Readings) -> None:
        if self._input.get_subscription_count():
            self._input.publish(build.image(header, depth, "32FC1"))

    def has_costmap(self) -> bool:
        return any(self._publishers[topic].get_subscription_count() for topic in COSTMAP_OUTPUTS)

    def publish(self, builders: dict[str, Callable[[], Any]]) -> None:
        for topic, build_message in builders.items():
            publisher = self._publishers[topic]
            if topic not in OPTIONAL_OUTPUTS or publisher.get_subscription_count():
                publisher.publish(build_message())

    def close(self) -> None:
        for publisher in (*self._publishers.values(), self._input):
            self._node.destroy_publisher(publisher)
