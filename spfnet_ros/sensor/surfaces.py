"""Which readings lie on a surface, and which are mixed pixels between two.

All planes are bordered. A step is the difference of two neighbours' depths, as a share of them.
"""

import cv2
import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.runtime.jit import Bytes1, Floats1, inline, kernel
from spfnet_ros.runtime.scalars import higher, is_known, known_or, lower
from spfnet_ros.runtime.windows import window_max
from spfnet_ros.sensor.borders import BORDER, bordered, inside, moved, pixels_where
from spfnet_ros.sensor.noise import NOISE_STEP

JUMP = 0.03  # a larger step is an edge, unless it is noise or part of a steady slope

# The bits of a pixel's kind.
SOLID = 1  # two or more pixels wide both ways
INSIDE = 2  # joined to all four neighbours
MIXED = 4  # between two surfaces, or perhaps so. With THIN, only the network can vouch for it.
FILLABLE = 8  # in a small hole
THIN_IN_ROW, THIN_IN_COLUMN = 16, 32  # the middle of a narrow, near thing: see thin_things.py
THIN = THIN_IN_ROW | THIN_IN_COLUMN
NARROW = 64  # that thing is one pixel wide, or has two middle ones: half of each is enough
BY_RIM = 128  # not INSIDE, or beside a pixel that is not

_SLOPE_STEPS = 5  # this many like steps in a row are a slope; fewer are a ramp across an edge
_BRIDGED_SLOPE_STEPS = 8  # bridging a dropout makes up like steps, so it takes more
_LIKE_STEPS = 0.25  # share by which like steps may differ
_NOISE = 0.012  # steps below this say nothing


def find_surfaces(depth: Array, noise: Array) -> tuple[Array, Array]:
    """Return each pixel's kind, and its slope: the sum of its steps within its surface."""
    kind, slope = np.zeros(depth.shape, np.uint8), np.zeros_like(depth)
    # A surface does not end where the image does.
    inverse = cv2.copyMakeBorder(1 / inside(depth), *(BORDER,) * 4, cv2.BORDER_REPLICATE)
    _classify(inverse.ravel(), noise.ravel(), depth.shape[1], kind.ravel(), slope.ravel())
    kind |= window_max(~kind & INSIDE, (1, 1)) * np.uint8(BY_RIM // INSIDE)
    return bordered(inside(kind), 0), slope


@inline
def step(before: float, after: float) -> float:
    return 2.0 * (after - before) / (after + before)


@inline
def _jump(noise: float) -> float:
    return higher(JUMP, NOISE_STEP * noise)


@inline
def _read(inverse: Array, pixel: int, along: int, bridges: bool) -> float:
    """With `bridges`, a lone dropout reads as the mean of its two neighbours."""
    if bridges:
        return known_or(inverse[pixel], 0.5 * (inverse[pixel - along] + inverse[pixel + along]))
    return inverse[pixel]


@inline
def _like_steps(inverse: Array, start: int, along: int, most: int, bridges: bool) -> int:
    """Count how many steps follow the one from `start` that are each like the one before."""
    first = _read(inverse, start, along, bridges)
    second = _read(inverse, start + along, along, bridges)
    for count in range(most):
        third = _read(inverse, start + (count + 2) * along, along, bridges)
        rise, next_rise = second - first, third - second
        allowed = _LIKE_STEPS * higher(abs(rise), abs(next_rise)) + _NOISE * second
        if not (abs(rise - next_rise) < allowed and rise * next_rise > 0.0):
            return count
        first, second = second, third
    return most


@inline
def _is_on_a_slope(inverse: Array, pixel: int, along: int) -> bool:
    """A plane gives equal steps of inverse depth, however grazing the view of it."""
    for bridges, steps in ((False, _SLOPE_STEPS), (True, _BRIDGED_SLOPE_STEPS)):
        run = 1
        for start, direction in ((pixel, along), (pixel + along, -along)):
            run += _like_steps(inverse, start, direction, steps - run, bridges)
        if run == steps:
            return True
    return False


@inline
def _step_from(inverse: Array, pixel: int, along: int) -> float:
    return step(_read(inverse, pixel, along, True), _read(inverse, pixel + along, along, True))


@inline
def _judge_along(inverse: Array, pixel: int, along: int, jump: float) -> tuple[int, bool, float]:
    """Return to how many of its two neighbours a pixel is joined, if it is mixed, and its slope."""
    step_in, step_out = _step_from(inverse, pixel - along, along), _step_from(inverse, pixel, along)
    joins, slope, is_tail, is_middle = 0, 0.0, False, abs(step_in + step_out) > jump
    for direction, own in ((-along, step_in), (along, step_out)):
        is_joined = abs(own) < jump or _is_on_a_slope(inverse, pixel, direction)
        # The faint end of a ramp is a small step, which the surface beyond it lacks.
        steepens = abs(own) > _NOISE + 2.0 * abs(_step_from(inverse, pixel + direction, direction))
        is_tail |= steepens and is_joined
        is_middle &= steepens  # of a low edge, whose two halves are each too small to be a jump
        joins += is_joined
        slope = higher(slope, abs(own) if is_joined and not steepens else 0.0)
    trend = step_in * step_out
    # A ridge one pixel wide may be a real wire. Anything else that joins nothing is on a ramp.
    is_on_a_ramp = joins == 0 and not trend < 0.0
    return joins, is_on_a_ramp or (trend > 0.0 and (is_middle or (is_tail and joins < 2))), slope


@kernel
def _classify(inverse: Floats1, noise: Floats1, stride: int, kind: Bytes1, slope: Floats1) -> None:
    # For most pixels both steps are small. The others get a bit for each axis along which not.
    rough_axes = np.zeros_like(kind)
    owns, noises = moved(inverse, stride, 0), moved(noise, stride, 0)
    flags, slopes = moved(rough_axes, stride, 0), moved(slope, stride, 0)
    for along, bit in ((1, 1), (stride, 2)):
        before, after = moved(inverse, stride, -along), moved(inverse, stride, along)
        far_before, far_after = (
            moved(inverse, stride, -2 * along),
            moved(inverse, stride, 2 * along),
        )
        for n in range(len(owns)):
            own = owns[n]
            step_in = known_or(abs(before[n] - own), 0.5 * abs(far_before[n] - own)) / own
            step_out = known_or(abs(after[n] - own), 0.5 * abs(far_after[n] - own)) / own
            is_smooth = step_in + step_out < _jump(noises[n])
            slopes[n] += lower(step_in, step_out) if is_smooth else 0.0
            flags[n] |= np.uint8(bit * (is_known(own) & ~is_smooth))
    for pixel in range(len(kind)):
        kind[pixel] = SOLID | INSIDE if is_known(inverse[pixel]) else 0

    for pixel in pixels_where(rough_axes):
        fewest_joins, is_mixed, jump = 2, False, _jump(noise[pixel])
        for along, bit in ((1, 1), (stride, 2)):
            if rough_axes[pixel] & bit:
                joins, is_mixed_here, slope_here = _judge_along(inverse, pixel, along, jump)
                fewest_joins, is_mixed = min(fewest_joins, joins), is_mixed or is_mixed_here
                slope[pixel] += slope_here
        kind[pixel] = MIXED if is_mixed else (0, SOLID, SOLID | INSIDE)[fewest_joins]
