"""Move the colour image onto the depth, by a `Placement`'s warp."""

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, size_of


def warp_color(color: Color, warp: Array) -> Color:
    right, down = np.rint(warp[:2, 2]).astype(int).tolist()
    if np.array_equal(warp, [[1, 0, right], [0, 1, down], [0, 0, 1]]):
        return shifted(color, (-right, -down))  # a copy is many times faster than a warp
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(color, warp, size_of(color), None, flags, cv2.BORDER_REPLICATE)


def shifted(image: Array, shift: tuple[int, int]) -> Array:
    """Move the contents right and down. The strip left bare repeats the border."""
    if shift == (0, 0):
        return image
    width, height = size = size_of(image)
    right, down = np.clip(shift, np.subtract(1, size), np.subtract(size, 1)).tolist()
    top, bottom, left, far_side = (max(0, side) for side in (down, -down, right, -right))
    kept = image[bottom : height - top, far_side : width - left]
    return cv2.copyMakeBorder(kept, top, bottom, left, far_side, cv2.BORDER_REPLICATE)
