"""Find a calibration from nothing, by matching patches of outline anywhere in the colour image.

A small patch at one distance keeps its shape under any baseline, so it can be sought by a plain
correlation. Most matches are wrong, but only the right ones agree on one camera.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.coarse import EdgeMap, cell_of, edge_map, facing
from spfnet_ros.calibration.samples import Guess, Sample

ANY_ZOOM = [0.15 * step for step in range(-3, 4)]  # from 48 to 95 degrees across, if 70 is given

_FRAMES, _PATCHES, _SEEDS = 10, 10, 60  # in all; and twice for each frame
_RADIUS = math.radians(9)  # of a patch
_ONE_DISTANCE = 0.12  # 1/m, over which the longest baseline shifts an outline by a degree
_ROLLS = np.radians(np.arange(-12, 13, 6))
_AGREES = math.radians(1.2)
_LEAST_AGREEING, _STARTS = 5, 3
_WIDEST_TURN, _LONGEST_SHIFT = math.radians(25), 0.25  # of a start; metres


class _Patch(NamedTuple):
    centre: Array  # metres, in the colour camera's frame as given
    offsets: Array  # N complex: x/z and y/z of its outlines, from the centre's
    facing: Array  # N complex, weighted
    edges: EdgeMap


def matched_starts(samples: list[Sample], given: Guess, zooms: Sequence[float]) -> list[Guess]:
    """The best few. Each of `zooms` is tried, as a change to `given`'s."""
    chosen = samples[:: -(-len(samples) // _FRAMES)]
    patches = [patch for sample in chosen for patch in _patches(sample, given)]
    if len(patches) < _LEAST_AGREEING:
        return []
    centres, found = np.array([patch.centre for patch in patches]), []
    for zoom, roll in product(given.zoom + np.asarray(zooms), _ROLLS):
        places = np.array([_best_place(patch, np.exp(zoom + 1j * roll)) for patch in patches])
        if (start := _consensus(centres, places, zoom)) is not None:
            found.append(start)
    starts = []
    for _, unknowns in sorted(found, key=lambda start: -start[0])[:_STARTS]:
        move = np.eye(4)
        move[:3, :3], move[:3, 3] = Rotation.from_rotvec(unknowns[:3]).as_matrix(), unknowns[3:6]
        starts.append(Guess(move @ given.depth_to_color, given.delay, float(unknowns[6])))
    return starts


def _patches(sample: Sample, given: Guess) -> Iterator[_Patch]:
    """Those whose outlines run in most directions, since a straight one fits all along itself."""
    outlines = sample.outlines(given)[0]
    usable = np.isfinite(outlines.places + outlines.outward).all(1)
    places, depth = outlines.places[usable] @ (1, 1j), outlines.depth[usable]
    directions = facing(outlines.outward[usable])
    seeds = np.random.default_rng(0).permutation(len(places))[:_SEEDS]
    members = np.abs(places - places[seeds, None]) < _RADIUS
    members &= np.abs(1 / depth - 1 / depth[seeds, None]) < _ONE_DISTANCE
    variety = members.sum(1) - np.abs((members * directions).sum(1))
    edges = edge_map(sample.color, sample.calibration.color, cell_of(sample.calibration))
    for _ in range(_PATCHES):
        if not variety.max(initial=0) > 1:
            return
        inside = members[variety.argmax()]
        middle, metres = places[inside].mean(), np.median(depth[inside])
        centre = metres * np.array([middle.real, middle.imag, 1])
        yield _Patch(centre, places[inside] - middle, directions[inside], edges)
        variety[inside[seeds]] = 0


def _best_place(patch: _Patch, warp: complex) -> Array:
    """x/z and y/z, by the lens as given, where the patch fits best once `warp` has turned it."""
    directions, view = patch.edges
    offsets = patch.offsets * warp * view.fx
    reach = math.ceil(np.abs(offsets).max())
    template = np.zeros((2 * reach + 1,) * 2, np.complex64)
    rows, columns = (np.rint(part).astype(int) + reach for part in (offsets.imag, offsets.real))
    template[rows, columns] = patch.facing.conj() * (warp / abs(warp)) ** 2
    planes = (
        x.view(np.float32).reshape(*x.shape, 2) for x in (np.pad(directions, reach), template)
    )
    column, row = cv2.minMaxLoc(cv2.matchTemplate(next(planes), next(planes), cv2.TM_CCORR))[3]
    return np.array([(column - view.cx) / view.fx, (row - view.cy) / view.fy])


def _consensus(centres: Array, places: Array, zoom: float) -> tuple[float, Array] | None:
    """How many matches agree, and on what: a rotation vector, a translation and the zoom."""
    lens = np.diag([math.exp(zoom), math.exp(zoom), 1])
    is_found, turn, shift, agreeing = cv2.solvePnPRansac(
        *(centres, places, lens, np.zeros(4)),
        iterationsCount=600,
        reprojectionError=1.5 * _AGREES,
        flags=cv2.SOLVEPNP_AP3P,
    )
    if not is_found or len(agreeing) < _LEAST_AGREEING or not np.isfinite([turn, shift]).all():
        return None

    def misses(unknowns: Array) -> Array:
        """In `_AGREES`. The translation is among them, so that it stays short if it can."""
        points = Rotation.from_rotvec(unknowns[:3]).apply(centres) + unknowns[3:6]
        seen = math.exp(unknowns[6]) * points[:, :2] / np.maximum(points[:, 2:], 1e-3)
        return np.append((seen - places) / _AGREES, 2 * unknowns[3:6] / _LONGEST_SHIFT)

    start = np.concatenate([turn.ravel(), shift.ravel(), [zoom]])
    fit = least_squares(misses, start, loss="arctan", max_nfev=15)
    if np.linalg.norm(fit.x[:3]) > _WIDEST_TURN or np.linalg.norm(fit.x[3:6]) > _LONGEST_SHIFT:
        return None
    return float(np.exp(-np.square(fit.fun[:-3]).reshape(-1, 2).sum(1)).sum()), fit.x
