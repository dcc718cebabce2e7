"""Other ways to enlarge depth, timed on the same frame."""

from functools import partial

import cv2
import numpy as np

from spfnet_ros.arrays import size_of, to_metres
from spfnet_ros.evaluation.benchmark.cases import Case
from spfnet_ros.evaluation.benchmark.counts import count_operations
from spfnet_ros.evaluation.benchmark.timing import Times, seconds_for, stand_in_maps
from spfnet_ros.evaluation.color_blind import color_blind
from spfnet_ros.pipeline.pipeline import Pipeline

_RUNS, _MODEL_RUNS = 7, 3
_DIAMETER, _COLOR_DEVIATION, _SPATIAL_DEVIATION = 13, 30, 3  # pixels, levels, pixels


def time_peer(pipeline: Pipeline, case: Case) -> dict[str, float]:
    """A few frames of a registered case, since the papers' models take seconds for each."""
    maps = stand_in_maps(pipeline, case)
    seconds = [
        seconds_for(lambda: pipeline.process(case.color, case.depth, case.calibration, maps))
        for _ in range(_MODEL_RUNS)
    ]
    scale = len(case.color) / len(case.depth)
    operations = count_operations(pipeline.network.model, size_of(case.color), (scale, scale))
    return {"frame_ms": Times.of(seconds).median, "gflop": operations / 1e9}


def time_color_blind(case: Case) -> float:
    """Milliseconds for our NumPy version of that filter, on a registered case."""
    enlarge = partial(color_blind, to_metres(case.depth), size_of(case.color))
    return Times.of([seconds_for(enlarge) for _ in range(_MODEL_RUNS)]).median


def time_joint_bilateral(case: Case) -> float | None:
    """Milliseconds for OpenCV's filter on a registered case; None where OpenCV lacks it."""
    if (filters := getattr(cv2, "ximgproc", None)) is None:
        return None

    def enlarge() -> None:
        depth = cv2.resize(case.depth.astype(np.float32), size_of(case.color))
        guide = case.color.astype(np.float32)
        filters.jointBilateralFilter(guide, depth, _DIAMETER, _COLOR_DEVIATION, _SPATIAL_DEVIATION)

    return Times.of([seconds_for(enlarge) for _ in range(_RUNS)]).median
