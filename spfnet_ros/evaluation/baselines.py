"""The plain ways to enlarge depth, which the model has to beat."""

import math
from itertools import product

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from spfnet_ros.arrays import Color, Depth, size_of
from spfnet_ros.simulation.resampling import resize_bicubic, resize_nearest

_REACH = 2  # sensor pixels
_SPATIAL_DEVIATION = 0.45  # sensor pixels
_COLOR_DEVIATION = 30.0  # 8-bit levels
_COLOR_FLOOR = 1e-3  # where no neighbour has the pixel's colour, distance alone decides


def baselines(color: Color, sensor: Depth, fills: bool = False) -> dict[str, Depth]:
    """Each at the colour image's size. Holes stay, or with `fills` take the nearest reading."""
    if fills:
        nearest = distance_transform_edt(
            np.isnan(sensor), return_distances=False, return_indices=True
        )
        sensor = sensor[tuple(nearest)]
    size = size_of(color)
    return {
        "nearest": resize_nearest(sensor, size),
        "bicubic": resize_bicubic(sensor, size),
        "joint bilateral": joint_bilateral(color, sensor),
    }


def joint_bilateral(color: Color, sensor: Depth) -> Depth:
    """Joint bilateral upsampling (Kopf et al., SIGGRAPH 2007). OpenCV's filter spreads holes."""
    guide = color.astype(np.float32)
    coarse_guide = cv2.resize(guide, size_of(sensor), interpolation=cv2.INTER_AREA)
    # NumPy is much faster on whole planes than on pixels of three values.
    guide = np.ascontiguousarray(guide.transpose(2, 0, 1))
    planes = np.stack([np.nan_to_num(sensor), *coarse_guide.transpose(2, 0, 1)])
    # Where each output row and column lies, in sensor pixels.
    rows, columns = (
        (np.arange(fine, dtype=np.float32) + 0.5) * coarse / fine - 0.5
        for fine, coarse in zip(color.shape[:2], sensor.shape, strict=True)
    )
    total, weights = np.zeros((2, *color.shape[:2]), np.float32)
    for dy, dx in product(range(-_REACH, _REACH + 1), repeat=2):
        row, column = np.floor(rows + 0.5) + dy, np.floor(columns + 0.5) + dx
        taken = planes.take(column.astype(int), 2, mode="clip")
        taken = taken.take(row.astype(int), 1, mode="clip")
        depth, gap = taken[0], taken[1:] - guide
        distance = ((row - rows)[:, None] ** 2 + (column - columns) ** 2) / _SPATIAL_DEVIATION**2
        difference = np.einsum("cyx,cyx->yx", gap, gap) / _COLOR_DEVIATION**2
        weight = np.exp(-distance / 2) * (np.exp(-difference / 2) + _COLOR_FLOOR) * (depth > 0)
        total += weight * depth
        weights += weight
    weights[np.isnan(resize_nearest(sensor, size_of(color)))] = math.nan
    return total / weights
