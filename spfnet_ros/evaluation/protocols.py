"""Reduce true depth in a fixed way, enlarge it again, and score the result."""

from collections.abc import Iterable
from enum import Enum

import numpy as np

from spfnet_ros.arrays import Depth, Size, size_of
from spfnet_ros.datasets import Pair, Scene
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.metrics import Scores, score
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.simulation.resampling import resize_bicubic, resize_nearest
from spfnet_ros.simulation.tof import TofSensor

_BORDER = 6  # pixels that the paper leaves out of its scores


class Degradation(str, Enum):
    BICUBIC = "bicubic"
    NEAREST = "nearest"
    TOF = "tof"

    def apply(self, scene: Scene, size: Size) -> Depth:
        if self is Degradation.TOF:
            return TofSensor().measure(scene, size, np.random.default_rng(0))
        resize = resize_bicubic if self is Degradation.BICUBIC else resize_nearest
        return resize(scene.depth, size)


def crop_to_scale(scene: Scene, scale: float) -> tuple[Scene, Size]:
    """Crop to a whole number of sensor pixels, and give that number."""
    width, height = (int(extent / scale) for extent in size_of(scene.depth))
    if min(width, height) < 1:
        raise InputError(f"an image of {size_of(scene.depth)} is too small for scale {scale:g}")
    color, depth = (image[: round(height * scale), : round(width * scale)] for image in scene)
    return Scene(np.ascontiguousarray(color), np.ascontiguousarray(depth)), (width, height)


def with_baselines(output: Depth, sensor: Depth) -> dict[str, Depth]:
    size = size_of(output)
    return {
        "model": output,
        "nearest": resize_nearest(sensor, size),
        "bicubic": resize_bicubic(sensor, size),
    }


def evaluate(
    pipeline: Pipeline, pairs: Iterable[Pair], scale: float, degradation: Degradation
) -> dict[str, Scores]:
    """The mean over images for the model and each baseline, each on the pixels that it fills."""
    scores: dict[str, list[Scores]] = {}
    for pair in pairs:
        scene, size = crop_to_scale(pair.read(allow_levels=True), scale)
        sensor = degradation.apply(scene, size)
        output = pipeline.process(scene.color, sensor).depth
        if output.shape != scene.depth.shape:
            raise InputError(f"{pair.color} is wider than {pipeline.settings.max_width} pixels")
        inner = np.s_[_BORDER:-_BORDER, _BORDER:-_BORDER]
        for method, depth in with_baselines(output, sensor).items():
            result = score(depth[inner], scene.depth[inner])
            if np.isnan(result.rmse):
                raise InputError(f"{pair.depth}: {method} leaves no pixel to score")
            scores.setdefault(method, []).append(result)
    return {method: Scores(*np.mean(rows, axis=0).tolist()) for method, rows in scores.items()}
