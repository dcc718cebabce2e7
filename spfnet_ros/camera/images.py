"""Decode sensor_msgs/Image and CompressedImage, from rclpy or from a bag."""

from typing import Any

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, to_metres
from spfnet_ros.camera.compressed import source_encoding, unpack_color, unpack_depth
from spfnet_ros.errors import InputError, blaming

# Channels, and the conversion to RGB.
_COLOR_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
}
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}


def decode_color(message: Any) -> Color:
    encoding = encoding_of(message)
    if _is_compressed(message) and not encoding.startswith("bayer"):  # a mosaic stays one in a file
        with blaming(f"the colour image is {message.format!r}"):
            return unpack_color(bytes(message.data))
    if encoding not in _COLOR_ENCODINGS:
        raise _unknown_encoding("colour", encoding, list(_COLOR_ENCODINGS))
    channels, conversion = _COLOR_ENCODINGS[encoding]
    pixels = _pixels("colour", message, np.dtype(np.uint8), channels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_depth(message: Any, unit: float = 0) -> Depth:
    """`unit` is as `to_metres` takes it."""
    if _is_compressed(message):
        with blaming(f"the depth image is {message.format!r}"):
            return to_metres(unpack_depth(message.format, bytes(message.data)), unit)
    if message.encoding not in DEPTH_ENCODINGS:
        raise _unknown_encoding("depth", message.encoding, list(DEPTH_ENCODINGS))
    dtype = np.dtype((">" if message.is_bigendian else "<") + DEPTH_ENCODINGS[message.encoding])
    return to_metres(_pixels("depth", message, dtype, 1)[..., 0], unit)


def encoding_of(message: Any) -> str:
    return source_encoding(message.format) if _is_compressed(message) else message.encoding


def stamp_of(message: Any) -> int:
    """Nanoseconds."""
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def _is_compressed(message: Any) -> bool:
    return hasattr(message, "format")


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
