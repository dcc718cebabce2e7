"""Work out a frame's calibration from CameraInfo, frame ids, TF and the settings. Never guess."""

from contextlib import suppress
from typing import Any

import numpy as np

from spfnet_ros.arrays import Array, Size
from spfnet_ros.errors import (
    CalibrationError,
    InputError,
    MissingInfoError,
    MissingTransformError,
    prefix_errors,
    without_traceback,
)
from spfnet_ros.formats.info_files import given_camera_info
from spfnet_ros.formats.point_clouds import coordinates_of, is_cloud
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.geometry.lens_fit import Rays, fit_lens
from spfnet_ros.geometry.plausibility import have_one_lens
from spfnet_ros.geometry.transforms import TransformTree, frame_name, pose_to_matrix
from spfnet_ros.messages.camera_state import (
    SIDES,
    CameraState,
    CameraTopics,
    Side,
    frame_of,
    intrinsics_of,
    state_from,
)
from spfnet_ros.messages.frames import MessageFrame, SensorFrame
from spfnet_ros.messages.images import stated_size
from spfnet_ros.messages.info_history import InfoHistory, contents_of
from spfnet_ros.messages.optical_frames import optical_frame
from spfnet_ros.messages.pairing import Arrival, Pair
from spfnet_ros.messages.topics import is_named_radial, is_named_rectified, is_named_stretched
from spfnet_ros.settings import NodeSettings

_INFOS_KEPT = 60
_GIVE_TRANSFORM = (
    'set depth_to_color (--depth-to-color "x y z qx qy qz qw"), or set registered to true '
    "(--registered true) if depth is already in the colour view"
)


class Rig:
    """All that is known of how a colour and a depth camera are built and mounted."""

    def __init__(
        self,
        settings: NodeSettings,
        topics: dict[Side, CameraTopics] | None = None,
        tf_advice: str = "Publish it on /tf_static or /tf",
    ) -> None:
        self.adjust(settings)
        self.tf_advice = tf_advice
        self.topics = topics or {s: CameraTopics(f"{s}/image", f"{s}/camera_info") for s in SIDES}
        self.infos = {side: InfoHistory(_INFOS_KEPT) for side in SIDES}
        self.transforms = TransformTree()
        self.color_frame = ""  # of the last colour image that could be calibrated
        self._color_size: Size | None = None  # of that image
        self._sound_color: CameraState | None = None  # the last that gave a calibration
        self._cloud_lens: Camera | None = None
        self.has_stamps = False  # some depth image has had one
        self.doubts: list[str] = []  # about the last calibration

    def adjust(self, settings: NodeSettings) -> None:
        """This reads the lenses that the settings give, and changes nothing if one is at fault."""
        self.given_infos = {
            side: given_camera_info(text)
            for side in SIDES
            if (text := getattr(settings, f"{side}_info"))
        }
        self.settings = settings

    def infos_for(self, side: Side, image: Arrival) -> list[Any]:
        """The info in force, and then those of any other cameras that share its topic."""
        given = self.given_infos.get(side)
        return [given] if given else self.infos[side].in_force(image)

    def sensor_frame_for(self, image: Arrival) -> SensorFrame:
        """Calibrate a depth image by itself. No fault of the colour camera can refuse it."""
        frame = self._sensor_frame(image)
        is_lost = not (self.transforms.is_empty() or self.transforms.has(frame.frame_id))
        return frame._replace(is_lost=is_lost)

    def _sensor_frame(self, image: Arrival) -> SensorFrame:
        self.doubts, settings = [], self.settings
        depth = self._state("depth", image)
        color_id = self._color_state_without_image(image, depth).frame
        camera = self._depth_camera(depth, self.color_frame)
        with suppress(InputError):
            color_frame, frame = self.optical_frames(color_id, depth.frame)
            # A robot that gives the transform as a setting may have no TF for its depth camera.
            is_placed = self.transforms.lookup(frame, color_frame) is not None
            is_lost = not is_placed and (not frame or self.transforms.has(color_frame))
            if color_frame and is_lost and settings.depth_to_color:
                to_color = self.depth_to_color(color_frame, frame)
                return SensorFrame(image, camera, color_frame, settings, to_color)
            if frame:
                return SensorFrame(image, camera, frame, settings)
        return SensorFrame(image, camera, self.optical_frame("depth", depth.frame), settings)

    def frame_for(self, pair: Pair) -> MessageFrame:
        """Calibrate a pair. A fault of the colour camera alone leaves the output's view as it was.

        If there has been none yet, that is the depth camera's.
        """
        self.doubts = []
        depth = self._state("depth", pair.depth)
        if pair.color:
            color = self._state("color", pair.color)
        else:
            color = self._color_state_without_image(pair.depth, depth)
        camera = self._depth_camera(depth, color.frame)
        try:
            calibration, frame_id = self._calibration(color, depth.frame, camera)
        except InputError as fault:
            return self._despite(without_traceback(fault), pair, color, depth.frame, camera)
        self._sound_color = color
        if pair.color:
            self.color_frame, self._color_size = color.frame, color.size
        return MessageFrame(pair, calibration, frame_id, self.settings, None, self._told_once())

    def _despite(
        self, fault: InputError, pair: Pair, color: CameraState, depth_id: str, camera: Camera
    ) -> MessageFrame:
        if self._sound_color:
            with suppress(InputError):
                view = self._calibration(self._sound_color, depth_id, camera)
                return MessageFrame(pair, *view, self.settings, fault, self._told_once())
        own_view = Calibration(camera.pinhole(), camera, np.eye(4))
        # Aligned depth may carry the frame id of the sensor, which it no longer looks from.
        if self.settings.registered is True and color.frame:
            frame_id = self.optical_frame("color", color.frame)
        else:
            frame_id = self.optical_frame("depth", depth_id)
        doubts = self._told_once()
        return MessageFrame(pair, own_view, frame_id, self.settings, fault, doubts, True)

    def _state(self, side: Side, image: Arrival) -> CameraState:
        self.has_stamps |= side == "depth" and image.stamp != 0
        if side == "depth" and self.has_stamps and not image.stamp:
            raise InputError(
                f"an image on {self.topics[side].image} has a stamp of zero, which TF reads as "
                "the latest time. Its publisher must set header.stamp on every frame"
            )
        message = image.message
        state = state_from(self.infos_for(side, image), frame_of(message), stated_size(message))
        return state._replace(cloud=message) if is_cloud(message) else state

    def _color_state_without_image(self, moment: Arrival, depth: CameraState) -> CameraState:
        infos = self.infos_for("color", moment)
        if len(infos) > 1 and depth.info:
            infos = [
                each for each in infos if contents_of(each) != contents_of(depth.info)
            ] or infos
        state = state_from(infos, self.color_frame, self._color_size)
        frame = state.frame or (frame_of(state.info) if state.info else "")
        # A lens from a file does not say which frame the output is in. The first image will.
        is_nameless = "color" in self.given_infos and not (frame or self.settings.color_frame)
        return state._replace(frame=frame, info=None if is_nameless else state.info)

    def calibration(self, color: CameraState, depth: CameraState) -> Calibration:
        """Calibrate both cameras, or raise the first fault of either."""
        self.doubts = []
        color, depth = (state._replace(frame=frame_name(state.frame)) for state in (color, depth))
        return self._calibration(color, depth.frame, self._depth_camera(depth, color.frame))[0]

    def optical_frame(self, side: Side, frame_id: str) -> str:
        """Return the frame that a camera looks from, given the frame id of its images."""
        if chosen := getattr(self.settings, f"{side}_frame"):
            return frame_name(chosen)
        if (frame := optical_frame(self.transforms, frame_id, side)) != frame_id:
            self.doubts.append(
                f"{self.topics[side].image} is in frame {frame_id!r}, which TF shows to be a link "
                f"with x ahead, so its optical frame {frame!r} is used. To confirm or change that, "
                f"set {side}_frame (--{side}-frame)"
            )
        return frame

    def optical_frames(self, color_id: str, depth_id: str) -> tuple[str, str]:
        color_frame = self.optical_frame("color", color_id)
        is_registered = self.settings.registered is True or (
            color_id and color_id == depth_id and self.settings.registered == "auto"
        )
        if is_registered and not self.settings.depth_frame:
            return color_frame, color_frame
        return color_frame, self.optical_frame("depth", depth_id)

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

    def _calibration(
        self, color: CameraState, depth_id: str, sensor: Camera
    ) -> tuple[Calibration, str]:
        """Return the calibration, and the colour camera's optical frame."""
        camera = self._camera("color", color, depth_id)
        color_frame, depth_frame = self.optical_frames(color.frame, depth_id)
        transform = self.depth_to_color(color_frame, depth_frame)
        is_from_tf = color_frame != depth_frame and not self.settings.depth_to_color
        is_from_tf &= self.settings.registered is not True
        if is_from_tf:
            self.doubts += (
                f"TF gives {frame!r} several parents, {' and '.join(map(repr, parents))}, and the "
                "last one to come wins. Let either the URDF or the driver publish that frame"
                for frame, parents in self.transforms.conflicts(depth_frame, color_frame).items()
            )
        is_given = self.settings.depth_to_color or self.settings.registered is True
        if not is_given and np.allclose(transform[:3, 3], 0) and not have_one_lens(camera, sensor):
            cause = f"TF has no baseline between {depth_frame!r} and {color_frame!r}"
            cure = "give it one, or set depth_to_color (--depth-to-color)"
            if not is_from_tf:
                cause = f"the two cameras have no baseline, as both are in frame {color_frame!r}"
                cure = "set depth_to_color and registered false, or else confirm registered true"
            self.doubts.append(
                f"{cause}, although their lenses differ, so near objects will miss their colour. "
                f"The driver probably has no calibration: {cure}"
            )
        return Calibration(camera, sensor, transform), color_frame

    def _told_once(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.doubts))

    def _depth_camera(self, depth: CameraState, color_frame: str) -> Camera:
        if depth.cloud is not None:
            with prefix_errors(self.topics["depth"].image):
                return self._lens_of_cloud(depth)
        camera, topic = self._camera("depth", depth, color_frame), self.topics["depth"].image
        if self.settings.radial == "auto" and is_named_radial(topic):
            raise CalibrationError(
                f"{topic} is named as distance, not depth. Set radial to true if it is measured "
                "along each ray, or to false if along the optical axis. An ifm O3R needs both "
                "radial and inverse_distortion set to true"
            )
        if not self.settings.depth_unit and is_named_stretched(topic):
            raise CalibrationError(
                f"{topic} spreads the camera's range over 16 bits. With its limits in metres, "
                "set depth_unit (--depth-unit) to (depth_max - depth_min) / 65535, and "
                "depth_offset (--depth-offset) to depth_min"
            )
        return camera

    def _lens_of_cloud(self, depth: CameraState) -> Camera:
        """The points have the last word, even against a CameraInfo. A lens stays while it fits."""
        rays = Rays.of(coordinates_of(depth.cloud))
        if not (self._cloud_lens and rays.belong_to(self._cloud_lens)):
            told = None
            with suppress(InputError):
                told = depth.info and intrinsics_of("depth", depth.info, self.settings).camera
            self._cloud_lens = told if told and rays.belong_to(told) else fit_lens(rays)
        if self.settings.is_rectified("depth") and self._cloud_lens.lens.distorts:
            raise CalibrationError("its rays are distorted, so set rectified to color or false")
        return self._cloud_lens

    def _camera(self, side: Side, state: CameraState, other_frame: str) -> Camera:
        topics = self.topics[side]
        origin = f"{side}_info" if side in self.given_infos else f"CameraInfo on {topics.info}"
        if state.info is None:
            raise MissingInfoError(f"no CameraInfo has come on {topics.info}")
        if state.is_contested:
            raise CalibrationError(
                f"two cameras publish on {topics.info}, and neither frame id nor size tells which "
                f"lens is that of {topics.image}. Give each camera a CameraInfo topic of its own"
            )
        with prefix_errors(origin):
            camera, doubt = intrinsics_of(side, state.info, self.settings, state.size)
        if doubt:
            self.doubts.append(f"{origin}: {doubt}")
        # image_proc leaves D in the info of what it rectified; some drivers call raw images rect.
        is_doubtful = is_named_rectified(topics.image) and camera.lens.distorts
        if self.settings.rectified == "auto" and is_doubtful:
            raise CalibrationError(
                f"{topics.image} is named as rectified, but its CameraInfo has distortion. "
                "Set rectified to true (both images are), color, depth, or false (neither is)"
            )
        is_swapped = other_frame and state.frame != other_frame == frame_of(state.info)
        if is_swapped and self.settings.registered is not True:
            raise CalibrationError(
                f"{origin} is in the other camera's frame {other_frame!r}, "
                f"so it does not describe {topics.image}"
            )
        return camera
