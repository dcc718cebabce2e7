"""Find near things that are only a few sensor pixels wide: wires, poles, table edges and fences.

They show no surface, so they are found by their contrast with what lies on both sides.
"""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.jit import Bytes1, Floats1, inline, kernel
from spfnet_ros.runtime.scalars import is_known
from spfnet_ros.runtime.windows import window_max
from spfnet_ros.sensor.borders import pixels_where
from spfnet_ros.sensor.noise import NOISE_STEP
from spfnet_ros.sensor.speckles import LIKE_READINGS
from spfnet_ros.sensor.surfaces import (
    FILLABLE,
    JUMP,
    MIXED,
    NARROW,
    SOLID,
    THIN_IN_COLUMN,
    THIN_IN_ROW,
)

REACH = 3  # sensor pixels from a thing's middle to its background
_NO_SIDE = 99


def mark_thin_things(depth: Array, noise: Array, trusts_lone_readings: bool, kind: Array) -> None:
    """Add THIN to the bordered plane `kind`, along the middle of each thin thing."""
    behind = np.fmin(depth, np.float32(np.inf))  # a large hole may be open space
    behind[kind & FILLABLE > 0] = 0
    farthest = window_max(behind, (REACH, REACH))
    planes = depth.ravel(), noise.ravel(), farthest.ravel(), kind.ravel()
    _mark_thin_things(*planes, depth.shape[1], trusts_lone_readings)


@inline
def least_step(noise: float) -> float:
    """The factor by which a thing stands out from its background, at the least."""
    return 1.0 + JUMP + NOISE_STEP * noise


@inline
def _distance_to_side(depth: Array, kind: Array, pixel: int, along: int, margin: float) -> int:
    """Count the like readings from a pixel up to the background or a large hole, itself included.

    There is no such side if something nearer comes first.
    """
    own, count, up_to_a_hole = depth[pixel], 1, _NO_SIDE
    for other in range(pixel + along, pixel + (REACH + 1) * along, along):
        if depth[other] * margin < own:
            return _NO_SIDE
        if depth[other] > own * margin:
            return min(count, up_to_a_hole)
        if is_known(depth[other]):
            count += 1
        elif not kind[other] & FILLABLE:
            up_to_a_hole = min(count, up_to_a_hole)
    return up_to_a_hole


@inline
def _thinness(depth: Array, kind: Array, pixel: int, stride: int, margin: float) -> int:
    bits = 0
    for along, bit in ((1, THIN_IN_ROW), (stride, THIN_IN_COLUMN)):
        before = _distance_to_side(depth, kind, pixel, -along, margin)
        if before == _NO_SIDE:
            continue
        after = _distance_to_side(depth, kind, pixel, along, margin)
        if abs(after - before) <= 1:
            bits |= bit | (0 if before == after > 1 else NARROW)
    return bits


@inline
def _juts_out(
    depth: Array, kind: Array, thinness: Array, pixel: int, stride: int, margin: float
) -> bool:
    """A mixed pixel on the ragged edge of a nearer, wide thing looks thin too."""
    for dy in range(-2, 3):
        for other in range(pixel + dy * stride - 2, pixel + dy * stride + 3):
            if kind[other] & SOLID and not thinness[other] and depth[other] * margin < depth[pixel]:
                return True
    return False


@inline
def _goes_on(depth: Array, thinness: Array, pixel: int, stride: int) -> bool:
    """A thing goes on in the next pixel, or as a like reading in the one after. Noise does not."""
    for dy in range(-2, 3):
        for dx in range(-2, 3):
            other = pixel + dy * stride + dx
            is_like = abs(depth[other] / depth[pixel] - 1.0) < LIKE_READINGS
            if other != pixel and thinness[other] and (is_like or max(abs(dx), abs(dy)) == 1):
                return True
    return False


@kernel
def _mark_thin_things(
    depth: Floats1, noise: Floats1, farthest: Floats1, kind: Bytes1, stride: int, trusts_lone: bool
) -> None:
    found, kept = np.empty_like(kind), np.zeros_like(kind)
    for pixel in range(len(depth)):  # the border is NaN, so none of it is found
        found[pixel] = farthest[pixel] > depth[pixel] * least_step(noise[pixel])
    candidates = pixels_where(found)
    for pixel in candidates:
        found[pixel] = _thinness(depth, kind, pixel, stride, least_step(noise[pixel]))
    for pixel in candidates:
        if found[pixel] and (
            trusts_lone
            or not _juts_out(depth, kind, found, pixel, stride, least_step(noise[pixel]))
        ):
            kept[pixel] = found[pixel]
    for pixel in candidates:
        if kept[pixel] and (trusts_lone or _goes_on(depth, kept, pixel, stride)):
            kind[pixel] = kind[pixel] & ~MIXED | kept[pixel]
