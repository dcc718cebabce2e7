"""Work out a frame's calibration from CameraInfo, frame ids, TF and the settings. Never guess."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from spfnet_ros.arrays import LARGEST_COLOR, Array, check_size
from spfnet_ros.errors import (
    CalibrationError,
    InputError,
    MissingInfoError,
    MissingTransformError,
    prefix_errors,
)
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.geometry.lenses import INVERSE
from spfnet_ros.geometry.transforms import TransformTree, frame_name, pose_to_matrix
from spfnet_ros.messages.info_history import InfoHistory, image_size_of
from spfnet_ros.messages.pairing import Pair
from spfnet_ros.messages.topics import is_named_radial, is_named_rectified
from spfnet_ros.settings import NodeSettings

Side = Literal["color", "depth"]
SIDES: tuple[Side, Side] = "color", "depth"

_INFOS_KEPT = 60
_GIVE_TRANSFORM = (
    'set depth_to_color (--depth-to-color "x y z qx qy qz qw"), or set registered to true '
    "(--registered true) if depth is already in the colour view"
)


class CameraTopics(NamedTuple):
    """Where one camera's messages come from. The names go into errors, and some carry meaning."""

    image: str
    info: str


class CameraState(NamedTuple):
    frame: str  # the image's frame id
    info: Any  # a sensor_msgs/CameraInfo, or None


class MessageFrame(NamedTuple):
    """A depth message, with all that is needed to enhance it."""

    pair: Pair
    calibration: Calibration
    frame_id: str  # of the output
    settings: NodeSettings
    color_fault: InputError | None = None  # why the colour camera cannot be used

    @property
    def has_color(self) -> bool:
        return self.pair.color is not None and self.color_fault is None


class Rig:
    """All that is known of how a colour and a depth camera are built and mounted."""

    def __init__(
        self,
        settings: NodeSettings,
        topics: dict[Side, CameraTopics] | None = None,
        tf_advice: str = "Publish it on /tf_static or /tf",
    ) -> None:
        self.settings, self.tf_advice = settings, tf_advice
        self.topics = topics or {s: CameraTopics(f"{s}/image", f"{s}/camera_info") for s in SIDES}
        self.infos = {side: InfoHistory(_INFOS_KEPT) for side in SIDES}
        self.transforms = TransformTree()
        self.color_frame = ""  # of the last colour image that could be calibrated

    def frame_for(self, pair: Pair) -> MessageFrame:
        """Calibrate a pair. If only the colour camera is at fault, use the depth camera's view."""
        depth = CameraState(
            _frame_of(pair.depth.message), self.infos["depth"].for_image(pair.depth)
        )
        color_info = self.infos["color"].for_image(pair.color or pair.depth)
        if pair.color:
            color_frame = _frame_of(pair.color.message)
        else:
            color_frame = self.color_frame or (_frame_of(color_info) if color_info else "")
        camera = self._depth_camera(depth, color_frame)
        try:
            calibration = self._calibration(CameraState(color_frame, color_info), depth, camera)
        except InputError as fault:
            own_view = Calibration(camera.pinhole(), camera, np.eye(4))
            # Aligned depth may carry the frame id of the sensor, which it no longer looks from.
            is_aligned = self.settings.registered is True and color_frame
            frame_id = color_frame if is_aligned else depth.frame
            return MessageFrame(pair, own_view, frame_id, self.settings, fault)
        self.color_frame = color_frame if pair.color else self.color_frame
        return MessageFrame(pair, calibration, color_frame, self.settings)

    def calibration(self, color: CameraState, depth: CameraState) -> Calibration:
        """Calibrate both cameras, or raise the first fault of either."""
        color, depth = (state._replace(frame=frame_name(state.frame)) for state in (color, depth))
        return self._calibration(color, depth, self._depth_camera(depth, color.frame))

    def depth_to_color(self, color_frame: str, depth_frame: str) -> Array:
        """Take the transform from the settings, from equal frame ids, or from TF, in that order."""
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
            raise CalibrationError(f"TF cannot give a transform from {frames}: {_GIVE_TRANSFORM}")
        found = self.transforms.lookup(depth_frame, color_frame)
        if found is None:
            raise MissingTransformError(
                f"no transform from {frames}. {self.tf_advice}; otherwise {_GIVE_TRANSFORM}"
            )
        return found

    def _calibration(self, color: CameraState, depth: CameraState, sensor: Camera) -> Calibration:
        camera = self._camera("color", color, depth.frame)
        return Calibration(camera, sensor, self.depth_to_color(color.frame, depth.frame))

    def _depth_camera(self, depth: CameraState, color_frame: str) -> Camera:
        camera, topic = self._camera("depth", depth, color_frame), self.topics["depth"].image
        if self.settings.radial == "auto" and is_named_radial(topic):
            raise CalibrationError(
                f"{topic} is named as distance, not depth. Set radial to true if it is measured "
                "along each ray, or to false if along the optical axis. An ifm O3R needs both "
                "radial and inverse_distortion set to true"
            )
        return camera

    def _camera(self, side: Side, state: CameraState, other_frame: str) -> Camera:
        topics = self.topics[side]
        if state.info is None:
            raise MissingInfoError(f"no CameraInfo has come on {topics.info}")
        with prefix_errors(f"CameraInfo on {topics.info}"):
            camera = camera_of(side, state.info, self.settings)
        # image_proc leaves D in the info of what it rectified; some drivers call raw images rect.
        is_doubtful = is_named_rectified(topics.image) and camera.lens.distorts
        if self.settings.rectified == "auto" and is_doubtful:
            raise CalibrationError(
                f"{topics.image} is named as rectified, but its CameraInfo has distortion. "
                "Set rectified to true (both images are), color, depth, or false (neither is)"
            )
        is_swapped = other_frame and state.frame != other_frame == _frame_of(state.info)
        if is_swapped and self.settings.registered is not True:
            raise CalibrationError(
                f"CameraInfo on {topics.info} is in the other camera's frame {other_frame!r}, "
                f"so it does not describe {topics.image}"
            )
        return camera


def _frame_of(message: Any) -> str:
    return frame_name(message.header.frame_id)


def camera_of(side: Side, info: Any, settings: NodeSettings) -> Camera:
    camera = camera_from_info(info, settings.is_rectified(side))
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
