"""Equals `layer_head._layers`, for one row of cells. Here a `Vector` holds neighbouring cells."""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.cache_hints import fetch_rows
from spfnet_ros.compiled.jit import inline, part
from spfnet_ros.compiled.network.taps import tap_of
from spfnet_ros.compiled.scalars import INF, lerp
from spfnet_ros.compiled.vector_math import exp, limited, sigmoid
from spfnet_ros.compiled.vectors import LANES, absolute, load, maximum, minimum, store, zeros
from spfnet_ros.network.cues import CELL, TAP_LOG_WEIGHTS
from spfnet_ros.network.spfnet_d.layer_head import (
    LEAST_WIDTH,
    OFFSET_GAIN,
    PLACE_BIAS,
    WIDTH_LIMIT,
    WIDTH_SHARE,
)

_TAP_LOG_WEIGHTS = np.array(TAP_LOG_WEIGHTS, np.float32)


@inline
def _find_layer(
    head: Array,
    layer: int,
    row: int,
    x: int,
    phases: Array,
    places: Array,
    extremes: Array,
    layers: Array,
) -> None:
    farthest = load(extremes, (1, row, x))
    span = farthest - load(extremes, (0, row, x))
    inward = sigmoid(2.0 * load(head, (layer, x)) + PLACE_BIAS)
    named = lerp(load(extremes, (layer, row, x)), load(extremes, (1 - layer, row, x)), inward)
    widening = exp(limited(load(head, (2 + layer, x)), WIDTH_LIMIT))
    steepness = 1.0 / (widening * (WIDTH_SHARE * span + LEAST_WIDTH))

    best = zeros() - INF
    for tap in range(len(places)):
        distance = absolute(tap_of(phases, places, tap, row, x) - named)
        best = maximum(best, _TAP_LOG_WEIGHTS[tap] - distance * steepness)
    weights = weighted = zeros()
    for tap in range(len(places)):
        reading = tap_of(phases, places, tap, row, x)
        weight = exp(_TAP_LOG_WEIGHTS[tap] - absolute(reading - named) * steepness - best)
        weights += weight
        weighted += weight * reading
    offset = OFFSET_GAIN * load(head, (4 + layer, x)) * span
    store(layers, (layer, x), minimum(farthest, weighted / weights) + offset)


@part
def find_layers(head: Array, row: int, phases: Array, places: Array, extremes: Array) -> Array:
    """From w x 6 values of the head to the near and the far layer, 2 x w or wider."""
    planes = np.zeros((head.shape[1], extremes.shape[2]), np.float32)
    for column in range(len(head)):
        for plane in range(len(planes)):
            planes[plane, column] = head[column, plane]
    for y in range(CELL):  # the lowest taps meet rows that no tap has read yet
        fetch_rows(phases[min(CELL * row + places[:, 0].max() - y, len(phases) - 1)], 0, CELL)
    layers = np.empty((2, extremes.shape[2]), np.float32)
    for x in range(0, len(head), LANES):
        for layer in range(2):
            _find_layer(planes, layer, row, x, phases, places, extremes, layers)
    return layers
