"""Depth and its errors in false colour."""

import numpy as np
from matplotlib import colormaps

from spfnet_ros.arrays import Array, Color, Depth

DEPTH_COLORS = colormaps["turbo"].with_extremes(bad="black")
ERROR_COLORS = colormaps["Reds"].with_extremes(bad="darkgray")


def depth_span(*depths: Depth) -> tuple[float, float]:
    """Metres at the two ends of the colour scale."""
    known = np.concatenate([depth[np.isfinite(depth)] for depth in depths])
    near, far = np.percentile(known, [0.5, 99.5]) if known.size else (0, 1)
    return float(near), float(max(far, near + 0.05))


def paint_depth(depth: Depth, span: tuple[float, float]) -> Color:
    return DEPTH_COLORS((depth - span[0]) / (span[1] - span[0]), bytes=True)[..., :3]


def paint_error(share_of_limit: Array) -> Color:
    return ERROR_COLORS(share_of_limit, bytes=True)[..., :3]
