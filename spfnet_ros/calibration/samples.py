"""A frame as the calibration sees it. The node, `spfnet calibrate` and the verdict all use this.

The colour misses the depth by a rotation, a translation, a delay and a focal length. The delay
shows only while the camera moves, in proportion to its speed. That tells motion from calibration.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Color, Readings
from spfnet_ros.calibration.edges import EdgePoints, find_edges, in_space
from spfnet_ros.calibration.evidence import Evidence, gather, pooled
from spfnet_ros.calibration.projection import Outlines, corrected, grain_of, project
from spfnet_ros.geometry.cameras import Calibration, Camera
from spfnet_ros.sensor.motion import Step

UNKNOWNS = 8  # a rotation vector, a translation, a delay and a zoom: radians, metres and seconds

_INSTANT = 1e-3  # seconds


class Guess(NamedTuple):
    depth_to_color: Array
    delay: float = 0.0  # seconds by which the colour stamps are late
    zoom: float = 0.0  # log of the colour camera's true focal length over its given one

    def changed(self, change: Array) -> "Guess":
        """`change` has the first few of the `UNKNOWNS`."""
        delay, zoom = np.pad(change, (0, UNKNOWNS - len(change)))[6:].tolist()
        return Guess(corrected(self.depth_to_color, change), self.delay + delay, self.zoom + zoom)

    def lens(self, given: Camera) -> Camera:
        factor = math.exp(self.zoom)
        return replace(given, fx=factor * given.fx, fy=factor * given.fy) if self.zoom else given


class Shot(NamedTuple):
    """A frame's raw images, with the calibration that they are used under."""

    color: Color
    depth: Readings
    calibration: Calibration

    def sampled(self, outlines: int, steps: Sequence[Step], stamp_gap: float = 0) -> "Sample":
        """`steps` come from the frames next to this one."""
        edges = in_space(find_edges(self.depth, outlines), self.calibration.depth)
        velocities = [step.velocity_of(edges.points) for step in steps if step.motion.is_found]
        velocity = np.mean(velocities or [0 * edges.points], axis=0)
        return Sample(*self, edges, np.nan_to_num(velocity), stamp_gap)


class Sample(NamedTuple):
    color: Color
    depth: Readings
    calibration: Calibration
    edges: EdgePoints
    velocity: Array  # Nx3 metres a second, of each outline; 0 if it is not known
    stamp_gap: float  # the colour stamp minus the depth stamp, in seconds

    def points_at(self, delay: float) -> EdgePoints:
        """The outlines when the colour was taken, if its stamp is `delay` seconds late."""
        moves = self.velocity * (self.stamp_gap - delay)
        return EdgePoints(self.edges.points + moves, self.edges.beside + moves)

    def outlines(self, guess: Guess) -> tuple[Outlines, Array]:
        """Also return the sensitivity to each of the `UNKNOWNS`."""
        now, later = (
            project(self.points_at(guess.delay + more), guess.depth_to_color)
            for more in (0, _INSTANT)
        )
        per_second = ((later.places - now.places) * now.outward).sum(1) / _INSTANT
        per_zoom = (now.places * now.outward).sum(1)
        return now, np.column_stack([now.sensitivity(), per_second, per_zoom])

    def evidence(self, guess: Guess) -> Evidence:
        rig = self.calibration
        return gather(self.color, guess.lens(rig.color), *self.outlines(guess), grain_of(rig))


def evidence_of(samples: Sequence[Sample], guess: Guess) -> Evidence:
    return pooled([sample.evidence(guess) for sample in samples])
