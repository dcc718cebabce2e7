"""The package's image types, and the one place where depth units end."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from spfnet_ros.errors import InputError

Array = NDArray[Any]
Color = NDArray[Any]
"""HxWx3 uint8 RGB."""
Depth = NDArray[Any]
"""HxW float32 metres along the optical axis, NaN where unknown."""
Readings = NDArray[Any]
"""`Depth` that may also hold -inf for too near and +inf for too far, as in REP 117."""
Size = tuple[int, int]
"""Width and height, in OpenCV's order."""
Scale = tuple[float, float]
"""Output pixels per sensor pixel, along x and y."""

# Pixels a side. An Azure Kinect's largest image, depth in the colour view included, is 4096x3072.
LARGEST_COLOR, LARGEST_DEPTH = 8192, 4096

# Of RGB from 0 to 1, as DINOv2 and SAM expect it.
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

GREY = 128  # stands in for a missing colour image

_ASPECT_TOLERANCE = 0.03
_MARKER = 65535  # for a pixel that is saturated or out of range, in whatever unit
# The first and last of the values by which a camera tells why it could not measure: a CygLiDAR,
# and two families of ESPROS and Roboscan cameras. For other cameras, they are distances.
_STATUS_CODES = (4081, 4083), (16001, 16008), (64001, 64008)
_BELOW_CODES = 0.98  # a real surface has readings between this share of the first code and that


class PriorMaps(NamedTuple):
    """For SPFNet, at the colour image's size. Each may have any range of values."""

    normal: Array  # HxWx3
    semantic: Array  # HxW, a level for each segment


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def check_size(size: Size, largest: int) -> None:
    if max(size) > largest:
        raise InputError(f"{size[0]}x{size[1]} is past the limit of {largest} pixels a side")


def have_one_shape(first: Size, second: Size) -> bool:
    """Whether images of these sizes can show the same view."""
    rounding = 0.5 / min(*first, *second)  # of a small image's side to whole pixels
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= _ASPECT_TOLERANCE + rounding


def to_metres(depth: Array, unit: float = 0) -> Depth:
    """Convert as `to_readings` does, with NaN for the two infinities as well."""
    metres = to_readings(depth, unit)
    metres[np.isinf(metres)] = np.nan
    return metres


def to_readings(depth: Array, unit: float = 0) -> Readings:
    """Convert as `from_sensor` does, but refuse integers other than uint16."""
    is_millimetres = depth.dtype.kind == "u" and depth.dtype.itemsize == 2
    if not is_millimetres and depth.dtype.kind != "f":
        raise InputError(f"depth must be uint16 millimetres or float metres, not {depth.dtype}")
    return from_sensor(depth, unit)


def from_sensor(pixels: Array, unit: float = 0, offset: float = 0) -> Readings:
    """Copy integer millimetres or float metres, or either in steps of `unit` from `offset` metres.

    Zero, finite negative values and a sensor's codes for no reading become NaN.
    """
    if pixels.ndim != 2 or pixels.size == 0:
        raise InputError(f"depth must be a non-empty HxW image, not one of shape {pixels.shape}")
    if pixels.dtype.kind not in "iuf":
        raise InputError(f"depth must be integer millimetres or float metres, not {pixels.dtype}")
    is_integer = pixels.dtype.kind != "f"
    with np.errstate(over="ignore"):  # float64's largest value becomes +inf, as it is meant
        metres = np.array(pixels, dtype=np.float32, order="C")
    if is_integer:
        is_unknown = (pixels <= 0) | (metres == _MARKER) | (pixels == np.iinfo(pixels.dtype).max)
    else:
        is_unknown = ((metres <= 0) & (metres != -np.inf)) | (metres == _MARKER)
        # A driver that converts its 16-bit image to metres takes the marker along.
        is_unknown |= (metres > (_MARKER - 0.02) / 1000) & (metres < (_MARKER + 0.02) / 1000)
    np.put(metres, np.flatnonzero(is_unknown), np.nan)  # twice as fast as a mask
    _remove_status_codes(metres, is_integer)
    if unit or is_integer:
        metres /= np.float32(1 / unit if unit else 1000)
    if offset:
        metres += np.float32(offset)
        metres[(metres <= 0) & (metres != -np.inf)] = np.nan
    return metres


def _remove_status_codes(values: Array, is_integer: bool) -> None:
    """Codes differ from distances in that they stand alone, above all else in the image.

    Read as far away, they would clear a costmap through the thing that could not be measured.
    """
    largest = float(np.fmax.reduce(values, axis=None))
    for first, last in _STATUS_CODES:
        for steps in (1,) if is_integer else (1, 1000):  # a driver may convert them to metres
            if first - 0.5 < largest * steps < last + 0.5:
                is_high = values > _BELOW_CODES * first / steps
                high = values[is_high] * steps
                if high.min() > first - 0.5 and np.abs(high - np.rint(high)).max() < 0.02:
                    values[is_high] = np.nan


def only_where(is_kept: Array, depth: Depth) -> Depth:
    """NaN elsewhere. On a ragged mask, `np.where` takes three times as long."""
    return cv2.copyTo(depth, is_kept.view(np.uint8), np.full(depth.shape, np.nan, depth.dtype))


def with_range_marks(depth: Depth, too_near: Array, too_far: Array) -> Readings:
    """The result may be `depth` itself."""
    if not (too_near.any() or too_far.any()):
        return depth
    readings = depth.copy()
    readings[too_near], readings[too_far] = -np.inf, np.inf
    return readings


def to_millimetres(depth: Depth) -> Array:
    """Convert to uint16, with 0 for what is unknown or does not fit."""
    millimetres = np.rint(depth * 1000)
    fits = (millimetres > 0) & (millimetres <= np.iinfo(np.uint16).max)
    return np.where(fits, millimetres, 0).astype(np.uint16)
