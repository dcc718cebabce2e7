"""Frames of a recording, reduced to what the calibration needs."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Readings
from spfnet_ros.calibration.edges import DepthEdges, EdgePoints
from spfnet_ros.calibration.projection import Outlines, project
from spfnet_ros.geometry.cameras import Calibration

_FLOW_WIDTH, _LEAST_FLOW_SIDE = 320, 32  # pixels
_LEAST_MOTION = 0.4  # pixels of the flow's image between two frames. Less may be noise.


class Sample(NamedTuple):
    color: Color  # raw, and no wider than `max_width`
    depth: Readings
    calibration: Calibration
    edges: EdgePoints
    velocity: Array  # Nx3 metres a second, across each outline; 0 if it is not known
    stamp_gap: float  # the colour stamp minus the depth stamp, in seconds

    def points_at(self, delay: float) -> EdgePoints:
        """The outlines when the colour was taken, if its stamp is `delay` seconds late."""
        moves = self.velocity * (self.stamp_gap - delay)
        return EdgePoints(self.edges.points + moves, self.edges.beside + moves)

    def outlines(self, depth_to_color: Array, delay: float) -> tuple[Outlines, Array]:
        """Also return the Nx7 sensitivity to rotation, translation and delay."""
        now, later = (project(self.points_at(d), depth_to_color) for d in (delay, delay + 1e-3))
        per_second = ((later.places - now.places) * now.outward).sum(1) / 1e-3
        return now, np.column_stack([now.sensitivity(), per_second])


def outward_motion(depth: Readings, other: Readings, edges: DepthEdges) -> Array:
    """Return the sensor pixels by which each outline has moved in `other`.

    The flow is that of the depth, so it needs no calibration, and no texture drags it along.
    """
    stride = -(-depth.shape[1] // _FLOW_WIDTH)
    is_comparable = depth.shape == other.shape and min(depth.shape) >= _LEAST_FLOW_SIDE * stride
    if not (is_comparable and len(edges.near)):
        return np.zeros_like(edges.near)
    nearest = float(edges.near.min())
    pictures = (_as_picture(image[::stride, ::stride], nearest) for image in (depth, other))
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = finder.calc(next(pictures), next(pictures), np.empty(0, np.float32))
    columns, rows = (edges.pixels / stride).astype(int).T
    motion = (flow[rows, columns] * edges.outward).sum(1)
    return np.asarray(stride * motion * (np.abs(motion).mean() > _LEAST_MOTION))


def _as_picture(depth: Readings, nearest: float) -> Array:
    """Bright is near, and black is far or unknown."""
    return cv2.medianBlur((255 * np.nan_to_num(nearest / depth).clip(0, 1)).astype(np.uint8), 3)
