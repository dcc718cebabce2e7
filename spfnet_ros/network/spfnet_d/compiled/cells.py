"""Images in the trunk's layout: a plane is 16 x h x w, with one value of each 4x4 cell in a slice.

A slice is a phase. Within it, all pixels lie alike in their cells, so that loops along its rows are
vectorised.
"""

from spfnet_ros.arrays import Array
from spfnet_ros.network.cues import CELL
from spfnet_ros.runtime.bands import in_bands
from spfnet_ros.runtime.jit import Floats, Floats3, inline, kernel, part
from spfnet_ros.runtime.scalars import lerp

PHASES = CELL**2

# In linear interpolation, a pixel's share of the cell beside its own, by its place in the cell.
_OF_NEIGHBOUR = 0.375, 0.125, 0.125, 0.375


def as_phases(image: Array, phases: Array) -> None:
    """Write an HxW image into 16 x H/4 x W/4 `phases`."""
    in_bands(_deal, phases.shape[1], CELL * image.shape[1], image, phases)


@kernel
def _deal(first: int, end: int, image: Floats, phases: Floats3) -> None:
    for y in range(first, end):
        for dy in range(CELL):
            row, k = image[CELL * y + dy], CELL * dy
            a, b, c, d = phases[k, y], phases[k + 1, y], phases[k + 2, y], phases[k + 3, y]
            for x in range(len(a)):
                a[x], b[x], c[x], d[x] = row[4 * x], row[4 * x + 1], row[4 * x + 2], row[4 * x + 3]


@inline
def interleave(phases: Array, y: int, image: Array) -> None:
    """Write 16 x w `phases` into the pixels of the cells of row `y`."""
    for dy in range(CELL):
        row, k = image[CELL * y + dy], CELL * dy
        a, b, c, d = phases[k], phases[k + 1], phases[k + 2], phases[k + 3]
        for x in range(len(a)):
            row[4 * x], row[4 * x + 1], row[4 * x + 2], row[4 * x + 3] = a[x], b[x], c[x], d[x]


@inline
def room_for(planes: int, cells: Array) -> tuple[int, int, int]:
    """The shape of what `enlarge` writes, for that many planes like those of Nxhxw `cells`."""
    return planes, PHASES + 1, cells.shape[2] + 2


@part
def enlarge(cells: Array, y: int, out: Array) -> None:
    """Interpolate Nxhxw `cells` at the pixels of row `y`: `out[plane, phase, x]`."""
    rows, width = cells.shape[1:]
    for plane in range(len(out)):
        own, blended = cells[plane, y], out[plane, PHASES]  # the spare row, with its ends repeated
        for dy in range(CELL):
            other = cells[plane, max(y - 1, 0) if dy < 2 else min(y + 1, rows - 1)]
            share = _OF_NEIGHBOUR[dy]
            for x in range(width):
                blended[x + 1] = lerp(own[x], other[x], share)
            blended[0], blended[width + 1] = blended[1], blended[width]
            for dx in range(CELL):
                beside, phase = blended[dx // 2 * 2 :], out[plane, CELL * dy + dx]
                share = _OF_NEIGHBOUR[dx]
                for x in range(width):
                    phase[x] = lerp(blended[x + 1], beside[x], share)
