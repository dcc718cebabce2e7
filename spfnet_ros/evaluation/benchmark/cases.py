"""The frames that are timed: the demo's scene, as two kinds of camera would send it."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Size, to_millimetres
from spfnet_ros.datasets.examples import Scene
from spfnet_ros.evaluation.demo.scene import load_demo_scene
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.simulation.tof import TofSensor

_REGISTERED_SCALE = 4

# An Azure Kinect's factory calibration, rounded: narrow depth mode, and colour at 720p.
_DEPTH_LENS = 0.548, -0.021, 0, 0, -0.0027, 0.89, 0.0861, -0.0139
_COLOR_LENS = 0.3301, -2.4894, 0, 0, 1.4537, 0.2089, -2.3029, 1.3751
_DEPTH_CAMERA = Camera(640, 576, 504.6, 504.7, 332.8, 348.8, _DEPTH_LENS)
_COLOR_CAMERA = Camera(1280, 720, 611.8, 611.9, 639.3, 365.9, _COLOR_LENS)
_DEPTH_TO_COLOR = -0.0321, -0.0022, 0.0039, -0.0431, 0, 0, 0.9991


class Case(NamedTuple):
    color: Array
    encoding: str
    depth: Array  # uint16 millimetres
    calibration: Calibration


def make_case(size: Size, is_registered: bool) -> Case:
    """Registered depth is a quarter of `size`. The other is an Azure Kinect's raw frame."""
    demo = load_demo_scene(1)
    color = cv2.resize(demo.color, size)
    focal = _COLOR_CAMERA.fy * size[1] / _COLOR_CAMERA.height
    camera = Camera(*size, focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2)
    coarse = max(size[0] // _REGISTERED_SCALE, 1), max(size[1] // _REGISTERED_SCALE, 1)
    sensor = camera.resized(coarse) if is_registered else _DEPTH_CAMERA
    scene = Scene(cv2.resize(demo.color, sensor.size), resize_nearest(demo.truth, sensor.size))
    depth = to_millimetres(TofSensor().measure(scene, sensor.size, np.random.default_rng(0)))
    if is_registered:
        return Case(color, "rgb8", depth, Calibration(camera, sensor, np.eye(4)))
    rig = Calibration(replace(camera, distortion=_COLOR_LENS), sensor, _DEPTH_TO_COLOR)
    return Case(cv2.cvtColor(color, cv2.COLOR_RGB2BGRA), "bgra8", depth, rig)
