"""Average each reading with the earlier ones of the same point, for as long as they agree with it.

A reading that disagrees is taken as it is, so a new thing shows at once. A hole stays a hole.
"""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Readings
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.runtime.bands import in_bands, together
from spfnet_ros.runtime.jit import Floats, Floats3, inline, kernel
from spfnet_ros.runtime.scalars import INF, as_float, at, clamp, higher, lower
from spfnet_ros.runtime.windows import box_blur
from spfnet_ros.sensor.motion import Motion
from spfnet_ros.sensor.noise import NOISE_STEP, typical_noise
from spfnet_ros.sensor.warping import carried_back, lens_table

_MOST_FRAMES = 6.0  # that the history counts for, against one new reading
# Slow motion hides in the noise of single readings, and an error of the camera's motion does too.
# So the history follows most of the mean gap over a wide window, in which little noise is left.
_WIDE_WINDOW, _FOLLOWED = (15, 15), 0.85
_OWN_SURFACE = 0.02  # share of depth by which a thing must stand out to be followed by itself
# A thin thing that moves leaves a gap of one sign along itself, frame after frame. The history
# fades between two sizes of that sum, in deviations of the same sum of noise.
_RUN, _FADING, _DOUBTED, _GIVEN_UP = 7, 0.7, 2.4, 3.6  # pixels; for each frame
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
        self._drift = np.zeros_like(self._frames)  # a fading sum of each pixel's misses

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

        moments, drift = np.empty((4, *shape), np.float32), self._drift
        in_bands(_compare, *shape, readings, noise, expected, frames, moments, drift)
        runs = together(
            *(partial(box_blur, drift, window) for window in ((_RUN, 1), (1, _RUN))),
            *(partial(cv2.blur, plane, _WIDE_WINDOW, plane) for plane in moments),  # in place
        )[:2]
        nearness, depth = np.empty((2, *shape), np.float32)
        in_bands(_blend, *shape, readings, noise, *runs, moments, expected, frames, nearness, depth)
        self._nearness, self._frames = nearness, frames
        return Steadied(depth, expected, frames)


@inline
def _between_pixels(corners: Array, column: int, u: float, v: float) -> tuple[float, float]:
    """Nearness and frames at column u and row v, from the four pixels there that are no holes."""
    u, v = u - np.floor(u), v - np.floor(v)
    total = count = share = nearest = 0.0
    farthest = INF
    for corner in range(4):
        old = at(corners, corner, column)
        weight = (u if corner % 2 else 1.0 - u) * (v if corner // 2 else 1.0 - v)
        total += weight * old
        count += weight * at(corners, 4 + corner, column)
        share += weight if old > 0.0 else 0.0
        nearest, farthest = higher(nearest, old), lower(farthest, old if old > 0.0 else INF)
    is_smooth = (share >= 0.5) & (nearest < _OUTLINE * farthest)
    return total / share if share >= 0.5 else 0.0, count if is_smooth else 0.0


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
    width = readings.shape[1]
    right, bottom = as_float(width - 1), as_float(len(readings) - 1)
    columns, rows = np.empty(width, np.float32), np.empty(width, np.float32)
    gains = np.empty(width, np.float32)
    corners = np.zeros((8, width), np.float32)  # four of nearness, and then four of frames
    for row in range(first, end):
        for column in range(width):
            reading = at(readings, row, column)
            u, v, _, _, z = carried_back(lens, row, column, reading, motion)
            is_seen = (u >= 0.0) & (u < right) & (v >= 0.0) & (v < bottom)
            columns[column], rows[column] = u if is_seen else -1.0, v if is_seen else 0.0
            gains[column] = z / reading
        for column in range(width):  # a loop that gathers is not vectorised, so it does no more
            x, y = int(columns[column]), int(rows[column])
            if x < 0:  # a hole, or a point that was out of view
                continue
            for corner in range(4):
                corners[corner, column] = at(old_nearness, y + corner // 2, x + corner % 2)
                corners[4 + corner, column] = at(old_frames, y + corner // 2, x + corner % 2)
        for column in range(width):
            mean, count = _between_pixels(corners, column, columns[column], rows[column])
            is_seen = columns[column] >= 0.0
            nearness[np.uintp(row), column] = mean * gains[column] if is_seen else 0.0
            frames[np.uintp(row), column] = count if is_seen else 0.0


@kernel
def _compare(
    first: int,
    end: int,
    readings: Floats,
    noise: Floats,
    nearness: Floats,
    frames: Floats,
    moments: Floats3,
    drift: Floats,
) -> None:
    """Forget the history where a reading disagrees. Elsewhere their gap, in noise, is a miss.

    `moments` gets the miss, the expected nearness, their product, and the nearness squared.
    """
    for y in range(first, end):
        row = np.uintp(y)
        for x in range(readings.shape[1]):
            reading, old, count = at(readings, y, x), at(nearness, y, x), at(frames, y, x)
            gap = reading * old - 1.0
            deviation = at(noise, y, x) * np.sqrt(1.0 + 1.0 / higher(count, 1.0))
            excess = abs(gap) - NOISE_STEP * deviation  # NaN in a hole
            disagrees = (excess >= 0.0) & (count > 0.0)
            miss = gap / deviation if (excess < 0.0) & (count > 0.0) else 0.0
            moments[0, row, x], moments[1, row, x] = miss, old
            moments[2, row, x], moments[3, row, x] = miss * old, old * old
            drift[row, x] = _FADING * at(drift, y, x) + miss
            frames[row, x] = 0.0 if disagrees else count


@inline
def _usual_miss(moments: Array, y: int, x: int, nearness: float) -> float:
    """Of the pixels round about that are as near: a guided filter (He et al., ECCV 2010)."""
    row = np.uintp(y)
    miss, level = moments[0, row, x], moments[1, row, x]
    variance = abs(moments[3, row, x] - level * level) + (_OWN_SURFACE * level) ** 2 + _ROUNDING**2
    return miss + (moments[2, row, x] - miss * level) / variance * (nearness - level)  # type: ignore[no-any-return]


@kernel
def _blend(
    first: int,
    end: int,
    readings: Floats,
    noise: Floats,
    drift_across: Floats,
    drift_down: Floats,
    moments: Floats3,
    expected: Floats,
    frames: Floats,
    nearness: Floats,
    depth: Floats,
) -> None:
    """A hole uses up one frame of its history, and shows none of it."""
    in_deviations = np.sqrt(as_float(_RUN) * (1.0 - _FADING * _FADING))
    for y in range(first, end):
        row = np.uintp(y)
        for x in range(readings.shape[1]):
            reading, old = at(readings, y, x), at(expected, y, x)
            drift = higher(abs(at(drift_across, y, x)), abs(at(drift_down, y, x))) * in_deviations
            trust = clamp((_GIVEN_UP - drift) / (_GIVEN_UP - _DOUBTED), 0.0, 1.0)
            count = at(frames, y, x) * trust
            has_reading = (reading > 0.0) & (reading < INF)
            # As a factor, so that a reading with no history comes out exactly as it was.
            gap = (
                reading * old - 1.0 - _FOLLOWED * _usual_miss(moments, y, x, old) * at(noise, y, x)
            )
            gap = gap if abs(gap) > _ROUNDING else 0.0
            mean = reading / (1.0 + gap * count / (count + 1.0))
            count = lower(count + 1.0, _MOST_FRAMES) if has_reading else higher(count - 1.0, 0.0)
            depth[row, x] = mean if has_reading else reading
            nearness[row, x] = 1.0 / mean if has_reading else (old if count > 0.0 else 0.0)
            frames[row, x] = count
