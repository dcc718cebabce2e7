"""Look across each of the depth's outlines for the colour edges that could belong to it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Color
from spfnet_ros.calibration.edges import sample_lines
from spfnet_ros.calibration.projection import Outlines
from spfnet_ros.geometry.cameras import Camera

STEP = 0.4  # grains between two samples of the colour
SPREAD = 0.55  # grains: the deviation of a real sensor's outline from its colour edge

_REACH, _LEAST_REACH = math.radians(2.0), 4.0  # to each side: an angle, and grains
_CANDIDATES = 4  # colour edges kept for each outline
_FAINT = 8.0  # 8-bit levels over two samples. A weaker edge counts for little.
_UNSEEN = 0.25  # share of outlines that do not show in colour, even under a right calibration
_DIRECTIONS, _LINE_WIDTH = 16, 0.1  # of the groups; the width is in x/z
_FULL_GROUP = 4  # outlines


class Evidence(NamedTuple):
    """N outlines, with K colour edges for each. Distances are grains, outward from the outline."""

    sensitivity: Array  # NxP: the grains that each moves for a unit of each unknown
    distances: Array  # NxK
    shares: Array  # NxK, of the contrast along the search line. They sum to about 0 on a blank.
    groups: Array  # N integers. Within a group, as along one straight edge, errors are alike.
    nearness: Array  # N inverse depths, in 1/m
    reach: float  # how far the search went to each side
    looks: int = 1  # at frames that may all show the same
    emphasis: Array | float = 1.0  # N factors on the weights

    def weights(self) -> Array:
        """N weights that count each group once, however long it is or often it was seen."""
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        return np.asarray(self.emphasis / np.maximum(sizes, _FULL_GROUP * self.looks)[group])

    def is_near(self) -> Array:
        """N booleans that split the outlines halfway between the nearest and the farthest."""
        log_nearness = np.log(self.nearness)
        return np.asarray(log_nearness > np.percentile(log_nearness, [5, 95]).mean())

    def moved(self, change: Array) -> "Evidence":
        """As if it had been gathered after a small change to the first few unknowns."""
        moves = self.sensitivity[:, : len(change)] @ change
        return self._replace(distances=self.distances - moves.astype(np.float32)[:, None])

    def log_odds(self) -> Array:
        """N weighted shares of the support for the outlines' places as they are."""
        return np.asarray(self.weights() * np.log(self.odds(self.distances)[1]))

    def odds(self, misses: Array, spread: float = SPREAD) -> tuple[Array, Array]:
        """How much likelier than chance it is that an outline lies so far from its colour edges.

        `misses` is ...xNxK. Return each colour edge's part of the odds, and the ...xN odds.
        """
        peak = (1 - _UNSEEN) * 2 * self.reach / (spread * math.sqrt(2 * math.pi))
        parts = peak * self.shares * np.exp(np.maximum(-0.5 * (misses / spread) ** 2, -30))
        ones = np.ones(_CANDIDATES, np.float32)  # a product is much faster than so short a sum
        return parts, parts @ ones + (1 - (1 - _UNSEEN) * (self.shares @ ones))


def pooled(parts: Sequence[Evidence]) -> Evidence:
    sensitivity, distances, shares, groups, nearness = (
        np.concatenate(column) for column in zip(*(part[:5] for part in parts), strict=True)
    )
    return Evidence(sensitivity, distances, shares, groups, nearness, parts[0].reach, len(parts))


def gather(
    color: Color, camera: Camera, outlines: Outlines, sensitivity: Array, grain: float
) -> Evidence:
    """`color` is the raw image of `camera`. Only the pixels along the search lines are read."""
    reach = round(max(_REACH / grain, _LEAST_REACH))
    # Over so short a line, the lens is taken to be linear.
    steps = grain * np.stack([outlines.outward, outlines.outward[:, ::-1] * (-1, 1)])
    ideal = outlines.places + np.concatenate([0 * steps[:1], steps])
    centres, across, along = np.stack(camera.project(ideal[..., 0], ideal[..., 1]), axis=-1)
    is_seen = ((centres >= 0) & (centres < camera.size) & np.isfinite(across + along)).all(1)
    centres, across, along = centres[is_seen], *((x - centres)[is_seen] for x in (across, along))

    distances = shares = np.empty((0, _CANDIDATES), np.float32)
    if is_seen.any():
        distances, shares = find_color_edges(color, centres, across, along, reach)
    groups = group_outlines(outlines.places[is_seen], outlines.outward[is_seen])
    nearness = 1 / outlines.depth[is_seen]
    return Evidence(sensitivity[is_seen] / grain, distances, shares, groups, nearness, reach)


def find_color_edges(
    color: Color, centres: Array, across: Array, along: Array, reach: float
) -> tuple[Array, Array]:
    """Return the `distances` and `shares` of `Evidence`. The vectors are Nx2 pixels for a grain."""
    count = math.ceil(reach / STEP) + 1
    # Each line starts at another phase, so that the steps average out along a straight edge.
    phases = (np.arange(len(centres), dtype=np.float32) * 0.618034 % 1 - 0.5)[:, None]
    places = STEP * (np.arange(-count, count + 1, dtype=np.float32) + phases)
    left, middle, right = (
        sample_lines(color, centres + side * STEP * along, across, places).astype(np.float32)
        for side in (-1, 0, 1)
    )
    # An edge that runs with the outline changes across it, and not along it. Texture does both.
    mean = (left + middle + right) / 3
    change_across, change_along = mean[:, 2:] - mean[:, :-2], (right - left)[:, 1:-1]
    energy = (change_across**2 - change_along**2) @ np.full(3, 1 / 3, np.float32)
    strength = np.sqrt(np.maximum(energy, 0))

    before, here, after = strength[:, :-2], strength[:, 1:-1], strength[:, 2:]
    peaks = here**2 * ((here > before) & (here >= after))
    lines, best = np.arange(len(peaks))[:, None], np.argsort(-peaks, axis=1)[:, :_CANDIDATES]
    before, here, after = before[lines, best], here[lines, best], after[lines, best]
    vertex = (after - before) / np.maximum(2 * (2 * here - before - after), 1e-3)  # of a parabola
    distances = places[lines, best + 2] + STEP * vertex.clip(-0.5, 0.5)
    return distances, peaks[lines, best] / (peaks.sum(1, keepdims=True) + _FAINT**2)


def group_outlines(places: Array, outward: Array) -> Array:
    """Give one number to the outlines that agree in their direction and their line."""
    sector = np.rint(np.arctan2(outward[:, 1], outward[:, 0]) * _DIRECTIONS / (2 * np.pi))
    angle = sector * 2 * np.pi / _DIRECTIONS
    line = np.rint((places[:, 0] * np.cos(angle) + places[:, 1] * np.sin(angle)) / _LINE_WIDTH)
    return np.asarray(line * _DIRECTIONS + sector % _DIRECTIONS, int)
