"""A depth message together with its calibration, as a `Rig` gives it."""

from typing import NamedTuple

from spfnet_ros.arrays import Array
from spfnet_ros.errors import (
    InputError,
)
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.messages.pairing import Arrival, Pair
from spfnet_ros.settings import NodeSettings


class SensorFrame(NamedTuple):
    """A depth message, with all that is needed to make the costmap's clouds of it."""

    depth: Arrival
    camera: Camera
    frame_id: str  # of the clouds
    settings: NodeSettings
    to_frame: Array | None = None  # 4x4, if that is not the depth camera's own frame
    is_lost: bool = False  # TF knows other frames, but not that of the clouds


class MessageFrame(NamedTuple):
    """A depth message, with all that is needed to enhance it."""

    pair: Pair
    calibration: Calibration
    frame_id: str  # of the output
    settings: NodeSettings
    color_fault: InputError | None = None  # why the colour camera cannot be used
    doubts: tuple[str, ...] = ()  # about a calibration that was used all the same
    is_in_own_view: bool = False  # of the depth camera, for want of a colour camera

    @property
    def has_color(self) -> bool:
        return self.pair.color is not None and self.color_fault is None
