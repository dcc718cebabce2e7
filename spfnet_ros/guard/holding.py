"""The sensor knows how far. Hold the network's answer so close to it that print is no relief."""

import numpy as np

from spfnet_ros.arrays import Array, Depth, Scale
from spfnet_ros.runtime.bands import in_strips, with_overlap
from spfnet_ros.runtime.jit import Bytes, Floats, Floats1, Ints, kernel
from spfnet_ros.runtime.scalars import clamp, higher, lower
from spfnet_ros.runtime.windows import box_blur
from spfnet_ros.sensor.surfaces import JUMP
from spfnet_ros.sensor.survey import Survey

_LEAST_RELIEF, _DEVIATIONS = 0.001, 1.5  # off a smooth surface: that share, and as much noise
_SMOOTHING = 2  # sensor pixels
_STEEP = 0.01  # share of depth for each sensor pixel


def hold_to_readings(
    answers: Depth, anchor: Depth, sensor: Survey, source: Array, scale: Scale
) -> tuple[Depth, Array]:
    """Return the depth, and a uint8 mask of where the answer agrees with the pixel's `anchor`.

    Where it does not, the depth is the sensor's own.
    """
    depth, agrees = np.empty_like(anchor), np.empty(anchor.shape, np.uint8)
    window = _SMOOTHING * scale[0], _SMOOTHING * scale[1]
    at_sensor = sensor.slack.ravel(), sensor.noise.ravel(), max(*scale, 1)

    def hold(first: int, end: int) -> None:
        wide, own = with_overlap(first, end, int(window[1]) // 2 + 2)
        smooth = 1 / box_blur(1 / anchor[wide], window)  # planes are linear in inverse depth
        planes = (plane[first:end] for plane in (answers, anchor, source, depth, agrees))
        _hold(smooth, own.start, *at_sensor, *planes)

    in_strips(hold, *anchor.shape)
    return depth, agrees


@kernel
def _hold(
    smooth: Floats,
    top: int,
    slacks: Floats1,
    noises: Floats1,
    scale: float,
    answers: Floats,
    anchor: Floats,
    source: Ints,
    depth: Floats,
    agrees: Bytes,
) -> None:
    """`smooth` interpolates `anchor`, and has `top` more rows above it."""
    width, last = anchor.shape[1], np.uint32(len(slacks) - 1)
    rows = np.zeros((3, width), np.float32)
    slack, noise, rise = rows[0], rows[1], rows[2]
    for y in range(len(anchor)):
        for x in range(width):  # a loop that gathers is not vectorised, so it does nothing else
            seen = min(np.uint32(source[y, x]), last)
            slack[x], noise[x] = slacks[seen], noises[seen]
        levels, above = smooth[top + y], smooth[max(top + y - 1, 0)]
        for x in range(width - 1):
            rise[x] = abs(above[x] - levels[x]) + abs(levels[x + 1] - levels[x])
        for x in range(width):
            agrees[y, x] = abs(answers[y, x] - anchor[y, x]) <= (JUMP + slack[x]) * anchor[y, x]
        for x in range(width):
            own, level, limit = anchor[y, x], levels[x], slack[x] * anchor[y, x]
            answer = answers[y, x] if agrees[y, x] else own
            relief = lower(_LEAST_RELIEF + _DEVIATIONS * noise[x], slack[x]) * level
            # A map averages noise over its frames, but not what the network smooths away in each
            # of them. That tells most on a steep surface, so there the readings count up to half.
            steepness = rise[x] * scale / (_STEEP * level)
            share = 1.0 - 0.5 * lower(higher(0.0, steepness - 1.0), 1.0)
            on_smooth = level + share * clamp(answer - level, -relief, relief)
            is_smooth = abs(level - own) < limit
            depth[y, x] = on_smooth if is_smooth else own + clamp(answer - own, -limit, limit)
