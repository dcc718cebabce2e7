"""What the guard looks up round one pixel. `reach` is how far it looks, in output pixels."""

from itertools import product

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.guard.silhouettes import TRIMMED
from spfnet_ros.runtime.jit import inline
from spfnet_ros.runtime.scalars import INF, NAN, clamp, higher, lower
from spfnet_ros.sensor.noise import MOST_NOISE
from spfnet_ros.sensor.surfaces import JUMP, SOLID, THIN_IN_ROW

# Sensor pixels. An outline may move by two, and then has mixed ones between it and its surface.
REACH = 2.5

# The share of depth by which an answer may miss a surface, beside that one's slack and noise. Among
# so many probes the one with most slack would let anything pass, so that is limited.
_TOLERANCE, _MOST_SLACK = 0.006, 0.02
_WIDEST_MATCH = _TOLERANCE + _MOST_SLACK + MOST_NOISE
_LEAST_CONTRAST = 4  # 8-bit levels
_SAME_READING = 0.001  # share of depth

Network = tuple[Array, Array, Array, float]
"""Its depth, confidence and silhouettes, and the confidence from which it counts as sure."""


Surfaces = tuple[Array, Array, Array, Array]
"""The depth of the surface that each pixel sees, its sensor pixel, and its slack and noise."""

# Steps across and down of half the reach, nearest first: an answer mostly matches one of those.
_PROBES = np.array(sorted(product(range(-2, 3), repeat=2), key=lambda step: np.dot(step, step)))


@inline
def within(image: Array, y: int, x: int) -> tuple[np.uintp, np.uintp]:
    row, column = min(max(y, 0), image.shape[0] - 1), min(max(x, 0), image.shape[1] - 1)
    return np.uintp(row), np.uintp(column)


@inline
def _half(offset: int) -> int:
    """Rounded toward zero."""
    return (offset + (offset < 0)) >> 1


@inline
def _probe(y: int, x: int, reach: Array, number: int, image: Array) -> tuple[np.uintp, np.uintp]:
    across, down = _half(reach[0] * _PROBES[number, 0]), _half(reach[1] * _PROBES[number, 1])
    return within(image, y + down, x + across)


@inline
def nearest_and_farthest(y: int, x: int, reach: Array, anchor: Array) -> tuple[float, float]:
    """Of the surfaces close by, in metres. The first is infinite if there is none."""
    nearest, farthest = INF, 0.0
    for number in range(len(_PROBES)):
        surface = anchor[_probe(y, x, reach, number, anchor)]
        nearest, farthest = lower(nearest, surface), higher(farthest, surface)
    return nearest, farthest


@inline
def on_a_surface(y: int, x: int, reach: Array, answer: float, surfaces: Surfaces) -> float:
    """The network's answer, put on the surface close by that it matches best, or NaN."""
    anchor, source, slacks, noises = surfaces
    least_miss, matched = _TOLERANCE, NAN
    for number in range(len(_PROBES)):
        place = _probe(y, x, reach, number, anchor)
        surface = anchor[place]
        if abs(answer - surface) < _WIDEST_MATCH * surface:
            seen = np.uintp(source[place])
            slack = (lower(slacks[seen], _MOST_SLACK) + noises[seen]) * surface
            on_surface = clamp(answer, surface - slack, surface + slack)
            miss = abs(answer - on_surface) / surface
            if miss == 0.0:
                return answer
            if miss < least_miss:
                least_miss, matched = miss, on_surface
    return matched


@inline
def has_contrast(y: int, x: int, reach: Array, color: Array) -> bool:
    """Whether the colour changes along the pixel's row or column, so that it shows an outline."""
    j, i = np.uintp(y), np.uintp(x)
    for distance in range(max(reach[0], reach[1]), 0, -1):  # it differs most where it is farthest
        for side in range(4):
            axis, step = side >> 1, distance if side & 1 else -distance
            if distance <= reach[axis]:
                row, column = within(color, y + axis * step, x + (1 - axis) * step)
                for channel in range(3):
                    change = np.int32(color[row, column, channel]) - np.int32(color[j, i, channel])
                    if abs(change) >= _LEAST_CONTRAST:
                        return True
    return False


@inline
def is_central(y: int, x: int, reach: Array, kind: int, source: Array) -> bool:
    """Whether the pixel is in the middle half of its sensor pixel, across a thin thing."""
    for axis in range(2):
        quarter = int(reach[axis] / (4.0 * REACH))
        dy, dx = axis * quarter, (1 - axis) * quarter
        ends = source[within(source, y - dy, x - dx)], source[within(source, y + dy, x + dx)]
        if kind & (THIN_IN_ROW << axis) and ends[0] == source[y, x] == ends[1]:
            return True
    return False


@inline
def is_shown(
    y: int, x: int, reach: Array, kind: int, slack: float, network: Network, anchor: Array
) -> bool:
    """Whether the network has a pixel's thin thing somewhere straight across it.

    So it may narrow or shift the thing, but not break it. A line is too thin even to be shifted.
    """
    answers, confidences, silhouettes, least_confidence = network
    own = anchor[y, x]
    tolerance = (JUMP + slack) * own
    is_denied = abs(answers[y, x] - own) > tolerance
    for axis in range(2):
        for step in range(-reach[axis], reach[axis] + 1):
            place = within(anchor, y + axis * step, x + (1 - axis) * step)
            if kind & (THIN_IN_ROW << axis) and abs(answers[place] - own) <= tolerance:
                is_sure = confidences[place] >= least_confidence
                is_sure &= not silhouettes[place] & TRIMMED
                is_on_reading = abs(anchor[place] - own) < _SAME_READING * own
                if kind & SOLID:
                    # A part that the network only doubts stands before one that it denies.
                    counts = is_sure or (is_denied and is_on_reading)
                else:
                    counts = is_sure and is_on_reading
                if counts:
                    return True
    return False
