"""The twin of `layer_head.decode`, followed by `Prediction.as_estimate`."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spfnet_ros.arrays import Array
from spfnet_ros.network.cues import CELL, TAP_LOG_WEIGHTS
from spfnet_ros.network.inputs import step_surfaces
from spfnet_ros.network.model import CONFIDENCE_TOLERANCE, Estimate
from spfnet_ros.network.spfnet_d import layer_head, step_head
from spfnet_ros.network.spfnet_d.compiled.cells import PHASES, enlarge, interleave, room_for
from spfnet_ros.network.spfnet_d.compiled.inputs import CellInput
from spfnet_ros.network.spfnet_d.compiled.passes import (
    BLUE,
    FITTED_DEPTH,
    FITTED_HOLES,
    GREEN,
    HOLES,
    RED,
)
from spfnet_ros.network.spfnet_d.layer_head import (
    HOLE_GAIN,
    LEAST_WIDTH,
    OFFSET_GAIN,
    PIXEL_PLANES,
    PLACE_BIAS,
    PRESENCE_BIAS,
    RELIEF_GAIN,
    SHARPNESS,
    WIDTH_LIMIT,
    WIDTH_SHARE,
)
from spfnet_ros.network.spfnet_d.step_head import (
    CHOICE_GAIN,
    COLOR_GAIN,
    DOUBT_GAIN,
    EDGE_BIAS,
    ERROR_BIAS,
    ERROR_GAIN,
)
from spfnet_ros.network.tensor_ops import enlarged
from spfnet_ros.runtime.bands import in_bands
from spfnet_ros.runtime.jit import Floats, Floats3, Ints, inline, kernel
from spfnet_ros.runtime.scalars import INF, clamp, exp, higher, lerp, lower, sigmoid

# Where the planes of the head start. First come those with a value for each pixel.
_CORRECTION, _SIDE, _EDGE, _ERROR, _RELIEF, _PRESENCE = range(0, PIXEL_PLANES, PHASES)
_FAR_COLOR, _DOUBT, _THING_COLOR, _FAR_GAIN, _HOLE_GAIN, _PLACE, _WIDTH, _OFFSET = (
    PIXEL_PLANES + plane for plane in (0, 3, 4, 7, 8, 9, 11, 13)
)
_TAP_LOG_WEIGHTS = np.array(TAP_LOG_WEIGHTS, np.float32)


def decode_cells(head: Tensor, cells: CellInput) -> Estimate:
    """`head` is the trunk's output for `cells`."""
    if head.shape[1] != layer_head.PLANES:
        return _decode_steps(head, cells)
    values, (rows, columns), (height, width) = head[0].numpy(), head.shape[2:], cells.shape
    layers = np.empty((2, rows, columns), np.float32)
    planes = np.empty((3, CELL * rows, CELL * columns), np.float32)
    inputs = *cells.for_trunk(), cells.smooth, cells.contrasts

    def decode_rows(first: int, end: int) -> None:
        _find_layers(first, end, values, *cells.taps, layers)
        _decode(first, end, values, layers, *inputs, *planes)

    in_bands(decode_rows, rows, PHASES * columns)
    return Estimate(*(np.ascontiguousarray(plane[:height, :width]) for plane in planes))


def _decode_steps(head: Tensor, cells: CellInput) -> Estimate:
    """The older head has no twin. Its input is put back into pixels for torch."""
    texture, smooth = (
        functional.pixel_shuffle(torch.from_numpy(phases[None]), CELL)
        for phases in (cells.color[: 3 * PHASES], cells.smooth)
    )
    near, far = step_surfaces(torch.from_numpy(cells.measured)[None, None], smooth, cells.scale)
    contrast = enlarged(torch.from_numpy(cells.contrasts[None, :1]), CELL)
    planes = step_head.decode(head, texture, smooth, near, far, contrast).as_estimate(*cells.shape)
    return Estimate(**{name: plane.numpy() for name, plane in planes.items()})


@kernel
def _find_layers(
    first: int,
    end: int,
    head: Floats3,
    phases: Floats3,
    places: Ints,
    extremes: Floats3,
    layers: Floats3,
) -> None:
    width = head.shape[2]
    rows = np.empty((5, width), np.float32)
    named, steepness, best, weights, weighted = rows[0], rows[1], rows[2], rows[3], rows[4]
    for y in range(first, end):
        nearest, farthest = extremes[0, y], extremes[1, y]
        for layer in range(2):
            own_side, other_side = extremes[layer, y], extremes[1 - layer, y]
            place, widening = head[_PLACE + layer, y], head[_WIDTH + layer, y]
            for x in range(width):
                named[x] = lerp(own_side[x], other_side[x], sigmoid(2.0 * place[x] + PLACE_BIAS))
            for x in range(width):
                usual = WIDTH_SHARE * (farthest[x] - nearest[x]) + LEAST_WIDTH
                steepness[x] = exp(-clamp(widening[x], -WIDTH_LIMIT, WIDTH_LIMIT)) / usual
            best[:], weights[:], weighted[:] = -INF, 0.0, 0.0
            for tap in range(len(places)):  # a softmax over the taps: first its greatest score
                readings = phases[places[tap, 0], places[tap, 1] + y, places[tap, 2] :]
                for x in range(width):
                    distance = abs(readings[x] - named[x]) * steepness[x]
                    best[x] = higher(best[x], _TAP_LOG_WEIGHTS[tap] - distance)
            for tap in range(len(places)):
                readings = phases[places[tap, 0], places[tap, 1] + y, places[tap, 2] :]
                for x in range(width):
                    distance = abs(readings[x] - named[x]) * steepness[x]
                    weight = exp(_TAP_LOG_WEIGHTS[tap] - distance - best[x])
                    weights[x] += weight
                    weighted[x] += weight * readings[x]
            offset, level = head[_OFFSET + layer, y], layers[layer, y]
            for x in range(width):
                mean = lower(weighted[x] / weights[x], farthest[x])
                level[x] = mean + OFFSET_GAIN * offset[x] * (farthest[x] - nearest[x])


@inline
def _odds(
    head: Array,
    planes: tuple[int, int, int],
    k: int,
    y: int,
    hints: Array,
    color: Array,
    out: Array,
) -> None:
    """Log odds for phase `k` of row `y`, from the pixel's own plane and what its colour says."""
    own, by_color, by_hint = planes
    red, green, blue = color[RED + k, y], color[GREEN + k, y], color[BLUE + k, y]
    of_red, of_green, of_blue = head[by_color, y], head[by_color + 1, y], head[by_color + 2, y]
    odds, of_hint = head[own + k, y], head[by_hint, y]
    for x in range(len(out)):
        looks = red[x] * of_red[x] + green[x] * of_green[x] + blue[x] * of_blue[x]
        out[x] = CHOICE_GAIN * odds[x] + COLOR_GAIN * (looks + hints[x] * of_hint[x])


@kernel
def _decode(
    first: int,
    end: int,
    head: Floats3,
    layers: Floats3,
    color: Floats3,
    depth: Floats3,
    smooth: Floats3,
    contrasts: Floats3,
    metres: Floats,
    confidence: Floats,
    presence: Floats,
) -> None:
    width = head.shape[2]
    at_pixels = np.empty(room_for(1, contrasts), np.float32)
    found, farness = np.empty((3, PHASES, width), np.float32), np.empty(width, np.float32)
    for y in range(first, end):
        enlarge(contrasts, y, at_pixels)
        near, far, doubt = layers[0, y], layers[1, y], head[_DOUBT, y]
        for k in range(PHASES):
            answer, sureness, odds = found[0, k], found[1, k], found[2, k]
            contrast, level, holes = at_pixels[0, k], smooth[k, y], depth[HOLES + k, y]
            for_presence, for_side = (
                (_PRESENCE, _THING_COLOR, _HOLE_GAIN),
                (_SIDE, _FAR_COLOR, _FAR_GAIN),
            )
            _odds(head, for_presence, k, y, depth[FITTED_HOLES + k, y], color, odds)
            for x in range(width):
                odds[x] += HOLE_GAIN * holes[x] + PRESENCE_BIAS

            _odds(head, for_side, k, y, depth[FITTED_DEPTH + k, y], color, farness)
            correction, edge = head[_CORRECTION + k, y], head[_EDGE + k, y]
            relief, error = head[_RELIEF + k, y], head[_ERROR + k, y]
            for x in range(width):
                layer = lerp(near[x], far[x], sigmoid(SHARPNESS * farness[x]))
                layer += RELIEF_GAIN * relief[x] * contrast[x]
                layered = sigmoid(SHARPNESS * (CHOICE_GAIN * edge[x] + EDGE_BIAS))
                answer[x] = exp(lerp(level[x] + correction[x] * contrast[x], layer, layered))
            for x in range(width):
                chance = sigmoid(farness[x])
                log_error = ERROR_GAIN * error[x] + DOUBT_GAIN * doubt[x] * chance * (1.0 - chance)
                precision = exp(-ERROR_BIAS - log_error) / contrast[x]
                sureness[x] = 1.0 - exp(-CONFIDENCE_TOLERANCE * precision)
        for plane, image in enumerate((metres, confidence, presence)):
            interleave(found[plane], y, image)
