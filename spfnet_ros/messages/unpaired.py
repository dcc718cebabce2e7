"""Explain why depth images found no colour image, for the live node and for bags alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.settings import NodeSettings

LONGEST_PERIOD = 0.2  # seconds; a larger gap is not one between two cameras that run freely

_SLOWER = 0.8  # colour images for each depth image


class Timeline(NamedTuple):
    """The images of one topic, in nanoseconds."""

    arrivals: Sequence[int]
    stamps: Sequence[int]

    def shifted(self, seconds: float) -> "Timeline":
        """With that much added to each stamp."""
        return self._replace(stamps=[stamp + round(seconds * 1e9) for stamp in self.stamps])


def nearest_stamps(candidates: Timeline, targets: Timeline) -> tuple[Array, Array]:
    """Find each target's nearest candidate by stamp, and the seconds from that to the target."""
    order = np.argsort(candidates.stamps, kind="stable")
    stamps, wanted = np.array(candidates.stamps)[order], np.array(targets.stamps)
    after = np.searchsorted(stamps, wanted).clip(max=len(stamps) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(abs(stamps[before] - wanted) < abs(stamps[after] - wanted), before, after)
    return order[nearest], (wanted - stamps[nearest]) / 1e9


def clock_skew(colors: Timeline, depths: Timeline) -> float:
    """Return the seconds that depth stamps run ahead of the colour stamps that arrive with them."""
    color_lead, depth_lead = (
        np.median(np.subtract(line.stamps, line.arrivals)) for line in (colors, depths)
    )
    return float(depth_lead - color_lead) / 1e9


def explain_unpaired(colors: Timeline, depths: Timeline, settings: NodeSettings) -> str:
    """Neither timeline may be empty."""
    if len(colors.stamps) > 1 and min(colors.stamps) == max(colors.stamps):
        return "all colour images have the same stamp. Their publisher must set header.stamp"
    if abs(skew := clock_skew(colors, depths)) > LONGEST_PERIOD:
        return (
            f"depth stamps run {1000 * skew:+.0f} ms from the colour stamps that arrive with them. "
            "The two clocks differ, or one stream is late: fix that in the driver"
        )
    tolerance = 0 if settings.sync == "exact" else settings.sync_tolerance
    gaps = np.abs(nearest_stamps(colors, depths)[1])
    missed = gaps[gaps > tolerance]
    if not missed.size:
        return "colour arrived too late for its depth. If that goes on, raise color_timeout"
    # If nothing pairs, the nearest miss says what to change, whatever the two rates are.
    pairs_at_times = missed.size < gaps.size
    gap = float(np.median(missed) if pairs_at_times else missed.min())
    is_slower = len(colors.stamps) < _SLOWER * len(depths.stamps)
    if is_slower and (pairs_at_times or gap > LONGEST_PERIOD):
        return (
            f"only {len(colors.stamps)} colour images came for {len(depths.stamps)} depth images. "
            "Raise the colour camera's frame rate, or check that its images are not being lost"
        )
    fix = f"sync_tolerance to {math.ceil(100 * gap + 0.2) / 100:g}"
    if settings.sync == "exact":
        fix = f"sync to nearest and {fix}"
    return (
        f"the nearest colour stamp is {1000 * gap:.1f} ms from the depth stamp, and a pair must be "
        f"within {1000 * tolerance:g} ms (--sync-tolerance). Turn on the driver's frame sync or, "
        f"if the scene moves slowly, set {fix}"
    )
