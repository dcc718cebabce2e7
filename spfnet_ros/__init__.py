"""Colour-guided super-resolution of time-of-flight depth. Importing this does not import ROS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spfnet_ros.errors import SpfnetError

if TYPE_CHECKING:
    from spfnet_ros.arrays import PriorMaps
    from spfnet_ros.geometry.cameras import Calibration, Camera
    from spfnet_ros.pipeline.frame import Result
    from spfnet_ros.pipeline.pipeline import Pipeline
    from spfnet_ros.pipeline.stream import Stream
    from spfnet_ros.settings import Settings

__all__ = [
    "Calibration",
    "Camera",
    "Pipeline",
    "PriorMaps",
    "Result",
    "Settings",
    "SpfnetError",
    "Stream",
]

_HOMES = {
    "Calibration": "geometry.cameras",
    "Camera": "geometry.cameras",
    "Pipeline": "pipeline.pipeline",
    "PriorMaps": "arrays",
    "Result": "pipeline.frame",
    "Settings": "settings",
    "Stream": "pipeline.stream",
}


def __getattr__(name: str) -> Any:
    """Import late: `ros2 launch` may have no torch, and the node must catch Ctrl-C early."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
