"""RTAB-Map's RGBDImage and RealSense's RGBD: both images and both lenses in one message.

The layout follows rtabmap_msgs, and the compressed depth corelib/src/Compression.cpp of rtabmap.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import get_types_from_msg

from spfnet_ros.bags.messages import COMPRESSED, IMAGE, INFO, STORE, Record, build, make
from spfnet_ros.bags.storage import Topic
from spfnet_ros.errors import InputError
from spfnet_ros.formats.compressed import decode_file
from spfnet_ros.messages.images import found_size, stamp_of

# The fields that every version starts with. Its features and descriptors follow.
_START = "spfnet_ros/msg/StartOfRGBDImage"
_REALSENSE = "spfnet_ros/msg/RealSenseRGBD"
_LAYOUTS = {
    "rtabmap_msgs/msg/RGBDImage": _START,
    "rtabmap_ros/msg/RGBDImage": _START,
    "realsense2_camera_msgs/msg/RGBD": _REALSENSE,
}
_RAW_FIELDS = """
std_msgs/Header header
sensor_msgs/CameraInfo rgb_camera_info
sensor_msgs/CameraInfo depth_camera_info
sensor_msgs/Image rgb
sensor_msgs/Image depth
"""
_COMPRESSED_FIELDS = """
sensor_msgs/CompressedImage rgb_compressed
sensor_msgs/CompressedImage depth_compressed
"""
STORE.register(get_types_from_msg(_RAW_FIELDS + _COMPRESSED_FIELDS, _START))
STORE.register(get_types_from_msg(_RAW_FIELDS, _REALSENSE))

# RTAB-Map takes rectified images, and the name makes the rig ask if their lens says otherwise.
_ENDINGS = {IMAGE: "image_rect", COMPRESSED: "image_rect/compressed", INFO: "camera_info"}
_OWN_RVL = b"DEPTHRVL"
_PNG_COLOR_TYPE, _RGBA = slice(25, 26), b"\x06"


def adapted_topics(name: str, topic: Topic) -> dict[str, str]:
    """Return the topics that `adapt` makes of one, with their types; none if it is not ours."""
    streams = ("rgb", "depth") if topic.kind in _LAYOUTS else ()
    return {f"{name}/{s}/{end}": kind for s in streams for kind, end in _ENDINGS.items()}


def adapt(stored: Record, is_ros1: bool) -> Iterator[Record]:
    try:
        both = _parse_start(stored.data, _LAYOUTS[stored.kind], is_ros1)
    except (SerdeError, struct.error, ValueError, IndexError, AssertionError):
        yield Record(f"{stored.topic}/depth/{_ENDINGS[IMAGE]}", IMAGE, stored.logged, b"")
        return
    depth, color = both.depth, both.rgb
    if hasattr(both, "depth_compressed"):
        depth = depth if len(depth.data) else _as_standard(both.depth_compressed)
        color = color if len(color.data) else both.rgb_compressed
    color_info = both.rgb_camera_info
    depth_info = both.depth_camera_info if both.depth_camera_info.k.any() else color_info
    depth_info = _for_size_of(depth, depth_info)
    stamp = (depth if stamp_of(depth) else both).header.stamp  # for both: they are one frame
    for stream, image, info in (("rgb", color, color_info), ("depth", depth, depth_info)):
        frame = info.header.frame_id or image.header.frame_id or both.header.frame_id
        header = make("std_msgs/Header", stamp=stamp, frame_id=frame)
        for message in (info, image) if len(image.data) else ():
            topic = f"{stored.topic}/{stream}/{_ENDINGS[message.__msgtype__]}"
            yield Record.of(topic, stored.logged, replace(message, header=header))


def _parse_start(data: bytes | memoryview, kind: str, is_ros1: bool) -> Any:
    layout = STORE.get_msgdef(kind)
    if is_ros1:
        length = layout.getsize_ros1_to_cdr(data, 0, None, 0, STORE)[0]
        data = STORE.ros1_to_cdr(data[:length], kind)
    parse = layout.deserialize_cdr_le if data[1] else layout.deserialize_cdr_be
    return parse(data[4:], 0, layout.cls, STORE)[0]


def _as_standard(depth: Any) -> Any:
    """RTAB-Map has two packings of its own, which image_transport does not know."""
    data = bytes(depth.data)
    if ":" in depth.format:
        raise InputError(
            f"its RGBDImage has depth packed as {depth.format!r}. Unpack it with `ros2 run "
            "rtabmap_util rgbd_split`, and record that"
        )
    if data.startswith(_OWN_RVL):
        packed = np.frombuffer(bytes(12) + data.removeprefix(_OWN_RVL), np.uint8)
        return replace(depth, format="16UC1; compressedDepth rvl", data=packed)
    if data.startswith(b"\x89PNG") and data[_PNG_COLOR_TYPE] == _RGBA:  # a float's four bytes
        with suppress(InputError):  # the decoder then refuses this frame alone
            return build.image(depth.header, decode_file(data).view("<f4")[..., 0], "32FC1")
    return depth


def _for_size_of(image: Any, info: Any) -> Any:
    """RTAB-Map lets depth that is smaller by a whole factor keep the colour camera's info."""
    if size := found_size(image):
        width, height = size
        factor = info.width // max(width, 1)
        if factor > 1 and (info.width, info.height) == (factor * width, factor * height):
            return replace(info, binning_x=factor, binning_y=factor)
    return info
