"""The costmap's answer: what the sensor saw, with no colour and no network.

A costmap must not lose a reading, and does not mind a fat one. So a reading is left out only if it
may be wild, or is a mixed pixel right behind a reading that marks the same thing.
"""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Readings, size_of
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.runtime.jit import Floats1, inline, kernel
from spfnet_ros.runtime.scalars import INF, NAN, is_known, known_or
from spfnet_ros.runtime.windows import window_min
from spfnet_ros.sensor.borders import inside, moved, pixels_where
from spfnet_ros.sensor.costmap_clouds import free_space_points, obstacle_points
from spfnet_ros.sensor.limits import limits_for
from spfnet_ros.sensor.speckles import finite_readings, without_speckles
from spfnet_ros.sensor.witness import Witness
from spfnet_ros.settings import Settings

_TOO_NEAR = 1e-3  # metres
_SAME_PLACE = 0.075  # metres. A mixed pixel this close to its thing may be the top of a kerb.
# Shares of depth.
_STEP = 0.02
_NOISE = 0.04  # a reading this close to the mean of two neighbours lies on their surface


class CostmapClouds(NamedTuple):
    """Nx3 float32 metres, in the depth camera's optical frame."""

    obstacles: Array
    free_space: Array


def costmap_clouds(
    readings: Readings, camera: Camera, settings: Settings, witness: Witness | None = None
) -> CostmapClouds:
    """`camera` is the depth camera, with its lens. Without a `witness`, the frame stands alone."""
    camera.check_fit("depth", size_of(readings))
    too_near, too_far = readings < settings.min_range, readings > settings.max_range
    limits, read = limits_for(camera, settings.max_hole), finite_readings(readings)
    inside(read)[too_near] = _TOO_NEAR  # so that all such readings are alike
    if limits.trusts_lone_readings:
        marks = without_speckles(read, keeps_near_ones=True)
    else:
        marks = (witness or Witness()).believed(read)
    if not limits.trusts_mixed_readings:
        marks = without_mixed_pixels(marks)
    # A reading that is left out may still be a thin thing, so the rays beside it end there too.
    left_out = np.where(np.isnan(marks), np.fmin(read, np.float32(INF)), np.float32(INF))
    marks = marks if limits.trusts_mixed_readings else _smoothed(marks)
    marks, ray_ends = inside(marks), inside(np.minimum(marks, window_min(left_out, (1, 1))))
    marks[too_far] = NAN  # the two clouds mark the other pixels out of range for themselves
    return CostmapClouds(
        obstacle_points(marks, too_near & np.isfinite(marks), camera, settings.min_range),
        free_space_points(ray_ends, too_near, too_far, camera, settings.max_range),
    )


def load_costmap_kernels() -> None:
    """They would otherwise delay the first frame."""
    costmap_clouds(np.ones((1, 1), np.float32), Camera(1, 1, 100, 100, 0, 0), Settings())


def without_mixed_pixels(depth: Array) -> Array:
    """Both planes are bordered."""
    kept = depth.copy()
    _remove_mixed_pixels(depth.ravel(), depth.shape[1], kept.ravel())
    return kept


def _smoothed(depth: Array) -> Array:
    """The nearest reading of each block is marked, and noise would lift that off the floor."""
    smooth = depth.copy()
    _average_along_surfaces(depth.ravel(), depth.shape[1], smooth.ravel())
    return smooth


@inline
def _next_reading(depth: Array, pixel: int, along: int) -> int:
    """The next pixel in a direction, across up to two dropouts."""
    for steps in range(1, 3):
        if is_known(depth[pixel + steps * along]):
            return pixel + steps * along
    return pixel + 3 * along


@kernel
def _remove_mixed_pixels(depth: Floats1, stride: int, kept: Floats1) -> None:
    """A mixed pixel lies behind where the near surface would go on, and before the next reading.

    A floor goes on however steep it looks, and a kerb stands in front of where the floor would be.
    """
    directions = np.array([1, -1, stride, -stride, stride + 1, -stride - 1, stride - 1, 1 - stride])
    is_between = np.zeros(len(depth), np.uint8)  # with a bit for each direction in which it is
    flags, owns = moved(is_between, stride, 0), moved(depth, stride, 0)
    for bit, along in enumerate(directions):
        ahead, behind = moved(depth, stride, along), moved(depth, stride, -along)
        for n in range(len(owns)):
            # A reading that does not touch the near surface cannot be a mixture of it.
            is_behind = behind[n] + _SAME_PLACE < owns[n]
            flags[n] |= np.uint8((is_behind & ~(ahead[n] < owns[n] * (1.0 + _STEP))) << bit)

    for pixel in pixels_where(is_between):
        own = depth[pixel]
        for bit, along in enumerate(directions):
            if not is_between[pixel] >> bit & 1:
                continue
            far, near = _next_reading(depth, pixel, along), pixel - along
            if not own < depth[far] / (1.0 + _STEP):
                continue
            before = _next_reading(depth, near, -along)
            # In inverse depth, in which a plane is linear.
            slope = (1.0 / depth[near] - 1.0 / depth[before]) / abs((near - before) // along)
            slope = min(known_or(slope, 0.0), 0.0)
            going_on = 1.0 / depth[near] + slope * abs((pixel - near) // along)
            if going_on * own < 1.0 + _STEP:
                continue
            kept[pixel] = NAN
            # A soft lens mixes a second pixel, which is then well before the one after it.
            after = _next_reading(depth, far, along)
            beyond = _next_reading(depth, after, along)
            rise, next_rise = depth[after] / depth[far] - 1.0, depth[beyond] / depth[after] - 1.0
            if far == pixel + along and rise > _STEP + 2.0 * abs(known_or(next_rise, 0.0)):
                kept[far] = NAN


@kernel
def _average_along_surfaces(depth: Floats1, stride: int, smooth: Floats1) -> None:
    """Opposite neighbours count in pairs, so that no slope and no rim is bent."""
    own, out = moved(depth, stride, 0), moved(smooth, stride, 0)
    total, count = own.copy(), np.ones_like(own)
    for along in (1, stride - 1, stride, stride + 1):
        before, after = moved(depth, stride, -along), moved(depth, stride, along)
        for n in range(len(own)):
            mean = 2.0 * before[n] * after[n] / (before[n] + after[n])
            weight = 2.0 if abs(mean - own[n]) < _NOISE * own[n] else 0.0
            total[n] += weight * mean if weight else 0.0
            count[n] += weight
    for n in range(len(own)):
        out[n] = total[n] / count[n]
