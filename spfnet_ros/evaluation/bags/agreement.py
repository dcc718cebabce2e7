"""How well two frames from known poses describe one world. This needs no ground truth."""

import math
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.geometry.clouds import world_points
from spfnet_ros.geometry.transforms import distance_between
from spfnet_ros.runtime.windows import window_min

_SAME_SURFACE = 0.03  # share of depth
_REACH = 2  # pixels by which a pose may miss an edge
_LEAST_SHIFT, _LEAST_TURN = 0.01, 1.0  # metres, degrees
_MOST_POINTS = 200_000
_LEAST_OVERLAP = 0.05  # share of a frame's points


class Sight(NamedTuple):
    depth: Depth
    camera: Camera
    camera_to_world: Array


class Agreement(NamedTuple):
    gap: float = math.nan  # centimetres: the median distance to the other frame's surface
    conflicts: float = math.nan  # share of points in space that the other frame sees as empty


def agreement(first: Sight, second: Sight) -> Agreement:
    """NaN if the two hardly overlap, or share a viewpoint, from which any error is seen alike."""
    metres, degrees = distance_between(first.camera_to_world, second.camera_to_world)
    if metres < _LEAST_SHIFT and degrees < _LEAST_TURN:
        return Agreement()
    clouds = _cloud(first), _cloud(second)
    both = _seen_from(second, clouds[0]), _seen_from(first, clouds[1])
    expected, surface, nearest = np.concatenate(both, axis=1)
    is_visible = expected < surface * (1 + _SAME_SURFACE)  # the rest is hidden, and says nothing
    if is_visible.sum() <= _LEAST_OVERLAP * sum(map(len, clouds)):
        return Agreement()
    return Agreement(
        gap=100 * float(np.median(np.abs(expected - surface)[is_visible])),
        conflicts=float(np.mean((expected < nearest * (1 - _SAME_SURFACE))[is_visible])),
    )


def _cloud(sight: Sight) -> Array:
    is_known = np.isfinite(sight.depth)
    # At random: a stride would beat against the sensor's pixels.
    is_drawn = np.random.default_rng(0).random(is_known.shape) * is_known.sum() < _MOST_POINTS
    return world_points(*sight, is_known & is_drawn)


def _seen_from(viewer: Sight, cloud: Array) -> Array:
    """3xN: each point's depth for `viewer`, its own reading there, and its nearest one close by."""
    to_viewer = np.linalg.inv(viewer.camera_to_world)
    points = to_viewer[:3, :3] @ cloud.T + to_viewer[:3, 3:]
    x, y, z = points[:, points[2] > 0]
    column, row = np.rint(viewer.camera.project(x / z, y / z))
    inside = (column >= 0) & (column < viewer.camera.width)
    inside &= (row >= 0) & (row < viewer.camera.height)
    pixels = row[inside].astype(int), column[inside].astype(int)
    nearest = window_min(np.nan_to_num(viewer.depth, nan=np.inf), (_REACH, _REACH))
    return np.stack([z[inside], viewer.depth[pixels], nearest[pixels]])
