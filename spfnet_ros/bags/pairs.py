"""Pair a bag's images as the node would, had they come to it as they came to the recorder."""

import heapq
from collections.abc import Sequence
from itertools import count, repeat

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.messages.pairing import Arrival, Pair, Pairer
from spfnet_ros.messages.unpaired import LONGEST_PERIOD, Timeline, clock_skew
from spfnet_ros.settings import NodeSettings

NO_IMAGE = -1

_TICK = 0.025  # seconds; the node's timer, which lets a frame go while no message comes
_LONGEST_SILENCE = 1.0  # seconds of ticks that can change anything


def recording_lag(colors: Timeline, depths: Timeline, settings: NodeSettings) -> float:
    """Return the seconds by which colour was recorded after its depth, or 0 if that is not so.

    In the middle of a bag, a late stream looks like one whose clock is off. At the two ends they
    differ: a late stream covers the other's stamps, and one with a wrong clock its arrivals.
    """
    if not (colors.stamps and depths.stamps):
        return 0.0
    lag = clock_skew(colors, depths)
    stamps_apart = _ends_apart(colors.stamps, depths.stamps)
    is_late = stamps_apart < _ends_apart(colors.arrivals, depths.arrivals)
    is_trusted = is_late or abs(lag) <= settings.color_timeout
    return lag if is_trusted and abs(lag) > LONGEST_PERIOD else 0.0


def _ends_apart(first: Sequence[int], second: Sequence[int]) -> int:
    return abs(min(first) - min(second)) + abs(max(first) - max(second))


def repeated(images: Timeline) -> Array:
    """For each image, whether another with its stamp was recorded at about the same time.

    So it is if a simulator is reset while the recorder takes its time from that simulator.
    """
    stamps, arrivals = np.array(images.stamps, np.int64), np.array(images.arrivals, np.int64)
    order, is_repeated = np.lexsort((arrivals, stamps)), np.zeros(len(stamps), bool)
    is_twin = (np.diff(stamps[order]) == 0) & (np.diff(arrivals[order]) < _TICK * 1e9)
    is_repeated[order[1:][is_twin]] = is_repeated[order[:-1][is_twin]] = True
    return is_repeated


def find_colors(
    colors: Timeline, depths: Timeline, settings: NodeSettings, lag: float = 0
) -> Array:
    """Return for each depth image the number of its colour image, or `NO_IMAGE`."""
    pairer = Pairer(settings.sync_tolerance, color_timeout=0)  # no robot waits for these frames
    color_arrivals = (logged - round(lag * 1e9) for logged in colors.arrivals)
    arrivals = heapq.merge(
        zip(color_arrivals, repeat(False), count(), colors.stamps),
        zip(depths.arrivals, repeat(True), count(), depths.stamps),
    )
    pairs: list[Pair] = []
    now = 0.0

    def wait_until(end: float) -> None:
        for tick in np.arange(now + _TICK, min(end, now + _LONGEST_SILENCE), _TICK).tolist():
            pairs.extend(pairer.take_pairs(tick) if pairer.waiting else ())

    for logged, is_depth, number, stamp in arrivals:
        arrival = Arrival(number, stamp, (logged - depths.arrivals[0]) / 1e9)
        wait_until(arrival.time)
        now = arrival.time
        (pairer.add_depth if is_depth else pairer.add_color)(arrival)
        pairs.extend(pairer.take_pairs(now))
    wait_until(np.inf)

    numbers = np.full(len(depths.stamps), NO_IMAGE)
    for color, depth in pairs:
        numbers[depth.message] = color.message if color else NO_IMAGE
    return numbers
