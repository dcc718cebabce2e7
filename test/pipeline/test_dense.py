"""The dense answer, and the setting `complete`, which fills the depth image from it."""

import json

import numpy as np
import pytest
from support.datasets import box_scene, coarse
from support.scenes import flat_color, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings

COLOR, TRUTH = box_scene()


@pytest.fixture
def sensor():
    sensor = coarse(TRUTH)
    sensor[8:16, 18:] = 0  # across the box's edge, and out to the image's
    return sensor


def test_holes_are_filled_only_when_asked_and_from_the_dense_answer(pipeline, sensor):
    safe = pipeline.process(COLOR, sensor)
    whole = Pipeline(Settings(complete=True)).process(COLOR, sensor)
    assert np.isnan(safe.depth[40:56, 80:]).all()
    assert np.isfinite(whole.depth).all()
    np.testing.assert_array_equal(whole.confidence, safe.confidence)
    np.testing.assert_array_equal(whole.depth, safe.dense)
    assert whole.filled[np.isnan(safe.depth)].all()
    assert (safe.confidence > 0).all()


@pytest.mark.parametrize("is_filtered", [True, False])
def test_the_fill_follows_the_colour_edge(sensor, is_filtered):
    result = Pipeline(Settings(complete=True, filter=is_filtered)).process(COLOR, sensor)
    hole = np.s_[32:64, 72:]
    assert 0.1 < (TRUTH[hole] < 2).mean() < 0.9
    assert ((result.depth < 2) == (TRUTH < 2))[hole].mean() > 0.98


def test_nothing_comes_from_nothing_or_from_behind_a_thing_that_is_too_near(sensor):
    pipeline = Pipeline(Settings(complete=True, min_range=1.5))
    assert np.isnan(pipeline.process(COLOR, 0 * sensor).depth).all()
    assert np.isnan(pipeline.process(COLOR, sensor).depth[40:56, 45:65]).all()


def test_a_reading_out_of_range_does_not_spread():
    sensor = np.full((24, 32), 2, np.float32)
    sensor[:, 12:29], sensor[:, 29:] = 0, 0.02
    depth = Pipeline(Settings(complete=True)).process(0 * COLOR, sensor).depth
    assert np.abs(depth[:, :116] / 2 - 1).max() < 0.03
    assert np.isnan(depth[:, 120:]).all()


@pytest.mark.usefixtures("without_joint_bilateral")
def test_it_beats_nearest_fill_inside_the_masks_of_real_scenes(run, data):
    scores = json.loads(run("eval", data / "middlebury2014", "--degrade", "holes", "--json").out)
    nearest = scores["methods"]["nearest"]
    assert scores["coverage"] == nearest["coverage"] == 1
    assert scores["rmse"] < nearest["rmse"]
    assert scores["mae"] < nearest["mae"]


def test_the_dense_answer_ends_where_the_sensors_view_does(pipeline):
    rig = Calibration(pinhole(160, 120, 100), pinhole(40, 30, 50), transform((0.02, 0, 0)))
    sensor = np.full((30, 40), 2.0)
    sensor[10:20, :20] = np.nan
    result = pipeline.process(flat_color(160, 120), sensor, rig)
    is_dense = np.isfinite(result.dense)
    assert is_dense[30:90, 42:120].all()
    assert is_dense.sum() < 1.03 * 80 * 60
    np.testing.assert_array_equal(result.confidence > 0, is_dense)
