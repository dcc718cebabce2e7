"""Make a recording of the RealSense SDK or Viewer read like one of a ROS driver.

Its images all bear the frame id "0" or "1", which would pass for registered depth. The extrinsics
and the depth unit are on topics of their own.
"""

import re

import numpy as np

from spfnet_ros.bags.messages import IMAGE, INFO, TF, Record, tf_link, tf_message
from spfnet_ros.bags.storage import Topic
from spfnet_ros.geometry.transforms import matrix_to_pose, pose_of, pose_to_matrix

_STREAM = re.compile(r"/(device_\d+)/sensor_\d+/(\w+)/(?:image/data|info/camera_info|tf/(\d+))")
_UNIT = re.compile(r"(/device_\d+/sensor_\d+/)option/Depth.Units/value")
_STATIC = "/tf_static"
_VERSION_1 = b"\x01\x00\x00\x001"  # the frame id of images that end in four bytes of depth unit
_FRAME_ID = slice(12, 12 + len(_VERSION_1))


def is_sdk_stream(topic: str) -> bool:
    return bool(_STREAM.fullmatch(topic))


def renamed(name: str, topic: Topic) -> tuple[str, Topic]:
    """A topic as it appears after `adapt`."""
    stream = _STREAM.fullmatch(name)
    if topic.is_ros1 and stream and stream[3]:
        return _STATIC, topic._replace(kind=TF)
    return name, topic


def unit_topic(depth_topic: str, topics: list[str]) -> str | None:
    units = filter(None, map(_UNIT.fullmatch, topics))
    return next((unit[0] for unit in units if depth_topic.startswith(unit[1])), None)


def adapt(ros1: Record) -> Record:
    stream = _STREAM.fullmatch(ros1.topic)
    assert stream
    device, name, group = stream.groups()
    if ros1.kind == IMAGE and ros1.data[_FRAME_ID] == _VERSION_1:
        ros1 = ros1._replace(data=ros1.data[:-4])
    record, frame = ros1.from_ros1(), f"{device}_{name}_optical_frame".lower()
    if (message := record.parse()) is None:
        return record._replace(topic=_STATIC, kind=TF) if group else record
    if group:
        # The message takes points from the group's reference stream into this one.
        pose = matrix_to_pose(np.linalg.inv(pose_to_matrix(pose_of(message))))
        link = tf_link(0, f"{device}_reference_{group}", frame, pose)
        return Record.of(_STATIC, record.logged, tf_message([link]))
    message.header.frame_id = frame
    if record.kind == INFO and "Brown Conrady" in message.distortion_model:
        message.distortion_model = "plumb_bob"  # as realsense-ros labels all its variants
    return Record.of(record.topic, record.logged, message)
