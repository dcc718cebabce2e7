"""Equals `layer_head.decode` and `step_head.decode`, followed by `Prediction.as_estimate`."""

from collections.abc import Callable

import numpy as np
import torch

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.bands import in_chunks
from spfnet_ros.compiled.cache_hints import fetch_rows
from spfnet_ros.compiled.jit import Bytes, Bytes3, Floats, Floats3, Ints, inline, kernel
from spfnet_ros.compiled.network.cells import enlarged, pixels_of
from spfnet_ros.compiled.network.inputs import CellInput
from spfnet_ros.compiled.network.layers import find_layers
from spfnet_ros.compiled.network.pixel_passes import (
    COLOR_CONTRAST,
    CORRELATION,
    DEPTH_CONTRAST,
    FAR_LINE,
    HOLE_LINE,
    about_mean,
    fetch_for,
    fitted,
    holes,
)
from spfnet_ros.compiled.scalars import INF, lerp
from spfnet_ros.compiled.vector_math import exp, sigmoid
from spfnet_ros.compiled.vectors import LANES, Vector, if_less, load, store_square, total, zeros
from spfnet_ros.compiled.windows import window_max, window_min
from spfnet_ros.network.cues import CELL
from spfnet_ros.network.inputs import LEAST_CONTRAST_INPUT, step_reach
from spfnet_ros.network.model import CONFIDENCE_TOLERANCE
from spfnet_ros.network.spfnet_d.layer_head import (
    HOLE_GAIN,
    PIXEL_PLANES,
    PRESENCE_BIAS,
    RELIEF_GAIN,
    SHARPNESS,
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

# The planes of a head. First come those with a value for each pixel, then those for each cell.
_CORRECTION, _SIDE, _EDGE, _ERROR, _RELIEF, _PRESENCE = range(6)
_FAR_COLOR, _DOUBT, _THING_COLOR, _FAR_GAIN, _HOLE_GAIN, _LAYERS, _END = 0, 3, 4, 7, 8, 9, 15


def decode(head_rows: Callable[[slice], Array], has_layers: bool, inputs: CellInput) -> Estimate:
    """`head_rows` gives those rows of the head, as rows x w x planes. More planes may follow."""
    shape = inputs.smooth.shape
    planes = [np.empty(shape, np.float32) for _ in range(3 if has_layers else 2)]
    has_contrast = np.empty(shape, np.uint8)
    shared = inputs.rgb, inputs.smooth, inputs.fields, inputs.color_cells[3]
    if has_layers:
        work, own = _decode_layers, (inputs.measured, *inputs.taps)
    else:
        work, own = _decode_steps, _nearest_and_farthest(inputs)  # type: ignore[assignment]

    def decode_rows(rows: slice) -> bool:
        return work(rows.start, head_rows(rows), *shared, *own, has_contrast, *planes)

    are_finite = in_chunks(decode_rows, *inputs.cells)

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


@inline
def _plane(cell: Array, number: int) -> Vector:
    return load(cell, (LANES * number,))


@inline
def _texture(rgb: Array, fields: Array, row: int, column: int) -> tuple[Vector, ...]:
    by_contrast = 1.0 / enlarged(fields[COLOR_CONTRAST], row, column)
    return (
        about_mean(rgb, fields, 0, row, column) * by_contrast,
        about_mean(rgb, fields, 1, row, column) * by_contrast,
        about_mean(rgb, fields, 2, row, column) * by_contrast,
    )


@inline
def _looks(texture: tuple[Vector, ...], shared: Array, start: int) -> Vector:
    """How far a cell's pixels have the colour that its three values from `start` on name."""
    red, green, blue = texture
    return red * shared[start] + green * shared[start + 1] + blue * shared[start + 2]


@inline
def _confidence(cell: Array, shared: Array, chance: Vector, contrast: Vector) -> Vector:
    doubt = DOUBT_GAIN * shared[_DOUBT] * chance * (1.0 - chance)
    precision = exp(-ERROR_BIAS - ERROR_GAIN * _plane(cell, _ERROR) - doubt)
    return 1.0 - exp(-CONFIDENCE_TOLERANCE * precision / contrast)


@inline
def _has_contrast(color_contrast: Array, row: int, column: int) -> Vector:
    return if_less(LEAST_CONTRAST_INPUT, enlarged(color_contrast, row, column), 1.0, 0.0)


@kernel
def _decode_layers(
    first: int,
    head: Floats3,
    rgb: Bytes3,
    smooth: Floats,
    fields: Floats3,
    color_contrast: Floats,
    measured: Floats,
    phases: Floats3,
    places: Ints,
    extremes: Floats3,
    has_contrast: Bytes,
    log_depth: Floats,
    confidence: Floats,
    presence: Floats,
) -> bool:
    """`head` starts at row `first`. Return whether all is finite."""
    checksum = zeros()
    for row in range(first, first + len(head)):
        cells = head[row - first]
        values = cells[:, PIXEL_PLANES:]
        layers = find_layers(values[:, _LAYERS:_END], row, phases, places, extremes)
        fetch_for(row, rgb, smooth, fields)
        for image in (measured, log_depth, confidence, presence):
            fetch_rows(image, CELL * row, CELL)
        for column in range(len(cells)):
            cell, shared = cells[column], values[column]
            texture = _texture(rgb, fields, row, column)
            contrast = enlarged(fields[DEPTH_CONTRAST], row, column)
            corner = CELL * row, CELL * column

            looks_present = _looks(texture, shared, _THING_COLOR)
            looks_present += shared[_HOLE_GAIN] * fitted(rgb, fields, HOLE_LINE, row, column)
            odds = CHOICE_GAIN * _plane(cell, _PRESENCE) + COLOR_GAIN * looks_present
            odds += HOLE_GAIN * holes(measured, row, column) + PRESENCE_BIAS
            store_square(presence, corner, odds)

            looks_far = _looks(texture, shared, _FAR_COLOR)
            looks_far += shared[_FAR_GAIN] * fitted(rgb, fields, FAR_LINE, row, column)
            farness = CHOICE_GAIN * _plane(cell, _SIDE) + COLOR_GAIN * looks_far
            layer = lerp(layers[0, column], layers[1, column], sigmoid(SHARPNESS * farness))
            layer += RELIEF_GAIN * _plane(cell, _RELIEF) * contrast
            own = pixels_of(smooth, row, column) + _plane(cell, _CORRECTION) * contrast
            layered = CHOICE_GAIN * _plane(cell, _EDGE) + EDGE_BIAS
            answer = lerp(own, layer, sigmoid(SHARPNESS * layered))

            sureness = _confidence(cell, shared, sigmoid(farness), contrast)
            store_square(log_depth, corner, answer)
            store_square(confidence, corner, sureness)
            store_square(has_contrast, corner, _has_contrast(color_contrast, row, column))
            checksum += answer + sureness
    return bool(abs(total(checksum)) < INF)


@kernel
def _decode_steps(
    first: int,
    head: Floats3,
    rgb: Bytes3,
    smooth: Floats,
    fields: Floats3,
    color_contrast: Floats,
    near: Floats,
    far: Floats,
    has_contrast: Bytes,
    log_depth: Floats,
    confidence: Floats,
) -> bool:
    """`head` starts at row `first`. Return whether all is finite."""
    checksum = zeros()
    for row in range(first, first + len(head)):
        fetch_for(row, rgb, smooth, fields[:CORRELATION])
        for column in range(head.shape[1]):
            cell = head[row - first, column]
            shared = cell[LANES * (_ERROR + 1) :]
            contrast = enlarged(fields[DEPTH_CONTRAST], row, column)
            corner = CELL * row, CELL * column

            looks_far = _looks(_texture(rgb, fields, row, column), shared, _FAR_COLOR)
            chance = sigmoid(CHOICE_GAIN * _plane(cell, _SIDE) + COLOR_GAIN * looks_far)
            surface = lerp(pixels_of(near, row, column), pixels_of(far, row, column), chance)
            on_an_edge = sigmoid(CHOICE_GAIN * _plane(cell, _EDGE) + EDGE_BIAS)
            answer = lerp(pixels_of(smooth, row, column), surface, on_an_edge)
            answer += _plane(cell, _CORRECTION) * contrast

            sureness = _confidence(cell, shared, chance, contrast)
            store_square(log_depth, corner, answer)
            store_square(confidence, corner, sureness)
            store_square(has_contrast, corner, _has_contrast(color_contrast, row, column))
            checksum += answer + sureness
    return bool(abs(total(checksum)) < INF)
