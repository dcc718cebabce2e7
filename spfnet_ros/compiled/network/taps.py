"""Equals `network.cues.gather_readings`, but copies no tap.

A tap reads every fourth pixel of a row. So each row is dealt out into four phases, and the tap of a
whole row of cells is a slice of one of them.
"""

from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_bands
from spfnet_ros.compiled.jit import Floats, Floats3, Ints, kernel, part
from spfnet_ros.compiled.scalars import higher, known_or, lower
from spfnet_ros.network.cues import CELL, NO_READING, tap_offsets
from spfnet_ros.stages.kernels.windows import Scale


class Taps(NamedTuple):
    phases: Array  # H x CELL x (w + margins): log depth, with NO_READING in holes
    places: Array  # for each tap: its row within the cell, its phase and its first column
    extremes: Array  # 2xhxw


def gather_taps(measured: Array, filled: Array, scale: Scale) -> Taps:
    (height, width), (dx, dy) = measured.shape, np.transpose(tap_offsets(scale)) + 1
    margin = int(np.abs(dx).max()) // CELL + 1
    taps = Taps(
        np.empty((height, CELL, width // CELL + 2 * margin), np.float32),
        np.stack([dy, dx % CELL, dx // CELL + margin], 1).astype(np.int32),
        np.empty((2, height // CELL, width // CELL), np.float32),
    )
    in_bands(_deal_out, height, width, measured, margin, taps.phases)
    in_bands(_find_extremes, height // CELL, CELL * width, filled, *taps)
    return taps


@part
def tap_of(phases: Array, places: Array, tap: int, cell_row: int) -> Array:
    """One tap's reading for each cell of a row, followed by some more."""
    y = min(max(CELL * cell_row + places[tap, 0], 0), len(phases) - 1)
    return phases[y, places[tap, 1], places[tap, 2] :]


@kernel
def _deal_out(first: int, end: int, measured: Floats, margin: int, phases: Floats3) -> None:
    columns = measured.shape[1] // CELL
    for y in range(first, end):
        row = measured[y]
        for phase in range(CELL):
            for cell in range(margin):
                phases[y, phase, cell] = known_or(row[0], NO_READING)
                phases[y, phase, margin + columns + cell] = known_or(row[-1], NO_READING)
        a, b = phases[y, 0, margin:], phases[y, 1, margin:]
        c, d = phases[y, 2, margin:], phases[y, 3, margin:]
        for x in range(columns):
            a[x], b[x] = known_or(row[4 * x], NO_READING), known_or(row[4 * x + 1], NO_READING)
            c[x], d[x] = known_or(row[4 * x + 2], NO_READING), known_or(row[4 * x + 3], NO_READING)


@kernel
def _find_extremes(
    first: int, end: int, filled: Floats, phases: Floats3, places: Ints, extremes: Floats3
) -> None:
    columns = extremes.shape[2]
    # Two buffers take turns. An update in place would become a masked store, which is slow on AMD.
    old, new = np.empty((2, columns), np.float32), np.empty((2, columns), np.float32)
    for row in range(first, end):
        new[0].fill(NO_READING)
        new[1].fill(-NO_READING)
        for tap in range(len(places)):
            old, new = new, old
            readings = tap_of(phases, places, tap, row)
            for x in range(columns):
                reading = readings[x]
                new[0, x] = lower(old[0, x], reading)
                new[1, x] = higher(old[1, x], reading if reading < NO_READING else -NO_READING)
        for x in range(columns):
            has_reading, otherwise = new[0, x] < NO_READING, filled[CELL * row + 1, CELL * x + 1]
            extremes[0, row, x] = new[0, x] if has_reading else otherwise
            extremes[1, row, x] = new[1, x] if has_reading else otherwise
