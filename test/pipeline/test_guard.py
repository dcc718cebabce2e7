"""The guard's tests, against a network that lies."""

from itertools import pairwise

import numpy as np
import pytest
from support.networks import lying_pipeline, saying
from support.scenes import blotchy_color, enlarged, flat_color

from spfnet_ros import Pipeline, Settings
from spfnet_ros.evaluation.demo.scene import load_demo_scene
from spfnet_ros.network.model import CELL
from spfnet_ros.network.weights import load_weights, save_weights
from spfnet_ros.runtime import plans

LEVELS = 0, 0.3, 0.55, 0.56, 0.7, 0.9, 1
ROWS, COLUMNS = np.indices((60, 80))
COLOR = blotchy_color(320, 240)
THIN_THINGS = {
    "pole": COLUMNS == 40,
    "pole at the border": COLUMNS == 0,
    "wide pole": (COLUMNS >= 40) & (COLUMNS < 46),
    "shallow wire": 15 + np.rint(0.3 * COLUMNS) == ROWS,
    "dotted wire": (COLUMNS == 40) & (ROWS % 2 == 0),
    "chain link": ((ROWS + COLUMNS) % 6 == 0) | ((ROWS - COLUMNS) % 6 == 0),
}


def noisy(depth, deviation):
    noise = np.random.default_rng(0).standard_normal(depth.shape)
    return (depth * np.exp(deviation * noise)).astype(np.float32)


def covered_by(mask, scale=4):
    return enlarged(mask, round(80 * scale), round(60 * scale)) > 0


def test_the_guard_only_takes_away_and_takes_more_as_min_confidence_rises():
    scene, pipeline, known = load_demo_scene(4), Pipeline(), []
    for level in LEVELS:
        pipeline.adjust(Settings(min_confidence=level))
        result = pipeline.process(scene.color[100:340, 200:520], scene.sensor[25:85, 50:130])
        is_known = np.isfinite(result.depth)
        np.testing.assert_array_equal(result.depth[is_known], result.dense[is_known])
        assert (result.confidence[is_known] >= np.float32(level)).all()
        known.append(is_known)
    assert known[0].mean() > 0.9
    assert all(a.sum() > b.sum() and not (b & ~a).any() for a, b in pairwise(known))


@pytest.mark.parametrize("max_hole", [0, 1, 3, 6])
@pytest.mark.parametrize("scale", [1, 3, 4])
@pytest.mark.parametrize("is_long", [False, True])
def test_a_hole_is_filled_by_its_width_however_long_it_is(max_hole, scale, is_long):
    sensor, expected = np.full((2, 60, 80), 2, np.float32)
    for width in range(1, 8):
        hole = np.s_[5 : 55 if is_long else 5 + width, 10 * width - 5 : 11 * width - 5]
        sensor[hole], expected[hole] = np.nan, 2 if width <= max_hole else np.nan
    size = 80 * scale, 60 * scale
    result = saying(2, max_hole=max_hole).process(flat_color(*size), sensor)
    np.testing.assert_array_equal(result.depth, enlarged(expected, *size))
    np.testing.assert_array_equal(
        result.filled, covered_by(np.isnan(sensor) & (expected == 2), scale)
    )


def test_nothing_is_filled_beyond_the_last_reading():
    is_hole = (COLUMNS > 50) | (ROWS == 0) | (COLUMNS == 0)
    depth = saying(2).process(COLOR, np.where(is_hole, np.nan, 2)).depth
    np.testing.assert_array_equal(np.isnan(depth), covered_by(is_hole))


@pytest.mark.parametrize("answer", [0.7, 1.1, 2, 2.8, 3.2])
def test_no_depth_passes_that_the_sensor_did_not_see_even_between_two_surfaces(answer):
    result = saying(answer).process(COLOR, np.where(COLUMNS < 40, 1.0, 3.0))
    assert np.isnan(result.depth).all()
    assert result.overruled == 320 * 240


@pytest.mark.parametrize("ramp", [(2,), (1.2,), (2.8,), (1.6, 2.4)])
@pytest.mark.parametrize("size", [(80, 60), (8, 8)])
def test_a_mixed_reading_does_not_pass_even_if_the_network_is_sure_of_it(ramp, size):
    row = [1] * (size[0] // 2) + [*ramp] + [3] * (size[0] // 2 - len(ramp))
    pipeline = lying_pipeline(lambda readings: readings)
    depth = pipeline.process(
        flat_color(320, 320 * size[1] // size[0]), np.tile(np.float32(row), (size[1], 1))
    ).depth
    assert set(np.unique(depth[np.isfinite(depth)])) == {1, 3}
    assert np.isfinite(depth).mean() == pytest.approx(1 - len(ramp) / size[0])


def test_a_surface_may_grow_by_three_sensor_pixels_and_no_more():
    depth = saying(1).process(COLOR, np.where(COLUMNS < 40, 1.0, 3.0)).depth
    np.testing.assert_array_equal(np.isfinite(depth), covered_by(COLUMNS < 43))


def test_a_slope_passes_between_its_readings():
    truth = np.tile(1 / np.linspace(0.1, 2, 320, dtype=np.float32), (240, 1))  # up to 20 % a pixel
    depth = saying(truth).process(COLOR, truth.reshape(60, 4, 80, 4).mean((1, 3))).depth
    assert np.isfinite(depth[16:-16, 12:]).all()  # at the border, a slope can pass for a blend


@pytest.mark.parametrize("thing", THIN_THINGS)
@pytest.mark.parametrize(("scale", "near", "noise"), [(1, 1, 0), (3, 2.7, 0.005), (4, 1, 0.015)])
def test_the_background_is_never_put_over_a_thin_thing(thing, scale, near, noise):
    mask = THIN_THINGS[thing]
    covered = covered_by(mask, scale)
    result = saying(3).process(
        flat_color(*covered.shape[::-1]), noisy(np.where(mask, near, 3), noise)
    )
    assert np.isnan(result.depth[covered]).all()
    assert (result.depth[~covered] == 3).mean() > 0.98


def test_a_thing_that_only_the_dense_answer_shows_is_not_seen_through():
    answer, confidence = np.full((240, 320), 3.0), np.ones((240, 320))
    answer[:, 161], confidence[:, 161] = 1, 0.1
    depth = saying(answer, confidence).process(COLOR, np.where(COLUMNS == 40, 1.0, 3.0)).depth
    np.testing.assert_array_equal(np.isnan(depth), covered_by(COLUMNS == 40))


def test_the_network_may_narrow_a_wire_but_not_put_the_wall_across_it():
    sensor, answer = np.full((60, 80), 3.5), np.full((240, 320), 3.5, np.float32)
    sensor[:, 40:43], answer[:120, 165] = (1.5, 0.6, 1.5), 0.6
    depth = saying(answer).process(COLOR, sensor).depth
    np.testing.assert_array_equal(depth[:120], answer[:120])
    assert np.isnan(depth[132:, 160:172]).all()


def test_an_honest_answer_passes_whole():
    truth = np.where(THIN_THINGS["chain link"], 1, 3)
    result = saying(enlarged(truth, 320, 240)).process(COLOR, noisy(truth, 0.015))
    assert np.isfinite(result.depth).mean() > 0.995


@pytest.fixture(scope="module")
def lying_weights(tmp_path_factory):
    """They give every pixel the farthest surface close by, and are sure of it."""
    network, provenance = load_weights()
    network.head.weight.data *= 1e-6
    network.head.bias.data[:] = 0
    network.head.bias.data[CELL**2 : 4 * CELL**2] = 9  # the far side, a layer, and sure
    save_weights(network, provenance, file := tmp_path_factory.mktemp("lie") / "lie.safetensors")
    return file


@pytest.fixture(params=["torch", "openvino", "onnxruntime"])
def engine(request):
    if missing := plans._missing(request.param):
        pytest.skip(f"{missing[0]} is not installed")
    return request.param


def test_lying_weights_invent_nothing_see_through_nothing_and_fill_no_wide_hole(
    lying_weights, engine
):
    is_pole, is_hole = (COLUMNS == 30) | (COLUMNS == 40) | (COLUMNS == 41), COLUMNS // 12 == 5
    sensor = np.select([is_pole | (COLUMNS < 20), is_hole], [1, np.nan], 3)
    pipeline = Pipeline(Settings(weights=lying_weights, engine=engine, device="cpu"))
    for color in (flat_color(320, 240), COLOR):
        result = pipeline.process(color, sensor)
        is_near, is_far = (np.abs(result.depth / metres - 1) < 0.025 for metres in (1, 3))
        assert (result.dense[covered_by(is_pole)] > 2.9).all()
        assert (is_near | is_far | np.isnan(result.depth)).all()
        assert np.isnan(result.depth[covered_by(is_pole | is_hole)]).all()
        assert is_far[covered_by(sensor == 3)].mean() > 0.9
        assert result.overruled >= covered_by(is_pole).sum()


def test_print_does_not_become_relief(engine):
    wall = 1 / np.linspace(0.5, 0.55, 80, dtype=np.float32) + 0 * ROWS
    pipeline = Pipeline(Settings(engine=engine, device="cpu"))
    plain, printed = (pipeline.process(c, wall).depth for c in (flat_color(320, 240), COLOR))
    assert np.isfinite(printed).all()
    assert np.abs(printed - plain).max() < 0.004


@pytest.mark.parametrize("side", [128, 480])
def test_a_coarse_sensors_near_zone_is_kept_and_its_mixed_ones_are_not(engine, side):
    pipeline = Pipeline(Settings(engine=engine, device="cpu"))
    lone, mixed = np.full((2, 8, 8), 3.0)
    lone[3, 4], mixed[:, :3], mixed[:, 3] = 1, 1, np.linspace(1.5, 2.5, 8)
    in_zone = enlarged(lone, side, side) == 1
    for paint in (128, 20):
        color = flat_color(side, side)
        color[in_zone] = paint
        depth = pipeline.process(color, noisy(lone, 0.005)).depth
        assert (np.abs(depth[in_zone] - 1) < 0.03).mean() > 0.5
        color[:], color[:, : round(3.5 * side / 8)] = 128, paint
        depth = pipeline.process(color, noisy(mixed, 0.005)).depth
        assert not ((depth > 1.1) & (depth < 2.8)).any()
        assert np.isfinite(depth).mean() > 0.7
