"""Orbbec Viewer's recordings: ROS 1 bags with numbered topics, no frame ids, and own messages.

The layouts follow RosbagWriter.cpp and 3rdparty/rosbag/src/msgs of OrbbecSDK_v2.
"""

import re
import struct
from collections.abc import Iterable, Iterator

import numpy as np

from spfnet_ros.bags.messages import (
    IMAGE,
    INFO,
    STATIC_TF,
    TF,
    Record,
    after_ros1_header,
    camera_info,
    static_link,
)
from spfnet_ros.bags.storage import Topic
from spfnet_ros.errors import InputError

_IMAGES = re.compile(r"/cam/sensor_(\d+)/frameType_\d+")
_PROFILE = re.compile(r"/cam/streamProfileType_(\d+)")
_PROPERTIES = "/cam/property"
# By OBSensorType, which is also OBStreamType.
_STREAMS = {
    1: "ir",
    2: "color",
    3: "depth",
    6: "left_ir",
    7: "right_ir",
    9: "confidence",
    11: "left_color",
    12: "right_color",
}
_SEEN_FROM_DEPTH = ("ir", "left_ir", "confidence")

_PROFILE_FIELDS = np.dtype(
    [
        ("stream_and_format", "u1", 2),
        ("rotation", "<f4", (3, 3)),  # from depth to colour; zeros in any other stream's profile
        ("translation", "<f4", 3),  # millimetres
        ("size", "<u2", 2),
        ("fps", "<u2"),
        ("pinhole", "<f4", 4),  # fx fy cx cy
        ("distortion", "<f4", 8),  # k1 k2 k3 k4 k5 k6 p1 p2
        ("model", "u1"),
    ]
)
_KANNALA_BRANDT = 5

_PRECISION_LEVEL, _FLEXIBLE_UNIT = 75, 176  # property ids
_CONVERTS_ON_DEVICE, _CONVERTS_IN_SDK = 85, 3004  # disparity to depth
_LEVEL_MILLIMETRES = {1: 0.8, 2: 0.4, 3: 0.1, 4: 0.2, 5: 0.5, 6: 0.05}  # level 0 is millimetres


def adapted_topics(name: str, topic: Topic) -> dict[str, str]:
    """Return the topics that `adapt` makes of one, with their types; none if it is not ours."""
    if name == _PROPERTIES and topic.kind == "custom_msg/msg/OBProperty":
        return {name: topic.kind}
    if not (topic.is_ros1 and (stream := _stream_of(name))):
        return {}
    if topic.kind == IMAGE:
        return {f"/cam/{stream}/image_raw": IMAGE}
    return {f"/cam/{stream}/camera_info": INFO} | ({STATIC_TF: TF} if stream == "depth" else {})


def adapt(stored: Record, is_ros1: bool) -> Iterator[Record]:
    stream = _stream_of(stored.topic)
    if not stream:
        yield stored  # a property, for `depth_unit`
    elif stored.kind == IMAGE:
        record = stored.from_ros1()._replace(topic=f"/cam/{stream}/image_raw")
        if image := record.parse():
            image.header.frame_id = _frame_of(stream)
            record = Record.of(record.topic, record.logged, image)
        yield record
    else:
        yield from _calibration(stream, stored)


def unit_topics(depth_topic: str, topics: Iterable[str]) -> list[str]:
    is_ours = depth_topic == "/cam/depth/image_raw"
    return [name for name in topics if is_ours and name == _PROPERTIES]


def depth_unit(records: Iterable[Record]) -> float:
    """Return the metres in one step of the depth, or 0. `records` are those of `unit_topics`."""
    values = {}
    for record in records:
        body = after_ros1_header(record.data)
        number, length = struct.unpack_from("<II", body)
        values[number] = bytes(body[8 : 8 + length])
    # The viewer records frames before the SDK has processed them.
    if _CONVERTS_ON_DEVICE in values:
        is_disparity = not any(values[_CONVERTS_ON_DEVICE])
    else:
        is_disparity = any(values.get(_CONVERTS_IN_SDK, b""))
    if is_disparity:
        raise InputError(
            "it holds disparity, not depth. In Orbbec Viewer, turn on the hardware's disparity to "
            "depth conversion and record again, or record the ROS driver's topics"
        )
    if _FLEXIBLE_UNIT in values:
        return round(struct.unpack("<f", values[_FLEXIBLE_UNIT])[0] / 1000, 9)
    level = int.from_bytes(values.get(_PRECISION_LEVEL, b""), "little")
    return _LEVEL_MILLIMETRES.get(level, 0) / 1000


def _stream_of(topic: str) -> str:
    match = _IMAGES.fullmatch(topic) or _PROFILE.fullmatch(topic)
    return _STREAMS.get(int(match[1]), "") if match else ""


def _frame_of(stream: str) -> str:
    """As Orbbec's ROS driver names it."""
    return f"camera_{'depth' if stream in _SEEN_FROM_DEPTH else stream}_optical_frame"


def _calibration(stream: str, stored: Record) -> Iterator[Record]:
    (profile,) = np.frombuffer(after_ros1_header(stored.data), _PROFILE_FIELDS, count=1)
    if profile["model"] == _KANNALA_BRANDT:
        model, lens = "equidistant", profile["distortion"][:4]
    else:
        model, lens = "rational_polynomial", profile["distortion"][[0, 1, 6, 7, 2, 3, 4, 5]]
    size = tuple(profile["size"].tolist())
    info = camera_info(_frame_of(stream), size, profile["pinhole"], model, lens)
    yield Record.of(f"/cam/{stream}/camera_info", stored.logged, info)
    if stream == "depth" and profile["rotation"].any():
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = profile["rotation"], profile["translation"] / 1000
        yield static_link(stored.logged, _frame_of("color"), _frame_of("depth"), matrix)
