"""Pierced boards before a wall."""

import numpy as np
import pytest
from support.scenes import blotchy_color

from spfnet_ros.simulation.boards import generate_board


@pytest.mark.parametrize("seed", range(6))
def test_a_boards_steps_in_depth_are_edges_in_colour(seed):
    color, depth = generate_board(192, lambda: blotchy_color(192, 192), np.random.default_rng(seed))
    assert (color.dtype, depth.dtype) == (np.uint8, np.float32)
    steps = np.abs(np.diff(np.log(depth), axis=1))
    contrasts = np.abs(np.diff(color.mean(axis=2), axis=1))
    is_outline = steps > np.median(steps) + 0.015
    assert is_outline.any()
    assert np.median(contrasts[is_outline]) > 5 * np.median(contrasts[~is_outline]) + 5
