"""What goes into the pipeline, and what comes out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import (
    GREY,
    Array,
    Color,
    Depth,
    PriorMaps,
    Readings,
    Size,
    have_one_shape,
    size_of,
    to_readings,
)
from spfnet_ros.errors import CalibrationError, InputError
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.geometry.correction import Correction
from spfnet_ros.view.earlier_color import EarlierColor


class Frame(NamedTuple):
    """One moment of a camera, as the pipeline takes it. Make it with `checked_frame`."""

    color: Color  # as the camera took it; plain grey if there is none
    has_color: bool
    depth: Readings
    calibration: Calibration
    is_calibrated: bool  # if not, `calibration` says only that both images show one view
    maps: PriorMaps | None
    correction: Correction = Correction()  # what a `Stream` has learned of the calibration
    # What a `Stream` keeps of earlier frames.
    earlier_color: EarlierColor | None = None  # if this one has none of its own


@dataclass(frozen=True, eq=False)
class Result:
    depth: Depth  # HxW float32 metres along the colour camera's axis, NaN where unknown
    dense: Depth  # the network's answer at every pixel in the sensor's view; not safe to map
    confidence: Array  # HxW float32 from 0 to 1, of `dense`; 0 where that is unknown
    color: Color  # HxWx3 uint8 RGB, rectified; plain grey unless `has_color`
    camera: Camera | None  # the pinhole of these images; None when no calibration was given
    overruled: int  # pixels that the network was sure of, and the sensor contradicted
    has_color: bool
    # HxW bool. `depth` is NaN wherever one of the first two is set.
    too_near: Array  # something is there, nearer than `min_range` or than the sensor can measure
    too_far: Array  # nothing is there, up to `max_range` or as far as the sensor can measure
    filled: Array  # `depth` has a value where the sensor had none
    # Pixels right and down by which a `Stream` moved `color` onto the depth.
    color_shift: tuple[int, int] = (0, 0)


def checked_frame(
    color: Color | None,
    depth: Array,
    calibration: Calibration | None,
    maps: PriorMaps | None = None,
) -> Frame:
    """Convert the depth to metres, and refuse images that do not fit their calibration."""
    return frame_of(color, to_readings(np.asarray(depth)), calibration, maps)


def frame_of(
    color: Color | None,
    metres: Readings,
    calibration: Calibration | None,
    maps: PriorMaps | None = None,
) -> Frame:
    """`checked_frame`, for depth that is converted already."""
    if color is None:
        image = blank_color(calibration.color.size if calibration else size_of(metres))
    else:
        image = _checked_color(color)
    rig = calibration or one_view(size_of(image), size_of(metres))
    rig.color.check_fit("colour", size_of(image))
    rig.depth.check_fit("depth", size_of(metres))
    return Frame(image, color is not None, metres, rig, calibration is not None, maps)


def blank_color(size: Size) -> Color:
    return np.full((size[1], size[0], 3), GREY, np.uint8)


def one_view(color: Size, depth: Size) -> Calibration:
    """Calibrate two images of the same view, taking that view to be 53 degrees across."""
    unit = Camera(1, 1, fx=1, fy=1, cx=0, cy=0)
    return Calibration(unit.resized(color), unit.resized(depth), np.eye(4))


def require_one_view(color: Size, depth: Size, registered: object, fix: str) -> None:
    """Refuse images without a calibration that cannot be taken to show the same view.

    `registered` is that setting's value, and `fix` tells how to give a calibration.
    """
    if registered is False:
        raise CalibrationError(f"registered is false, so depth must be registered. {fix}")
    if registered is not True and not have_one_shape(color, depth):
        sizes = "colour of {}x{} and depth of {}x{}".format(*color, *depth)
        raise CalibrationError(
            f"{sizes} differ in shape. {fix}, or set registered to true (--registered true) if "
            "they do show the same view"
        )


def _checked_color(color: Color) -> Color:
    color = np.asarray(color)
    if color.dtype != np.uint8 or color.ndim != 3 or color.shape[2] != 3 or color.size == 0:
        raise InputError(f"colour must be HxWx3 uint8 RGB, not {color.dtype} of {color.shape}")
    return np.require(color, requirements=["C_CONTIGUOUS", "WRITEABLE"])  # as torch needs
