"""Score the model and the baselines on a data set."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import size_of
from spfnet_ros.datasets.frames import Entry, Frame
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.baselines import baselines
from spfnet_ros.evaluation.metrics import Scores, score
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.settings import WIDEST_OUTPUT

_BORDER = 6  # pixels that the paper leaves out of its scores
_INNER = np.s_[_BORDER:-_BORDER, _BORDER:-_BORDER]


class Report(NamedTuple):
    """Means over images. An image where a method fills nothing counts in its coverage alone."""

    methods: dict[str, Scores]  # each over the pixels that it fills
    on_model_pixels: dict[str, Scores]  # the baselines, over those that the model fills too


def unfit_for(degradation: Degradation, scale: float, frame: Frame) -> str | None:
    is_real, size = degradation is Degradation.REAL, size_of(frame.scene.depth)
    if is_real and frame.sensor is None:
        return "--degrade real needs the sensor's own depth, in a sensor/ folder"
    if min(size) <= 2 * _BORDER + (0 if is_real else scale):
        return f"{size} is too small to score" + ("" if is_real else f" at scale {scale:g}")
    return f"it is wider than {WIDEST_OUTPUT} pixels" if size[0] > WIDEST_OUTPUT else None


def evaluate(
    pipeline: Pipeline, entries: Iterable[Entry], scale: float, degradation: Degradation
) -> Report:
    own: dict[str, list[Scores]] = defaultdict(list)
    shared: dict[str, list[Scores]] = defaultdict(list)
    for entry in entries:
        scene, sensor = degradation.apply(entry.read(), scale)
        truth, output = scene.depth[_INNER], pipeline.process(scene.color, sensor).depth[_INNER]
        own["model"].append(score(output, truth))
        left_out = np.isnan(output)
        for method, depth in baselines(scene.color, sensor).items():
            scores = score(depth[_INNER], truth)
            own[method].append(scores)
            if left_out.any():
                scores = score(np.where(left_out, np.nan, depth[_INNER]), truth)
            shared[method].append(scores)
    if any(np.isnan([row.rmse for row in rows]).all() for rows in shared.values()):
        raise InputError(
            "the model leaves no pixel to score: the true depth is too sparse, or not millimetres"
        )
    return Report(_means(own), _means(shared))


def _means(scores: dict[str, list[Scores]]) -> dict[str, Scores]:
    return {method: Scores(*np.nanmean(rows, axis=0).tolist()) for method, rows in scores.items()}
