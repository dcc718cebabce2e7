"""The pixels of a sensor_msgs/CompressedImage: image_transport's compressed and compressedDepth."""

import math
import struct
import threading
import warnings
from io import BytesIO

import cv2
import numpy as np
import PIL.Image

from spfnet_ros.arrays import LARGEST_COLOR, LARGEST_DEPTH, Array, Color, check_size
from spfnet_ros.errors import InputError
from spfnet_ros.formats.color_encodings import COLOR_ENCODINGS, to_rgb
from spfnet_ros.formats.rvl import decode_rvl
from spfnet_ros.formats.tiff import without_orientation

_DEPTH_HEADER = struct.Struct("<4xff")  # an unused enum, then A and B of z = A / (code - B)
_RVL_HEADER = struct.Struct("<II")  # width, height
_PNG, _JPEG = b"\x89PNG", b"\xff\xd8\xff"
_JPEG_SCAN, _JPEG_END = b"\xff\xda", b"\xff\xd9"
_FILTERING_WARNINGS = threading.Lock()  # the filters belong to the whole process
UNREADABLE = "it is cut off, or not a readable image"


def decode_file(contents: bytes, flags: int = cv2.IMREAD_UNCHANGED) -> Array:
    """A PNG, JPEG or TIFF file's pixels, in OpenCV's channel order."""
    try:
        image = cv2.imdecode(np.frombuffer(without_orientation(contents), np.uint8), flags)
    except cv2.error:  # an empty file, or an impossible size
        image = None
    if image is None:
        raise InputError(UNREADABLE)
    return image


def decode_color_file(contents: bytes) -> Color:
    """As the sensor saw it: depth and calibration know nothing of a rotation in EXIF."""
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    image = decode_file(contents, flags)
    if image.ndim == 3 and image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"it holds {image.dtype} colour. Save it with 8 or 16 bits a channel")
    return to_rgb(image, "mono8" if image.ndim == 2 else "bgr8")


def unpack_color(image_format: str, data: bytes) -> Color:
    check_claimed_size(data, LARGEST_COLOR)
    # OpenCV 4 would fill the rest of a cut JPEG with grey.
    if data.startswith(_JPEG) and data.rfind(_JPEG_END) < data.rfind(_JPEG_SCAN):
        raise InputError("it is cut off")
    encoding = source_encoding(image_format)
    if not (encoding.startswith("bayer") and encoding in COLOR_ENCODINGS):
        return decode_color_file(data)
    pixels = decode_file(data)  # a mosaic stays one in a file, unless the format ends in bgr8
    return to_rgb(pixels, encoding) if pixels.ndim == 2 else decode_color_file(data)


def source_encoding(image_format: str) -> str:
    """The encoding of the image before it was compressed; empty if the format does not say."""
    encoding, separator, _ = image_format.partition(";")
    return encoding.strip() if separator else ""


def unpack_depth(image_format: str, data: bytes) -> Array:
    """uint16 or float32, in the unit that the camera sent."""
    encoding = source_encoding(image_format)
    # The oldest compressedDepth messages name no transport, only their encoding.
    if "compressedDepth" in image_format or data[_DEPTH_HEADER.size :].startswith(_PNG):
        return _unpack_compressed_depth(image_format, data)
    if data.startswith(_JPEG):
        raise InputError("JPEG keeps only 8 bits. Record the raw or the compressedDepth topic")
    pixels = _unpack_plane(data)
    if encoding == "32FC1" and pixels.dtype != np.float32:
        raise InputError(f"it holds {pixels.dtype}, so its metres were rounded to whole numbers")
    return pixels


def _unpack_compressed_depth(image_format: str, data: bytes) -> Array:
    encoding, _, transport = (part.strip() for part in image_format.partition(";"))
    codec = transport.removeprefix("compressedDepth").strip() or "png"
    if encoding not in ("16UC1", "mono16", "32FC1") or codec not in ("png", "rvl"):
        raise InputError("compressedDepth must be 16UC1 or 32FC1, in png or rvl")
    if len(data) < _DEPTH_HEADER.size + _RVL_HEADER.size:
        raise InputError(f"it is cut off after {len(data)} bytes")
    payload = data[_DEPTH_HEADER.size :]
    codes = _unpack_rvl(payload) if codec == "rvl" else _unpack_plane(payload)
    if encoding != "32FC1":
        return codes  # A and B are uninitialised here
    a, b = _DEPTH_HEADER.unpack_from(data)
    if not (0 < a < math.inf and math.isfinite(b)):
        raise InputError(f"its quantisation is impossible: A={a:g}, B={b:g}")
    inverse = codes - np.float64(b)
    return (a / np.where((codes > 0) & (inverse > 0), inverse, np.nan)).astype(np.float32)


def _unpack_rvl(payload: bytes) -> Array:
    width, height = _RVL_HEADER.unpack_from(payload)
    if not width * height or max(width, height) > LARGEST_DEPTH:
        raise InputError(
            f"its RVL header claims {width}x{height} pixels; the limit is {LARGEST_DEPTH} a side"
        )
    return decode_rvl(payload[_RVL_HEADER.size :], width * height).reshape(height, width)


def check_claimed_size(contents: bytes, largest: int, must_tell: bool = True) -> None:
    """A few bytes can claim an image of any size. Pillow reads that without decoding it."""
    try:
        with _FILTERING_WARNINGS, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            size = PIL.Image.open(BytesIO(contents)).size
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"it is far past the limit of {largest} pixels a side") from error
    except (OSError, ValueError) as error:
        if not must_tell:  # OpenCV reads some kinds of TIFF that Pillow does not
            return
        raise InputError(UNREADABLE) from error
    check_size(size, largest)


def _unpack_plane(contents: bytes) -> Array:
    check_claimed_size(contents, LARGEST_DEPTH)
    pixels = decode_file(contents)
    if pixels.ndim != 2 or pixels.dtype not in (np.uint16, np.float32):
        raise InputError("it holds an 8-bit or colour picture, not metric depth")
    return pixels
