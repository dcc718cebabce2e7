"""`min_confidence`, mixed pixels, and a network that lies on every engine."""

from itertools import pairwise

import numpy as np
import pytest
from support.networks import lying_pipeline, saying
from support.scenes import blotchy_color, enlarged, flat_color

from spfnet_ros import Pipeline, Settings
from spfnet_ros.evaluation.demo.scene import load_demo_scene
from spfnet_ros.network.cues import CELL
from spfnet_ros.network.weights import load_weights, save_weights
from spfnet_ros.pipeline.frame import one_view
from spfnet_ros.runtime import plans

LEVELS = 0, 0.3, 0.55, 0.56, 0.7, 0.9, 1


def test_min_confidence_only_ever_takes_the_less_sure_pixels_away():
    scene, pipeline, results = load_demo_scene(4), Pipeline(), []
    for level in LEVELS:
        pipeline.adjust(Settings(min_confidence=level))
        results.append(pipeline.process(scene.color[100:340, 200:520], scene.sensor[25:85, 50:130]))
    everything = results[0]
    for level, result in zip(LEVELS, results, strict=True):
        expected = np.where(everything.confidence >= level, everything.depth, np.nan)
        np.testing.assert_array_equal(result.depth, expected)
    known = [np.isfinite(result.depth).sum() for result in results]
    assert all(more > fewer for more, fewer in pairwise(known))


@pytest.mark.parametrize("confidence", [0.02, 1])
@pytest.mark.parametrize("answer", [1, 2, 3])
def test_the_mixed_pixels_of_a_ragged_edge_are_never_put_back(confidence, answer):
    random = np.random.default_rng(0)
    edge = 40 + np.cumsum(random.normal(0, 0.6, (60, 1)), axis=0)
    sensor = 1 + 2 * np.clip(np.arange(80) - edge, 0, 1)
    depth = saying(answer, confidence).process(blotchy_color(320, 240), sensor).depth
    assert ((sensor > 1.1) & (sensor < 2.8)).sum() > 40
    assert not ((depth > 1.1) & (depth < 2.8)).any()


@pytest.mark.parametrize(("answer", "confidence"), [(3, 1), (3, 0.02), (2.2, 0.02)])
@pytest.mark.parametrize("lean", [0.13, 0.4])
def test_a_cable_that_is_blended_with_the_wall_stays_out_of_the_map(answer, confidence, lean):
    rows, columns = np.indices((480, 640))
    is_cable = np.abs(columns - 200 - lean * rows) < 2  # half a sensor pixel wide, at 1 m
    sensor = np.where(is_cable, 1.0, 3.0).reshape(60, 8, 80, 8).mean(axis=(1, 3))
    assert (sensor < 2.8).any(axis=1).all()
    rig, pipeline = one_view((320, 240), (80, 60)), saying(answer, confidence)
    for result in (
        pipeline.process(blotchy_color(320, 240), sensor),
        pipeline.register(sensor, rig),
    ):
        assert (result.depth < 2.8).any(axis=1).mean() < 0.05


@pytest.mark.parametrize(("confidence", "kept"), [(0.7, 0), (0.95, 1)])
def test_a_narrow_thing_needs_more_confidence_than_a_wide_one(confidence, kept):
    sensor = np.full((60, 80), 3.0)
    sensor[:, :20], sensor[:, 50:54] = 1, (2, 1.1, 1.1, 2)
    pipeline = lying_pipeline(lambda planes: planes.sensor(), confidence)
    is_near = pipeline.process(blotchy_color(320, 240), sensor).depth < 1.5
    assert is_near[:, :80].all()
    assert is_near[:, 204:212].mean() == pytest.approx(kept, abs=0.05)


@pytest.fixture(scope="module")
def lying_weights(tmp_path_factory):
    """They put every pixel far behind its reading, and are sure of it."""
    network, provenance = load_weights()
    correction, _, edge, error = network.head.bias.data[: 4 * CELL**2].view(4, -1)
    network.head.weight.data *= 1e-6
    correction[:], edge[:], error[:] = 4, -9, -9
    save_weights(network, provenance, file := tmp_path_factory.mktemp("lie") / "lie.safetensors")
    return file


@pytest.mark.parametrize("engine", ["torch", "openvino", "onnxruntime"])
@pytest.mark.parametrize("compiled_kernels", [True, False])
def test_lying_weights_invent_nothing_and_lose_no_pole(lying_weights, engine, compiled_kernels):
    if missing := plans._missing(engine):
        pytest.skip(f"{missing[0]} is not installed")
    sensor = np.full((60, 80), 3.0)
    sensor[:, :20] = sensor[:, 40] = sensor[:, 60:63] = 1
    settings = {"engine": engine, "compiled_kernels": compiled_kernels, "device": "cpu"}
    pipeline = Pipeline(Settings(weights=lying_weights, **settings))
    for color in (flat_color(320, 240), blotchy_color(320, 240)):
        result = pipeline.process(color, sensor)
        is_near, is_far = (np.abs(result.depth / metres - 1) < 0.01 for metres in (1, 3))
        assert (is_near | is_far | np.isnan(result.depth)).all()
        for thing in (np.s_[:72], np.s_[160:164], np.s_[240:252]):
            assert is_near[:, thing].any(axis=1).all()
        assert not is_near[enlarged(sensor, 320, 240) == 3].any()
        assert result.overruled > 5000
