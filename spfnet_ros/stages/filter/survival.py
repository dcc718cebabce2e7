"""What the sensor saw may move, but it may not vanish or break."""

import torch
from torch import Tensor

from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.reach import Reach
from spfnet_ros.stages.filter.surfaces import Surfaces
from spfnet_ros.stages.kernels.masks import (
    as_float,
    at_least,
    at_most,
    less,
    more,
    nan_outside,
)
from spfnet_ros.stages.kernels.windows import box_blur, window_any, window_max, window_min

_MIDDLE = 0.9  # of the greatest share of a sensor pixel's window that a line fills close by


class Survival:
    """The readings that a result must account for. Depths are HxW log metres, NaN if unknown."""

    def __init__(self, anchor: Tensor, surfaces: Surfaces, reach: Reach) -> None:
        self._surfaces, self._search = surfaces, reach.search
        tolerance = surfaces.slack + JUMP
        self._near_limit, self._far_limit = anchor - tolerance, anchor + tolerance
        # A nearer thing beside a thin one must not pass for it.
        self._thin_limit = window_min(nan_outside(anchor, surfaces.thin), reach.search) - tolerance
        # A thin thing needs a point across it: one further along would leave a gap. Across is
        # where the background is, or failing that, the holes.
        self._axes = axes = (reach.search[0], 0), (0, reach.search[1])
        behind = [window_max(anchor, axis) for axis in axes]
        halfway = torch.maximum((anchor + torch.maximum(*behind)) / 2, self._far_limit)
        falls_away = [more(background, halfway) for background in behind]
        has_background = falls_away[0] | falls_away[1]
        self._is_across = [
            falls | (~has_background & window_any(~surfaces.observed, axis))
            for falls, axis in zip(falls_away, axes, strict=True)
        ]

    def is_lost(self, result: Tensor) -> Tensor:
        """Mark the things that have vanished or broken, and the gaps that have closed."""
        has_vanished = more(window_min(result, self._search), self._far_limit)
        has_closed = less(window_max(result, self._search), self._near_limit)
        points = nan_outside(result, more(result, self._thin_limit))
        in_row, in_column = (
            is_across & at_most(window_min(points, axis), self._far_limit)
            for is_across, axis in zip(self._is_across, self._axes, strict=True)
        )
        is_broken = self._surfaces.thin & ~(in_row | in_column)
        return is_broken | (self._surfaces.solid & (has_vanished | has_closed))


def middle_of(line: Tensor, reach: Reach) -> Tensor:
    """A line has too few readings to be moved, so the middle of its blocky footprint stays."""
    if max(reach.scale) <= 2:
        return line
    inwardness = box_blur(as_float(line)[None, None], reach.scale)[0, 0]
    return line & at_least(inwardness, _MIDDLE * window_max(inwardness, reach.half_pixel))
