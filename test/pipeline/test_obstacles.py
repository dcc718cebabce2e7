"""Single readings and holes, by the angle that they cover. Thin things are scored cases."""

import numpy as np
import pytest
from support.misses import expect_miss
from support.scenes import (
    blotchy_color,
    enlarged,
    flat_color,
    measured,
    pinhole,
    transform,
)

from spfnet_ros import Calibration

ROWS, COLUMNS = np.indices((60, 80))


def painted(mask, scale, paint=(20, 20, 20), behind=None):
    size = round(mask.shape[1] * scale), round(mask.shape[0] * scale)
    color = flat_color(*size, 170) if behind is None else behind
    return np.where(enlarged(mask, *size)[..., None] > 0, np.uint8(paint), color)


def is_at(depth, metres):
    return np.abs(depth / metres - 1) < 0.03


@pytest.mark.parametrize(("side", "zone"), [(8, (3, 4)), (8, (0, 3)), (4, (1, 3)), (24, (9, 9))])
@pytest.mark.parametrize("near", [1, 2.6])
def test_one_near_zone_of_a_coarse_sensor_is_kept(pipeline, side, zone, near):
    mask = np.zeros((side, side), bool)
    mask[zone] = True
    in_zone, kept = enlarged(mask, 192, 192) > 0, []
    for color in (painted(mask, 192 / side), flat_color(192, 192)):
        result = pipeline.process(color, measured(np.where(mask, near, 3)))
        assert is_at(result.depth, 3)[in_zone].mean() < 0.1
        kept += [is_at(each, near)[in_zone].mean() for each in (result.dense, result.depth)]
    assert near > 2 or min(kept) > 0.5
    expect_miss(min(kept) > 0.5, "the network doubts a zone that is close to the wall")


@pytest.mark.parametrize(("focal", "is_kept"), [(40, True), (200, False)])
def test_a_lone_reading_is_judged_by_the_angle_that_it_covers(pipeline, focal, is_kept):
    sensor = measured(np.where((ROWS == 30) & (COLUMNS == 40), 1, 3))
    rig = Calibration(pinhole(160, 120, 2 * focal), pinhole(80, 60, focal), np.eye(4))
    assert (pipeline.register(sensor, rig).depth < 2.8).any() == is_kept


@pytest.mark.parametrize("reduction", [1.1, 2, 4, 7])
@pytest.mark.parametrize("baseline", [0, 0.03])
def test_a_one_pixel_pole_outlives_a_reduction(pipeline, reduction, baseline):
    size = round(336 / reduction), round(56 / reduction)
    rig = Calibration(pinhole(336, 56).resized(size), pinhole(336, 56), transform((baseline, 0, 0)))
    sensor = np.full((56, 336), 3.0)
    sensor[:, 20:300:23] = 1  # thirteen poles, at every phase of the output's pixels
    is_pole = is_at(pipeline.register(measured(sensor), rig).depth, 1)
    poles_in_each_row = (np.diff(is_pole.astype(int), axis=1) > 0).sum(axis=1)
    assert (poles_in_each_row == 13).mean() >= 0.9


def test_dropouts_on_a_printed_wall_are_filled(pipeline):
    holes = np.random.default_rng(1).random((60, 80)) < 0.03
    result = pipeline.process(blotchy_color(320, 240), measured(np.where(holes, np.nan, 3)))
    assert is_at(result.depth, 3)[enlarged(holes, 320, 240) > 0].mean() > 0.9


def test_a_hole_stays_open_if_it_covers_a_wide_angle(pipeline):
    for side, color in ((8, flat_color(160, 160)), (8, None)):
        sensor = np.full((side, side), 3.0)
        sensor[4, 4] = np.nan
        rig = Calibration(pinhole(160, 160), pinhole(side, side), np.eye(4))
        depth = pipeline.process(color, sensor, rig).depth
        np.testing.assert_array_equal(np.isnan(depth), np.isnan(enlarged(sensor, 160, 160)))
