"""Messages in a bag. Whatever the bag's format, they are ROS 2's from here on."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from spfnet_ros.messages.outputs import MessageBuilder

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
INFO = "sensor_msgs/msg/CameraInfo"
TF = "tf2_msgs/msg/TFMessage"

# These types are alike in all distributions, so a bag's own definitions need not be sound.
STORE = get_typestore(Stores.ROS2_JAZZY)


class Record(NamedTuple):
    topic: str
    kind: str
    logged: int  # nanoseconds on the recorder's clock
    data: bytes | memoryview  # CDR

    def parse(self) -> Any:
        """None if the bytes are corrupt."""
        try:
            return STORE.deserialize_cdr(self.data, self.kind)
        except SerdeError:
            return None

    @classmethod
    def of(cls, topic: str, logged: int, message: Any) -> "Record":
        kind = message.__msgtype__
        return cls(topic, kind, logged, STORE.serialize_cdr(message, kind))

    def from_ros1(self) -> "Record":
        try:
            return self._replace(data=STORE.ros1_to_cdr(self.data, self.kind))
        except SerdeError:
            return self._replace(data=b"")  # corrupt in either form


def ros2_type(name: str) -> str:
    package, kind = name.partition("/")[0], name.rpartition("/")[2]
    return TF if kind == "tfMessage" else f"{package}/msg/{kind}"


def make(kind: str, **fields: Any) -> Any:
    return STORE.types[ros2_type(kind)](**fields)


def header(stamp: int, frame: str) -> Any:
    sec, nanosec = divmod(stamp, 10**9)
    time = make("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
    return make("std_msgs/Header", stamp=time, frame_id=frame)


def tf_link(stamp: int, parent: str, child: str, pose: Sequence[float]) -> Any:
    x, y, z, qx, qy, qz, qw = pose
    transform = make(
        "geometry_msgs/Transform",
        translation=make("geometry_msgs/Vector3", x=x, y=y, z=z),
        rotation=make("geometry_msgs/Quaternion", x=qx, y=qy, z=qz, w=qw),
    )
    fields = {"header": header(stamp, parent), "child_frame_id": child, "transform": transform}
    return make("geometry_msgs/TransformStamped", **fields)


def tf_message(links: Iterable[Any]) -> Any:
    return make(TF, transforms=list(links))


def _make_sensor_message(kind: str, **fields: Any) -> Any:
    if "d" in fields:
        fields["d"] = np.array(fields["d"])
    return make(f"sensor_msgs/{kind}", **fields)


build = MessageBuilder(_make_sensor_message)
