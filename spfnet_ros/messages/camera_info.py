"""From a sensor_msgs/CameraInfo to the camera of the images as they are sent."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from spfnet_ros.arrays import LARGEST_COLOR, Array, Size, check_size
from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.geometry.lenses import Lens
from spfnet_ros.geometry.plausibility import explain_impossible, explain_unusual

_FIX = (
    "Correct the driver's calibration. If the image is cropped and the numbers are right, "
    "set check_intrinsics to false (--check-intrinsics false)"
)


class Intrinsics(NamedTuple):
    camera: Camera
    doubt: str  # what the user should know of it; empty as a rule


def image_size_of(info: Any, actual: Size | None = None) -> Size:
    """Return the size of the images that `info` describes. `actual` is that of one of them.

    Some drivers put the last pixel's index into the ROI's size, which is then a pixel short.
    """
    roi = info.roi
    if actual and not (info.width or info.height):
        return actual
    axes = (roi.x_offset, roi.width, info.width), (roi.y_offset, roi.height, info.height)
    width, height = (
        full if not part or (offset, part) == (0, full - 1) else part for offset, part, full in axes
    )
    size = width // max(info.binning_x, 1), height // max(info.binning_y, 1)
    if actual and (roi.width or roi.height) and np.abs(np.subtract(actual, size)).max() <= 1:
        return actual
    return size


def read_intrinsics(
    info: Any, is_rectified: bool = False, actual: Size | None = None, is_checked: bool = True
) -> Intrinsics:
    """Take K and D, or P if the images are rectified, and apply the ROI and the binning."""
    size = image_size_of(info, actual)
    check_size(size, LARGEST_COLOR)
    whole_size = (info.width, info.height) if info.width or info.height else size
    whole, doubt = _whole_sensor(info, whole_size, is_rectified, is_checked)
    roi, bin_x, bin_y = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
    camera = replace(
        whole,
        width=size[0],
        height=size[1],
        fx=whole.fx / bin_x,
        fy=whole.fy / bin_y,
        cx=(whole.cx - roi.x_offset + 0.5) / bin_x - 0.5,
        cy=(whole.cy - roi.y_offset + 0.5) / bin_y - 0.5,
    )
    return Intrinsics(camera, doubt)


def _whole_sensor(info: Any, size: Size, is_rectified: bool, is_checked: bool) -> Intrinsics:
    matrices = {"K": np.reshape(info.k, (3, 3)), "P": np.reshape(info.p, (3, 4))[:, :3]}
    distortion = () if is_rectified else tuple(info.d)
    first, second = "PK" if is_rectified and not _is_unset(matrices["P"]) else "KP"

    def read(name: str) -> Intrinsics:
        matrix = matrices[name]
        if matrix[2, 0] or matrix[2, 1]:
            raise CalibrationError(
                f"{name} has its principal point in the last row, so it is probably column-major. "
                "Write it row by row: fx 0 cx, 0 fy cy, 0 0 1"
            )
        (fx, _, cx), (_, fy, cy) = matrix[:2].tolist()
        camera = Camera(*size, fx, fy, cx, cy, distortion, info.distortion_model)
        if is_checked and (fault := explain_impossible(camera)):
            raise CalibrationError(f"in {name}, {fault}. {_FIX}")
        doubt = explain_unusual(camera) if is_checked else ""
        return Intrinsics(camera, doubt and f"in {name}, {doubt}. {_FIX}")

    # Without distortion, the raw image is the rectified one, and K and P describe the same camera.
    is_interchangeable = not any(info.d) and not Lens.parse(info.distortion_model, info.d).distorts
    if is_interchangeable and _is_unset(matrices[first]) and not _is_unset(matrices[second]):
        return read(second)
    try:
        return read(first)
    except CalibrationError as fault:
        if not is_interchangeable:
            raise
        try:
            camera = read(second).camera
        except CalibrationError:
            raise fault from None
        return Intrinsics(camera, f"{second} is used in place of {first}, because {fault}")


def _is_unset(matrix: Array) -> bool:
    """Drivers leave zeros, or the identity."""
    return bool(matrix[0, 0] in (0, 1) and not matrix[:2, 2].any())
