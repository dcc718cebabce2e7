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
    rows: float = 1  # stored for each row of the image, where chroma follows the brightness


# OpenCV names a mosaic by its second row's second and third pixel, and ROS by its first four.
_MOSAICS = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_ORDERS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
}
_BITS = {8: "u1", 16: "u2"}

# In lower case, since the cameras' SDKs write YUYV where ROS has yuyv.
COLOR_ENCODINGS = {
    **{
        f"{name}{bits}": ColorEncoding(*order, dtype)
        for name, order in _ORDERS.items()
        for bits, dtype in _BITS.items()
    },
    # cv_bridge gives these labels to an OpenCV image, whose order is BGR.
    **{
        f"{bits}uc{_ORDERS[name][0]}": ColorEncoding(*_ORDERS[name], dtype)
        for name in ("mono", "bgr", "bgra")
        for bits, dtype in _BITS.items()
    },
    # A ToF camera's intensity.
    "16sc1": ColorEncoding(*_ORDERS["mono"], "i2"),
    "32sc1": ColorEncoding(*_ORDERS["mono"], "i4"),
    "32fc1": ColorEncoding(*_ORDERS["mono"], "f4"),
    "64fc1": ColorEncoding(*_ORDERS["mono"], "f8"),
    **dict.fromkeys(("uyvy", "yuv422"), ColorEncoding(2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuyv", "yuy2", "yuv422_yuy2"), ColorEncoding(2, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": ColorEncoding(1, cv2.COLOR_YUV2RGB_NV12, rows=1.5),
    "nv21": ColorEncoding(1, cv2.COLOR_YUV2RGB_NV21, rows=1.5),
    "i420": ColorEncoding(1, cv2.COLOR_YUV2RGB_I420, rows=1.5),
    **{
        f"bayer_{name}{bits}": ColorEncoding(1, code, dtype)
        for name, code in _MOSAICS.items()
        for bits, dtype in _BITS.items()
    },
}

_BRIGHTEST = 99.5  # the percentile that counts as white: reflectors are far brighter than the rest


def to_rgb(pixels: Array, encoding: str) -> Color:
    """`pixels` is HxWxC as the message holds them."""
    layout = COLOR_ENCODINGS[encoding]
    if pixels.dtype.itemsize > 1:
        is_grey = layout.conversion == cv2.COLOR_GRAY2RGB
        pixels = _exposed(pixels) if is_grey else (pixels >> 8).astype(np.uint8)
    if layout.conversion is None:
        return pixels
    try:
        return cv2.cvtColor(pixels, layout.conversion)
    except cv2.error as error:  # chroma is shared by pairs of pixels
        size = "{}x{}".format(*size_of(pixels))
        raise InputError(f"the colour image is corrupt: {encoding} cannot be {size}") from error


def nv24_to_rgb(brightness: Array, chroma: Array) -> Color:
    """HxWx1 and HxWx2. OpenCV lacks this one, so each pixel is doubled into a pair of YUYV."""
    pairs = np.dstack([brightness, chroma[..., :1], brightness, chroma[..., 1:]])
    return to_rgb(pairs.reshape(len(pairs), -1, 2), "yuyv")[:, ::2]


def _exposed(intensity: Array) -> Array:
    """Scale to 8 bits. Sensors fill 10, 12 or 16 bits, or any range of floats, and do not say so.

    The scale is a power of two, so that it stays the same from one frame to the next as a rule.
    """
    levels = np.nan_to_num(intensity.astype(np.float32), posinf=0, neginf=0)
    white = np.percentile(levels[::2, ::2], _BRIGHTEST) or levels.max()
    full_scale = 2 ** np.ceil(np.log2(white)) if white > 0 else 1
    return np.asarray((levels * (256 / full_scale)).clip(0, 255).astype(np.uint8))
