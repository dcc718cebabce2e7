"""What every layout gives, and the checks on it."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Color, Depth, PriorMaps, have_one_shape, size_of
from spfnet_ros.errors import InputError

LEVELS_RANGE = 2.0, 4.55  # the metres that levels 0 and 255 stand for

_MOST_NAMED = 50
_DEPTH_TOLERANCE = 1.25  # a sensor this far off the truth, as a factor, is in another unit


class Scene(NamedTuple):
    color: Color
    depth: Depth


class Example(NamedTuple):
    scene: Scene
    sensor: Depth | None = None  # a real sensor's reading of the same view, at its own size
    in_levels: bool = False  # the truth was 8-bit and unitless: now 2 m + 1 cm per level


class Entry(NamedTuple):
    """A frame that has not been read yet."""

    name: str
    read: Callable[[], Example]
    read_maps: Callable[[], PriorMaps] | None = None  # where the data comes with them


Requirement = Callable[[Example], str | None]
"""Gives what is wrong with a frame for some use, or None."""


def read_all(entries: Iterable[Entry], requirement: Requirement) -> Iterator[Example]:
    """Yield the good frames, then raise one error that names all the bad ones."""
    faults = []
    for entry in entries:
        try:
            frame = entry.read()
        except InputError as error:
            faults.append(str(error))
            continue
        if fault := find_fault(frame) or requirement(frame):
            faults.append(f"{entry.name}: {fault}")
        elif not faults:
            yield frame
    if faults:
        more = [f"and {len(faults) - _MOST_NAMED} more"] if len(faults) > _MOST_NAMED else []
        lines = [f"{len(faults)} frame(s) cannot be used:", *faults[:_MOST_NAMED], *more]
        raise InputError("\n  ".join(lines))


def find_fault(frame: Example) -> str | None:
    (color, truth), sensor = frame.scene, frame.sensor
    if size_of(color) != size_of(truth):
        return f"colour and depth differ in size: {size_of(color)} and {size_of(truth)}"
    if np.isnan(truth).all():
        return "its depth is unknown everywhere"
    if sensor is None:
        return None
    if not have_one_shape(size_of(truth), size_of(sensor)):
        return f"a sensor image of {size_of(sensor)} cannot show the view of {size_of(truth)}"
    if np.isnan(sensor).all():
        return "its sensor image is unknown everywhere"
    # Holes in different places shift the medians, so the ranges must be apart too.
    (low, high), (true_low, true_high) = (np.nanquantile(x, (0.25, 0.75)) for x in (sensor, truth))
    if low > true_high * _DEPTH_TOLERANCE or high * _DEPTH_TOLERANCE < true_low:
        ratio = np.nanmedian(sensor) / np.nanmedian(truth)
        return f"its sensor reads {ratio:.3g} times the true depth: their units differ"
    return None
