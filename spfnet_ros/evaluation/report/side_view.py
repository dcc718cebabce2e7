"""A frame's point clouds from one side, where flying pixels and noise show."""

import math

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.geometry.clouds import world_points

_SIZE = 640, 420
_TURN = (
    cv2.Rodrigues(np.array([math.radians(15), 0, 0]))[0]
    @ cv2.Rodrigues(np.array([0, math.radians(55), 0]))[0]
)
_FRAMED = 2, 98  # percentiles of the points, along each axis
_BACKGROUND = 236, 239, 243


def side_views(color: Color, camera: Camera, *depths: Depth) -> list[Color]:
    """One picture for each depth image, all framed alike and without perspective."""
    clouds = [world_points(x, camera, np.eye(4), np.isfinite(x)) @ _TURN.T for x in depths]
    everything = np.concatenate(clouds)[:, :2]
    low, high = np.percentile(everything, _FRAMED, axis=0) if len(everything) else np.eye(2)
    gain = 0.9 * np.min(_SIZE / np.maximum(high - low, 1e-3))  # pixels per metre
    shift = np.divide(_SIZE, 2) - gain * (low + high) / 2
    return [
        _drawn(gain * cloud[:, :2] + shift, cloud[:, 2], color[np.isfinite(depth)])
        for cloud, depth in zip(clouds, depths, strict=True)
    ]


def _drawn(places: Array, distances: Array, colors: Array) -> Color:
    order = np.argsort(-distances)  # the nearest is drawn last
    order = order[((places[order] >= 0) & (places[order] < _SIZE)).all(1)]
    picture = np.full((*_SIZE[::-1], 3), _BACKGROUND, np.uint8)
    columns, rows = places[order].astype(int).T
    picture[rows, columns] = 0.85 * colors[order]  # so that white shows too
    return picture
