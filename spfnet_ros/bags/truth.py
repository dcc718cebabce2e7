"""A bag's ground truth, and the camera that it was taken with."""

from typing import Any, NamedTuple

import numpy as np

from spfnet_ros.arrays import Depth, have_one_shape, size_of
from spfnet_ros.errors import CalibrationError
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.geometry.transforms import TransformTree, frame_name
from spfnet_ros.messages.camera_state import Side, camera_of
from spfnet_ros.messages.frames import MessageFrame
from spfnet_ros.messages.images import decode_depth


class Truth(NamedTuple):
    depth: Depth
    calibration: Calibration  # the truth's camera in the depth camera's place


def decode_truth(image: Any, info: Any, scored: MessageFrame, transforms: TransformTree) -> Truth:
    """Without a CameraInfo, the truth takes the lens of the camera whose frame id it has."""
    depth, frame = decode_depth(image), frame_name(image.header.frame_id)
    calibration, color_frame = scored.calibration, scored.frame_id
    if scored.pair.color and frame == frame_name(scored.pair.color.header.frame_id):
        frame = color_frame  # the optical one, where the images carry a link's id
    like: Side = "color" if frame == color_frame else "depth"
    camera, to_color = None, transforms.lookup(frame, color_frame)
    if frame == color_frame:
        camera, to_color = calibration.color, np.eye(4)
    elif frame == frame_name(scored.pair.depth.header.frame_id):
        camera, to_color = calibration.depth, np.asarray(calibration.depth_to_color)
    if to_color is None:
        raise CalibrationError(f"no transform from its frame {frame!r} to {color_frame!r}")
    if info is not None:
        camera = camera_of(like, info, scored.settings)
    if camera is None or not have_one_shape(camera.size, size_of(depth)):
        raise CalibrationError("no CameraInfo fits it. Name one with --truth-info-topic")
    return Truth(depth, Calibration(calibration.color, camera.resized(size_of(depth)), to_color))
