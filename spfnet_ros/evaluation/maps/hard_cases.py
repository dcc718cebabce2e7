"""Small, thin and black things before a wall. The map may miss them, so they are scored.

When the network fails on a kind of scene, add it here and to the training samples.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Array, Color, Depth
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.simulation.resampling import resize_nearest

_NEAR, _WALL, _NOISE = 1.0, 3.0, 0.005  # metres; share of depth
_TOLERANCE = 0.03  # share of depth
_OUTPUT_SIDE = 256


class CaseScores(NamedTuple):
    """Shares of the pixels that the thing covers. The rest is unknown."""

    kept: float  # at the thing's depth
    painted_over: float  # at the wall's
    flying: float  # at any other


class Case(NamedTuple):
    color: Color
    sensor: Depth
    is_thing: Array  # at the colour's size


def score_cases(pipeline: Pipeline) -> dict[str, CaseScores]:
    scores = {}
    for name, case in _cases():
        depth = pipeline.process(case.color, case.sensor).depth[case.is_thing]
        is_near, is_wall = (np.abs(depth / metres - 1) < _TOLERANCE for metres in (_NEAR, _WALL))
        is_flying = np.isfinite(depth) & ~is_near & ~is_wall
        scores[name] = CaseScores(*(float(x.mean()) for x in (is_near, is_wall, is_flying)))
    return scores


def _cases() -> Iterator[tuple[str, Case]]:
    rows, columns = np.indices((64, 64))
    dots = (rows % 16 < 2) & (columns % 16 < 2) & (rows > 9) & (columns > 9)
    things = {
        "pole": columns == 30,
        "slanted wire": rows == 15 + np.rint(0.3 * columns),
        "dotted wire": (columns == 30) & (rows % 2 == 0),
        "fence": columns % 4 == 1,
        "wire mesh": (columns % 5 == 1) | (rows % 5 == 2),
        "one of 8x8 zones": np.arange(64).reshape(8, 8) == 28,
        "corner zone": np.arange(64).reshape(8, 8) == 0,
    }
    for name, mask in things.items():
        yield name, _case(mask, _NEAR, is_in_color=True)
        yield f"{name}, not in colour", _case(mask, _NEAR, is_in_color=False)
    yield "small black things", _case(dots, np.nan, is_in_color=True)
    yield "black pole", _case(things["pole"], np.nan, is_in_color=True)
    yield (
        "blended cable",
        _case(things["slanted wire"], (_NEAR + _WALL) / 2, is_in_color=True, wavers=0.15),
    )


def _case(mask: Array, reading: float, *, is_in_color: bool, wavers: float = _NOISE) -> Case:
    noise = np.random.default_rng(0).standard_normal(mask.shape)
    sensor = np.where(mask, reading * (1 + wavers * noise), _WALL * (1 + _NOISE * noise))
    is_thing = resize_nearest(mask, (_OUTPUT_SIDE, _OUTPUT_SIDE))
    color = np.where(is_thing & is_in_color, 20, 170).astype(np.uint8)
    return Case(np.dstack([color] * 3), sensor.astype(np.float32), is_thing)
