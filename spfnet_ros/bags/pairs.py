"""Pair a bag's images as the node would, had they come to it as they came to the recorder."""

import heapq
from itertools import count, repeat

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.messages.pairing import Arrival, Pair, Pairer
from spfnet_ros.messages.unpaired import Timeline
from spfnet_ros.settings import NodeSettings

NO_IMAGE = -1

_TICK = 0.025  # seconds; the node's timer, which lets a frame go while no message comes
_LONGEST_SILENCE = 1.0  # seconds of ticks that can change anything


def find_colors(colors: Timeline, depths: Timeline, settings: NodeSettings) -> Array:
    """Return for each depth image the number of its colour image, or `NO_IMAGE`."""
    pairer = Pairer(settings.sync_tolerance, color_timeout=0)  # no robot waits for these frames
    arrivals = heapq.merge(
        zip(colors.arrivals, repeat(False), count(), colors.stamps),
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
