"""Whatever the sensor saw stays an obstacle: a thing at 1 m before a wall at 3 m, with noise."""

import cv2
import numpy as np
import pytest
from support.scenes import blotchy_color, enlarged, flat_color, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings

ROWS, COLUMNS = np.indices((60, 80))
THIN_THINGS = {
    "pole": COLUMNS == 40,
    "pole at the border": COLUMNS == 0,
    "table edge": (ROWS == 31) & (COLUMNS > 9) & (COLUMNS < 70),
    "shallow wire": 15 + np.rint(0.3 * COLUMNS) == ROWS,
    "diagonal wire": ROWS == COLUMNS - 9,
    "steep wire": 60 - np.rint(0.6 * ROWS) == COLUMNS,
    "dotted wire": (COLUMNS == 40) & (ROWS % 2 == 0),
    "fence": COLUMNS % 4 == 1,
    "dense fence": (COLUMNS % 2 == 1) & (ROWS > 20),
    "wire mesh": (COLUMNS % 5 == 1) | (ROWS % 5 == 2),
    "chain link": ((ROWS + COLUMNS) % 6 == 0) | ((ROWS - COLUMNS) % 6 == 0),
}


def measured(depth, seed=0):
    noise = np.random.default_rng(seed).standard_normal(depth.shape)
    return (depth * (1 + 0.005 * noise)).astype(np.float32)


def painted(mask, scale, paint=(20, 20, 20), behind=None):
    size = round(mask.shape[1] * scale), round(mask.shape[0] * scale)
    color = flat_color(*size, 170) if behind is None else behind
    return np.where(enlarged(mask, *size)[..., None] > 0, np.uint8(paint), color)


def in_footprints(mask, sensor_shape):
    """For each sensor pixel, whether any output pixel that it covers is set."""
    return cv2.resize(mask.astype(np.float32), sensor_shape[::-1], interpolation=cv2.INTER_AREA) > 0


def is_at(depth, metres):
    return np.abs(depth / metres - 1) < 0.03


@pytest.mark.parametrize("thing", THIN_THINGS)
@pytest.mark.parametrize(("scale", "near", "far"), [(1, 2, 2.5), (2.5, 0.4, 6), (4, 1, 3)])
def test_a_thing_one_pixel_wide_is_kept_whatever_the_colour(pipeline, thing, scale, near, far):
    mask = THIN_THINGS[thing]
    sensor, seen = measured(np.where(mask, near, far)), painted(mask, scale)
    for color in (seen, 0 * seen, blotchy_color(*seen.shape[1::-1])):
        depth = pipeline.process(color, sensor).depth
        assert in_footprints(is_at(depth, near), mask.shape)[mask].mean() >= 0.9
        assert not ((depth > 1.06 * near) & (depth < 0.94 * far)).any()


@pytest.mark.parametrize("behind", [np.nan, np.inf, 40])
def test_a_wire_against_nothing_is_kept(pipeline, behind):
    mask = THIN_THINGS["shallow wire"]
    depth = pipeline.process(flat_color(320, 240), measured(np.where(mask, 1, behind))).depth
    assert in_footprints(is_at(depth, 1), mask.shape)[mask].mean() >= 0.9


@pytest.mark.parametrize("width", [4, 6, 8])  # eighths of a sensor pixel
@pytest.mark.parametrize("falloff", [0, 2])
@pytest.mark.parametrize("lean", [0, 0.13])
def test_a_pole_read_as_mixed_pixels_leaves_something_along_it(pipeline, width, falloff, lean):
    rows, columns = np.indices((240, 640))
    left = 40 + (columns // 81) * 81 + lean * rows  # seven poles, each at another phase
    is_pole = (columns >= left) & (columns < left + width) & (columns < 7 * 81)
    truth = np.where(is_pole, 1.0, 3.0)
    returns, gather = truth**-falloff, lambda x: x.reshape(30, 8, 80, 8).mean(axis=(1, 3))
    sensor = measured(gather(returns * truth) / gather(returns))
    for color in (painted(is_pole, 0.5), flat_color(320, 120)):
        is_nearer = in_footprints(pipeline.process(color, sensor).depth < 2.8, (30, 640))
        assert is_nearer[:, : 7 * 81].reshape(30, 7, 81).any(axis=2).mean(axis=0).min() >= 0.9


@pytest.mark.parametrize(("side", "zone"), [(8, (3, 4)), (8, (0, 0)), (4, (1, 3)), (24, (9, 9))])
@pytest.mark.parametrize("near", [1, 2.6])
def test_one_near_zone_of_a_coarse_sensor_is_kept(pipeline, side, zone, near):
    mask = np.zeros((side, side), bool)
    mask[zone] = True
    for color in (painted(mask, 192 / side), flat_color(192, 192)):
        depth = pipeline.process(color, measured(np.where(mask, near, 3))).depth
        assert is_at(depth, near)[enlarged(mask, 192, 192) > 0].mean() > 0.5


@pytest.mark.parametrize(("focal", "is_kept"), [(40, True), (200, False)])
def test_a_lone_reading_is_judged_by_the_angle_that_it_covers(pipeline, focal, is_kept):
    sensor = measured(np.where((ROWS == 30) & (COLUMNS == 40), 1, 3))
    rig = Calibration(pinhole(160, 120, 2 * focal), pinhole(80, 60, focal), np.eye(4))
    assert (pipeline.process(flat_color(160, 120), sensor, rig).depth < 2.8).any() == is_kept


@pytest.mark.parametrize("reduction", [1.1, 2, 4, 7])
@pytest.mark.parametrize("baseline", [0, 0.03])
def test_a_one_pixel_pole_is_kept_in_depth_finer_than_the_output(pipeline, reduction, baseline):
    size = round(336 / reduction), round(56 / reduction)
    rig = Calibration(pinhole(336, 56).resized(size), pinhole(336, 56), transform((baseline, 0, 0)))
    sensor = np.full((56, 336), 3.0)
    sensor[:, 20:300:23] = 1  # thirteen poles, at every phase of the output's pixels
    for color in (flat_color(*size), None):
        is_pole = is_at(pipeline.process(color, measured(sensor), rig).depth, 1)
        poles_in_each_row = (np.diff(is_pole.astype(int), axis=1) > 0).sum(axis=1)
        assert (poles_in_each_row == 13).mean() >= 0.9


def test_a_one_pixel_pole_is_kept_without_colour(pipeline):
    mask = THIN_THINGS["pole"]
    rig = Calibration(pinhole(320, 240), pinhole(80, 60), np.eye(4))
    sensor = measured(np.where(mask, 1, 3))
    for result in (pipeline.process(None, sensor, rig), pipeline.register(sensor, rig)):
        assert in_footprints(is_at(result.depth, 1), mask.shape)[mask].mean() >= 0.9


@pytest.mark.parametrize("side", [1, 2, 3])
@pytest.mark.parametrize("scale", [1, 4, 7])
@pytest.mark.parametrize(("shift", "paint"), [(0, (20, 20, 20)), (0.4, (200, 140, 140))])
def test_a_hole_stays_open_where_colour_shows_a_thing(pipeline, side, scale, shift, paint):
    thing, dropout = np.zeros((2, 60, 80), bool)
    thing[20 : 20 + side, 20 : 20 + side] = dropout[40 : 40 + side, 60 : 60 + side] = True
    color = np.roll(painted(thing, scale, paint), round(shift * scale), axis=1)
    result = pipeline.process(color, measured(np.where(thing | dropout, np.nan, 3)))
    in_thing, in_dropout = (enlarged(x, 80 * scale, 60 * scale) > 0 for x in (thing, dropout))
    assert np.isnan(result.depth[in_thing]).all()
    assert is_at(result.depth[in_dropout], 3).all()
    np.testing.assert_array_equal(result.filled, in_dropout)


def test_dropouts_on_a_printed_wall_are_filled(pipeline):
    holes = np.random.default_rng(1).random((60, 80)) < 0.03
    result = pipeline.process(blotchy_color(320, 240), measured(np.where(holes, np.nan, 3)))
    assert is_at(result.depth, 3)[enlarged(holes, 320, 240) > 0].mean() > 0.9


def test_a_hole_stays_open_if_it_covers_a_wide_angle_or_there_is_no_colour(pipeline):
    for side, color in ((8, flat_color(160, 160)), (80, None)):
        sensor = np.full((side, side), 3.0)
        sensor[4, 4] = np.nan
        rig = Calibration(pinhole(160, 160), pinhole(side, side), np.eye(4))
        depth = pipeline.process(color, sensor, rig).depth
        np.testing.assert_array_equal(np.isnan(depth), np.isnan(enlarged(sensor, 160, 160)))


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
    assert in_footprints(marked, patch.shape)[patch].mean() > 0.95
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


@pytest.mark.parametrize("baseline", [0.01, -0.032, 0.05])
@pytest.mark.parametrize("side", [1, 3])
def test_a_black_things_hole_stays_open_though_parallax_moves_its_colour(pipeline, baseline, side):
    rig = Calibration(pinhole(240, 180, 250), pinhole(80, 60, 250 / 3), transform((baseline, 0, 0)))
    thing = np.zeros((60, 80), bool)
    thing[20 : 20 + side, 40 : 40 + side] = True
    sensor = measured(np.where(thing, np.nan, 3))
    sensor[45, 20] = np.nan
    color = np.roll(painted(thing, 3), round(250 * baseline / 0.7), axis=1)  # at 0.7 m
    filled = pipeline.process(color, sensor, rig).filled
    assert not filled[:100].any()
    assert filled[100:].any()


def test_a_black_thing_is_seen_on_a_bold_pattern(pipeline):
    thing = (ROWS == 30) & (COLUMNS == 40)
    chequer = painted((ROWS + COLUMNS) % 2 == 0, 2, (60, 60, 60), flat_color(160, 120, 250))
    color = painted(thing, 2, behind=chequer)
    assert not pipeline.process(color, measured(np.where(thing, np.nan, 3))).filled.any()


def test_every_zone_of_a_tilted_box_is_kept_by_a_coarse_sensor(pipeline):
    sensor = np.full((8, 8), 3.0)
    sensor[2:6, 2:6] = np.linspace(1, 1.6, 4)
    depth = pipeline.process(flat_color(128, 128), measured(sensor)).depth
    assert in_footprints(is_at(depth, enlarged(sensor, 128, 128)), (8, 8))[2:6, 2:6].all()


def test_parallax_does_not_carry_a_too_near_mark_out_of_the_view(pipeline):
    rig = Calibration(pinhole(160, 120, 140), pinhole(80, 60, 70), transform((-0.032, 0, 0)))
    sensor = np.full((60, 80), 3.0)
    sensor[20:40, 8:20] = -np.inf
    assert pipeline.process(flat_color(160, 120), sensor, rig).too_near.sum() > 800
