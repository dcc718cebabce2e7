"""Score maps of two real captures beside the plain filter's: score_maps.py DATA [PICTURE]."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from captures import four_times_coarser, sequence
from scipy.ndimage import maximum_filter

from spfnet_ros import Camera, Pipeline
from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.evaluation.baselines import joint_bilateral
from spfnet_ros.evaluation.color_blind import plain_filter
from spfnet_ros.evaluation.maps.builder import draw_mesh, score_mesh
from spfnet_ros.evaluation.maps.fusion import Mesh, Volume
from spfnet_ros.evaluation.outlines import LABELLED_SIZE
from spfnet_ros.formats.image_files import read_color, read_depth
from spfnet_ros.geometry.clouds import world_points
from spfnet_ros.simulation.resampling import resize_nearest

VOXEL, REACH, CELL, GRID = 0.01, 3, 0.05, 256  # metres, and the cells along each side of a cube
STRAY, GHOST, LEAST_WITNESSES = 0.02, 0.1, 3  # metres, metres and frames


class Shot(NamedTuple):
    color: Color | None
    sensor: Depth
    reference: Sight  # its camera is the output's


def cabinet(folder: Path, noise: float) -> Iterator[Shot]:
    random = np.random.default_rng(0)
    for _, color, sight in sequence(folder):
        yield Shot(color, four_times_coarser(sight.depth, noise, random), sight)


def chair(folder: Path) -> Iterator[Shot]:
    for frame in json.loads((folder / "frames.json").read_bytes()):
        k, sensor, color = frame["K_color"], read_depth(folder / frame["depth"]), None
        camera = Camera(1920, 1440, k[0], k[4], k[2], k[5]).resized(LABELLED_SIZE)
        if frame["rgb"]:
            color = read_color(folder / frame["rgb"])
            color = cv2.resize(color, camera.size, interpolation=cv2.INTER_AREA)
        yield Shot(
            color, sensor, Sight(sensor, camera, np.reshape(frame["camera_to_world"], (4, 4)))
        )


def by_method(shots: list[Shot]) -> Iterator[tuple[str, list[Sight]]]:
    pipeline, size = Pipeline(), shots[0].reference.camera.size
    methods = {
        "raw": lambda shot: np.ascontiguousarray(resize_nearest(shot.sensor, size)),
        "plain filter": lambda shot: plain_filter(shot.sensor, size),
        "joint bilateral": lambda shot: joint_bilateral(shot.color, shot.sensor),
        "ours": lambda shot: pipeline.process(shot.color, shot.sensor).depth,
    }
    for name, method in methods.items():
        yield name, [s.reference._replace(depth=method(s)) for s in shots if s.color is not None]


def fused(sights: list[Sight]) -> Mesh:
    volume = Volume(VOXEL, REACH)
    for sight in sights:
        volume.add(sight)
    return volume.mesh()


def occupied_cells(sights: list[Sight]) -> Array:
    cells = np.zeros((GRID,) * 3, bool)
    for depth, camera, pose in sights:
        points = world_points(depth, camera, pose, depth < REACH)
        places = np.floor(points / CELL).astype(int) + GRID // 2
        cells[tuple(places.T)] = True
    return cells


def ghosts(mesh: Mesh, shots: list[Shot]) -> Array:
    """The triangles that more of the raw frames see through than see."""
    through, on = np.zeros((2, len(mesh.areas)), int)
    for _, sensor, (_, camera, pose) in shots:
        x, y, z = ((mesh.centres - pose[:3, 3]) @ pose[:3, :3]).T
        pixels = np.rint(camera.resized(sensor.shape[::-1]).project(x / z, y / z)).T
        seen = np.flatnonzero((z > 0.1) & ((pixels >= 0) & (pixels < sensor.shape[::-1])).all(1))
        columns, rows = pixels[seen].astype(int).T
        # The nearest of 3x3 readings, so that an error of the pose makes no ghost of a thin thing.
        through[seen] += cv2.erode(sensor, None)[rows, columns] > z[seen] + GHOST
        on[seen] += np.abs(sensor[rows, columns] - z[seen]) < GHOST
    return (through > on) & (through >= LEAST_WITNESSES)


def picture(mesh: Mesh, is_wrong: Array, shots: list[Shot]) -> Color:
    viewpoint = shots[len(shots) // 2].reference.camera_to_world.copy()
    viewpoint[:3, 3] -= 0.5 * viewpoint[:3, 2]
    return draw_mesh(mesh, viewpoint, is_wrong)


class Scorer:
    """Holds maps against the one from `truth`."""

    def __init__(self, truth: list[Sight]) -> None:
        self._reference, self._is_true = fused(truth), maximum_filter(occupied_cells(truth), 3)

    def __call__(self, sights: list[Sight]) -> tuple[dict[str, float], Mesh, Array]:
        """The scores, the mesh, and which of its triangles are stray."""
        mesh = fused(sights)
        errors = self._reference.distances_from(mesh.centres)
        phantoms = int((occupied_cells(sights) & ~self._is_true).sum())
        found = score_mesh(mesh, errors, self._reference)
        scores = {"stray": found.stray, "complete": found.completeness, "phantoms": phantoms}
        return scores, mesh, errors > STRAY


def score_cabinet(data: Path, noise: float) -> tuple[dict[str, dict], Color]:
    shots, scores, pictures = list(cabinet(data / "tum_cabinet", noise)), {}, []
    scorer = Scorer([shot.reference for shot in shots])
    for name, sights in by_method(shots):
        scores[name], mesh, is_stray = scorer(sights)
        pictures.append(picture(mesh, is_stray, shots))
    return scores, np.hstack(pictures)


def score_chair(data: Path) -> tuple[dict[str, dict], Color]:
    shots, scores, pictures = list(chair(data / "chair_scan")), {}, []
    for name, sights in by_method(shots):
        mesh = fused(sights)
        is_ghost = ghosts(mesh, shots)
        scores[name] = {"ghost": mesh.areas[is_ghost].sum(), "area": mesh.areas.sum()}
        pictures.append(picture(mesh, is_ghost, shots))
    return scores, np.hstack(pictures)


if __name__ == "__main__":
    data = Path(sys.argv[1])
    maps = {f"cabinet, {noise:.0%} noise": score_cabinet(data, noise) for noise in (0, 0.01)}
    maps["chair"] = score_chair(data)
    for title, (scores, _) in maps.items():
        for name, figures in scores.items():
            print(f"{title:18} {name:15}", *(f"{key} {x:<7.4g}" for key, x in figures.items()))
    for file in sys.argv[2:]:
        cv2.imwrite(file, np.vstack([image for _, image in maps.values()][1:])[..., ::-1])
