"""On a noisy sensor the network's answer is used, and obstacles still stay."""

import numpy as np
import pytest
from support.networks import saying
from support.scenes import blotchy_color, enlarged

ROWS, COLUMNS = np.indices((60, 80))
COLOR = blotchy_color(320, 240)


def noisy(depth, deviation):
    noise = np.random.default_rng(0).standard_normal(depth.shape)
    return (depth * np.exp(deviation * noise)).astype(np.float32)


@pytest.mark.parametrize("width", [1, 2, 3, 12])
@pytest.mark.parametrize("near", [0.8, 1.6])
def test_a_thing_in_noise_stays_whatever_the_network_says(width, near):
    thing = (COLUMNS >= 40) & (40 + width > COLUMNS)
    depth = saying(2, 0.99).process(COLOR, noisy(np.where(thing, near, 2), 0.025)).depth
    by_sensor_row = depth[:, 160 : 160 + 4 * width].reshape(60, -1)
    assert (by_sensor_row < 1.1 * near).any(axis=1).mean() > 0.95


def test_a_rough_answer_cannot_move_a_high_edge_or_lie_between_two_surfaces():
    for near, answer, confidence in ((1, 2, 0.3), (1.5, 1.75, 0.99)):
        sensor = noisy(np.where(COLUMNS < 40, near, 2), 0.02)
        depth = saying(answer, confidence).process(COLOR, sensor).depth
        is_near = enlarged(COLUMNS < 40, 320, 240) > 0
        assert (depth[is_near] > 1.12 * near).mean() < 1e-3


def test_scattered_readings_far_in_front_do_not_give_way_to_a_rough_answer():
    leaves = np.random.default_rng(1).random((60, 80)) < 0.03
    depth = saying(3, 0.3).process(COLOR, noisy(np.where(leaves, 1, 3), 0.025)).depth
    assert not (depth[enlarged(leaves, 320, 240) > 0] > 1.2).any()
