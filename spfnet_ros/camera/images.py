"""Decode sensor_msgs/Image. Any object with its fields will do, from rclpy or from a bag."""

from typing import Any

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, to_metres
from spfnet_ros.errors import InputError

# Channels, and the conversion to RGB.
_COLOR_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
}
_DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}


def decode_color(message: Any) -> Color:
    if message.encoding not in _COLOR_ENCODINGS:
        raise _unknown_encoding("colour", message.encoding, list(_COLOR_ENCODINGS))
    channels, conversion = _COLOR_ENCODINGS[message.encoding]
    pixels = _pixels("colour", message, np.dtype(np.uint8), channels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_depth(message: Any) -> Depth:
    if message.encoding not in _DEPTH_ENCODINGS:
        raise _unknown_encoding("depth", message.encoding, list(_DEPTH_ENCODINGS))
    dtype = np.dtype((">" if message.is_bigendian else "<") + _DEPTH_ENCODINGS[message.encoding])
    return to_metres(_pixels("depth", message, dtype, 1)[..., 0])


def stamp_of(message: Any) -> int:
    """Nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def _pixels(stream: str, message: Any, dtype: np.dtype[Any], channels: int) -> Array:
    """An HxWxC view of the message's bytes, without the padding of its rows."""
    height, width, step = message.height, message.width, message.step
    pixel = channels * dtype.itemsize
    if min(height, width) < 1 or step < width * pixel or len(message.data) != height * step:
        raise InputError(
            f"the {stream} image is corrupt: {width}x{height} {message.encoding} with a step of "
            f"{step} does not fit its {len(message.data)} bytes"
        )
    strides = (step, pixel, dtype.itemsize)
    return np.ndarray((height, width, channels), dtype, message.data, strides=strides)


def _unknown_encoding(stream: str, encoding: str, known: list[str]) -> InputError:
    return InputError(f"the {stream} image's encoding is {encoding!r}; use {', '.join(known)}")
