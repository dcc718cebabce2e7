"""Decode sensor_msgs/Image and CompressedImage, from rclpy or from a bag."""

from typing import Any

import numpy as np

from spfnet_ros.arrays import (
    LARGEST_COLOR,
    LARGEST_DEPTH,
    Array,
    Color,
    Depth,
    Readings,
    check_size,
    to_metres,
    to_readings,
)
from spfnet_ros.errors import InputError, prefix_errors
from spfnet_ros.formats.color_encodings import COLOR_ENCODINGS, to_rgb
from spfnet_ros.formats.compressed import source_encoding, unpack_color, unpack_depth

DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}


def decode_color(message: Any) -> Color:
    if _is_compressed(message):
        with prefix_errors(f"the colour image is {message.format!r}"):
            return unpack_color(message.format, bytes(message.data))
    if not (layout := COLOR_ENCODINGS.get(message.encoding)):
        raise _unknown_encoding("colour", message.encoding, list(COLOR_ENCODINGS))
    with prefix_errors("the colour image"):
        check_size((message.width, message.height), LARGEST_COLOR)
    rows = message.height * 3 // 2 if layout.is_planar else message.height
    return to_rgb(_pixels("colour", message, rows, layout.dtype, layout.channels), message.encoding)


def decode_depth(message: Any, unit: float = 0) -> Depth:
    """Decode to metres, with NaN also for what is marked as too near or too far."""
    return to_metres(decode_readings(message, unit))


def decode_readings(message: Any, unit: float = 0) -> Readings:
    """`unit` is as `to_readings` takes it."""
    if _is_compressed(message):
        with prefix_errors(f"the depth image is {message.format!r}"):
            return to_readings(unpack_depth(message.format, bytes(message.data)), unit)
    if not (dtype := DEPTH_ENCODINGS.get(message.encoding)):
        raise _unknown_encoding("depth", message.encoding, list(DEPTH_ENCODINGS))
    with prefix_errors("the depth image"):
        check_size((message.width, message.height), LARGEST_DEPTH)
    return to_readings(_pixels("depth", message, message.height, dtype, 1)[..., 0], unit)


def encoding_of(message: Any) -> str:
    return source_encoding(message.format) if _is_compressed(message) else message.encoding


def stamp_of(message: Any) -> int:
    """Nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def _is_compressed(message: Any) -> bool:
    return hasattr(message, "format")


def _pixels(stream: str, message: Any, rows: int, kind: str, channels: int) -> Array:
    """A rows x W x C view of the message's bytes, without the padding of its rows."""
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    width, step, pixel = message.width, message.step, channels * dtype.itemsize
    if min(rows, width) < 1 or step < width * pixel or len(message.data) != rows * step:
        raise InputError(
            f"the {stream} image is corrupt: {width}x{message.height} {message.encoding} with a "
            f"step of {step} does not fit its {len(message.data)} bytes"
        )
    strides = (step, pixel, dtype.itemsize)
    return np.ndarray((rows, width, channels), dtype, message.data, strides=strides)


def _unknown_encoding(stream: str, encoding: str, known: list[str]) -> InputError:
    return InputError(f"the {stream} image's encoding is {encoding!r}; use {', '.join(known)}")
