"""From a frame's messages to the arrays that the pipeline takes."""

from spfnet_ros.arrays import Color, Readings, size_of
from spfnet_ros.errors import InputError, without_traceback
from spfnet_ros.formats.point_clouds import is_cloud
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.messages.frames import MessageFrame
from spfnet_ros.messages.images import decode_color, decode_readings, encoding_of
from spfnet_ros.messages.pairing import Arrival
from spfnet_ros.messages.readings import as_depth, check_unit
from spfnet_ros.pipeline.frame import Frame, frame_of
from spfnet_ros.runtime.bands import both
from spfnet_ros.settings import NodeSettings


class Decoder:
    def __init__(self) -> None:
        # Once an encoding has shown a plausible unit, a frame that is all too near or all too far
        # is a covered lens or an open field.
        self._trusted_encoding: str | None = None

    def decode_depth(
        self, image: Arrival, camera: Camera, settings: NodeSettings, for_costmap: bool = False
    ) -> Readings:
        readings = decode_readings(image.message, settings.depth_unit, settings.depth_offset)
        encoding = encoding_of(image.message)
        if encoding != self._trusted_encoding and check_unit(readings, settings, for_costmap):
            self._trusted_encoding = encoding
        return readings if is_cloud(image.message) else as_depth(readings, camera, settings)

    def decode(self, messages: MessageFrame) -> tuple[Frame, InputError | None]:
        """Return the frame, and any fault that keeps its colour from being used."""
        pair, calibration, settings = messages.pair, messages.calibration, messages.settings
        depth, color_or_fault = both(
            lambda: self.decode_depth(pair.depth, calibration.depth, settings),
            lambda: _color_of(messages),
        )
        color, fault = color_or_fault
        if fault and not (settings.color_timeout or messages.color_fault):
            raise without_traceback(fault)  # a copy, or this frame and the error would form a cycle
        return frame_of(color, depth, calibration), fault


def _color_of(messages: MessageFrame) -> tuple[Color | None, InputError | None]:
    if messages.color_fault or not messages.pair.color:
        return None, messages.color_fault
    try:
        image = decode_color(messages.pair.color.message)
        messages.calibration.color.check_fit("colour", size_of(image))
    except InputError as error:
        return None, without_traceback(error)
    return image, None
