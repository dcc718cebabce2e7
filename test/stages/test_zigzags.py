"""Where a raw sensor's readings zigzag, the network's answer is used, and obstacles still stay."""

import numpy as np
import pytest
import torch
from support.scenes import blotchy_color, enlarged

from spfnet_ros import Pipeline, Settings
from spfnet_ros.network.model import Prediction
from spfnet_ros.stages.filter.zigzags import find_zigzags

ROWS, COLUMNS = np.indices((60, 80))
COLOR = blotchy_color(320, 240)


def noisy(depth, deviation):
    noise = np.random.default_rng(0).standard_normal(depth.shape)
    return (depth * np.exp(deviation * noise)).astype(np.float32)


@pytest.fixture(params=[True, False], ids=["compiled", "torch"])
def answering(request):
    """Make a pipeline whose network gives one depth everywhere, with one confidence."""

    def make(metres, confidence):
        log_error = np.log(0.02 / -np.log(1 - confidence))
        pipeline = Pipeline(Settings(engine="torch", compiled_kernels=request.param))
        pipeline.backend.engine = lambda inputs: Prediction(
            *(torch.full_like(inputs.planes.smooth, x) for x in (np.log(metres), log_error, 9))
        )
        return pipeline

    return make


@pytest.mark.parametrize(
    ("depth", "deviation", "zigzags"),
    [
        (np.full((60, 80), 2), 0.006, False),
        (np.full((60, 80), 2), 0.025, True),
        (np.where((COLUMNS // 4 + ROWS // 4) % 2, 1, 3), 0.006, False),
        (np.where(COLUMNS % 5, 3, 1), 0.006, False),
    ],
    ids=["quiet", "noisy", "edges", "poles"],
)
def test_only_noise_counts_as_a_zigzag(depth, deviation, zigzags):
    marked = find_zigzags(torch.from_numpy(noisy(depth, deviation)).log())
    assert (marked == zigzags).float().mean() > 0.97


@pytest.mark.parametrize(
    ("deviation", "confidence", "color", "is_used"),
    [
        (0.03, 0.3, COLOR, True),
        (0.03, 0.2, COLOR, False),
        (0.005, 0.3, COLOR, False),
        (0.03, 0.3, None, False),
    ],
    ids=["noisy", "too unsure", "quiet", "no colour"],
)
def test_a_rough_answer_is_used_only_in_noise(answering, deviation, confidence, color, is_used):
    sensor = noisy(np.full((60, 80), 2), deviation)
    result = answering(2, confidence).process(color, sensor)
    share = np.isclose(result.confidence, confidence, atol=1e-3).mean()
    assert share > 0.85 if is_used else share == 0


@pytest.mark.parametrize("width", [1, 2, 3, 12])
@pytest.mark.parametrize("near", [0.8, 1.6])
def test_a_thing_among_zigzags_stays_whatever_the_network_says(answering, width, near):
    thing = (COLUMNS >= 40) & (40 + width > COLUMNS)
    depth = answering(2, 0.99).process(COLOR, noisy(np.where(thing, near, 2), 0.025)).depth
    by_sensor_row = depth[:, 160 : 160 + 4 * width].reshape(60, -1)
    assert (by_sensor_row < 1.1 * near).any(axis=1).mean() > 0.95


def test_a_rough_answer_cannot_move_a_high_edge_or_lie_between_two_surfaces(answering):
    for near, answer, confidence in ((1, 2, 0.3), (1.5, 1.75, 0.99)):
        sensor = noisy(np.where(COLUMNS < 40, near, 2), 0.02)
        depth = answering(answer, confidence).process(COLOR, sensor).depth
        is_near = enlarged(COLUMNS < 40, 320, 240) > 0
        assert (depth[is_near] > 1.12 * near).mean() < 1e-3


def test_scattered_readings_far_in_front_do_not_give_way_to_a_rough_answer(answering):
    leaves = np.random.default_rng(1).random((60, 80)) < 0.03
    depth = answering(3, 0.3).process(COLOR, noisy(np.where(leaves, 1, 3), 0.025)).depth
    assert not (depth[enlarged(leaves, 320, 240) > 0] > 1.2).any()
    assert np.isfinite(depth).mean() > 0.7
