"""One camera's two topics, and the CameraInfo that goes with each image."""

from collections import deque
from collections.abc import Callable
from typing import Any, Literal

from rclpy.node import Node

from spfnet_ros.messages.images import stamp_of
from spfnet_ros.messages.rig import Stream
from spfnet_ros.ros.subscriptions import IMAGE_TYPES, INFO_TYPES, MatchedSubscription

_TRANSPORTS = {"color": ("compressed",), "depth": ("compressedDepth", "compressed")}
_INFOS_KEPT = 60


class Source:
    def __init__(
        self,
        node: Node,
        name: Literal["color", "depth"],
        on_image: Callable[[Any], None],
        on_info: Callable[[], None],
    ) -> None:
        self._on_info = on_info
        self._infos: deque[tuple[int, Any]] = deque(maxlen=_INFOS_KEPT)  # newest first, by stamp
        self._stamps_each_info = False  # with its image's stamp
        self._missed: deque[int] = deque(maxlen=_INFOS_KEPT)  # images that went without their own
        self.info = MatchedSubscription(node, f"{name}/camera_info", self._store, INFO_TYPES)
        self.image = MatchedSubscription(
            node, f"{name}/image", on_image, IMAGE_TYPES, _TRANSPORTS[name]
        )
        self.stream = Stream(name, self.image.topic, self.info.topic)

    def awaits_info(self, image: Any) -> bool:
        """Some drivers send it just after the image, and the last may be for another mode."""
        return self._stamps_each_info and self._own_info(image) is None

    def choose_info(self, image: Any) -> None:
        """Set the stream's info to the one with the image's stamp, or else to the latest."""
        own = self._own_info(image)
        self._stamps_each_info = own is not None
        if own is None:
            self._missed.append(stamp_of(image))
        self.stream.info = own or (self._infos[0][1] if self._infos else None)

    def _own_info(self, image: Any) -> Any:
        stamp = stamp_of(image)
        return next((info for at, info in self._infos if at == stamp), None)

    def _store(self, info: Any) -> None:
        self._infos.appendleft((stamp_of(info), info))
        self._stamps_each_info |= stamp_of(info) in self._missed  # it was only late
        self._on_info()
