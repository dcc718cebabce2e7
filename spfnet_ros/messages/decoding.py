"""From a frame's messages to the arrays that the pipeline takes."""

from spfnet_ros.arrays import size_of
from spfnet_ros.errors import InputError
from spfnet_ros.frame import Frame, checked_frame
from spfnet_ros.messages.images import decode_color, decode_readings
from spfnet_ros.messages.readings import as_depth
from spfnet_ros.messages.rig import MessageFrame


def decode_frame(messages: MessageFrame) -> tuple[Frame, InputError | None]:
    """Return the frame, and the fault that keeps its colour from being used, if there is one."""
    pair, calibration, settings = messages.pair, messages.calibration, messages.settings
    readings = decode_readings(pair.depth.message, settings.depth_unit)
    depth = as_depth(readings, calibration.depth, settings)
    color, fault = None, messages.color_fault
    if pair.color and not fault:
        try:
            image = decode_color(pair.color.message)
            calibration.color.check_fit("colour", size_of(image))
        except InputError as error:
            if not settings.color_timeout:
                raise
            fault = error
        else:
            color = image
    return checked_frame(color, depth, calibration), fault
