"""The colour encodings of sensor_msgs/Image, and the way from each to RGB."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, size_of
from spfnet_ros.errors import InputError


class ColorEncoding(NamedTuple):
    channels: int
    conversion: int | None  # OpenCV's code
    dtype: str = "u1"
    is_planar: bool = False  # half as many rows of chroma follow those of brightness


# OpenCV names a mosaic by its second row's second and third pixel, and ROS by its first four.
_MOSAICS = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
COLOR_ENCODINGS = {
    "rgb8": ColorEncoding(3, None),
    "bgr8": ColorEncoding(3, cv2.COLOR_BGR2RGB),
    "rgba8": ColorEncoding(4, cv2.COLOR_RGBA2RGB),
    "bgra8": ColorEncoding(4, cv2.COLOR_BGRA2RGB),
    "mono8": ColorEncoding(1, cv2.COLOR_GRAY2RGB),
    **dict.fromkeys(("uyvy", "yuv422"), ColorEncoding(2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), ColorEncoding(2, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": ColorEncoding(1, cv2.COLOR_YUV2RGB_NV12, is_planar=True),
    "nv21": ColorEncoding(1, cv2.COLOR_YUV2RGB_NV21, is_planar=True),
    **{f"bayer_{name}8": ColorEncoding(1, code) for name, code in _MOSAICS.items()},
    **{f"bayer_{name}16": ColorEncoding(1, code, "u2") for name, code in _MOSAICS.items()},
}


def to_rgb(pixels: Array, encoding: str) -> Color:
    """`pixels` is HxWxC as the message holds them."""
    layout = COLOR_ENCODINGS[encoding]
    if layout.conversion is None:
        return pixels
    if pixels.dtype.itemsize == 2:
        pixels = (pixels >> 8).astype(np.uint8)
    try:
        return cv2.cvtColor(pixels, layout.conversion)
    except cv2.error as error:  # chroma is shared by pairs of pixels
        size = "{}x{}".format(*size_of(pixels))
        raise InputError(f"the colour image is corrupt: {encoding} cannot be {size}") from error
