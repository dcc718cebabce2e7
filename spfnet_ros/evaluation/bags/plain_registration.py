"""Depth in the colour view with no network and no filter: what a user has without the node."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from spfnet_ros.arrays import Array, Color, Depth, Size
from spfnet_ros.evaluation.baselines import baselines
from spfnet_ros.evaluation.color_blind import color_blind
from spfnet_ros.geometry.cameras import Calibration, Camera, scale_between
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.view.registration import Registration
from spfnet_ros.view.sightlines import Sightlines


def register_plainly(depth: Depth, calibration: Calibration, view: Camera) -> Depth:
    """Each pixel of the pinhole `view` takes the nearest reading that it sees."""
    return _trace(depth, calibration, view).depth(depth)


def registered_baselines(
    color: Color, sensor: Depth, calibration: Calibration, view: Camera
) -> dict[str, Depth]:
    """`color` is as `view` sees it.

    The baselines work in the sensor's own view. To register first would move each coarse reading
    by up to half a pixel, and handicap them.
    """
    enlarged = _with_depth_as_fine_as(view, calibration)
    guide = np.zeros((*sensor.shape, 3), np.uint8)
    # The coarse round gives a colour to the fine pixels that no sightline happens to meet.
    for rig in (calibration, enlarged):
        guide = np.ascontiguousarray(resize_nearest(guide, rig.depth.size))
        seen = _trace(resize_nearest(sensor, rig.depth.size), rig, view).source
        meets = seen < rig.depth.width * rig.depth.height
        guide.reshape(-1, 3)[seen[meets]] = color[meets]
    depths = baselines(guide, sensor)
    return {method: register_plainly(depth, enlarged, view) for method, depth in depths.items()}


def registered_color_blind(sensor: Depth, calibration: Calibration, view: Camera) -> Depth:
    return registered_filter(color_blind, sensor, calibration, view)


def registered_filter(
    enlarge: Callable[[Depth, Size], Depth], sensor: Depth, calibration: Calibration, view: Camera
) -> Depth:
    enlarged = _with_depth_as_fine_as(view, calibration)
    return register_plainly(enlarge(sensor, enlarged.depth.size), enlarged, view)


def _with_depth_as_fine_as(view: Camera, calibration: Calibration) -> Calibration:
    ratios = np.maximum(scale_between(calibration.depth, view), 1)
    return replace(calibration, depth=_rescaled(calibration.depth, ratios))


def _rescaled(camera: Camera, ratios: Array) -> Camera:
    width, height = np.rint(np.multiply(camera.size, ratios)).clip(min=1).astype(int).tolist()
    return camera.resized((width, height))


def _trace(depth: Depth, calibration: Calibration, view: Camera) -> Sightlines:
    return _registration(calibration, view).trace(depth)


@lru_cache(maxsize=4)
def _registration(calibration: Calibration, view: Camera) -> Registration:
    transform = np.asarray(calibration.depth_to_color)
    return Registration(calibration.depth, view, transform)
