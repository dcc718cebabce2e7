"""The exact surfaces of a rendered room, and the parts of them that a camera has seen."""

import numpy as np
from scipy.spatial import ConvexHull

from spfnet_ros.arrays import Array
from spfnet_ros.evaluation.maps.fusion import Mesh
from spfnet_ros.evaluation.maps.octomap import cells_of
from spfnet_ros.simulation.rooms.room import Room
from spfnet_ros.simulation.rooms.solids import BALL, BOX, CYLINDER

_SEGMENTS = 48  # round a circle. The mesh then lies within 0.3 % of a radius.
_THIN = 0.05  # metres, across a thing in two directions
_SPACING = 0.02  # metres between the points that stand for a surface


def true_mesh(room: Room) -> Mesh:
    hulls = {shape: ConvexHull(points) for shape, points in _unit_shapes().items()}
    vertices, triangles, count = [], [], 0
    for shape, placement in zip(room.shapes, room.placements, strict=True):
        hull = hulls[shape]
        vertices.append(hull.points @ placement[:3, :3].T + placement[:3, 3])
        triangles.append(hull.simplices + count)
        count += len(hull.points)
    return Mesh(np.concatenate(vertices, dtype=np.float32), np.concatenate(triangles))


def thin_solids(room: Room) -> Array:
    """One bool for each solid."""
    sides = 2 * np.linalg.norm(room.placements[:, :3, :3], axis=1)
    return np.asarray(np.median(sides, axis=1) < _THIN)


def evenly_spread(points: Array) -> Array:
    """So that a surface counts by its area, and not by how near or how often it was seen."""
    return np.asarray(
        points[np.unique(cells_of(points, _SPACING), return_index=True)[1]], np.float32
    )


def _unit_shapes() -> dict[int, Array]:
    def rings(outline: Array, heights: Array, radii: Array) -> Array:
        return np.array(
            [(*(r * p), z) for z, r in zip(heights, radii, strict=True) for p in outline]
        )

    angles = np.linspace(0, 2 * np.pi, _SEGMENTS, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    square, ends = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]), np.array([-1, 1])
    latitudes = np.linspace(0, np.pi, _SEGMENTS // 2 + 1)
    return {
        BOX: rings(square, ends, np.ones(2)),
        CYLINDER: rings(circle, ends, np.ones(2)),
        BALL: rings(circle, np.cos(latitudes), np.sin(latitudes)),
    }
