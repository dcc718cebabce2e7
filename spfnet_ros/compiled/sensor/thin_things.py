"""Equals `stages.filter.ridges` and `stages.filter.lines`.

`level` is log depth. `background` is the same with +inf in large holes and outside the image, and
-inf in small ones.
"""

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import Bytes, Floats, inline, kernel
from spfnet_ros.compiled.scalars import NAN, at, higher, is_known, known_or, lower
from spfnet_ros.compiled.sensor.borders import columns_of, extremes_near, ring_min, rows_of
from spfnet_ros.stages.filter.lines import LIKE_READINGS
from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.ridges import CREST_LIMIT, CREST_SHARE, SECOND_PIXEL
from spfnet_ros.stages.filter.surfaces import SOLID


@inline
def _is_wide(height: float, rise_before: float, rise_after: float) -> bool:
    is_flanked = lower(rise_before, rise_after) > JUMP
    return is_flanked or higher(rise_before, rise_after) > SECOND_PIXEL * height


@inline
def is_crest(level: Array, background: Array, y: int, x: int, height: float) -> bool:
    """For a pixel that rises by `height` over what lies round it."""
    own = at(level, y, x)
    base = own + height
    return (
        own - extremes_near(level, y, x, 1)[0] < lower(CREST_SHARE * height, CREST_LIMIT)
        and _is_wide(height, base - at(background, y, x - 1), base - at(background, y, x + 1))
        and _is_wide(height, base - at(background, y - 1, x), base - at(background, y + 1, x))
    )


@inline
def _falls_away(
    level: Array, background: Array, y: int, x: int, dx: int, dy: int, margin: float
) -> bool:
    own = at(level, y, x)
    behind = higher(at(background, y + dy, x + dx), at(background, y + 2 * dy, x + 2 * dx))
    later = known_or(at(level, y + 2 * dy, x + 2 * dx), at(level, y + 3 * dy, x + 3 * dx))
    is_blocked = known_or(at(level, y + dy, x + dx), later) < own - JUMP
    return (behind > own + margin) & ~is_blocked


@kernel
def find_peaks(level: Floats, background: Floats, margin: Floats, peaks: Floats) -> None:
    """Give `peaks` the level of each reading that is nearer than both its sides, else NaN."""
    for y in rows_of(level):
        for x in columns_of(level):
            least = at(margin, y, x)
            left = _falls_away(level, background, y, x, -1, 0, least)
            right = _falls_away(level, background, y, x, 1, 0, least)
            above = _falls_away(level, background, y, x, 0, -1, least)
            below = _falls_away(level, background, y, x, 0, 1, least)
            own = at(level, y, x)
            peaks[y, x] = own if (left & right) | (above & below) else NAN


@kernel
def drop_jutting_peaks(level: Floats, kind: Bytes, peaks: Floats) -> None:
    for y in rows_of(peaks):
        for x in columns_of(peaks):
            own = at(peaks, y, x)
            if not is_known(own):
                continue
            for row in range(y - 1, y + 2):
                for column in range(x - 1, x + 2):
                    if at(kind, row, column) & SOLID and at(level, row, column) < own - JUMP:
                        peaks[y, x] = NAN


@inline
def goes_on(peaks: Array, y: int, x: int) -> bool:
    """Whether a peak has another beside it, or one like it in the pixel after."""
    count = 0
    for row in range(y - 1, y + 2):
        for column in range(x - 1, x + 2):
            count += is_known(at(peaks, row, column))
    return count > 1 or abs(ring_min(peaks, y, x) - at(peaks, y, x)) < LIKE_READINGS
