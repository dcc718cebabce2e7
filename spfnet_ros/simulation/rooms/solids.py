"""The shapes that rooms are built from. Lengths are metres, and z is up."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spfnet_ros.arrays import Array

BOX, CYLINDER, BALL = range(3)  # each fills -1 to 1 on every axis; a cylinder's axis is z


class Coat(IntEnum):
    """Which of a piece's paints a part has."""

    BODY = 0
    TRIM = 1
    PRINT = 2  # a picture, as on a poster or a book


class Solid(NamedTuple):
    shape: int
    placement: Array  # 4x4, from the unit shape to the frame that it stands in
    coat: Coat

    def moved(self, transform: Array) -> "Solid":
        return self._replace(placement=transform @ self.placement)


def block(centre: ArrayLike, sides: ArrayLike, coat: Coat = Coat.BODY, shape: int = BOX) -> Solid:
    placement = np.diag([*np.divide(sides, 2), 1])
    placement[:3, 3] = centre
    return Solid(shape, placement, coat)


def rod(
    start: ArrayLike,
    end: ArrayLike,
    thickness: float | tuple[float, float],
    coat: Coat = Coat.TRIM,
    shape: int = CYLINDER,
) -> Solid:
    """From `start` to `end`. Of two thicknesses, the first is the level one."""
    x, y, z = along = np.subtract(end, start) / 2
    level = np.hypot(x, y)
    a, b = (-y / level, x / level) if level else (1.0, 0.0)
    across = np.array([[a, b, 0], np.array([-z * b, z * a, x * b - y * a]) / np.hypot(level, z)])
    placement = np.eye(4)
    placement[:3] = np.column_stack(
        [across.T * np.divide(thickness, 2), along, np.add(start, along)]
    )
    return Solid(shape, placement, coat)


def wire(points: Array, thickness: float) -> Iterator[Solid]:
    """Through Nx3 points."""
    return (rod(start, end, thickness) for start, end in pairwise(points))


def standing_at(x: float, y: float, heading: float) -> Array:
    """The 4x4 transform that turns a piece about z, by radians, and puts it on the floor."""
    cos, sin = np.cos(heading), np.sin(heading)
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])
