"""Colour-guided super-resolution of time-of-flight depth. Importing this does not import ROS."""

from spfnet_ros.camera.calibration import Calibration, Camera
from spfnet_ros.errors import SpfnetError
from spfnet_ros.pipeline import Pipeline, Result
from spfnet_ros.settings import Settings

__all__ = ["Calibration", "Camera", "Pipeline", "Result", "Settings", "SpfnetError"]
