"""The holes and small things that training adds to a measured scene."""

import numpy as np
import pytest
from support.scenes import blotchy_color

from spfnet_ros.datasets.examples import Scene
from spfnet_ros.training.holes import random_cracks, random_holes
from spfnet_ros.training.small_things import with_lines, with_spots

WALL = Scene(blotchy_color(96, 96), np.tile(np.linspace(2, 3, 96, dtype=np.float32), (96, 1)))
SENSOR = 24, 24

pytestmark = pytest.mark.parametrize("seed", range(6))


def test_holes_are_whole_sensor_pixels_and_leave_some_readings(seed):
    shares = (
        random_holes(WALL, SENSOR, np.random.default_rng(seed)).reshape(24, 4, 24, 4).mean((1, 3))
    )
    assert set(np.unique(shares)) == {0, 1}
    assert shares.mean() < 0.9


def test_cracks_are_one_pixel_wide(seed):
    cracks = random_cracks((96, 64), np.random.default_rng(seed))
    assert 0.03 < cracks.mean() < 0.65
    assert (cracks[:-1, :-1] & cracks[1:, :-1] & cracks[:-1, 1:] & cracks[1:, 1:]).mean() < 0.05


def test_a_line_is_read_at_its_true_depth_or_not_at_all(seed):
    scene, readings = with_lines(WALL, WALL.depth, SENSOR, np.random.default_rng(seed))
    assert (scene.depth < 0.97 * WALL.depth).any()
    assert not (np.abs(readings / scene.depth - 1) > 0.05).any()


def test_a_black_thing_is_dark_near_and_unread(seed):
    scene, readings = with_spots(
        WALL, WALL.depth, SENSOR, np.random.default_rng(seed), is_black=True
    )
    np.testing.assert_array_equal(np.isnan(readings), scene.depth < WALL.depth)
    assert scene.color[np.isnan(readings)].max() < 50
