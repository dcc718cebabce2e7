"""Equals `layer_head.decode` and `step_head.decode`, followed by `Prediction.as_estimate`."""

from collections.abc import Callable

import numpy as np
import torch

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_chunks
from spfnet_ros.compiled.jit import Bytes, Floats, Floats3, Ints, inline, kernel, part
from spfnet_ros.compiled.network.cells import (
    cells_to_rows,
    enlarge_row,
    repeat_by_cell,
)
from spfnet_ros.compiled.network.inputs import CellInput
from spfnet_ros.compiled.network.taps import tap_of
from spfnet_ros.compiled.scalars import INF, at, clamp, exp, higher, lerp, lower, sigmoid
from spfnet_ros.compiled.windows import window_max, window_min
from spfnet_ros.network.cues import CELL, TAP_LOG_WEIGHTS
from spfnet_ros.network.inputs import LEAST_CONTRAST_INPUT, step_reach
from spfnet_ros.network.model import CONFIDENCE_TOLERANCE
from spfnet_ros.network.spfnet_d.layer_head import (
    HOLE_GAIN,
    LEAST_WIDTH,
    OFFSET_GAIN,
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
from spfnet_ros.stages.filter.rules import Estimate

_TAP_LOG_WEIGHTS = np.array(TAP_LOG_WEIGHTS, np.float32)


def decode(head_rows: Callable[[slice], Array], has_layers: bool, inputs: CellInput) -> Estimate:
    """`head_rows` gives those rows of the head, as rows x w x planes. More planes may follow."""
    shape = inputs.smooth.shape
    planes = [np.empty(shape, np.float32) for _ in range(3 if has_layers else 2)]
    has_contrast = np.empty(shape, np.uint8)
    shared = (inputs.color, inputs.smooth, inputs.contrasts)
    if has_layers:
        work, own = _decode_layers, (inputs.depth, *inputs.taps)
    else:
        work, own = _decode_steps, _nearest_and_farthest(inputs)  # type: ignore[assignment]

    def decode_rows(rows: slice) -> bool:
        return work(rows.start, head_rows(rows), *shared, *own, has_contrast, *planes)

    are_finite = in_chunks(decode_rows, *inputs.color.shape[:2])

    width, height = inputs.size
    interpolated, is_in_contrast, log_depth, confidence, *presence = (
        torch.from_numpy(plane[:height, :width])
        for plane in (inputs.smooth, has_contrast.view(bool), *planes)
    )
    return Estimate(
        log_depth=log_depth,
        confidence=confidence,
        interpolated=interpolated,
        has_contrast=is_in_contrast,
        presence=presence[0] if has_layers else None,
        is_finite=torch.tensor(all(are_finite)),
    )


def _nearest_and_farthest(inputs: CellInput) -> tuple[Array, Array]:
    reach = step_reach(inputs.scale)
    nearest = window_min(np.fmin(inputs.measured, INF), reach)
    farthest = window_max(np.fmax(inputs.measured, -INF), reach)
    return np.minimum(nearest, inputs.smooth), np.maximum(farthest, inputs.smooth)


@part
def _split(head: Array, pixels: Array, cells: Array) -> None:
    """From w x channels to 4K x W for the first 16K channels, and Nxw for the other N."""
    cells_to_rows(head, 0, pixels)
    for plane in range(len(cells)):
        for cell in range(len(head)):
            cells[plane, cell] = at(head, cell, CELL * len(pixels) + plane)


@inline
def _confidence(error: float, doubt: float, chance: float, contrast: float) -> float:
    log_error = ERROR_GAIN * error + DOUBT_GAIN * doubt * chance * (1.0 - chance) + ERROR_BIAS
    return 1.0 - exp(-CONFIDENCE_TOLERANCE * exp(-log_error) / contrast)


@part
def _finish_row(
    color_contrast: Array, depth: Array, confidence: Array, has_contrast: Array
) -> bool:
    """Return whether the row is finite."""
    is_finite = True
    for x in range(len(depth)):
        has_contrast[x] = color_contrast[x] > LEAST_CONTRAST_INPUT
        is_finite &= abs(depth[x] + confidence[x]) < INF
    return is_finite


@part
def _find_layer(
    cells: Array, layer: int, row: int, phases: Array, places: Array, extremes: Array, depth: Array
) -> None:
    """`cells` is 6xw. `layer` is 0 for the near one and 1 for the far one."""
    columns, nearest, farthest = len(depth), extremes[0, row], extremes[1, row]
    sums = np.zeros((5, columns), np.float32)
    named, steepness, best, total, weighted = sums[0], sums[1], sums[2], sums[3], sums[4]
    for x in range(columns):
        inward = sigmoid(2.0 * cells[layer, x] + PLACE_BIAS)
        named[x] = lerp(extremes[layer, row, x], extremes[1 - layer, row, x], inward)
        narrowing = exp(-clamp(cells[2 + layer, x], -WIDTH_LIMIT, WIDTH_LIMIT))
        steepness[x] = narrowing / (WIDTH_SHARE * (farthest[x] - nearest[x]) + LEAST_WIDTH)
    best.fill(-INF)
    so_far = np.empty_like(best)
    for tap in range(len(places)):
        best, so_far = so_far, best  # as in `taps._find_extremes`
        readings, log_weight = tap_of(phases, places, tap, row), _TAP_LOG_WEIGHTS[tap]
        for x in range(columns):
            best[x] = higher(so_far[x], log_weight - abs(readings[x] - named[x]) * steepness[x])
    for tap in range(len(places)):
        readings, log_weight = tap_of(phases, places, tap, row), _TAP_LOG_WEIGHTS[tap]
        for x in range(columns):
            weight = exp(log_weight - abs(readings[x] - named[x]) * steepness[x] - best[x])
            total[x] += weight
            weighted[x] += weight * readings[x]
    for x in range(columns):
        offset = OFFSET_GAIN * cells[4 + layer, x] * (farthest[x] - nearest[x])
        depth[x] = lower(weighted[x] / total[x], farthest[x]) + offset


@kernel
def _decode_layers(
    first: int,
    head: Floats3,
    color: Floats3,
    smooth: Floats,
    contrasts: Floats3,
    depth: Floats3,
    phases: Floats3,
    places: Ints,
    extremes: Floats3,
    has_contrast: Bytes,
    log_depth: Floats,
    confidence: Floats,
    presence: Floats,
) -> bool:
    """`head` starts at row `first`. Return whether all is finite."""
    columns, width, is_finite = head.shape[1], smooth.shape[1], True
    pixels, cells = np.empty((6 * CELL, width), np.float32), np.empty((15, columns), np.float32)
    texture = np.empty((3 * CELL, width), np.float32)
    cues = np.empty_like(texture)  # holes, and the two planes of `ColorFit`
    layers, shared = np.empty((2, columns), np.float32), np.empty((11, width), np.float32)
    local, farness = np.empty((2, width), np.float32), np.empty(width, np.float32)
    for row in range(first, first + len(head)):
        _split(head[row - first], pixels, cells)
        cells_to_rows(color[row], 0, texture)
        cells_to_rows(depth[row], 3, cues)
        for layer in range(2):
            _find_layer(cells[9:], layer, row, phases, places, extremes, layers[layer])
        # `shared` is as in `layer_head.choices`: the far colour (0-2), doubt (3), the thing's
        # colour (4-6), the gains of the two fits (7, 8), and the near and the far layer (9, 10).
        repeat_by_cell(cells[:9], shared)
        repeat_by_cell(layers, shared[9:])
        doubt = shared[3]
        far_gain = shared[7]
        hole_gain = shared[8]
        near = shared[9]
        far = shared[10]
        for dy in range(CELL):
            y = CELL * row + dy
            enlarge_row(contrasts, y, local)
            red, green, blue = texture[dy], texture[CELL + dy], texture[2 * CELL + dy]
            holes, far_fit, hole_fit = cues[dy], cues[CELL + dy], cues[2 * CELL + dy]
            correction, side, edge = pixels[dy], pixels[CELL + dy], pixels[2 * CELL + dy]
            error = pixels[3 * CELL + dy]
            relief = pixels[4 * CELL + dy]
            covered = pixels[5 * CELL + dy]
            for x in range(width):
                looks = red[x] * shared[4, x] + green[x] * shared[5, x] + blue[x] * shared[6, x]
                odds = CHOICE_GAIN * covered[x] + COLOR_GAIN * (looks + hole_gain[x] * hole_fit[x])
                presence[y, x] = odds + HOLE_GAIN * holes[x] + PRESENCE_BIAS
            for x in range(width):
                looks = red[x] * shared[0, x] + green[x] * shared[1, x] + blue[x] * shared[2, x]
                farness[x] = CHOICE_GAIN * side[x] + COLOR_GAIN * (looks + far_gain[x] * far_fit[x])
            for x in range(width):
                layered = lerp(near[x], far[x], sigmoid(SHARPNESS * farness[x]))
                layered += RELIEF_GAIN * relief[x] * local[0, x]
                share = sigmoid(SHARPNESS * (CHOICE_GAIN * edge[x] + EDGE_BIAS))
                log_depth[y, x] = lerp(smooth[y, x] + correction[x] * local[0, x], layered, share)
            for x in range(width):
                confidence[y, x] = _confidence(error[x], doubt[x], sigmoid(farness[x]), local[0, x])
            is_finite &= _finish_row(local[1], log_depth[y], confidence[y], has_contrast[y])
    return is_finite


@kernel
def _decode_steps(
    first: int,
    head: Floats3,
    color: Floats3,
    smooth: Floats,
    contrasts: Floats3,
    near: Floats,
    far: Floats,
    has_contrast: Bytes,
    log_depth: Floats,
    confidence: Floats,
) -> bool:
    """`head` starts at row `first`. Return whether all is finite."""
    columns, width, is_finite = head.shape[1], smooth.shape[1], True
    pixels, cells = np.empty((4 * CELL, width), np.float32), np.empty((4, columns), np.float32)
    texture, shared = np.empty((3 * CELL, width), np.float32), np.empty((4, width), np.float32)
    local, farness = np.empty((2, width), np.float32), np.empty(width, np.float32)
    for row in range(first, first + len(head)):
        _split(head[row - first], pixels, cells)
        cells_to_rows(color[row], 0, texture)
        repeat_by_cell(cells, shared)
        for dy in range(CELL):
            y = CELL * row + dy
            enlarge_row(contrasts, y, local)
            red, green, blue = texture[dy], texture[CELL + dy], texture[2 * CELL + dy]
            correction, side = pixels[dy], pixels[CELL + dy]
            edge, error = pixels[2 * CELL + dy], pixels[3 * CELL + dy]
            for x in range(width):
                looks = red[x] * shared[0, x] + green[x] * shared[1, x] + blue[x] * shared[2, x]
                farness[x] = sigmoid(CHOICE_GAIN * side[x] + COLOR_GAIN * looks)
            for x in range(width):
                surface = lerp(near[y, x], far[y, x], farness[x])
                chosen = lerp(smooth[y, x], surface, sigmoid(CHOICE_GAIN * edge[x] + EDGE_BIAS))
                log_depth[y, x] = chosen + correction[x] * local[0, x]
            for x in range(width):
                confidence[y, x] = _confidence(error[x], shared[3, x], farness[x], local[0, x])
            is_finite &= _finish_row(local[1], log_depth[y], confidence[y], has_contrast[y])
    return is_finite
