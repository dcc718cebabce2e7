"""Search far from a given calibration, on coarse images, for places to start the exact fit."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.spatial.transform import Rotation

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.coarse import cell_of, edge_map, facing
from spfnet_ros.calibration.evidence import group_outlines
from spfnet_ros.calibration.samples import UNKNOWNS, Guess, Sample
from spfnet_ros.calibration.settling import difference

_FRAMES, _OUTLINES = 8, 800  # in all
_TURNS = np.radians(np.arange(-9.8, 10, 0.7))  # 6 cm looks like another 5 degrees at 0.7 m
_ROLLS = np.radians(np.arange(-4.5, 5, 1.5))
_PEAKS, _STARTS = 6, 3
_SPREADS = np.array([0.05, 0.05, 0.03, 0.05, 0.05, 0.05, 0.08, 0.03])  # of the unknowns
_TRIALS = 300  # for each round of a climb
_SHRINKING = (0.7, 0.7, 0.5, 0.35, 0.25, 0.15)


def find_starts(samples: list[Sample], given: Guess, others: Sequence[Guess]) -> list[Guess]:
    """Try all rotations on a grid, then free all unknowns round the best few and `others`."""
    landscape = _Landscape(samples[:: -(-len(samples) // _FRAMES)], given)
    grid = np.stack(np.meshgrid(_TURNS, _TURNS, _ROLLS, indexing="ij"), axis=-1)
    changes = np.pad(grid.reshape(-1, 3), ((0, 0), (0, UNKNOWNS - 3)))
    parts = np.array_split(changes, len(changes) // _TRIALS)
    scores = np.concatenate([landscape.votes(part).sum(1) for part in parts])
    volume = scores.reshape(grid.shape[:3])
    peaks = np.flatnonzero(volume == maximum_filter(volume, 5))
    climbs = [landscape.climb(changes[n]) for n in peaks[np.argsort(-scores[peaks])[:_PEAKS]]]
    climbs += [landscape.climb(difference(given, other)) for other in others]
    climbs.sort(key=lambda climb: -climb[0])
    return [given.changed(change) for _, change in climbs[:_STARTS]]


class _Landscape:
    """How well the outlines of a few frames meet colour edges, under any change to `given`."""

    def __init__(self, samples: list[Sample], given: Guess) -> None:
        self._cell, self._random = cell_of(samples[0].calibration), np.random.default_rng(0)
        maps, rows = [], []
        for number, sample in enumerate(samples):
            directions, view = edge_map(sample.color, sample.calibration.color, self._cell)
            maps.append(np.pad(directions, 1))
            edges, view = sample.points_at(given.delay), given.lens(view)
            outlines, sensitivity = sample.outlines(given)
            usable = np.flatnonzero(np.isfinite(sensitivity).all(1))
            kept = self._random.permutation(usable)[: _OUTLINES // len(samples)]
            # One long edge, which fits anywhere along itself, must not outvote the rest.
            groups = group_outlines(outlines.places[kept], outlines.outward[kept])
            weighted = facing(outlines.outward[kept]) / np.sqrt((groups == groups[:, None]).sum(1))
            per_frame = np.tile([view.fx, view.fy, view.cx, view.cy, number], (len(kept), 1))
            rows.append(
                [edges.points[kept], sample.velocity[kept], weighted, sensitivity[kept], per_frame]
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
        """For H changes, return HxN: positive where an outline lies along a colour edge."""
        changes = changes.astype(np.float32)
        turns = Rotation.from_rotvec(changes[:, :3]).as_matrix().astype(np.float32)
        points = turns @ (self._points - changes[:, 6, None, None] * self._velocity)
        points += (self._origin + changes[:, 3:6]).astype(np.float32)[..., None]
        x, y, z = points.transpose(1, 0, 2)
        z = np.maximum(z, 1e-3) * np.exp(-changes[:, 7:])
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
            steps = shrinking * self._random.standard_normal((_TRIALS, UNKNOWNS)) @ root.T
            trials = np.vstack([change, change + steps])
            all_votes = self.votes(trials)
            best = all_votes.sum(1).argmax()
            change, votes = trials[best], all_votes[best]
        return float(votes.sum()), change
