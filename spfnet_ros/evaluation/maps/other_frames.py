"""Judge a frame by what the same camera saw from other places. This needs no ground truth.

The reference covers much of what the frame itself missed. It comes from the same sensor, so it
judges holes, cracks and wild readings, but neither fine outlines nor a bias.
"""

import numpy as np

from spfnet_ros.arrays import Array, Depth
from spfnet_ros.evaluation.bags.agreement import Sight
from spfnet_ros.evaluation.bags.findings import Shares
from spfnet_ros.evaluation.maps.fusion import Volume

_VOXEL, _REACH = 0.012, 4.5  # metres
_HELD_OUT_EVERY, _LEAST_SIGHTINGS = 4, 2
_TOLERANCE = 0.03  # share of depth
_LEAST_OVERLAP = 0.1  # share of the judged pixels that need a reference


class OtherFrames:
    """Takes frames in order. It fuses the raw depth of three in four, and judges the fourth."""

    def __init__(self, count: int, most_judged: int) -> None:
        """`count` frames will come."""
        held_out = range(_HELD_OUT_EVERY - 1, count, _HELD_OUT_EVERY)
        self.judged = held_out[:: -(-len(held_out) // most_judged) or 1]
        self._volume, self._added = Volume(_VOXEL, _REACH), 0
        self._held: list[tuple[Sight, dict[str, Depth]]] = []

    def add(self, raw: Sight, depths: dict[str, Depth]) -> None:
        """`depths` are by method, in the same view."""
        if self._added in self.judged:
            self._held.append((raw, depths))
        else:
            self._volume.add(raw)
        self._added += 1

    def references(self) -> list[Depth]:
        """For each judged frame, the depth that the others give in its view."""
        mesh = self._volume.mesh(_LEAST_SIGHTINGS)
        depths = (mesh.depth_from(raw.camera, raw.camera_to_world) for raw, _ in self._held)
        return [np.where(depth < _REACH, depth, np.float32(np.nan)) for depth in depths]

    def shares(self) -> dict[str, Shares] | None:
        """None if the others show too little of the judged frames."""
        if not self._held:
            return None
        reference = np.concatenate(self.references(), axis=None)
        if np.isfinite(reference).mean() < _LEAST_OVERLAP:
            return None
        return {
            method: right_and_wrong(
                np.concatenate([depths[method] for _, depths in self._held], axis=None), reference
            )
            for method in self._held[0][1]
        }


def is_right(depth: Depth, reference: Depth) -> Array:
    return np.asarray(np.abs(depth / reference - 1) < _TOLERANCE)


def right_and_wrong(depth: Depth, reference: Depth) -> Shares:
    """The two may hold several frames."""
    count, right = np.isfinite(reference).sum(), is_right(depth, reference).sum()
    return Shares(
        float(right / count), float((np.isfinite(depth + reference).sum() - right) / count)
    )
