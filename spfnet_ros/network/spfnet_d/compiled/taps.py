"""The twin of `cues.gather_readings`. It copies no tap: each is a shifted slice of one phase."""

from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Scale
from spfnet_ros.network.cues import CELL, NO_READING, tap_offsets
from spfnet_ros.network.spfnet_d.compiled.cells import PHASES, as_phases
from spfnet_ros.runtime.bands import in_bands
from spfnet_ros.runtime.jit import Floats, Floats3, Ints, kernel
from spfnet_ros.runtime.scalars import higher, lower


class Taps(NamedTuple):
    phases: Array  # log depth with a margin all round, and NO_READING in holes
    places: Array  # for each tap: its phase, and the row and column at which its slice starts
    extremes: Array  # 2xhxw


def gather_taps(measured: Array, filled: Array, scale: Scale) -> Taps:
    dx, dy = np.transpose(tap_offsets(scale)) + 1
    margin = int(max(dx.max(), dy.max())) // CELL + 1  # cells
    padded = cv2.copyMakeBorder(measured, *(CELL * margin,) * 4, cv2.BORDER_REPLICATE)
    rows, columns = (extent // CELL for extent in measured.shape)
    places = CELL * (dy % CELL) + dx % CELL, dy // CELL + margin, dx // CELL + margin
    taps = Taps(
        np.empty((PHASES, rows + 2 * margin, columns + 2 * margin), np.float32),
        np.stack(places, 1).astype(np.int32),
        np.empty((2, rows, columns), np.float32),
    )
    as_phases(cv2.patchNaNs(padded, NO_READING), taps.phases)
    in_bands(_find_extremes, rows, PHASES * columns, filled, *taps)
    return taps


@kernel
def _find_extremes(
    first: int, end: int, filled: Floats, phases: Floats3, places: Ints, extremes: Floats3
) -> None:
    for y in range(first, end):
        nearest, farthest = extremes[0, y], extremes[1, y]
        nearest[:], farthest[:] = NO_READING, -NO_READING
        for tap in range(len(places)):
            readings = phases[places[tap, 0], places[tap, 1] + y, places[tap, 2] :]
            for x in range(len(nearest)):
                reading = readings[x]
                nearest[x] = lower(nearest[x], reading)
                farthest[x] = higher(farthest[x], reading if reading < NO_READING else -NO_READING)
        for x in range(len(nearest)):
            if nearest[x] == NO_READING:
                nearest[x] = farthest[x] = filled[CELL * y + 1, CELL * x + 1]
