"""The twin of `cues.fit_to_color`, up to the lines that it then reads at each pixel."""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.network.cues import COLOR_FLOOR, DEPTH_FLOOR, HOLE_FLOOR
from spfnet_ros.runtime.bands import in_bands, with_overlap
from spfnet_ros.runtime.jit import Floats3, kernel
from spfnet_ros.runtime.scalars import higher
from spfnet_ros.runtime.windows import box_blur

_LEAST_DETERMINANT = COLOR_FLOOR**6
_DEPTH, _HOLES = 3, 4  # planes after red, green and blue
# The products whose local means are needed: those within colour, then four for each target.
_PAIRS = [(i, j) for i in range(3) for j in range(i, 3)]
_PAIRS += [(i, target) for target in (_DEPTH, _HOLES) for i in (0, 1, 2, target)]


def fit_to_color(cells: Array, window: tuple[float, float], lines: Array, hints: Array) -> None:
    """`cells` is 5xhxw. Fill `lines` (8xhxw: three gains and a constant, for depth and for holes)
    and `hints` (4xhxw, as `ColorFit.cells`).
    """

    def fit_band(first: int, end: int) -> None:
        wide, own = with_overlap(first, end, int(window[1]) // 2 + 1)
        part = cells[:, wide]
        means = np.empty((len(cells) + len(_PAIRS), *part.shape[1:]), np.float32)
        for plane, mean in zip(
            (*part, *(part[i] * part[j] for i, j in _PAIRS)), means, strict=True
        ):
            box_blur(plane, window, mean)
        _solve(first, end, cells, means, first - own.start, lines, hints)

    in_bands(fit_band, cells.shape[1], len(_PAIRS) * cells.shape[2])
    hints[2:] = np.log(hints[2:]) / 2


@kernel
def _solve(
    first: int, end: int, cells: Floats3, means: Floats3, top: int, lines: Floats3, hints: Floats3
) -> None:
    """`means` starts at row `top`. Its planes are the five of `cells`, then those of `_PAIRS`."""
    for y in range(first, end):
        row = y - top
        for which, floor in enumerate((DEPTH_FLOOR, HOLE_FLOOR)):
            target, moments, line = _DEPTH + which, 11 + 4 * which, 4 * which
            for x in range(cells.shape[2]):
                r = means[0, row, x]
                g = means[1, row, x]
                b = means[2, row, x]
                mean = means[target, row, x]
                rr = means[5, row, x] - r * r + COLOR_FLOOR * COLOR_FLOOR
                rg, rb = means[6, row, x] - r * g, means[7, row, x] - r * b
                gg = means[8, row, x] - g * g + COLOR_FLOOR * COLOR_FLOOR
                gb = means[9, row, x] - g * b
                bb = means[10, row, x] - b * b + COLOR_FLOOR * COLOR_FLOOR
                # The cofactors of the colour's covariance.
                by_rr, by_rg, by_rb = gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg
                by_gg, by_gb, by_bb = rr * bb - rb * rb, rg * rb - rr * gb, rr * gg - rg * rg
                determinant = higher(rr * by_rr + rg * by_rg + rb * by_rb, _LEAST_DETERMINANT)

                with_r = means[moments, row, x] - r * mean
                with_g = means[moments + 1, row, x] - g * mean
                with_b = means[moments + 2, row, x] - b * mean
                variance = higher(means[moments + 3, row, x] - mean * mean, 0.0)
                deviation = np.sqrt(variance + floor * floor)
                factor = 1.0 / (determinant * deviation)
                gain_r = (by_rr * with_r + by_rg * with_g + by_rb * with_b) * factor
                gain_g = (by_rg * with_r + by_gg * with_g + by_gb * with_b) * factor
                gain_b = (by_rb * with_r + by_gb * with_g + by_bb * with_b) * factor
                lines[line, y, x], lines[line + 1, y, x] = gain_r, gain_g
                lines[line + 2, y, x] = gain_b
                lines[line + 3, y, x] = gain_r * r + gain_g * g + gain_b * b
                hints[which, y, x] = (cells[target, y, x] - mean) / deviation
                hints[2 + which, y, x] = deviation / floor
