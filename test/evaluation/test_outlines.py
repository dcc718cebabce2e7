"""Outline error, the `tof-rough` protocol and the colour-blind filter."""

import numpy as np
import pytest
from support.scenes import enlarged, flat_color

from spfnet_ros.datasets.examples import Example, Scene
from spfnet_ros.evaluation.color_blind import color_blind
from spfnet_ros.evaluation.outlines import outline_error, score_outlines
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.simulation.resampling import resize_nearest


@pytest.mark.parametrize(
    ("columns", "value", "expected"),
    [
        (np.s_[:0], 1, 0),
        (np.s_[50:55], 1, 1),  # a sensor pixel too fat
        (np.s_[40:50], 3, 2),  # two too thin
        (np.s_[50:55], np.nan, 0.5),
        (np.s_[70:], 1, 0),  # too far from the outline to count
    ],
)
def test_outline_error_is_the_displacement_in_sensor_pixels(columns, value, expected):
    silhouette = np.broadcast_to(np.arange(100) < 50, (100, 100))
    depth = np.where(silhouette, 1, 3).astype(np.float32)
    depth[:, columns] = value
    assert outline_error(depth, silhouette, split=2, scale=5) == pytest.approx(expected)


def test_nearest_has_its_known_outline_error_on_the_chair(data):
    nearest = {"nearest": lambda color, sensor: resize_nearest(sensor, color.shape[1::-1])}
    errors = score_outlines(data / "chair_outlines", data / "chair_scan", nearest)
    assert errors["nearest"] == pytest.approx(0.78, abs=0.01)


def test_the_rough_sensor_is_fixed_and_moves_outlines_but_not_surfaces():
    truth = np.tile(np.linspace(3, 3.6, 160, dtype=np.float32), (480, 1))
    truth[:, 60:100] = 2.5
    frame = Example(Scene(flat_color(160, 480), truth))
    _, sensor = Degradation.TOF_ROUGH.apply(frame, 4)
    np.testing.assert_array_equal(sensor, Degradation.TOF_ROUGH.apply(frame, 4)[1])
    assert np.nanmean(sensor[:, :10] / truth[::4, 2:40:4]) == pytest.approx(1, abs=0.001)

    nearness = np.clip((truth[0, [58, 102]][:, None, None] - sensor) / [[[0.72]], [[0.88]]], 0, 1)
    left = 20 - np.nansum(nearness[0, :, 12:20], axis=1)[np.isfinite(sensor[:, 12:20]).all(axis=1)]
    right = 20 + np.nansum(nearness[1, :, 20:29], axis=1)[np.isfinite(sensor[:, 20:29]).all(axis=1)]
    assert right.mean() - left.mean() == pytest.approx(10 + 1, abs=0.35)
    assert (right.mean() + left.mean()) / 2 == pytest.approx(20 + 0.6, abs=0.2)
    assert 0.2 < left.std() < 0.5


def test_the_colour_blind_filter_removes_noise_and_mixed_pixels_and_keeps_large_holes():
    truth = np.tile(np.float32([1] * 20 + [2] + [3] * 19), (30, 1))
    sensor = truth * (1 + 0.005 * np.random.default_rng(0).standard_normal(truth.shape, np.float32))
    sensor[5, 5] = sensor[10:20, 25:35] = np.nan
    depth = color_blind(sensor, (160, 120))
    unknown = np.zeros((120, 160), bool)
    unknown[:, 80:84] = unknown[40:80, 100:140] = True
    np.testing.assert_array_equal(np.isnan(depth), unknown)
    assert np.nanstd(depth / enlarged(truth, 160, 120)) < 0.002
