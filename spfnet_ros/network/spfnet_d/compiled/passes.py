"""The passes over all pixels that make the trunk's input, each for the cells of some rows.

`color` and `depth` are that input. The passes refine its planes in place, and between two of them
`CellInput.fill` takes local means of what the first has measured.
"""

import numpy as np

from spfnet_ros.network.cues import CELL, EDGE_GAIN, FIT_LIMIT
from spfnet_ros.network.spfnet_d.compiled.cells import PHASES, enlarge, room_for
from spfnet_ros.runtime.jit import Bytes3, Floats3, kernel
from spfnet_ros.runtime.scalars import as_float, clamp, is_known

# Where the planes of `NetworkInput.texture` start in `color`, and those of `detail` in `depth`.
RED, GREEN, BLUE = range(0, 3 * PHASES, PHASES)
RELIEF, STEPS, PREDICTED, HOLES, FITTED_DEPTH, FITTED_HOLES, EDGES = range(0, 7 * PHASES, PHASES)

_LEVEL, _OF_A_CELL = 1 / 255, 1 / PHASES


@kernel
def read_color(first: int, end: int, rgb: Bytes3, color: Floats3, depth: Floats3) -> None:
    """Write the colour from 0 to 1, and the length of its gradient. `rgb` has a border of one."""
    width = color.shape[2]
    energy = np.empty(CELL * width, np.float32)
    for y in range(CELL * first, CELL * end):
        energy[:] = 0.0
        row, k = y // CELL, CELL * (y % CELL)
        for channel in range(3):
            above, own, below = rgb[channel, y], rgb[channel, y + 1], rgb[channel, y + 2]
            for x in range(len(energy)):
                across = as_float(own[x + 2]) - as_float(own[x])
                down = as_float(below[x + 1]) - as_float(above[x + 1])
                energy[x] += across * across + down * down
            n = PHASES * channel + k
            a, b, c, d = color[n, row], color[n + 1, row], color[n + 2, row], color[n + 3, row]
            for x in range(width):
                a[x], b[x] = _LEVEL * as_float(own[4 * x + 1]), _LEVEL * as_float(own[4 * x + 2])
                c[x], d[x] = _LEVEL * as_float(own[4 * x + 3]), _LEVEL * as_float(own[4 * x + 4])
        for dx in range(CELL):
            edges, energies = depth[EDGES + k + dx, row], energy[dx:]
            for x in range(width):
                edges[x] = EDGE_GAIN * _LEVEL * np.sqrt(energies[4 * x])


@kernel
def centre(
    first: int,
    end: int,
    smooth: Floats3,
    fields: Floats3,
    color: Floats3,
    depth: Floats3,
    variances: Floats3,
) -> None:
    """Take the local means away, and measure what is left of depth and of colour.

    `fields` has the means of red, green, blue and depth, then the two lines of the colour fit.
    STEPS comes as the filled depth, and HOLES as the measured one.
    """
    at_pixels, width = np.empty(room_for(12, fields), np.float32), color.shape[2]
    for y in range(first, end):
        enlarge(fields, y, at_pixels)
        of_depth, of_color = variances[0, y], variances[1, y]
        of_depth[:] = of_color[:] = 0.0
        for k in range(PHASES):
            red, green, blue = color[RED + k, y], color[GREEN + k, y], color[BLUE + k, y]
            for which in range(2):
                line, fitted = (
                    at_pixels[4 + 4 * which :],
                    depth[FITTED_DEPTH + PHASES * which + k, y],
                )
                for x in range(width):
                    value = red[x] * line[0, k, x] + green[x] * line[1, k, x]
                    value += blue[x] * line[2, k, x] - line[3, k, x]
                    fitted[x] = clamp(value, -FIT_LIMIT, FIT_LIMIT)
            for channel in range(3):
                texture, mean = color[PHASES * channel + k, y], at_pixels[channel, k]
                for x in range(width):
                    texture[x] -= mean[x]
                    of_color[x] += _OF_A_CELL / 3.0 * texture[x] * texture[x]
            level, mean, holes = smooth[k, y], at_pixels[3, k], depth[HOLES + k, y]
            relief, steps = depth[RELIEF + k, y], depth[STEPS + k, y]
            for x in range(width):
                rise, step = level[x] - mean[x], steps[x] - level[x]
                relief[x], steps[x] = rise, 2.0 * step
                of_depth[x] += _OF_A_CELL * (rise * rise + step * step)
            for x in range(width):
                holes[x] = 0.0 if is_known(holes[x]) else 1.0


@kernel
def normalise(
    first: int, end: int, contrasts: Floats3, color: Floats3, depth: Floats3, correlation: Floats3
) -> None:
    """Divide by the contrasts of depth and of colour, and correlate each colour with depth."""
    at_pixels, width = np.empty(room_for(2, contrasts), np.float32), color.shape[2]
    for y in range(first, end):
        enlarge(contrasts, y, at_pixels)
        correlation[:, y] = 0.0
        for k in range(PHASES):
            of_depth, of_color = at_pixels[0, k], at_pixels[1, k]
            relief, steps, edges = depth[RELIEF + k, y], depth[STEPS + k, y], depth[EDGES + k, y]
            for x in range(width):
                factor = 1.0 / of_depth[x]
                relief[x], steps[x] = factor * relief[x], factor * steps[x]
            for x in range(width):
                of_color[x] = 1.0 / of_color[x]
                edges[x] *= of_color[x]
            for channel in range(3):
                texture, total = color[PHASES * channel + k, y], correlation[channel, y]
                for x in range(width):
                    texture[x] *= of_color[x]
                    total[x] += _OF_A_CELL * texture[x] * relief[x]


@kernel
def predict_relief(
    first: int, end: int, correlation: Floats3, color: Floats3, depth: Floats3
) -> None:
    gains = np.empty(room_for(3, correlation), np.float32)
    for y in range(first, end):
        enlarge(correlation, y, gains)
        for k in range(PHASES):
            red, green, blue = color[RED + k, y], color[GREEN + k, y], color[BLUE + k, y]
            predicted = depth[PREDICTED + k, y]
            for x in range(len(predicted)):
                total = red[x] * gains[0, k, x] + green[x] * gains[1, k, x]
                predicted[x] = (total + blue[x] * gains[2, k, x]) * (1 / 3)
