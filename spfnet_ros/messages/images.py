"""Decode sensor_msgs/Image, CompressedImage and the depth of a PointCloud2, from rclpy or a bag."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from spfnet_ros.arrays import (
    LARGEST_COLOR,
    LARGEST_DEPTH,
    Array,
    Color,
    Depth,
    Readings,
    Size,
    check_size,
    from_sensor,
    size_of,
    to_metres,
)
from spfnet_ros.errors import InputError, prefix_errors
from spfnet_ros.formats.color_encodings import COLOR_ENCODINGS, nv24_to_rgb, to_rgb
from spfnet_ros.formats.compressed import source_encoding, unpack_color, unpack_depth
from spfnet_ros.formats.point_clouds import coordinates_of, is_cloud
from spfnet_ros.formats.zstd_transport import PackedImage

# In lower case. Z16 is the name in the cameras' SDKs.
DEPTH_ENCODINGS = {
    **dict.fromkeys(("16uc1", "mono16", "z16"), "u2"),
    "16sc1": "i2",
    "32sc1": "i4",
    "32fc1": "f4",
    "64fc1": "f8",
}
_JPEG_ENCODINGS = ("mjpg", "mjpeg", "jpeg")  # of an Image that holds a whole JPEG file
_VIDEO = re.compile(r"h\.?26[45]|hevc", re.IGNORECASE)
_MOST_PADDING = 256  # bytes that a driver adds to a row, to align the next


def decode_color(message: Any) -> Color:
    if is_cloud(message):
        raise _unknown_encoding("colour", "PointCloud2", "an image")
    message = _unwrapped(message)
    if codec := _VIDEO.search(message.format if _is_compressed(message) else message.encoding):
        raise InputError(
            f"the colour image is a frame of {codec[0]!r} video. Have the driver send raw or JPEG "
            "images, or decode it with `ros2 launch isaac_ros_h264_decoder "
            "isaac_ros_h264_decoder.launch.py`"
        )
    if _is_compressed(message):
        with prefix_errors(f"the colour image is {message.format!r}"):
            return unpack_color(message.format, bytes(message.data))
    encoding = message.encoding.lower()
    with prefix_errors("the colour image"):
        check_size((message.width, message.height), LARGEST_COLOR)
        if encoding in _JPEG_ENCODINGS:
            return unpack_color("jpeg", bytes(message.data))
    if encoding == "nv24":
        return _decode_nv24(message)
    if not (layout := COLOR_ENCODINGS.get(encoding)):
        raise _unknown_encoding("colour", message.encoding, "rgb8, bgr8, mono8, YUV or Bayer")
    rows = int(message.height * layout.rows)
    return to_rgb(_pixels("colour", message, rows, layout.dtype, layout.channels), encoding)


def decode_depth(message: Any, unit: float = 0) -> Depth:
    """Decode to metres, with NaN also for what is marked as too near or too far."""
    return to_metres(decode_readings(message, unit))


def decode_readings(message: Any, unit: float = 0, offset: float = 0) -> Readings:
    """`unit` and `offset` are as `from_sensor` takes them."""
    if is_cloud(message):
        return from_sensor(coordinates_of(message)[2], unit, offset)
    message = _unwrapped(message)
    if _is_compressed(message):
        with prefix_errors(f"the depth image is {message.format!r}"):
            return from_sensor(unpack_depth(message.format, bytes(message.data)), unit, offset)
    if not (dtype := DEPTH_ENCODINGS.get(message.encoding.lower())):
        raise _unknown_encoding("depth", message.encoding, "16UC1 millimetres or 32FC1 metres")
    with prefix_errors("the depth image"):
        check_size((message.width, message.height), LARGEST_DEPTH)
    return from_sensor(_pixels("depth", message, message.height, dtype, 1)[..., 0], unit, offset)


def stated_size(message: Any) -> Size | None:
    """A compressed image states none."""
    message = _unwrapped(message)
    return None if _is_compressed(message) else (message.width, message.height)


def found_size(message: Any) -> Size | None:
    """Decode the image if that is what it takes. Return None if it cannot be decoded."""
    message = _unwrapped(message)
    for decode in (decode_depth, decode_color) if _is_compressed(message) else ():
        with suppress(InputError):
            return size_of(decode(message))
    return stated_size(message)


def is_readable(message: Any) -> bool:
    """Whether its encoding is known. That of a compressed image shows only in its bytes."""
    known = *DEPTH_ENCODINGS, *COLOR_ENCODINGS, *_JPEG_ENCODINGS, "nv24"
    return _is_compressed(_unwrapped(message)) or encoding_of(message).lower() in known


def encoding_of(message: Any) -> str:
    if is_cloud(message):
        return "PointCloud2"
    message = _unwrapped(message)
    return source_encoding(message.format) if _is_compressed(message) else message.encoding


def stamp_of(message: Any) -> int:
    """Nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def _unwrapped(message: Any) -> Any:
    is_zstd = getattr(message, "format", "") == "zstd"
    return PackedImage.of(bytes(message.data)) if is_zstd else message


def _is_compressed(message: Any) -> bool:
    return hasattr(message, "format")


def _pixels(stream: str, message: Any, rows: int, kind: str, channels: int) -> Array:
    """A rows x W x C view of the message's bytes, without the padding of its rows."""
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    width, step, pixel = message.width, message.step, channels * dtype.itemsize
    if step in (0, width) and len(message.data) == rows * width * pixel:
        step = width * pixel  # the driver left it unset, or counted pixels
    if min(rows, width) < 1 or step < width * pixel or not _fits(len(message.data), rows, step):
        raise InputError(
            f"the {stream} image is corrupt: {width}x{message.height} {message.encoding} with a "
            f"step of {step} does not fit its {len(message.data)} bytes"
        )
    strides = (step, pixel, dtype.itemsize)
    return np.ndarray((rows, width, channels), dtype, message.data, strides=strides)


def _fits(length: int, rows: int, step: int) -> bool:
    """Some drivers send a buffer that is longer than the image."""
    spare = length - rows * step
    may_be_padding = spare % rows == 0 and 0 < spare // rows < _MOST_PADDING  # then step is wrong
    return 0 <= spare < rows * step and not may_be_padding  # twice as long is another encoding


def _decode_nv24(message: Any) -> Color:
    """A plane of brightness, then one of U and V whose rows are twice as long."""
    brightness = _pixels("colour", message, 3 * message.height, "u1", 1)[: message.height]
    height, step = message.height, brightness.strides[0]
    shape, strides = (height, message.width, 2), (2 * step, 2, 1)
    return nv24_to_rgb(brightness, np.ndarray(shape, "u1", message.data, height * step, strides))


def _unknown_encoding(stream: str, encoding: str, usual: str) -> InputError:
    return InputError(
        f"the {stream} image's encoding is {encoding!r}. Check that {stream}_topic names the right "
        f"image, or have the driver send {usual}"
    )
