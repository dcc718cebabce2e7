"""Where the depth's outlines fall in the colour camera, and how a correction would move them.

Places and distances are in the colour camera's ideal image, x/z and y/z. Near its centre, those
are radians.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.edges import DepthEdges, EdgePoints, in_space
from spfnet_ros.geometry.cameras import Calibration

_FINEST_GRAIN = math.radians(0.3)
_SAME_MAPPING = 0.15  # grains


class Outlines(NamedTuple):
    places: Array  # Nx2
    outward: Array  # Nx2 unit vectors
    depth: Array  # N, metres

    def sensitivity(self) -> Array:
        """Nx6: how far each moves outward for a radian about x, y and z, and a metre along them."""
        (x, y), (across, down) = self.places.T, self.outward.T
        radial = x * across + y * down
        turns = -down - y * radial, across + x * radial, x * down - y * across
        return np.column_stack([*turns, *(np.array([across, down, -radial]) / self.depth)])


def grain_of(calibration: Calibration) -> float:
    """The angle to which one outline can be trusted. Tolerances are given in these grains.

    It is a pixel of the coarser camera. Fine sensors have outlines several pixels rough, so they
    get no less than a fixed angle.
    """
    return max(1 / calibration.depth.fx, 1 / calibration.color.fx, _FINEST_GRAIN)


def project(edges: EdgePoints, depth_to_color: Array) -> Outlines:
    """What lies behind the colour camera has NaN for its place."""
    points = np.stack(edges) @ depth_to_color[:3, :3].T + depth_to_color[:3, 3]
    depth = np.where(points[..., 2] > 0, points[..., 2], np.nan)
    places, beside = points[..., :2] / depth[..., None]
    along = beside - places
    outward = along[:, ::-1] * (1, -1) / np.maximum(np.hypot(*along.T), 1e-12)[:, None]
    return Outlines(places, outward, depth[0])


def corrected(depth_to_color: Array, change: Array) -> Array:
    """Apply a rotation vector and, if `change` has six numbers, a translation in metres.

    Both are along the colour camera's axes. The rotation leaves the depth camera where it is.
    """
    result = depth_to_color.copy()
    result[:3, :3] = Rotation.from_rotvec(change[:3]).as_matrix() @ result[:3, :3]
    if len(change) > 3:
        result[:3, 3] += change[3:6]
    return result


def have_one_mapping(first: Calibration, second: Calibration) -> bool:
    """Whether both put the depth on the same colour pixels.

    A phone's intrinsics change a little with every frame, and a transform on /tf may be noisy.
    """
    if first == second:
        return True
    if (first.color.size, first.depth.size) != (second.color.size, second.depth.size):
        return False
    gaps = np.abs(_probes_in_color(first) - _probes_in_color(second))
    return not (gaps > _SAME_MAPPING * grain_of(first) * first.color.fx).any()


def _probes_in_color(calibration: Calibration) -> Array:
    """Return the colour pixels of a few depth pixels, both near and far."""
    places = np.array([(x, y, z) for x in (0.25, 0.75) for y in (0.25, 0.75) for z in (0.5, 5)])
    pixels, metres = places[:, :2] * calibration.depth.size, places[:, 2]
    probes = in_space(DepthEdges(pixels, np.ones_like(pixels), metres, metres), calibration.depth)
    outlines = project(probes, np.asarray(calibration.depth_to_color))
    return np.array(calibration.color.project(*outlines.places.T))
