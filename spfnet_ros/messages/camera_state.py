"""What is known of one camera at one moment, and the lens that follows from it."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

from spfnet_ros.arrays import Size
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.geometry.lenses import INVERSE
from spfnet_ros.geometry.transforms import frame_name
from spfnet_ros.messages.camera_info import Intrinsics, image_size_of, read_intrinsics
from spfnet_ros.messages.info_history import contents_of
from spfnet_ros.settings import NodeSettings

Side = Literal["color", "depth"]
SIDES: tuple[Side, Side] = "color", "depth"


class CameraTopics(NamedTuple):
    """Where one camera's messages come from. The names go into errors, and some carry meaning."""

    image: str
    info: str


class CameraState(NamedTuple):
    frame: str  # the image's frame id
    info: Any  # a sensor_msgs/CameraInfo, or None
    size: Size | None = None  # the image's, if it is known before decoding
    is_contested: bool = False  # another camera's info on the same topic fits it just as well
    cloud: Any = None  # the message, if it is a point cloud


def state_from(infos: list[Any], frame: str, size: Size | None) -> CameraState:
    """Of several cameras' infos, take the one with the image's frame id, or else with its size."""
    fits = [(frame_of(info) == frame, image_size_of(info, size) == size) for info in infos]
    best = [info for info, fit in zip(infos, fits, strict=True) if fit == max(fits)]
    lenses = {contents_of(info)[1:] for info in best}  # without the frame id
    return CameraState(frame, best[0] if best else None, size, is_contested=len(lenses) > 1)


def frame_of(message: Any) -> str:
    return frame_name(message.header.frame_id)


def camera_of(side: Side, info: Any, settings: NodeSettings) -> Camera:
    return intrinsics_of(side, info, settings).camera


def intrinsics_of(
    side: Side, info: Any, settings: NodeSettings, size: Size | None = None
) -> Intrinsics:
    """`size` is that of the images, if it is known."""
    found = read_intrinsics(info, settings.is_rectified(side), size, settings.check_intrinsics)
    if not settings.inverse_distortion:
        return found
    model = INVERSE + found.camera.distortion_model
    return found._replace(camera=replace(found.camera, distortion_model=model))
