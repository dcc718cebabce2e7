"""RealSense Viewer's recordings: a ROS 1 `.bag`, or in later releases a `.db3`.

The images' frame ids say nothing, and the extrinsics and the depth unit have topics of their own.
The `.db3` has those, and the intrinsics too, as text: see librealsense's ros2_writer.cpp.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.bags.messages import INFO, STATIC_TF, TF, Record, camera_info, static_link
from spfnet_ros.bags.storage import Topic
from spfnet_ros.errors import InputError
from spfnet_ros.geometry.transforms import pose_of, pose_to_matrix

_STREAM = re.compile(
    r"/(?P<device>device_\d+)/sensor_\d+/(?P<stream>\w+)/"
    r"(image/data|(?P<info>(info/)?camera_info)|tf/(ref_)?(?P<group>\d+))"
)
_UNIT = re.compile(r"(/device_\d+/sensor_\d+/)option/Depth.Units/value")
_TEXT = "std_msgs/msg/String"


def adapted_topics(name: str, topic: Topic) -> dict[str, str]:
    """Return the topics that `adapt` makes of one, with their types; none if it is not ours."""
    if not (match := _STREAM.fullmatch(name)):
        return {}
    return {STATIC_TF: TF} if match["group"] else {name: INFO if match["info"] else topic.kind}


def adapt(stored: Record, is_ros1: bool) -> Iterator[Record]:
    match = _STREAM.fullmatch(stored.topic)
    assert match
    frame = f"{match['device']}_{match['stream']}_optical_frame".lower()
    record = stored.from_ros1() if is_ros1 else stored
    if (message := record.parse()) is None:  # passed on, to be counted as corrupt
        ((topic, kind),) = adapted_topics(record.topic, Topic(record.kind, 1)).items()
        yield Record(topic, kind, record.logged, b"")
    elif match["group"]:
        # The message takes points from the group's reference stream into this one.
        is_text = record.kind == _TEXT
        matrix = _extrinsics(message.data) if is_text else pose_to_matrix(pose_of(message))
        reference = f"{match['device']}_reference_{match['group']}"
        yield static_link(record.logged, reference, frame, np.linalg.inv(matrix))
    elif record.kind == _TEXT:
        yield Record.of(record.topic, record.logged, _intrinsics(message.data, frame))
    else:
        message.header.frame_id = frame
        yield Record.of(record.topic, record.logged, message)


def unit_topics(depth_topic: str, topics: Iterable[str]) -> list[str]:
    units = filter(None, map(_UNIT.fullmatch, topics))
    return [unit[0] for unit in units if depth_topic.startswith(unit[1])]


def depth_unit(records: Iterable[Record]) -> float:
    """Return the metres in one step of the depth, or 0. `records` are those of `unit_topics`."""
    messages = filter(None, (record.parse() for record in records))
    return next((round(float(message.data), 9) for message in messages), 0.0)


def _intrinsics(text: str, frame: str) -> Any:
    width, height, *pinhole = (
        _numbers(text, name, 1)[0] for name in ("width", "height", "fx", "fy", "ppx", "ppy")
    )
    size = int(width), int(height)
    return camera_info(frame, size, pinhole, _field(text, "model"), _numbers(text, "coeffs", 5))


def _extrinsics(text: str) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(_numbers(text, "rotation", 9), (3, 3), order="F")
    matrix[:3, 3] = _numbers(text, "translation", 3)
    return matrix


def _field(text: str, name: str) -> str:
    """`text` is like "fx=385.1;coeffs=0.1,0.2"."""
    if not (match := re.search(f"(?:^|;){name}=([^;]*)", text)):
        raise InputError(f"its calibration has no {name}: {text!r}")
    return match[1]


def _numbers(text: str, name: str, count: int) -> list[float]:
    numbers = _field(text, name).split(",")
    if len(numbers) != count:
        raise InputError(f"its calibration must have {count} number(s) in {name}: {text!r}")
    return [float(number) for number in numbers]
