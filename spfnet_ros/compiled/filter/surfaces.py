"""Equals `Registered.surfaces_in_view`, with `anchor` as log depth."""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.cache_hints import fetch_sources
from spfnet_ros.compiled.jit import (
    Bytes,
    Bytes1,
    FloatRows,
    Floats,
    Floats1,
    IntRows,
    kernel,
    row_of,
)
from spfnet_ros.compiled.scalars import NAN, flag, log
from spfnet_ros.compiled.vectors import LANES
from spfnet_ros.compiled.view.tracing import within
from spfnet_ros.settings import Settings

TOO_NEAR, TOO_FAR = 64, 128  # further bits of `kind`, of the reading itself


def planes_with_margin(shape: tuple[int, ...], reach: int) -> dict[str, Array]:
    """`anchor`, `slack` and `kind`, with more columns on the right, in which there is no surface.

    So a probe needs no test for the image's sides. One that leaves on the left lands in the margin
    of the row above, which the first row has too.
    """
    types = {"anchor": np.float32, "slack": np.float32, "kind": np.uint8}
    wider = shape[0] + 1, shape[1] + reach + LANES
    planes = {name: np.empty(wider, dtype) for name, dtype in types.items()}
    planes["kind"][:, shape[1] :] = 0
    return {name: plane[1:] for name, plane in planes.items()}


def with_marks(kind: Array, readings: Array, settings: Settings) -> Array:
    """Both are at the sensor's size, and flat."""
    marked = np.empty_like(kind)
    _mark(kind, readings, settings.min_range, settings.max_range, marked)
    return marked


@kernel
def _mark(kind: Bytes1, readings: Floats1, min_range: float, max_range: float, out: Bytes1) -> None:
    for pixel in range(len(kind)):
        reading = readings[pixel]
        marks = flag(TOO_NEAR, reading < min_range) | flag(TOO_FAR, reading > max_range)
        out[pixel] = kind[pixel] | marks


@kernel
def carry_surfaces(
    first: int,
    end: int,
    source: IntRows,
    gain: FloatRows,
    offset: float,
    sensor_anchor: Floats1,
    sensor_slack: Floats1,
    sensor_leeway: Floats1,
    sensor_kind: Bytes1,
    anchor: Floats,
    slack: Floats,
    leeway: Floats,
    kind: Bytes,
) -> None:
    """`leeway` starts at row `first`."""
    width, count = source.shape[1], np.int32(len(sensor_kind))
    metres, slacks = np.empty(width, np.float32), np.empty(width, np.float32)
    kinds = np.empty(width, np.uint8)
    for y in range(first, end):
        sources, gains, leeways = row_of(source, y), row_of(gain, y), leeway[y - first]
        for plane in (sensor_anchor, sensor_slack, sensor_leeway):
            fetch_sources(plane, source, y)
        fetch_sources(sensor_kind, source, y)
        for x in range(width):  # as in `carry_depth`
            seen = within(sources[x], count)
            metres[x], slacks[x] = sensor_anchor[seen], sensor_slack[seen]
            leeways[x], kinds[x] = sensor_leeway[seen], sensor_kind[seen]
        for x in range(width):
            z = metres[x] * gains[x] + offset
            anchor[y, x] = log(z if (z > 0.0) & (sources[x] < count) else NAN)
        for x in range(width):
            own_slack, own_kind, is_seen = slacks[x], kinds[x], sources[x] < count
            slack[y, x], kind[y, x] = own_slack if is_seen else 0.0, flag(own_kind, is_seen)
