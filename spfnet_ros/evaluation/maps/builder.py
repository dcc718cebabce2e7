"""Build a map from each method's depth, and hold it against that of any ground truth."""

import math
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.evaluation.bags.comparisons import RAW, SHOWN, Comparison
from spfnet_ros.evaluation.bags.findings import STRAY_DISTANCE, Maps, MapScores
from spfnet_ros.evaluation.maps.fusion import Mesh, Volume
from spfnet_ros.geometry.cameras import Camera

_VIEWER = Camera(640, 480, 520, 520, 319.5, 239.5)
_STEP_BACK = 0.35  # a view lies this share of the scene's distance behind a recorded pose
_LIGHT = np.array([0.36, 0.48, 0.8])  # in the viewer's frame
_GREY, _RED, _BACKGROUND = (225, 228, 232), (235, 40, 30), (24, 26, 30)


class MapBuilder:
    def __init__(self, voxel: float, reach: float, folder: Path) -> None:
        """The meshes go into `folder`."""
        self._voxel, self._reach, self._folder = voxel, reach, folder
        self._volumes: dict[str, Volume] = defaultdict(partial(Volume, voxel, reach))
        self._viewpoints: list[Array] = []

    def add(self, seen: Comparison, truth: Depth | None, camera_to_world: Array) -> None:
        depths = (
            {name: seen.depths[name] for name in SHOWN}
            if truth is None
            else {"reference": truth, **seen.depths}
        )
        for name, depth in depths.items():
            self._volumes[name].add(Sight(depth, seen.camera, camera_to_world))
        viewpoint, known = camera_to_world.copy(), seen.depths[RAW][np.isfinite(seen.depths[RAW])]
        viewpoint[:3, 3] -= _STEP_BACK * (np.median(known) if known.size else 0) * viewpoint[:3, 2]
        self._viewpoints.append(viewpoint)

    def finish(self) -> Maps:
        if not self._viewpoints:
            raise InputError("--map needs camera poses, and none of the scored frames has one")
        meshes = {name: self._volumes.pop(name).mesh() for name in list(self._volumes)}
        if not meshes.get("reference", meshes[RAW]).areas.any():
            raise InputError(f"the map is empty: nothing lies within --map-range {self._reach:g} m")
        reference, scores, views = meshes.get("reference"), {}, {}
        for name, mesh in meshes.items():
            is_stray = None
            if reference and mesh is not reference:
                errors = reference.distances_from(mesh.centres)
                scores[name] = score_mesh(mesh, errors, reference)
                is_stray = errors > STRAY_DISTANCE
            views[name] = self._publish(name, mesh, is_stray)
        return Maps(self._voxel, self._reach, len(self._viewpoints), scores, views)

    def _publish(self, name: str, mesh: Mesh, is_stray: Array | None) -> list[Color]:
        mesh.write(self._folder / f"spfnet_map_{name.replace(' ', '_')}.ply")
        viewpoints = (self._viewpoints[n * len(self._viewpoints) // 4] for n in (1, 3))
        return [draw_mesh(mesh, viewpoint, is_stray) for viewpoint in viewpoints]


def draw_mesh(mesh: Mesh, viewer_to_world: Array, is_red: Array | None) -> Color:
    paint = np.full((len(mesh.areas) + 1, 3), _GREY, np.uint8)
    if is_red is not None:
        paint[:-1][is_red] = _RED
    triangles, normals = mesh.seen_from(_VIEWER, viewer_to_world)
    shaded = paint[triangles] * (0.3 + 0.7 * np.abs(normals @ _LIGHT))[..., None]
    return np.where(triangles[..., None] < 0, _BACKGROUND, shaded).astype("u1")


def score_mesh(mesh: Mesh, errors: Array, reference: Mesh) -> MapScores:
    """Triangles count by their area."""
    area = float(mesh.areas.sum())
    if not area:
        return MapScores(math.nan, math.nan, 0, 0, 0)
    stray = float(mesh.areas[errors > STRAY_DISTANCE].sum())
    is_found = mesh.distances_from(reference.centres) <= STRAY_DISTANCE
    precision, completeness = 1 - stray / area, float(np.average(is_found, weights=reference.areas))
    return MapScores(
        accuracy=100 * float(np.average(errors, weights=mesh.areas)),
        precision=precision,
        completeness=completeness,
        f_score=2 * precision * completeness / (precision + completeness or 1),
        stray=stray,
    )
