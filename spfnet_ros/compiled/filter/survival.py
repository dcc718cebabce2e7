"""Equals `stages.filter.survival.Survival`, for the few readings that are not in their place."""

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.filter.rules import AGREES, KEPT
from spfnet_ros.compiled.jit import Bytes, Floats, Pair, Places, inline, kernel
from spfnet_ros.compiled.scalars import INF, at, higher, lower, row_and_column
from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.surfaces import FIRM, OBSERVED, SOLID, THIN

# Further bits of a pixel's verdict.
DOUBTED = 16  # put back in the first round
RESTORED = 32  # put back in the second

Planes = tuple[Array, Array, Array]  # anchor, slack and kind
Box = tuple[int, int, int, int]  # the first row, the end row, the first column, the end column


@inline
def _box(image: Array, y: int, x: int, radius_x: int, radius_y: int) -> Box:
    bottom, right = min(y + radius_y + 1, image.shape[0]), min(x + radius_x + 1, image.shape[1])
    return max(y - radius_y, 0), bottom, max(x - radius_x, 0), right


@inline
def _has_point(
    log_depth: Array, verdict: Array, kept: int, box: Box, near: float, far: float
) -> bool:
    """Whether a kept pixel lies in the box, from `near` to `far`."""
    # A surface is wide, so a coarse look nearly always finds it.
    for stride in (max((box[3] - box[2]) // 3, 1), 1):
        for row in range(box[0], box[1], stride):
            for column in range(box[2], box[3], stride):
                if near <= at(log_depth, row, column) <= far and at(verdict, row, column) & kept:
                    return True
    return False


@inline
def _background(anchor: Array, kind: Array, box: Box) -> tuple[float, bool]:
    """The farthest anchor in the box, and whether it has a hole."""
    farthest, has_hole = -INF, False
    for row in range(box[0], box[1]):
        for column in range(box[2], box[3]):
            farthest = higher(farthest, at(anchor, row, column))
            has_hole |= (at(kind, row, column) & OBSERVED) == 0
    return farthest, has_hole


@inline
def _nearest_thin(anchor: Array, kind: Array, box: Box) -> float:
    nearest = INF
    for row in range(box[0], box[1]):
        for column in range(box[2], box[3]):
            if at(kind, row, column) & THIN:
                nearest = lower(nearest, at(anchor, row, column))
    return nearest


@inline
def _has_thin_point(
    surfaces: Planes,
    log_depth: Array,
    verdict: Array,
    kept: int,
    box: Box,
    search: Pair,
    far: float,
) -> bool:
    """As `_has_point`, but a nearer thing beside a thin one does not pass for it."""
    anchor, slack, kind = surfaces
    for y in range(box[0], box[1]):
        for x in range(box[2], box[3]):
            depth = at(log_depth, y, x)
            if depth <= far and at(verdict, y, x) & kept:
                nearest = _nearest_thin(anchor, kind, _box(verdict, y, x, search[0], search[1]))
                if depth > nearest - (at(slack, y, x) + JUMP):
                    return True
    return False


@inline
def _is_broken(
    surfaces: Planes, log_depth: Array, verdict: Array, kept: int, y: int, x: int, search: Pair
) -> bool:
    anchor, slack, kind = surfaces
    row, column = _box(verdict, y, x, search[0], 0), _box(verdict, y, x, 0, search[1])
    behind_row, row_has_hole = _background(anchor, kind, row)
    behind_column, column_has_hole = _background(anchor, kind, column)
    far = anchor[y, x] + (slack[y, x] + JUMP)
    halfway = higher(0.5 * (anchor[y, x] + higher(behind_row, behind_column)), far)
    along_row, along_column = behind_row > halfway, behind_column > halfway
    if not (along_row or along_column):
        along_row, along_column = row_has_hole, column_has_hole
    if along_row and _has_thin_point(surfaces, log_depth, verdict, kept, row, search, far):
        return False
    return not (
        along_column and _has_thin_point(surfaces, log_depth, verdict, kept, column, search, far)
    )


@kernel
def mark_lost(
    pixels: Places,
    anchor: Floats,
    slack: Floats,
    kind: Bytes,
    log_depth: Floats,
    search: Pair,
    mark: int,
    verdict: Bytes,
) -> None:
    """`mark` is DOUBTED or RESTORED. A round never reads its own mark, so bands cannot race."""
    kept = KEPT if mark == DOUBTED else KEPT | DOUBTED
    for pixel in pixels:
        y, x = row_and_column(pixel, verdict)
        own, own_kind = at(verdict, y, x), at(kind, y, x)
        if (own & AGREES and own & kept) or not own_kind & FIRM:
            continue
        if mark == DOUBTED and not own & AGREES:
            continue
        level, tolerance = at(anchor, y, x), at(slack, y, x) + JUMP
        near, far = level - tolerance, level + tolerance
        if level != level or (own & kept and near <= at(log_depth, y, x) <= far):
            continue
        around = _box(verdict, y, x, search[0], search[1])
        is_lost = (own_kind & SOLID) > 0 and not (
            _has_point(log_depth, verdict, kept, around, -INF, far)
            and _has_point(log_depth, verdict, kept, around, near, INF)
        )
        if own_kind & THIN and not is_lost:
            is_lost = _is_broken((anchor, slack, kind), log_depth, verdict, kept, y, x, search)
        if is_lost:
            verdict[y, x] = own | mark
