"""Work out a frame's calibration from CameraInfo, frame ids, TF and the settings. Never guess."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from spfnet_ros.arrays import LARGEST_COLOR, Array, Size, check_size
from spfnet_ros.errors import CalibrationError, MissingInfoError, prefix_errors
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.geometry.lenses import INVERSE
from spfnet_ros.geometry.transforms import TransformTree, frame_name, pose_to_matrix
from spfnet_ros.messages.topics import is_named_radial, is_named_rectified
from spfnet_ros.settings import NodeSettings


@dataclass
class Stream:
    name: Literal["color", "depth"]
    image_topic: str = ""
    info_topic: str = ""
    info: Any = None  # the latest sensor_msgs/CameraInfo


class Rig:
    def __init__(self, color: Stream, depth: Stream, settings: NodeSettings) -> None:
        self.color, self.depth = color, depth
        self.transforms = TransformTree()
        self.tf_advice = "Publish it on /tf_static or /tf"
        self.settings = settings

    def calibration(self, color_frame: str, depth_frame: str) -> Calibration:
        """The frames are the `frame_id`s of the two images."""
        color_frame, depth_frame = frame_name(color_frame), frame_name(depth_frame)
        color, depth = self._camera(self.color), self._camera(self.depth)
        if self.settings.radial == "auto" and is_named_radial(self.depth.image_topic):
            raise CalibrationError(
                f"{self.depth.image_topic} is named as distance, not depth. Set radial to true if "
                "it is measured along each ray, or to false if along the optical axis. An ifm O3R "
                "needs both radial and inverse_distortion set to true"
            )
        if self.settings.registered is not True and color_frame != depth_frame:
            _check_not_swapped(self.color, depth_frame)
            _check_not_swapped(self.depth, color_frame)
        return Calibration(color, depth, self._depth_to_color(color_frame, depth_frame))

    def _camera(self, stream: Stream) -> Camera:
        if stream.info is None:
            raise MissingInfoError(f"no CameraInfo has come on {stream.info_topic}")
        with prefix_errors(f"CameraInfo on {stream.info_topic}"):
            camera = camera_of(stream.name, stream.info, self.settings)
        # image_proc leaves D in the info of what it rectified; some drivers call raw images rect.
        is_doubtful = is_named_rectified(stream.image_topic) and camera.lens.distorts
        if self.settings.rectified == "auto" and is_doubtful:
            raise CalibrationError(
                f"{stream.image_topic} is named as rectified, but its CameraInfo has distortion. "
                "Set rectified to true (both images are), color, depth, or false (neither is)"
            )
        return camera

    def _depth_to_color(self, color_frame: str, depth_frame: str) -> Array:
        registered, pose = self.settings.registered, self.settings.depth_to_color
        is_one_frame = bool(color_frame) and color_frame == depth_frame
        if registered is True:
            return np.eye(4)
        if pose:
            matrix = pose_to_matrix(pose)
            if is_one_frame and registered == "auto" and not np.allclose(matrix, np.eye(4)):
                raise CalibrationError(
                    f"both images are in frame {color_frame!r}, which says that depth is "
                    "registered, yet depth_to_color is set. Set registered to false to apply it, "
                    "or to true to ignore it"
                )
            return matrix
        if is_one_frame and registered == "auto":
            return np.eye(4)
        frames = f"depth frame {depth_frame!r} to colour frame {color_frame!r}"
        if is_one_frame or not (color_frame and depth_frame):
            raise CalibrationError(
                f"TF cannot give a transform from {frames}. Set depth_to_color, or set registered "
                "to true if depth is already in the colour view"
            )
        found = self.transforms.lookup(depth_frame, color_frame)
        if found is None:
            raise CalibrationError(
                f"no transform from {frames}. {self.tf_advice}, or set depth_to_color"
            )
        return found


def _check_not_swapped(stream: Stream, other_frame: str) -> None:
    if other_frame and frame_name(stream.info.header.frame_id) == other_frame:
        raise CalibrationError(
            f"CameraInfo on {stream.info_topic} is in the other camera's frame {other_frame!r}, "
            f"so it does not describe {stream.image_topic}"
        )


def image_size_of(info: Any) -> Size:
    width, height = info.roi.width or info.width, info.roi.height or info.height
    return width // max(info.binning_x, 1), height // max(info.binning_y, 1)


def camera_of(stream: Literal["color", "depth"], info: Any, settings: NodeSettings) -> Camera:
    camera = camera_from_info(info, settings.is_rectified(stream))
    if settings.inverse_distortion:
        return replace(camera, distortion_model=INVERSE + camera.distortion_model)
    return camera


def camera_from_info(info: Any, is_rectified: bool = False) -> Camera:
    """The camera of the images as sent: K and D, or P if rectified, after ROI and binning."""
    check_size(image_size_of(info), LARGEST_COLOR)
    matrix = np.reshape(info.k, (3, 3))
    if is_rectified and info.p[0] != 0:
        matrix = np.reshape(info.p, (3, 4))
    roi = info.roi
    bin_x, bin_y = max(info.binning_x, 1), max(info.binning_y, 1)
    return Camera(
        *image_size_of(info),
        fx=float(matrix[0, 0]) / bin_x,
        fy=float(matrix[1, 1]) / bin_y,
        cx=(float(matrix[0, 2]) - roi.x_offset + 0.5) / bin_x - 0.5,
        cy=(float(matrix[1, 2]) - roi.y_offset + 0.5) / bin_y - 0.5,
        distortion=() if is_rectified else info.d,
        distortion_model=info.distortion_model,
    )
