"""Depth and its errors in false colour."""

import numpy as np
from matplotlib import colormaps

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.runtime.windows import window_max

DEPTH_COLORS = colormaps["turbo"].with_extremes(bad="black")
ERROR_COLORS = colormaps["Reds"].with_extremes(bad="darkgray")

_EDGE = 1.1  # ratio of depths
_OUTLINE = (0, 255, 60)


def depth_span(*depths: Depth) -> tuple[float, float]:
    """Metres at the two ends of the colour scale."""
    known = np.concatenate([depth[np.isfinite(depth)] for depth in depths])
    near, far = np.percentile(known, [0.5, 99.5]) if known.size else (0, 1)
    return float(near), float(max(far, near + 0.05))


def paint_depth(depth: Depth, span: tuple[float, float]) -> Color:
    return DEPTH_COLORS((depth - span[0]) / (span[1] - span[0]), bytes=True)[..., :3]


def outline_depth(color: Color, depth: Depth) -> Color:
    """The near side of each depth edge, drawn on the colour image to check the calibration by."""
    radius = 1 + depth.shape[1] // 640
    behind = window_max(np.nan_to_num(depth, nan=np.inf), (radius, radius))
    return np.where((behind > depth * _EDGE)[..., None], _OUTLINE, color).astype(np.uint8)


def paint_error(share_of_limit: Array) -> Color:
    return ERROR_COLORS(share_of_limit, bytes=True)[..., :3]
