"""Misplaced outlines, the faults of a sensor at edges, and what is taught beside holes."""

import numpy as np
import pytest
from support.scenes import flat_color

from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.outlines import Stray
from spfnet_ros.simulation.tof import TofSensor


def bar(background):
    """Columns 42 to 81 at 1 m."""
    depth = np.full((160, 128), 1, np.float32) * np.float32(background)
    depth[:, 42:82] = 1
    return Scene(flat_color(128, 160), depth)


def strayed(scene, **faults):
    return Stray(**faults).apply(scene, 4, np.random.default_rng(0)).depth


def measured(**faults):
    sensor = TofSensor(noise=0, dropouts=0, **faults)
    return sensor.measure(bar(1.5), (32, 40), np.random.default_rng(0))


@pytest.mark.parametrize("background", [3, np.inf])
@pytest.mark.parametrize(
    ("faults", "first", "end"),
    [
        ({}, 42, 82),
        ({"growth": 1}, 38, 86),
        ({"growth": -0.5}, 44, 80),
        ({"shift": (1, 0)}, 38, 78),
    ],
)
def test_an_outline_strays_by_sensor_pixels(background, faults, first, end):
    assert np.flatnonzero(strayed(bar(background), **faults)[80] == 1).tolist() == [
        *range(first, end)
    ]


def test_waves_bend_outlines_and_leave_a_slope_where_it_is():
    scene = bar(np.linspace(2, 4, 128))
    depth = strayed(scene, waviness=0.5)
    assert 1 < np.argmax(depth == 1, axis=1).std() < 3
    np.testing.assert_array_equal(depth[:, :30], scene.depth[:, :30])


def test_a_sensor_may_snap_overshoot_or_drop_its_edge_pixels():
    assert set(np.unique(measured(mixes=False).round(4))) == {1, 1.5}
    wild = measured(overshoot=1.5)
    assert wild[:, 10].min() < 0.95
    assert wild[:, 10].max() > 1.55
    np.testing.assert_array_equal(wild[:, :10], measured()[:, :10])
    assert np.flatnonzero(np.isnan(measured(edge_band=1)).all(axis=0)).tolist() == [10, 20]
    assert np.isnan(measured(edge_band=1, band_width=3)).sum() == 6 * 40


def two_tone_wall(height, edge, **faults):
    """Readings at x8 of a wall at 2 m, which is dark to the left of column `edge`."""
    color = flat_color(128, height, 30)
    color[:, edge:] = 230
    wall = Scene(color, np.full((height, 128), 2, np.float32))
    sensor = TofSensor(noise=0, dropouts=0, **faults)
    return sensor.measure(wall, (16, height // 8), np.random.default_rng(0))


def test_a_raw_sensor_rings_along_an_edge_in_brightness_and_nowhere_else():
    readings = two_tone_wall(160, edge=44, ringing=1)
    assert np.flatnonzero(np.abs(readings / 2 - 1).max(axis=0) > 1e-3).tolist() == [5]
    assert np.ptp(readings[:, 5]) < 1e-3 < 0.05 < abs(readings[0, 5] - 2)


def test_a_halo_puts_the_dark_side_of_an_edge_too_far_and_the_bright_side_too_near():
    readings = two_tone_wall(640, edge=40, halo=0.3)
    errors = np.log(readings / 2).mean(axis=0)
    assert np.flatnonzero(np.abs(errors) > 1e-3).tolist() == [4, 5]
    assert errors[4] > -2 * errors[5] > 0.02
