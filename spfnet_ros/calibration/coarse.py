"""A frame's colour edges and outlines on a coarse grid, for searching far from a calibration."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color
from spfnet_ros.calibration.projection import grain_of
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.view.rectification import ColorRectifier

_CELL = math.radians(0.5)
_FAINT = 6.0  # 8-bit levels across a cell


class EdgeMap(NamedTuple):
    """With an edge's angle doubled, the two sides of a line add up, and texture cancels."""

    directions: Array  # HxW complex: twice the gradient's angle, and its relative strength
    view: Camera  # a pinhole


def cell_of(rig: Calibration) -> float:
    """The side of the grid's cells, in x/z."""
    return max(_CELL, grain_of(rig))


def edge_map(color: Color, camera: Camera, cell: float) -> EdgeMap:
    width, height = (max(8, round(side / (cell * camera.fx))) for side in camera.size)
    rectifier = ColorRectifier(camera, (width, height))
    small = rectifier.rectify(color)
    along_x, along_y = (cv2.Sobel(small, cv2.CV_32F, *d, scale=1 / 8) for d in ((1, 0), (0, 1)))
    planes = along_x**2 - along_y**2, 2 * along_x * along_y, along_x**2 + along_y**2
    real, imaginary, energy = (cv2.GaussianBlur(plane.mean(2), (0, 0), 0.8) for plane in planes)
    surroundings = cv2.GaussianBlur(energy, (0, 0), 4) + energy + _FAINT**2
    directions = np.asarray((real + 1j * imaginary) / surroundings, np.complex64)
    return EdgeMap(directions, rectifier.camera)


def facing(outward: Array) -> Array:
    """For Nx2 unit vectors, what makes an edge map's value real and positive where it agrees."""
    return np.asarray((outward @ (1, -1j)) ** 2)
