"""Guide a depth frame that has no colour of its own with an earlier frame's."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import GREY, Array, Color, Depth, size_of
from spfnet_ros.view.sightlines import Sightlines
from spfnet_ros.view.view import View

_STEP = 4  # pixels. The warp and the mask are worked out on this grid.
_REACH = 2  # sensor pixels by which an outline in colour may lie from the depth's


class EarlierColor(NamedTuple):
    image: Color  # in the output's view, as it was published
    to_earlier: Array | None  # 4x4, in the depth camera's frame; None if that has not moved
    has_changed: Array  # uint8 at the sensor's size: the scene has changed here since

    def as_guide(self, view: View, sightlines: Sightlines, measured: Depth) -> Color:
        """In the footprint. Where the scene has changed, it fades to the grey of no colour."""
        reach = np.ones((2 * round(_REACH * max(view.scale) / _STEP) + 1,) * 2, np.uint8)
        if self.to_earlier is None:
            guide = view.footprint.cropped(self.image)
        else:
            guide = _carried_along(self.image, self.to_earlier, view, measured, reach)
        source = sightlines.source[_STEP // 2 :: _STEP, _STEP // 2 :: _STEP]
        has_changed = np.append(self.has_changed, np.uint8(0)).take(source)
        if not has_changed.any():
            return guide
        changed = cv2.dilate(has_changed, reach, iterations=3).astype(np.float32)
        share = cv2.resize(cv2.blur(changed, reach.shape), size_of(guide))
        return cv2.blendLinear(np.full_like(guide, GREY), guide, share, 1 - share)


def _carried_along(
    image: Color, to_earlier: Array, view: View, measured: Depth, reach: Array
) -> Color:
    """An outline belongs to the nearer thing, so all that lies close to it moves with that."""
    size = size_of(measured)
    grid = max(size[0] // _STEP, 1), max(size[1] // _STEP, 1)
    depth = cv2.resize(measured, grid, interpolation=cv2.INTER_NEAREST_EXACT)
    nearness = cv2.dilate(np.fmax(1 / depth, np.float32(0)), reach)
    here = view.footprint.camera_in(view.camera)
    across, down = (
        np.broadcast_to(r, depth.shape).astype(np.float32) for r in here.resized(grid).rays()
    )
    motion = view.depth_to_color @ to_earlier @ np.linalg.inv(view.depth_to_color)
    rays = cv2.merge([across, down, np.ones_like(across), nearness])
    x, y, z = cv2.split(cv2.transform(rays, motion[:3]))
    # The displacement is enlarged and not the place, because OpenCV holds the rim constant.
    moves: list[Array] = [x / z - across, y / z - down]
    right, below = (cv2.resize(move, size) for move in moves)
    (left, top), (width, height) = view.footprint.corner, size
    columns = right * float(here.fx) + np.arange(left, left + width, dtype=np.float32)
    rows = below * float(here.fy) + np.arange(top, top + height, dtype=np.float32)[:, None]
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderValue=(GREY,) * 3)
