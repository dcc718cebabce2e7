"""Average each reading with the earlier ones of the same point, for as long as they agree with it.

A reading that disagrees is taken as it is, so a new thing shows at once. A hole stays a hole.
"""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Readings
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.runtime.bands import in_bands
from spfnet_ros.runtime.jit import Floats, Floats3, inline, kernel
from spfnet_ros.runtime.scalars import INF, as_float, at, clamp, higher, lower
from spfnet_ros.sensor.motion import Motion
from spfnet_ros.sensor.noise import NOISE_STEP, typical_noise
from spfnet_ros.sensor.warping import carried_back, lens_table

_MOST_FRAMES = 6.0  # that the history counts for, against one new reading
# A change within the noise of single readings shows in the mean over a window. The history fades
# between these two means, in deviations of one reading. Noise alone gives a fifth.
_WINDOW, _DOUBTED, _GIVEN_UP = (5, 5), 0.6, 1.0
# The camera's motion is never quite right, and the history would sum up its errors. So it follows
# most of the mean gap over a wide window, in which little noise is left.
_WIDE_WINDOW, _FOLLOWED = (15, 15), 0.8
_OUTLINE = 1.06  # ratio between neighbours. Across more, a value cannot be interpolated.
_ROUNDING = 1e-6  # of float32. A frame that is repeated must give the same result.
_LEAST_CHANGE = 0.03  # share of depth
_SLIGHT_SHIFT = 0.6  # sensor pixels by which an outline may seem to move while nothing changes


class Steadied(NamedTuple):
    depth: Readings
    expected: Array  # 1/m: what the history had foretold, or 0
    frames: Array  # how many readings each value stands for

    def changes(self) -> Array:
        """HxW uint8: where something has come, gone or moved by itself."""
        step = cv2.morphologyEx(self.expected, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        leeway = _LEAST_CHANGE * self.expected + _SLIGHT_SHIFT * step
        gap = np.abs(1 / self.depth - self.expected)
        has_changed = np.asarray((gap > leeway) & (self.expected > 0)).view(np.uint8)
        # One pixel alone is an outlier.
        return np.asarray(
            has_changed & (cv2.boxFilter(has_changed, -1, (3, 3), normalize=False) > 1)
        )


class History:
    """At the sensor's size."""

    def __init__(self, camera: Camera, first: Readings) -> None:
        self._camera = camera
        has_reading = np.isfinite(first)
        self._nearness = np.where(has_reading, 1 / first, np.float32(0))  # 1/m; linear on a plane
        self._frames = has_reading.astype(np.float32)  # how many readings each value stands for

    def steady(self, readings: Readings, motion: Motion) -> Steadied:
        """Add the next frame."""
        shape, noise = readings.shape, typical_noise(readings)
        expected, frames = self._nearness, self._frames
        if not motion.is_still:
            expected, frames = np.empty((2, *shape), np.float32)
            move = lens_table(self._camera), motion.to_earlier.astype(np.float32)
            in_bands(
                _carry, *shape, readings, *move, self._nearness, self._frames, expected, frames
            )

        misses, nearness, depth = np.empty((3, *shape), np.float32)
        in_bands(_compare, *shape, readings, noise, expected, frames, misses)
        drifts = cv2.blur(misses, _WINDOW), cv2.blur(misses, _WIDE_WINDOW)
        in_bands(_blend, *shape, readings, noise, *drifts, expected, frames, nearness, depth)
        self._nearness, self._frames = nearness, frames
        return Steadied(depth, expected, frames)


@inline
def _between_pixels(nearness: Array, frames: Array, u: float, v: float) -> tuple[float, float]:
    """Both planes at column u and row v. Holes are left out."""
    x, y = int(u), int(v)
    u, v = u - as_float(x), v - as_float(y)
    total = count = share = nearest = 0.0
    farthest = INF
    for dy in range(2):
        for dx in range(2):
            old = at(nearness, y + dy, x + dx)
            weight = (u if dx else 1.0 - u) * (v if dy else 1.0 - v)
            total += weight * old
            count += weight * at(frames, y + dy, x + dx)
            share += weight if old > 0.0 else 0.0
            nearest, farthest = higher(nearest, old), lower(farthest, old if old > 0.0 else INF)
    if share < 0.5:
        return 0.0, 0.0
    return total / share, count if nearest < _OUTLINE * farthest else 0.0


@kernel
def _carry(
    first: int,
    end: int,
    readings: Floats,
    lens: Floats3,
    motion: Floats,
    old_nearness: Floats,
    old_frames: Floats,
    nearness: Floats,
    frames: Floats,
) -> None:
    """Bring the history into this frame's view, from the four pixels round each point's place."""
    height, width = readings.shape
    columns, rows = np.empty(width, np.float32), np.empty(width, np.float32)
    gains = np.empty(width, np.float32)
    for row in range(first, end):
        for column in range(width):  # a loop that gathers is not vectorised, so this stands apart
            reading = at(readings, row, column)
            u, v, _, _, z = carried_back(lens, row, column, reading, motion)
            columns[column], rows[column], gains[column] = u, v, z / reading
        for column in range(width):
            u, v, mean, count = columns[column], rows[column], 0.0, 0.0
            if 0.0 <= u < as_float(width - 1) and 0.0 <= v < as_float(height - 1):  # and no hole
                mean, count = _between_pixels(old_nearness, old_frames, u, v)
                mean *= gains[column]
            nearness[row, column], frames[row, column] = mean, count


@kernel
def _compare(
    first: int,
    end: int,
    readings: Floats,
    noise: Floats,
    nearness: Floats,
    frames: Floats,
    misses: Floats,
) -> None:
    """Forget the history where a reading disagrees. Elsewhere, `misses` gets their gap in noise."""
    for y in range(first, end):
        row = np.uintp(y)
        for x in range(readings.shape[1]):
            reading, count = at(readings, y, x), at(frames, y, x)
            gap = reading * at(nearness, y, x) - 1.0
            deviation = at(noise, y, x) * np.sqrt(1.0 + 1.0 / higher(count, 1.0))
            excess = abs(gap) - NOISE_STEP * deviation  # NaN in a hole
            disagrees = (excess >= 0.0) & (count > 0.0)
            misses[row, x] = gap / deviation if (excess < 0.0) & (count > 0.0) else 0.0
            frames[row, x] = 0.0 if disagrees else count


@kernel
def _blend(
    first: int,
    end: int,
    readings: Floats,
    noise: Floats,
    drift: Floats,
    wide_drift: Floats,
    expected: Floats,
    frames: Floats,
    nearness: Floats,
    depth: Floats,
) -> None:
    """A hole uses up one frame of its history, and shows none of it."""
    for y in range(first, end):
        row = np.uintp(y)
        for x in range(readings.shape[1]):
            reading, old = at(readings, y, x), at(expected, y, x)
            trust = clamp((_GIVEN_UP - abs(at(drift, y, x))) / (_GIVEN_UP - _DOUBTED), 0.0, 1.0)
            count = at(frames, y, x) * trust
            has_reading = (reading > 0.0) & (reading < INF)
            # As a factor, so that a reading with no history comes out exactly as it was.
            gap = reading * old - 1.0 - _FOLLOWED * at(wide_drift, y, x) * at(noise, y, x)
            gap = gap if abs(gap) > _ROUNDING else 0.0
            mean = reading / (1.0 + gap * count / (count + 1.0))
            count = lower(count + 1.0, _MOST_FRAMES) if has_reading else higher(count - 1.0, 0.0)
            depth[row, x] = mean if has_reading else reading
            nearness[row, x] = 1.0 / mean if has_reading else (old if count > 0.0 else 0.0)
            frames[row, x] = count
