"""Subscriptions that follow their publishers' type, transport and QoS, and TF."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from spfnet_ros.geometry.transforms import TransformTree
from spfnet_ros.messages.camera_state import Side
from spfnet_ros.messages.topics import info_beside, split_transport

INFO_TYPES = {"sensor_msgs/msg/CameraInfo": CameraInfo}
IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
CLOUD = "sensor_msgs/msg/PointCloud2"

_TRANSPORTS = {"color": ("compressed", "zstd"), "depth": ("compressedDepth", "compressed", "zstd")}
_QUEUE = 5
_TF_QUEUE = 100


class _Terms(NamedTuple):
    topic: str
    kind: Any
    reliability: ReliabilityPolicy = ReliabilityPolicy.RELIABLE
    durability: DurabilityPolicy = DurabilityPolicy.VOLATILE


class MatchedSubscription:
    """Reliable where the camera is, since best effort loses large images, and latched if it is."""

    def __init__(
        self,
        node: Node,
        name: str,
        callback: Callable[[Any], None],
        types: dict[str, Any],
        transports: tuple[str, ...] = (),
    ) -> None:
        """`transports` are the topics below `name` to take while nobody publishes on it."""
        self._node, self._callback, self.types = node, callback, types
        self.topic: str = node.resolve_topic_name(name)
        is_compressed = bool(split_transport(self.topic)[1])
        self._topics = [self.topic, *(f"{self.topic}/{t}" for t in transports if not is_compressed)]
        self._terms = _Terms(
            self.topic, CompressedImage if is_compressed else next(iter(types.values()))
        )
        self._subscription: Any = None

    @property
    def is_open(self) -> bool:
        return self._subscription is not None

    @property
    def is_lossy(self) -> bool:
        return bool(self._terms.reliability == ReliabilityPolicy.BEST_EFFORT)

    def open(self) -> None:
        """Subscribe, or subscribe again if the publishers' type or QoS has changed."""
        terms = self._offered() or self._terms
        if terms != self._terms:
            self._node.get_logger().info(
                f"Matching the publisher on {terms.topic}: {terms.kind.__name__}, "
                f"{terms.reliability.name}, {terms.durability.name}"
            )
            self.close()
        if not self.is_open:
            qos = QoSProfile(
                depth=_QUEUE, reliability=terms.reliability, durability=terms.durability
            )
            self._terms = terms
            self._subscription = self._node.create_subscription(
                terms.kind, terms.topic, self._callback, qos
            )

    def close(self) -> None:
        if self.is_open:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def publishers(self) -> list[Any]:
        """List the publishers of any type, on the topic and its transports."""
        return [p for name in self._topics for p in self._node.get_publishers_info_by_topic(name)]

    def topic_of(self, kind: str) -> str:
        """The first of the topic and its transports on which that type is published."""
        offers = self._node.get_publishers_info_by_topic
        return next(
            (name for name in self._topics if kind in (p.topic_type for p in offers(name))),
            self.topic,
        )

    def _offered(self) -> _Terms | None:
        for topic in self._topics:
            publishers = self._node.get_publishers_info_by_topic(topic)
            for name, kind in self.types.items():
                if offers := [p.qos_profile for p in publishers if p.topic_type == name]:
                    terms = _Terms(topic, kind)
                    if any(qos.reliability == ReliabilityPolicy.BEST_EFFORT for qos in offers):
                        terms = terms._replace(reliability=ReliabilityPolicy.BEST_EFFORT)
                    if all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers):
                        terms = terms._replace(durability=DurabilityPolicy.TRANSIENT_LOCAL)
                    return terms
        return None


class CameraSubscriptions(NamedTuple):
    side: Side
    image: MatchedSubscription
    info: MatchedSubscription

    @classmethod
    def of(
        cls, node: Node, side: Side, on_image: Callable[[Any], None], on_info: Callable[[Any], None]
    ) -> "CameraSubscriptions":
        """A remapping comes first, and then the topic that a parameter file names."""

        def topic(name: str, parameter: str, otherwise: str) -> str:
            if node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True):
                return name
            return str(node.get_parameter_or(parameter).value or otherwise)

        image = topic(f"{side}/image", f"{side}_topic", f"{side}/image")
        info = topic(f"{side}/camera_info", f"{side}_info_topic", info_beside(image))
        types = IMAGE_TYPES | ({CLOUD: PointCloud2} if side == "depth" else {})
        return cls(
            side,
            MatchedSubscription(node, image, on_image, types, _TRANSPORTS[side]),
            MatchedSubscription(node, info, on_info, INFO_TYPES),
        )


def listen_to_tf(node: Node, tree: TransformTree) -> list[Any]:
    """Subscriptions that keep `tree` up to date; none without tf2_msgs, as with the PyPI wheels."""
    if find_spec("tf2_msgs") is None:
        return []
    from tf2_msgs.msg import TFMessage

    def store(message: Any) -> None:
        for link in message.transforms:
            tree.add(link)

    latched = QoSProfile(depth=_TF_QUEUE, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    lossy = QoSProfile(depth=_TF_QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
    return [
        node.create_subscription(TFMessage, "/tf_static", store, latched),
        node.create_subscription(TFMessage, "/tf", store, lossy),
    ]
