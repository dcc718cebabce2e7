"""The demo's scene, and its figures."""

from typing import NamedTuple

import cv2
import numpy as np
import skimage.data

from spfnet_ros.arrays import Color, Depth, size_of, to_metres, to_millimetres
from spfnet_ros.datasets.examples import Example, Scene
from spfnet_ros.errors import SpfnetError
from spfnet_ros.evaluation.baselines import baselines
from spfnet_ros.evaluation.color_blind import color_blind
from spfnet_ros.evaluation.metrics import Scores, score
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.geometry.cameras import Camera

CREDIT = "Motorcycle, Middlebury 2014 (Scharstein et al., GCPR 2014)"

# The calibration that scikit-image gives with the scene.
_FOCAL_LENGTH, _CENTRE_X, _CENTRE_Y, _DISPARITY_OFFSET = 994.978, 311.193, 254.877, 31.086  # pixels
_BASELINE = 0.193001  # metres


class DemoScene(NamedTuple):
    color: Color
    truth: Depth
    camera: Camera
    sensor: Depth  # what the simulated ToF camera reads
    wrong_color: Color  # an unrelated photograph


def load_demo_scene(scale: float) -> DemoScene:
    color, _, disparity = skimage.data.stereo_motorcycle()
    truth = to_metres(_FOCAL_LENGTH * _BASELINE / (disparity + _DISPARITY_OFFSET))
    scene, sensor = Degradation.TOF.apply(Example(Scene(color, truth)), scale)
    size = size_of(scene.depth)
    return DemoScene(
        scene.color,
        scene.depth,
        Camera(*size, _FOCAL_LENGTH, _FOCAL_LENGTH, _CENTRE_X, _CENTRE_Y),
        to_metres(to_millimetres(sensor)),
        cv2.resize(skimage.data.coffee(), size),
    )


def score_demo(
    scene: DemoScene, output: Depth, wrong_color_output: Depth, blank_color_output: Depth
) -> dict[str, Scores]:
    """All methods are scored on the same pixels: those that every one of them fills."""
    methods = {"model": output, "model, wrong colour": wrong_color_output}
    methods["model, blank colour"] = blank_color_output
    methods["colour-blind"] = color_blind(scene.sensor, size_of(scene.color))
    methods |= baselines(scene.color, scene.sensor)
    shared = np.isfinite(np.sum([scene.truth, *methods.values()], axis=0))
    if not shared.any():
        raise SpfnetError("the node's output has no pixel to score")
    return {name: score(depth, scene.truth, shared) for name, depth in methods.items()}
