"""Subscriptions that follow their publishers' QoS, and TF."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from spfnet_ros.camera.transforms import TransformTree

_QUEUE = 5
_TF_QUEUE = 100


class MatchedSubscription:
    """Reliable where the camera is, since best effort loses large images, and latched if it is."""

    def __init__(self, node: Node, kind: Any, name: str, callback: Callable[[Any], None]) -> None:
        self._node = node
        self._subscribe = partial(node.create_subscription, kind, name, callback)
        self._policies = ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE
        self._subscription = self._subscribe(QoSProfile(depth=_QUEUE))
        self.topic: str = self._subscription.topic_name  # after remapping

    def match_publishers(self) -> None:
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(self.topic)]
        if not offers:
            return
        is_lossy = any(qos.reliability == ReliabilityPolicy.BEST_EFFORT for qos in offers)
        is_latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
        policies = (
            ReliabilityPolicy.BEST_EFFORT if is_lossy else ReliabilityPolicy.RELIABLE,
            DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
        )
        if policies != self._policies:
            self._policies = reliability, durability = policies
            self._node.get_logger().info(
                f"Matching the publisher's QoS on {self.topic}: "
                f"{reliability.name}, {durability.name}"
            )
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe(
                QoSProfile(depth=_QUEUE, reliability=reliability, durability=durability)
            )


def listen_to_tf(node: Node, tree: TransformTree) -> bool:
    """Keep `tree` up to date. False where tf2_msgs is not installed, as with the PyPI wheels."""
    if find_spec("tf2_msgs") is None:
        return False
    from tf2_msgs.msg import TFMessage

    def store(message: Any) -> None:
        for link in message.transforms:
            tree.add(link)

    latched = QoSProfile(depth=_TF_QUEUE, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(TFMessage, "/tf_static", store, latched)
    lossy = QoSProfile(depth=_TF_QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(TFMessage, "/tf", store, lossy)
    return True
