"""Score the model and the baselines on a data set."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from spfnet_ros.arrays import Depth, PriorMaps, size_of
from spfnet_ros.datasets.examples import LEVELS_RANGE, Entry, Example, Scene
from spfnet_ros.errors import InputError, prefix_errors
from spfnet_ros.evaluation.baselines import baselines
from spfnet_ros.evaluation.color_blind import color_blind
from spfnet_ros.evaluation.metrics import Scores, score
from spfnet_ros.evaluation.protocols import DEFAULT_NOISE, Degradation
from spfnet_ros.pipeline.frame import blank_color
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.runtime.bands import together
from spfnet_ros.settings import WIDEST_OUTPUT

_BORDER = 6  # pixels that the paper leaves out of its scores
_INNER = np.s_[_BORDER:-_BORDER, _BORDER:-_BORDER]


class Report(NamedTuple):
    """Means over images. An image where a method fills nothing counts in its coverage alone."""

    methods: dict[str, Scores]  # each over the pixels that it fills
    on_model_pixels: dict[str, Scores]  # the baselines, over those that the model fills too


def unfit_for(degradation: Degradation, scale: float, frame: Example) -> str | None:
    size = size_of(frame.scene.depth)
    if degradation is Degradation.REAL and frame.sensor is None:
        return "--degrade real needs the sensor's own depth, in a sensor/ folder"
    is_real = degradation.takes_sensor_of(frame)
    if min(size) <= 2 * _BORDER + (0 if is_real else scale):
        return f"{size} is too small to score" + ("" if is_real else f" at scale {scale:g}")
    return f"it is wider than {WIDEST_OUTPUT} pixels" if size[0] > WIDEST_OUTPUT else None


class Scorecard:
    def __init__(self) -> None:
        self._own: dict[str, list[Scores]] = defaultdict(list)
        self._shared: dict[str, list[Scores]] = defaultdict(list)

    def add(self, depths: dict[str, Depth], truth: Depth) -> dict[str, Scores]:
        """Score one image by each method, "model" among them. Gives the scores on its pixels."""
        truth, left_out = truth[_INNER], np.isnan(depths["model"][_INNER])

        def scores_of(depth: Depth) -> tuple[Scores, Scores]:
            own = score(depth, truth)
            has_more = (left_out & ~np.isnan(depth)).any()
            return own, score(np.where(left_out, np.nan, depth), truth) if has_more else own

        found = together(*(partial(scores_of, depth[_INNER]) for depth in depths.values()))
        for method, (own, shared) in zip(depths, found, strict=True):
            self._own[method].append(own)
            if method != "model":
                self._shared[method].append(shared)
        return {method: shared for method, (_, shared) in zip(depths, found, strict=True)}

    def report(self) -> Report:
        if any(np.isnan([row.rmse for row in rows]).all() for rows in self._shared.values()):
            raise InputError(
                "the model leaves no pixel to score: the true depth is too sparse, or not "
                "millimetres"
            )
        return Report(_means(self._own), _means(self._shared))


def evaluate(
    pipeline: Pipeline,
    entries: Iterable[Entry],
    scale: float,
    degradation: Degradation,
    noise: float = DEFAULT_NOISE,
    peers: Mapping[str, Pipeline] = {},
) -> Report:
    card, models = Scorecard(), {"model": pipeline, **peers}
    for entry in entries:
        frame = entry.read()
        scene, sensor = degradation.apply(frame, scale, noise=noise)
        if not degradation.takes_sensor_of(frame):
            check_scale(models.values(), scale)
        with prefix_errors(entry.name):
            depths = {
                name: _run(each, entry, frame, scene, sensor) for name, each in models.items()
            }
            others = baselines(scene.color, sensor, pipeline.settings.complete)
            if degradation.is_filtered and not pipeline.settings.complete:
                blank = Scene(blank_color(size_of(scene.color)), scene.depth)
                others["blind filter"] = color_blind(sensor, size_of(scene.color))
                if not pipeline.network.descriptor.needs_maps:  # they would still show the scene
                    others["blank colour"] = _run(pipeline, entry, frame, blank, sensor)
        card.add(depths | others, scene.depth)
    return card.report()


def check_scale(pipelines: Iterable[Pipeline], scale: float) -> None:
    """A real sensor is resampled to a model's scale, but a benchmark would then mislead."""
    for model in (pipeline.network.descriptor for pipeline in pipelines):
        if model.scale not in (None, scale):
            raise InputError(f"{model.name} is built for --scale {model.scale}, not {scale:g}")


def _run(pipeline: Pipeline, entry: Entry, frame: Example, scene: Scene, sensor: Depth) -> Depth:
    maps = None
    if (
        pipeline.network.descriptor.needs_maps
        and entry.read_maps
        and not pipeline.settings.normal_model
    ):
        maps = entry.read_maps()
        if any(image.shape[:2] != frame.scene.depth.shape for image in maps):
            raise InputError("its normal or semantic map differs from it in size")
        height, width = scene.depth.shape
        maps = PriorMaps(*(image[:height, :width] for image in maps))
    settings = pipeline.settings
    if frame.in_levels and not settings.network_range:  # the papers take level / 255
        pipeline.adjust(settings.model_copy(update={"network_range": LEVELS_RANGE}))
    try:
        return pipeline.process(scene.color, sensor, maps=maps).depth
    finally:
        pipeline.adjust(settings)


def _means(scores: dict[str, list[Scores]]) -> dict[str, Scores]:
    return {method: Scores(*np.nanmean(rows, axis=0).tolist()) for method, rows in scores.items()}
