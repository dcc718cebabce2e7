"""How the camera moved between two depth images. It needs no colour, calibration or odometry.

Small, blurred images of inverse depth are aligned directly, from coarse to fine, as in range flow
(Jaimez and Gonzalez-Jimenez, ICRA 2015). A motion that changes no depth, such as sliding along a
bare wall, is not found. Nothing that uses the result is harmed by that.
"""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Readings, size_of
from spfnet_ros.geometry.cameras import Camera
from spfnet_ros.runtime.jit import Floats, Floats1, Floats3, kernel
from spfnet_ros.runtime.scalars import as_float
from spfnet_ros.sensor.warping import carried_back, lens_table

LONGEST_STEP = 0.25  # seconds between two frames, beyond which they are not compared

_UNSTAMPED_STEP = 1 / 30  # seconds
_FINEST_PIXELS, _SMALLEST_SIDE = 4800, 12  # of a level
_MOST_POINTS = 1500  # that are compared on a level
_MOST_ROUNDS, _CLOSE_ENOUGH = 6, 0.03  # on a level; its pixels
_NOISE = 0.003  # share of depth, on a level
_BLUR_ERROR = 0.15  # pixels by which a blurred outline errs
_DAMPING = np.diag([1 / 0.03**2] * 3 + [1 / 0.02**2] * 3)  # deviations of a step: radians, metres
_LEAST_GAIN = 0.9  # a motion that leaves more of the cost of standing still is only noise
_LEAST_FITTING = 0.4  # share of the points


class Motion(NamedTuple):
    to_earlier: Array  # 4x4: takes a point from the camera's frame now into its frame then
    is_found: bool = True  # false if the images do not fit: it is then the identity

    @property
    def is_still(self) -> bool:
        return self.is_found and np.array_equal(self.to_earlier, STILL.to_earlier)


STILL = Motion(np.eye(4))


class Step(NamedTuple):
    """From another frame to this one."""

    motion: Motion
    seconds: float  # negative if the other frame is the later one

    def velocity_of(self, points: Array) -> Array:
        """Nx3 metres a second in the camera's frame, of Nx3 points that stand still."""
        move = self.motion.to_earlier
        return np.asarray((points - points @ move[:3, :3].T - move[:3, 3]) / self.seconds)


class Odometer:
    """Follows one depth camera from each frame to the next."""

    def __init__(self, camera: Camera) -> None:
        self._camera, self._motion = camera, STILL
        self._last: tuple[Pyramid, float | None] | None = None

    def step(self, depth: Readings, stamp: float | None) -> Step | None:
        """None for a first frame, and after a gap in the stamps or a jump back."""
        now = Pyramid(depth, self._camera)
        last, self._last = self._last, (now, stamp)
        guess, self._motion = self._motion, STILL
        if last is None:
            return None
        earlier, then = last
        seconds = _UNSTAMPED_STEP if stamp is None or then is None else stamp - then
        if not 0 < seconds <= LONGEST_STEP:
            return None
        self._motion = find_motion(now, earlier, guess)
        return Step(self._motion, seconds)


class _Level(NamedTuple):
    nearness: Array  # HxW, 1/m, with NaN for unknown
    lens: Array


class Pyramid:
    """What is compared of one depth image. Its levels go from fine to coarse."""

    def __init__(self, depth: Readings, camera: Camera) -> None:
        camera.check_fit("depth", size_of(depth))
        block = max(1, round((depth.size / _FINEST_PIXELS) ** 0.5))
        sums = np.zeros((*(-(-side // block) for side in depth.shape), 2), np.float32)
        _sum_blocks(depth, block, sums)
        sums = cv2.GaussianBlur(sums, (5, 5), 1)
        self.levels: list[_Level] = []
        while min(sums.shape[:2]) >= _SMALLEST_SIDE:
            total, share = cv2.split(sums)
            lens = lens_table(camera, block << len(self.levels), (block - 1) / 2)
            self.levels.append(_Level(total / np.where(share > 0.5, share, np.nan), lens))
            sums = cv2.pyrDown(sums)


class _Comparison(NamedTuple):
    step: Array  # a rotation vector and a translation, toward a better fit
    cost: float  # the mean over the points that both images see
    fitting: float  # share of the points


def find_motion(now: Pyramid, earlier: Pyramid, guess: Motion = STILL) -> Motion:
    """A sensor with too few pixels to tell is taken to stand still."""
    if not now.levels:
        return STILL
    motion, pairs = guess.to_earlier, list(zip(now.levels, earlier.levels, strict=True))
    for level, other in reversed(pairs):
        height, width = level.nearness.shape
        focal_length = level.lens[2, height // 2, width // 2]
        for _ in range(_MOST_ROUNDS):
            last = _compare(level, other, motion)
            step = np.eye(4)
            step[:3, :3], step[:3, 3] = cv2.Rodrigues(last.step[:3])[0], last.step[3:]
            motion = step @ motion
            if np.abs(last.step).max() * focal_length < _CLOSE_ENOUGH:
                break
    standing = _compare(*pairs[0], STILL.to_earlier)
    if last.cost >= _LEAST_GAIN * standing.cost:
        return STILL._replace(is_found=standing.fitting >= _LEAST_FITTING)
    return Motion(motion) if last.fitting >= _LEAST_FITTING else STILL._replace(is_found=False)


def _compare(now: _Level, earlier: _Level, motion: Array) -> _Comparison:
    stride = int((now.nearness.size / _MOST_POINTS) ** 0.5) + 1
    rows, tallies = np.zeros((now.nearness.size // stride, 7), np.float32), np.zeros(3, np.float32)
    count = _linearise(*now, earlier.nearness, motion.astype(np.float32), stride, rows, tallies)
    # Not NumPy's product, for which BLAS would wake threads that then hold the cores.
    sums = cv2.mulTransposed(rows[: count + 1], True, dtype=cv2.CV_64F)
    step = -cv2.solve(sums[:6, :6] + _DAMPING, sums[:6, 6:], flags=cv2.DECOMP_CHOLESKY)[1]
    points, cost, fitting = tallies.tolist()
    return _Comparison(step.ravel(), cost / max(count, 1), fitting / max(points, 1))


@kernel
def _sum_blocks(depth: Floats, block: int, sums: Floats3) -> None:
    """The mean inverse depth of each block, with holes as 0, and the share that is no hole."""
    height, width = depth.shape
    share = 1.0 / as_float(block * block)
    for row in range(len(sums)):
        totals, counts = np.zeros(width, np.float32), np.zeros(width, np.float32)
        for y in range(row * block, min(row * block + block, height)):
            for x in range(width):
                is_reading = depth[y, x] > 0.0
                totals[x] += share / depth[y, x] if is_reading else 0.0
                counts[x] += share if is_reading else 0.0
        for column in range(sums.shape[1]):
            for x in range(column * block, min(column * block + block, width)):
                sums[row, column, 0] += totals[x]
                sums[row, column, 1] += counts[x]


@kernel
def _linearise(
    nearness: Floats,
    lens: Floats3,
    earlier: Floats,
    motion: Floats,
    stride: int,
    rows: Floats,
    tallies: Floats1,
) -> int:
    """Write one weighted equation for each point: six derivatives and the miss. Return how many.

    `tallies` gets the number of points, the sum of their costs, and the number that fit.
    """
    count, (height, width) = 0, earlier.shape
    for row in range(1, height - 1, stride):
        for column in range(1, width - 1, stride):
            if not nearness[row, column] > 0.0:
                continue
            tallies[0] += 1.0
            u, v, x, y, z = carried_back(lens, row, column, 1.0 / nearness[row, column], motion)
            if not (0.5 < u < as_float(width) - 1.5 and 0.5 < v < as_float(height) - 1.5):
                continue
            left, top = int(u), int(v)
            u, v = u - as_float(left), v - as_float(top)
            upper = earlier[top, left + 1] - earlier[top, left]
            lower = earlier[top + 1, left + 1] - earlier[top + 1, left]
            above = earlier[top, left] + u * upper
            by_row = earlier[top + 1, left] + u * lower - above
            by_column, seen = upper + v * (lower - upper), above + v * by_row
            if not seen > 0.0:
                continue

            # The miss is a share of depth. A thing that moves by itself misses widely, and then
            # counts for little: the weights are Cauchy's.
            miss = seen * z - 1.0
            variance = _NOISE**2 + (_BLUR_ERROR * z) ** 2 * (by_column**2 + by_row**2)
            surprise = miss * miss / variance
            weight = 1.0 / np.sqrt(variance * (1.0 + surprise))
            tallies[1] += surprise / (1.0 + surprise)
            tallies[2] += 1.0 if surprise < 4.0 else 0.0
            by_x = by_column * lens[2, row, column] + by_row * lens[4, row, column]
            by_y = by_column * lens[3, row, column] + by_row * lens[5, row, column]
            by_z = seen - by_x * x - by_y * y
            rows[count, 0] = weight * z * (y * by_z - by_y)
            rows[count, 1] = weight * z * (by_x - x * by_z)
            rows[count, 2] = weight * z * (x * by_y - y * by_x)
            rows[count, 3], rows[count, 4] = weight * by_x, weight * by_y
            rows[count, 5], rows[count, 6] = weight * by_z, weight * miss
            count += 1
    return count
