"""Judge a frame by what the same camera saw from other places. This needs no ground truth.

The reference covers much of what the frame itself missed. It comes from the same sensor, so it
judges holes, cracks and wild readings, but neither fine outlines nor a bias.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.evaluation.maps.fusion import Volume

_VOXEL, _REACH = 0.012, 4.5  # metres
_HELD_OUT_EVERY, _LEAST_SIGHTINGS = 4, 2
_TOLERANCE = 0.03  # share of depth


class Shares(NamedTuple):
    """Of the reference's pixels. The rest is unknown."""

    right: float
    wrong: float


def references(sights: Sequence[Sight]) -> dict[int, Depth]:
    """For the number of every fourth frame, the depth that all the others give in its view."""
    held_out = range(_HELD_OUT_EVERY - 1, len(sights), _HELD_OUT_EVERY)
    volume = Volume(_VOXEL, _REACH)
    for number, sight in enumerate(sights):
        if number not in held_out:
            volume.add(sight)
    mesh = volume.mesh(_LEAST_SIGHTINGS)
    depths = {number: mesh.depth_from(*sights[number][1:]) for number in held_out}
    return {number: np.where(x < _REACH, x, np.float32(np.nan)) for number, x in depths.items()}


def is_right(depth: Depth, reference: Depth) -> Array:
    return np.asarray(np.abs(depth / reference - 1) < _TOLERANCE)


def right_and_wrong(depth: Depth, reference: Depth) -> Shares:
    """The two may hold several frames."""
    count, right = np.isfinite(reference).sum(), is_right(depth, reference).sum()
    return Shares(
        float(right / count), float((np.isfinite(depth + reference).sum() - right) / count)
    )
