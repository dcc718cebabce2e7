"""What lies out of range is marked, and never filled."""

import numpy as np
import pytest
from support.scenes import enlarged, flat_color, in_footprints, measured, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings


@pytest.mark.parametrize(
    ("reading", "mark"),
    [(-np.inf, "too_near"), (0.05, "too_near"), (np.inf, "too_far"), (45, "too_far")],
)
@pytest.mark.parametrize("side", [1, 3, 12])
def test_a_reading_out_of_range_is_marked_and_never_filled(pipeline, reading, mark, side):
    patch = np.zeros((60, 80), bool)
    patch[20 : 20 + side, 30 : 30 + side] = True
    result = pipeline.process(flat_color(320, 240), measured(np.where(patch, reading, 3)))
    marked, footprint = getattr(result, mark), enlarged(patch, 320, 240) > 0
    assert marked.dtype == bool
    assert np.isnan(result.depth[marked]).all()
    assert not (result.too_near & result.too_far).any()
    np.testing.assert_array_equal(result.too_near | result.too_far, marked)
    assert in_footprints(marked, patch.shape)[patch].mean() > (
        0.5 if (reading, side) == (45, 3) else 0.95  # the wall's outline may move over its rim
    )
    assert marked.sum() < 1.5 * footprint.sum()
    if mark == "too_near":
        assert marked[footprint].all()


@pytest.mark.parametrize("width", [20, 80, 320])
@pytest.mark.parametrize("complete", [False, True])
def test_marks_outlive_registration_reduction_and_completion(width, complete):
    rig = Calibration(pinhole(width, width * 3 // 4), pinhole(80, 60), transform((0.02, 0, 0)))
    sensor = np.full((60, 80), 3.0)
    sensor[:15], sensor[40, 30] = np.inf, -np.inf
    pipeline = Pipeline(Settings(engine="torch", complete=complete))
    result = pipeline.process(flat_color(*rig.color.size), sensor, rig)
    assert result.too_far[: rig.color.height // 5].all()
    assert 1 <= result.too_near.sum() <= 25
    assert np.isnan(result.depth[result.too_near | result.too_far]).all()


def test_parallax_does_not_carry_a_too_near_mark_out_of_the_view(pipeline):
    rig = Calibration(pinhole(160, 120, 140), pinhole(80, 60, 70), transform((-0.032, 0, 0)))
    sensor = np.full((60, 80), 3.0)
    sensor[20:40, 8:20] = -np.inf
    assert pipeline.process(flat_color(160, 120), sensor, rig).too_near.sum() > 800


def test_depth_out_of_range_is_unknown_and_is_not_filled_from_behind():
    sensor = np.full((60, 80), 2.0)
    sensor[:, :20] = 6
    sensor[30:32, 50:52] = 0.3
    result = Pipeline(Settings(min_range=0.5, max_range=5)).process(flat_color(320, 240), sensor)
    assert np.isnan(result.depth[:, :76]).all()
    assert np.isnan(result.depth[120:128, 200:208]).all()
    assert np.abs(result.depth[:100, 90:] - 2).max() < 0.01
    assert ((result.too_near | result.too_far) <= np.isnan(result.depth)).all()
