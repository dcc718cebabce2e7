"""Messages in a bag. Whatever the bag's format, they are ROS 2's from here on."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from spfnet_ros.arrays import Array, Size
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.geometry.transforms import matrix_to_pose
from spfnet_ros.messages.outputs import MessageBuilder

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
INFO = "sensor_msgs/msg/CameraInfo"
CLOUD = "sensor_msgs/msg/PointCloud2"
TF = "tf2_msgs/msg/TFMessage"
STATIC_TF = "/tf_static"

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
            data = _without_appended_fields(self.data) if self.kind == IMAGE else self.data
            return self._replace(data=STORE.ros1_to_cdr(data, self.kind))
        except (SerdeError, struct.error):
            return self._replace(data=b"")  # corrupt in either form


def after_ros1_header(data: bytes | memoryview) -> memoryview:
    return _after_array(memoryview(data)[12:])  # the sequence number, the stamp, the frame id


def _after_array(data: memoryview) -> memoryview:
    """Skip a ROS 1 string or uint8[]."""
    return data[4 + struct.unpack_from("<I", data)[0] :]


def _without_appended_fields(image: bytes | memoryview) -> bytes | memoryview:
    """The viewers of RealSense and Orbbec append fields of their own to a ROS 1 Image."""
    after_encoding = _after_array(after_ros1_header(image)[8:])  # 8 bytes: height and width
    appended = _after_array(after_encoding[5:])  # 5 bytes: is_bigendian and step
    return image[: len(image) - len(appended)]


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


def static_link(logged: int, parent: str, child: str, child_to_parent: Array) -> Record:
    link = tf_link(0, parent, child, matrix_to_pose(child_to_parent))
    return Record.of(STATIC_TF, logged, tf_message([link]))


def camera_info(
    frame: str, size: Size, pinhole: Sequence[float], model: str, distortion: Sequence[float]
) -> Any:
    """`pinhole` is fx fy cx cy. The numbers are checked when a frame needs them, not here."""
    fx, fy, cx, cy = pinhole
    projection = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]], float)
    info = build.info(header(0, frame), Camera(*size, fx=1, fy=1, cx=0, cy=0))
    info.k, info.p = projection[:, :3].ravel(), projection.ravel()
    info.distortion_model, info.d = model, np.array(distortion, float)
    return info


def _make_sensor_message(kind: str, **fields: Any) -> Any:
    if "d" in fields:
        fields["d"] = np.array(fields["d"])
    return make(f"sensor_msgs/{kind}", **fields)


build = MessageBuilder(_make_sensor_message)
