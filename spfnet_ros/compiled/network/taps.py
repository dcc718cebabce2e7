"""Equals `network.cues.gather_readings`, but copies no tap.

A tap reads every fourth pixel of a row. So each row is dealt out into four phases, and the tap of a
whole row of cells is a slice of one of them.
"""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_bands
from spfnet_ros.compiled.jit import Floats, Floats3, Ints, inline, kernel, kernel_without_arrays
from spfnet_ros.compiled.scalars import known_or
from spfnet_ros.compiled.vectors import (
    LANES,
    Vector,
    if_less,
    load,
    maximum,
    minimum,
    store,
    whole_vectors,
    zeros,
)
from spfnet_ros.network.cues import CELL, NO_READING, tap_offsets
from spfnet_ros.stages.kernels.windows import Scale


class Taps(NamedTuple):
    phases: Array  # H x CELL x (w and margins): log depth, with NO_READING in holes
    places: Array  # for each tap: its row within the cell, its phase and its first column
    extremes: Array  # 2 x h x w, up to whole vectors


def gather_taps(measured: Array, filled: Array, scale: Scale) -> Taps:
    (height, width), (dx, dy) = measured.shape, np.transpose(tap_offsets(scale)) + 1
    margin = int(np.abs(dx).max()) // CELL + 1
    columns = whole_vectors(width // CELL)
    taps = Taps(
        np.empty((height, CELL, columns + 2 * margin), np.float32),
        np.stack([dy, dx % CELL, dx // CELL + margin], 1).astype(np.int32),
        np.empty((2, height // CELL, columns), np.float32),
    )
    in_bands(_deal_out, height, width, measured, margin, taps.phases)
    in_bands(_find_extremes, height // CELL, CELL * width, filled, *taps)
    return taps


@inline
def tap_of(phases: Array, places: Array, tap: int, row: int, column: int) -> Vector:
    """One tap's reading for the cells from `column` on."""
    y = min(max(CELL * row + places[tap, 0], 0), len(phases) - 1)
    return load(phases, (y, places[tap, 1], places[tap, 2] + column))


@kernel
def _deal_out(first: int, end: int, measured: Floats, margin: int, phases: Floats3) -> None:
    columns = measured.shape[1] // CELL
    for y in range(first, end):
        row = measured[y]
        for phase in range(CELL):
            for cell in range(margin):
                phases[y, phase, cell] = known_or(row[0], NO_READING)
            for cell in range(margin + columns, phases.shape[2]):
                phases[y, phase, cell] = known_or(row[-1], NO_READING)
        a, b = phases[y, 0, margin:], phases[y, 1, margin:]
        c, d = phases[y, 2, margin:], phases[y, 3, margin:]
        for x in range(columns):
            a[x], b[x] = known_or(row[4 * x], NO_READING), known_or(row[4 * x + 1], NO_READING)
            c[x], d[x] = known_or(row[4 * x + 2], NO_READING), known_or(row[4 * x + 3], NO_READING)


@kernel_without_arrays
def _find_extremes(
    first: int, end: int, filled: Floats, phases: Floats3, places: Ints, extremes: Floats3
) -> None:
    for row in range(first, end):
        for x in range(0, extremes.shape[2], LANES):
            nearest, farthest = zeros() + NO_READING, zeros() - NO_READING
            for tap in range(len(places)):
                reading = tap_of(phases, places, tap, row, x)
                nearest = minimum(nearest, reading)
                farthest = maximum(farthest, if_less(reading, NO_READING, reading, -NO_READING))
            store(extremes, (0, row, x), nearest)
            store(extremes, (1, row, x), farthest)
        for x in range(filled.shape[1] // CELL):
            if extremes[0, row, x] == NO_READING:
                extremes[0, row, x] = extremes[1, row, x] = filled[CELL * row + 1, CELL * x + 1]
