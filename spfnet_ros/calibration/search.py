"""Search far from a given calibration, on coarse images, for places to start the exact fit."""

import math

import cv2
import numpy as np
from scipy.ndimage import maximum_filter
from scipy.spatial.transform import Rotation

from spfnet_ros.arrays import Array, Color
from spfnet_ros.calibration.evidence import group_outlines
from spfnet_ros.calibration.projection import grain_of
from spfnet_ros.calibration.samples import Guess, Sample
from spfnet_ros.view.rectification import ColorRectifier

_CELL = math.radians(0.5)  # of the coarse images
_FRAMES, _OUTLINES = 8, 800  # in all
_TURNS = np.radians(np.arange(-9.8, 10, 0.7))  # 6 cm looks like another 5 degrees at 0.7 m
_ROLLS = np.radians(np.arange(-4.5, 5, 1.5))
_PEAKS, _STARTS = 6, 3
_SPREADS = np.array([0.05, 0.05, 0.03, 0.05, 0.05, 0.05, 0.08])  # radians, metres, seconds
_TRIALS = 300  # for each round of a climb
_SHRINKING = (0.7, 0.7, 0.5, 0.35, 0.25, 0.15)
_FAINT = 6.0  # 8-bit levels across a cell


def find_starts(samples: list[Sample], given: Guess) -> list[Guess]:
    """Try all rotations on a grid, then free the other unknowns round the best few."""
    landscape = _Landscape(samples[:: -(-len(samples) // _FRAMES)], given)
    grid = np.stack(np.meshgrid(_TURNS, _TURNS, _ROLLS, indexing="ij"), axis=-1)
    changes = np.pad(grid.reshape(-1, 3), ((0, 0), (0, 4)))
    parts = np.array_split(changes, len(changes) // _TRIALS)
    scores = np.concatenate([landscape.votes(part).sum(1) for part in parts])
    volume = scores.reshape(grid.shape[:3])
    peaks = np.flatnonzero(volume == maximum_filter(volume, 5))
    climbs = [landscape.climb(changes[n]) for n in peaks[np.argsort(-scores[peaks])[:_PEAKS]]]
    climbs.sort(key=lambda climb: -climb[0])
    return [given.changed(change) for _, change in climbs[:_STARTS]]


class _Landscape:
    """How well the outlines of a few frames meet colour edges, under any change to `given`."""

    def __init__(self, samples: list[Sample], given: Guess) -> None:
        first, self._random = samples[0].calibration, np.random.default_rng(0)
        self._cell = max(_CELL, grain_of(first), 1 / first.color.fx)
        shrink = 1 / (self._cell * first.color.fx)
        width, height = (max(8, round(side * shrink)) for side in first.color.size)
        maps, rows = [], []
        for number, sample in enumerate(samples):
            raw = sample.calibration.color
            rectifier = ColorRectifier(raw, (width, height))
            maps.append(np.pad(_edge_directions(rectifier.rectify(sample.color)), 1))
            edges, view = sample.points_at(given.delay), rectifier.camera
            outlines, sensitivity = sample.outlines(given)
            usable = np.flatnonzero(np.isfinite(sensitivity).all(1))
            kept = self._random.permutation(usable)[: _OUTLINES // len(samples)]
            # One long edge, which fits anywhere along itself, must not outvote the rest.
            groups = group_outlines(outlines.places[kept], outlines.outward[kept])
            facing = (outlines.outward[kept] @ (1, -1j)) ** 2 / np.sqrt(
                (groups == groups[:, None]).sum(1)
            )
            per_frame = np.tile([view.fx, view.fy, view.cx, view.cy, number], (len(kept), 1))
            rows.append(
                [edges.points[kept], sample.velocity[kept], facing, sensitivity[kept], per_frame]
            )
        points, velocity, self._facing, self._sensitivity, per_frame = (
            np.concatenate(column) for column in zip(*rows, strict=True)
        )
        turn, self._origin = given.depth_to_color[:3, :3], given.depth_to_color[:3, 3]
        self._points, self._velocity = (
            (turn @ x.T).astype(np.float32) for x in (points, velocity)
        )  # 3xN
        self._maps, self._per_frame = np.stack(maps), per_frame.T.astype(np.float32)
        self._facing = self._facing.astype(np.complex64)
        # The nearer the scene, the more cells a translation spans, and the more trials it needs.
        nearness = np.percentile(1 / np.linalg.norm(points, axis=1), 90)
        self._wide_rounds = int(np.clip(2 * nearness**2, 2, 24))

    def votes(self, changes: Array) -> Array:
        """For Hx7 changes, return HxN: positive where an outline lies along a colour edge."""
        changes = changes.astype(np.float32)
        turns = Rotation.from_rotvec(changes[:, :3]).as_matrix().astype(np.float32)
        points = turns @ (self._points - changes[:, 6, None, None] * self._velocity)
        points += (self._origin + changes[:, 3:6]).astype(np.float32)[..., None]
        x, y, z = points.transpose(1, 0, 2)
        z = np.maximum(z, 1e-3)
        (fx, fy, cx, cy, frame), (_, height, width) = self._per_frame, self._maps.shape
        # What misses the image lands on its border of zeros.
        column = (fx * x / z + cx + 1.5).clip(0, width - 1).astype(np.int32)
        row = (fy * y / z + cy + 1.5).clip(0, height - 1).astype(np.int32)
        found = self._maps.take((frame.astype(np.int32) * height + row) * width + column)
        return np.asarray((found * self._facing).real)

    def climb(self, change: Array) -> tuple[float, Array]:
        """Random steps, mostly along the valleys that keep the matched outlines in place.

        A translation with the rotation that cancels it at one distance is such a valley.
        """
        votes = self.votes(change[None])[0]
        for shrinking in (1,) * self._wide_rounds + _SHRINKING:
            weights = votes.clip(0) / (votes.clip(0).sum() + 1e-9)
            stiffness = (self._sensitivity.T * weights) @ self._sensitivity / self._cell**2
            root = np.linalg.cholesky(np.linalg.inv(stiffness + np.diag(_SPREADS**-2)))
            steps = shrinking * self._random.standard_normal((_TRIALS, 7)) @ root.T
            trials = np.vstack([change, change + steps])
            all_votes = self.votes(trials)
            best = all_votes.sum(1).argmax()
            change, votes = trials[best], all_votes[best]
        return float(votes.sum()), change


def _edge_directions(color: Color) -> Array:
    """Return HxW complex numbers: twice the gradient's angle, and its relative strength.

    With the angle doubled, the two sides of a line add up, and texture cancels.
    """
    along_x, along_y = (cv2.Sobel(color, cv2.CV_32F, *d, scale=1 / 8) for d in ((1, 0), (0, 1)))
    planes = along_x**2 - along_y**2, 2 * along_x * along_y, along_x**2 + along_y**2
    real, imaginary, energy = (cv2.GaussianBlur(plane.mean(2), (0, 0), 0.8) for plane in planes)
    surroundings = cv2.GaussianBlur(energy, (0, 0), 4) + energy + _FAINT**2
    return np.asarray((real + 1j * imaginary) / surroundings, np.complex64)
