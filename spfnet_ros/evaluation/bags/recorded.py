"""What can be measured on a recording itself, with no ground truth and no simulation.

Every measure is taken where the sensor says: at its own outlines, inside its own surfaces, and on
its own thin things. A method that copies the colour's texture into the depth therefore gains no
outline by it, and pays for it in noise.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.calibration.edges import find_edges, in_space, sample_lines
from spfnet_ros.calibration.evidence import find_color_edges
from spfnet_ros.calibration.projection import grain_of, project
from spfnet_ros.geometry.cameras import Calibration, Camera

_OUTLINES = 1500  # for each frame
_REACH = 2.0  # grains within which an outline's colour edge is sought, and is scored
_ACROSS = np.linspace(-_REACH, _REACH, 40, dtype=np.float32)
_CLEAR_EDGE = 0.6  # share of the contrast that one colour edge must have; texture has several
_BETWEEN = 0.2  # share of a step by which a flying pixel lies from both of its sides
_SURFACE, _STEP = 0.03, 0.1  # shares of depth
_LEAST_THIN_AREA = 6  # sensor pixels. A smaller thing may be a speckle, or the tip of a corner.
_FEWEST = 30  # places that a mean needs


class RecordedScores(NamedTuple):
    """NaN where the recording has too few places to measure one."""

    outline: float = math.nan  # sensor pixels from the colour edge. An unknown pixel is half wrong.
    noise: float = math.nan  # centimetres from a local plane, inside surfaces
    edge_flying: float = math.nan  # share of the pixels at outlines that lie on neither surface
    thin_kept: float = math.nan  # share of the thin things' readings that keep a point as near
    coverage: float = math.nan  # share of the image that has depth


class Seen(NamedTuple):
    """One frame by each method, with what the sensor gave."""

    color: Color  # in the output's view, as it guided the network
    camera: Camera
    depths: dict[str, Depth]  # by method; "nearest" is the sensor's own
    sensor: Depth
    calibration: Calibration


_Values = Iterator[tuple[str, str, Array]]  # a method, a field of RecordedScores, and its values


class RecordedCard:
    def __init__(self) -> None:
        self._totals: dict[str, dict[str, Array]] = defaultdict(dict)  # the sum, and the count

    def add(self, seen: Seen) -> None:
        known = ((method, "coverage", np.isfinite(x)) for method, x in seen.depths.items())
        for method, name, values in (
            *known,
            *_at_outlines(seen),
            *_noise(seen),
            *_thin_things(seen),
        ):
            totals = self._totals[method]
            totals[name] = totals.get(name, 0) + np.array([values.sum(dtype=float), values.size])

    def means(self) -> dict[str, RecordedScores]:
        return {
            method: RecordedScores(
                **{name: float(total / n) for name, (total, n) in totals.items() if n >= _FEWEST}
            )
            for method, totals in self._totals.items()
        }


def _at_outlines(seen: Seen) -> _Values:
    rig, camera, grain = seen.calibration, seen.camera, grain_of(seen.calibration)
    edges = find_edges(seen.sensor, _OUTLINES)
    outlines = project(in_space(edges, rig.depth), np.asarray(rig.depth_to_color))
    centres = np.column_stack(camera.project(*outlines.places.T))
    inside = ((centres >= 0) & (centres < camera.size)).all(1)
    if not inside.any():
        return
    centres, across = centres[inside], outlines.outward[inside] * grain * (camera.fx, camera.fy)
    near, step = outlines.depth[inside, None], (edges.far - edges.near)[inside, None]
    distances, shares = find_color_edges(
        seen.color, centres, across, across[:, ::-1] * (-1, 1), _REACH
    )
    is_clear = shares[:, 0] > _CLEAR_EDGE
    places = _ACROSS + np.where(is_clear, distances[:, 0], 0)[:, None]

    # How far each sample lies from the near surface to the far one, from 0 to 1.
    lines = {
        method: (sample_lines(depth, centres, across, places, blends=False) - near) / step
        for method, depth in seen.depths.items()
    }
    is_measured = np.isfinite(lines["nearest"])  # a shadow counts against nobody
    margin = np.maximum(_BETWEEN, _SURFACE * near / step)
    for method, line in lines.items():
        wrong = np.where(np.isnan(line), 0.5, (line > 0.5) != (_ACROSS > 0)) * is_measured
        yield method, "outline", wrong[is_clear].mean(1) * 2 * _REACH * grain * rig.depth.fx
        yield method, "edge_flying", ((line > margin) & (line < 1 - margin))[np.isfinite(line)]


def _noise(seen: Seen) -> _Values:
    """Inverse depth is linear on a plane, so its second difference is noise or relief."""
    stride = max(1, round(2 * _scale(seen)))
    grids = {method: depth[::stride, ::stride] for method, depth in seen.depths.items()}
    raw, window = grids["nearest"], np.ones((5, 5), np.uint8)
    farthest = cv2.dilate(np.nan_to_num(raw), window)
    is_inside = farthest < (1 + 2 * _STEP) * cv2.erode(np.nan_to_num(raw, nan=1e6), window)
    bends = {}
    for method, grid in grids.items():
        middle = grid[1:-1, 1:-1]
        sides = np.stack(
            [1 / grid[1:-1, :-2] + 1 / grid[1:-1, 2:], 1 / grid[:-2, 1:-1] + 1 / grid[2:, 1:-1]]
        )
        bends[method] = np.abs(sides * middle - 2).clip(max=2 * _SURFACE) * middle
    is_shared = is_inside[1:-1, 1:-1] & np.isfinite(list(bends.values())).all(0)
    to_deviation = math.sqrt(math.pi / 2 / 6)  # for independent normal errors, weighted 1, -2, 1
    for method, bend in bends.items():
        yield method, "noise", 100 * to_deviation * bend[is_shared]


def _thin_things(seen: Seen) -> _Values:
    """A thing is thin if it is under three sensor pixels wide, and well before both its sides."""
    raw, scale = seen.depths["nearest"], _scale(seen)
    window = np.ones((2 * math.ceil(1.4 * scale) + 1,) * 2, np.uint8)
    behind = cv2.morphologyEx(np.nan_to_num(raw), cv2.MORPH_CLOSE, window)
    is_thin = behind > (1 + _STEP) * raw
    _, labels, facts, _ = cv2.connectedComponentsWithStats(is_thin.view(np.uint8))
    is_thin &= (facts[:, cv2.CC_STAT_AREA] >= _LEAST_THIN_AREA * scale**2)[
        np.asarray(labels, np.int32)
    ]
    readings = np.s_[:: round(scale), :: round(scale)]
    for method, depth in seen.depths.items():
        nearest = cv2.erode(np.nan_to_num(depth, nan=1e6), window)
        is_kept = nearest[readings] < (1 + _STEP / 2) * raw[readings]
        yield method, "thin_kept", is_kept[is_thin[readings]]


def _scale(seen: Seen) -> float:
    return max(1.0, seen.camera.fx / seen.calibration.depth.fx)
