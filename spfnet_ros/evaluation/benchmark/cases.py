"""The frames that are timed: the demo's scene, as two kinds of camera would send it."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Size, size_of, to_millimetres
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
    if is_registered:
        coarse = max(size[0] // _REGISTERED_SCALE, 1), max(size[1] // _REGISTERED_SCALE, 1)
        scene = Scene(cv2.resize(demo.color, coarse), resize_nearest(demo.truth, coarse))
        rig = Calibration(camera, camera.resized(coarse), np.eye(4))
        return Case(color, "rgb8", _measured(scene), rig)
    rig = Calibration(replace(camera, distortion=_COLOR_LENS), _DEPTH_CAMERA, _DEPTH_TO_COLOR)
    depth = _measured(_as_the_sensor_sees(Scene(color, resize_nearest(demo.truth, size)), rig))
    raw = _sampled(color, camera, *rig.color.lens.undistort(*camera.rays()), cv2.INTER_LINEAR)
    return Case(cv2.cvtColor(raw, cv2.COLOR_RGB2BGRA), "bgra8", depth, rig)


def _measured(scene: Scene) -> Array:
    size = size_of(scene.depth)
    return to_millimetres(TofSensor().measure(scene, size, np.random.default_rng(0)))


def _as_the_sensor_sees(scene: Scene, rig: Calibration) -> Scene:
    """The two views must agree, or the node would stop using the colour, and do less work.

    What lies beyond the colour's view is its mirror image.
    """
    transform, camera = np.asarray(rig.depth_to_color), rig.color.pinhole()
    x, y = np.broadcast_arrays(*rig.depth.lens.undistort(*rig.depth.rays()))
    rays = np.dstack([x, y, np.ones_like(x)]) @ transform[:3, :3].T
    depth = np.full(x.shape, np.nanmedian(scene.depth))
    for _ in range(2):  # the parallax depends on the depth that is found
        points = rays * np.nan_to_num(depth, nan=np.nanmedian(depth))[..., None] + transform[:3, 3]
        x, y = points[..., 0] / points[..., 2], points[..., 1] / points[..., 2]
        found = _sampled(scene.depth, camera, x, y, cv2.INTER_NEAREST)
        depth = (found - transform[2, 3]) / rays[..., 2]
    return Scene(_sampled(scene.color, camera, x, y, cv2.INTER_LINEAR), depth.astype(np.float32))


def _sampled(image: Array, camera: Camera, x: Array, y: Array, interpolation: int) -> Array:
    """What the rays (x, y, 1) meet in a pinhole's image."""
    columns, rows = np.nan_to_num(np.broadcast_arrays(*camera.project(x, y))).astype(np.float32)
    return cv2.remap(image, columns, rows, interpolation, borderMode=cv2.BORDER_REFLECT)
