"""Tell which thin things may read as a blend with their background, which is a point in mid-air.

A lens spreads a thing over the pixels beside it, and the share of a pixel that a thing covers
changes along it. So a clean line reads alike all along, and has nothing but background beside it.
"""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.jit import Bytes1, Floats1, inline, kernel
from spfnet_ros.runtime.scalars import INF, higher, lower
from spfnet_ros.sensor.borders import pixels_where
from spfnet_ros.sensor.surfaces import JUMP, MIXED, THIN, THIN_IN_ROW
from spfnet_ros.sensor.thin_things import REACH, least_step

_SAME_THING = 0.5  # share of depth by which the readings of one thin thing may differ
# Their deviation is wavering if it exceeds this share of the step to the background, and the noise.
_WAVERING, _WAVERING_IN_NOISE = 0.03, 2.2
_OUTSHINES = 5.0  # so much nearer, a thing returns 25 times the light, and rules its pixels
_MOST_SUSPECTS = 0.4  # share of the thin readings round a pixel. Single ones are chance.


def mark_blends(depth: Array, noise: Array, kind: Array) -> None:
    """Add MIXED to the THIN pixels of the bordered plane `kind` that are not of a clean line."""
    _mark_blends(depth.ravel(), noise.ravel(), (kind & THIN).ravel(), depth.shape[1], kind.ravel())


@inline
def _background(depth: Array, thinness: int, pixel: int, stride: int) -> float:
    """The nearer of a thin thing's two sides. It is infinite if both are holes."""
    behind = 0.0
    for axis, along in enumerate((1, stride)):
        if thinness & THIN_IN_ROW << axis:
            nearer_side = INF
            for direction in (along, -along):
                side = 0.0
                for steps in range(1, REACH + 1):
                    side = higher(side, depth[pixel + steps * direction])
                nearer_side = lower(
                    nearer_side, side if side > depth[pixel] * (1.0 + JUMP) else INF
                )
            behind = higher(behind, nearer_side)  # along the thing, noise too looks like a side
    return behind


@inline
def _is_suspect(depth: Array, thinness: Array, pixel: int, stride: int, noise: float) -> bool:
    own, behind = depth[pixel], _background(depth, thinness[pixel], pixel, stride)
    if behind > own * _OUTSHINES:
        return False
    total = squares = count = 0.0
    for row in range(pixel - REACH * stride, pixel + REACH * stride + 1, stride):
        for other in range(row - REACH, row + REACH + 1):
            if thinness[np.uintp(other)]:
                gap = depth[other] / own - 1.0
                if abs(gap) < _SAME_THING:
                    total, squares, count = total + gap, squares + gap * gap, count + 1.0
    level, variance = own * (1.0 + total / count), squares / count - (total / count) ** 2
    if variance > higher(_WAVERING * np.log(behind / level), _WAVERING_IN_NOISE * noise) ** 2:
        return True
    nearest, farthest = level * least_step(noise), behind / least_step(noise)
    for row in range(pixel - 2 * stride, pixel + 2 * stride + 1, stride):
        for other in range(row - 2, row + 3):
            if nearest < depth[np.uintp(other)] < farthest:
                return True
    return False


@kernel
def _mark_blends(
    depth: Floats1, noise: Floats1, thinness: Bytes1, stride: int, kind: Bytes1
) -> None:
    is_suspect, pixels = np.zeros_like(kind), pixels_where(thinness)
    for pixel in pixels:
        is_suspect[pixel] = _is_suspect(depth, thinness, pixel, stride, noise[pixel])
    for pixel in pixels:
        suspects = count = 0
        for row in range(pixel - REACH * stride, pixel + REACH * stride + 1, stride):
            for other in range(row - REACH, row + REACH + 1):
                suspects += is_suspect[np.uintp(other)]
                count += thinness[np.uintp(other)] > 0
        kind[pixel] |= MIXED if suspects > _MOST_SUSPECTS * count else 0
