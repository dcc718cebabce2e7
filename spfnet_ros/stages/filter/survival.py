"""What the sensor saw may move, but it may not vanish or break."""

import torch
from torch import Tensor

from spfnet_ros.stages.filter.links import JUMP
from spfnet_ros.stages.filter.reach import Reach
from spfnet_ros.stages.filter.surfaces import OBSERVED, SOLID, THIN, Surfaces
from spfnet_ros.stages.kernels.masks import (
    nan_outside,
)
from spfnet_ros.stages.kernels.windows import window_any, window_max, window_min


class Survival:
    """The readings that a result must account for. Depths are HxW log metres, NaN if unknown."""

    def __init__(self, anchor: Tensor, surfaces: Surfaces, reach: Reach) -> None:
        self._is_solid, self._is_thin = surfaces.is_any(SOLID), surfaces.is_any(THIN)
        self._search = reach.search
        tolerance = surfaces.slack + JUMP
        self._near_limit, self._far_limit = anchor - tolerance, anchor + tolerance
        # A nearer thing beside a thin one must not pass for it.
        self._thin_limit = window_min(nan_outside(anchor, self._is_thin), reach.search) - tolerance
        # A thin thing needs a point across it: one further along would leave a gap. Across is
        # where the background is, or failing that, the holes.
        self._axes = axes = (reach.search[0], 0), (0, reach.search[1])
        behind = [window_max(anchor, axis) for axis in axes]
        halfway = torch.maximum((anchor + torch.maximum(*behind)) / 2, self._far_limit)
        falls_away = [background > halfway for background in behind]
        has_background = falls_away[0] | falls_away[1]
        self._is_across = [
            falls | (~has_background & window_any(~surfaces.is_any(OBSERVED), axis))
            for falls, axis in zip(falls_away, axes, strict=True)
        ]

    def is_lost(self, result: Tensor) -> Tensor:
        """Mark the things that have vanished or broken, and the gaps that have closed."""
        has_vanished = window_min(result, self._search) > self._far_limit
        has_closed = window_max(result, self._search) < self._near_limit
        points = nan_outside(result, result > self._thin_limit)
        in_row, in_column = (
            is_across & (window_min(points, axis) <= self._far_limit)
            for is_across, axis in zip(self._is_across, self._axes, strict=True)
        )
        is_broken = self._is_thin & ~(in_row | in_column)
        is_in_place = (result >= self._near_limit) & (result <= self._far_limit)
        return ~is_in_place & (is_broken | (self._is_solid & (has_vanished | has_closed)))


def middle_of(line: Tensor, reach: Reach) -> Tensor:
    """A line has too few readings to be moved, so the middle of its blocky footprint stays.

    Where parallax has squeezed it too much to have a middle, all of it stays.
    """
    middle = ~window_any(~line, reach.flank)
    return middle | (line & ~window_any(middle, (2 * reach.flank[0], 2 * reach.flank[1])))
