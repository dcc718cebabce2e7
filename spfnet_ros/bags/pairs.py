"""Pair a bag's images as the node would, had they come to it as they came to the recorder."""

import heapq
import math
from itertools import count, repeat

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.bags.index import Timeline
from spfnet_ros.messages.pairing import PATIENCE, NearestPairer

_SKEW_LIMIT = 500  # milliseconds; the pairer holds no frame for longer


def pair_up(colors: Timeline, depths: Timeline, tolerance: float) -> Array:
    """Nx2 numbers of a colour and a depth image, in the order of the depth images."""
    pairer = NearestPairer[int](tolerance)
    arrivals = heapq.merge(
        zip(colors.logged, repeat(0), count(), colors.stamps),
        zip(depths.logged, repeat(1), count(), depths.stamps),
    )
    start = min(colors.logged[0], depths.logged[0])
    pairs: list[tuple[int, int]] = []
    overdue = 0.0
    for logged, is_depth, number, stamp in arrivals:
        now = (logged - start) / 1e9
        if now > overdue:  # the node's timer would have fired in this silence
            pairs += pairer.take_pairs(overdue)
        (pairer.add_depth if is_depth else pairer.add_color)(number, stamp, now)
        pairs += pairer.take_pairs(now)
        overdue = now + 1.5 * PATIENCE
    pairs += pairer.take_pairs(overdue)
    return np.array(sorted(pairs, key=lambda pair: pair[1]), dtype=int).reshape(-1, 2)


def nearest_stamps(candidates: Timeline, targets: Timeline) -> tuple[Array, Array]:
    """For each target, the candidate with the nearest stamp, and the seconds from that to it."""
    order = np.argsort(candidates.stamps, kind="stable")
    stamps, wanted = np.array(candidates.stamps)[order], np.array(targets.stamps)
    after = np.searchsorted(stamps, wanted).clip(max=len(stamps) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(abs(stamps[before] - wanted) < abs(stamps[after] - wanted), before, after)
    return order[nearest], (wanted - stamps[nearest]) / 1e9


def explain_unpaired(colors: Timeline, depths: Timeline, tolerance: float, pairs: Array) -> str:
    gaps = np.abs(np.delete(nearest_stamps(colors, depths)[1], pairs[:, 1]))
    color_lead, depth_lead = (
        np.median(np.subtract(line.stamps, line.logged)) / 1e6 for line in (colors, depths)
    )
    skew, gap = depth_lead - color_lead, 1000 * np.median(gaps)
    advice = (
        f"--sync-tolerance {math.ceil(gap / 10 + 0.5) / 100:g} suits only a scene that is still"
    )
    if abs(skew) > _SKEW_LIMIT or gap > _SKEW_LIMIT:
        advice = "So the clocks differ, or one stream is late or missing: no option mends that"
    return (
        f"A pair's stamps must be within {tolerance * 1000:g} ms. The nearest colour stamp is "
        f"typically {gap:.0f} ms away and {1000 * gaps.min():.0f} ms at best, and depth stamps run "
        f"{skew:+.0f} ms from the colour stamps recorded with them. {advice}"
    )
