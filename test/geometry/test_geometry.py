"""Lenses and registration, against scenes that are rendered exactly."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.misses import expect_miss
from support.scenes import (
    FEMTO,
    FEMTO_D,
    Panel,
    capture,
    distance_to_plane,
    flat_color,
    pinhole,
    rays,
    render,
    shrunk,
    transform,
    with_depth_lens,
)

from spfnet_ros import Calibration, Camera, Pipeline, Settings
from spfnet_ros.errors import CalibrationError

TILTED = Panel(1.5, slope=(0.5, -0.3))
LENSES = [
    ((-0.15, 0.03, 0.002, -0.003, 0.004), "plumb_bob"),
    (FEMTO_D, "plumb_bob"),
    (FEMTO_D, "rational_polynomial"),
    ((0.08, -0.02, 0.01, -0.002), "equidistant"),
]


def box_before_wall(near, far):
    bounds = {"x": (-0.21 * near, 0.17 * near), "y": (-0.16 * near, 0.13 * near)}
    return [Panel(far), Panel(near, paint=(220, 60, 40), **bounds)]


@pytest.mark.parametrize(("distortion", "model"), LENSES)
def test_lenses_project_as_opencv_does(distortion, model):
    camera = Camera(640, 480, 500, 510, 320, 240, distortion, model)
    points = np.random.default_rng(0).uniform((-0.8, -0.8, 1), (0.8, 0.8, 1), (200, 3))
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    zero = np.zeros(3)
    expected, _ = project(points[:, None], zero, zero, camera.matrix, np.array(distortion, float))
    found = np.column_stack(camera.project(points[:, 0], points[:, 1]))
    np.testing.assert_allclose(found, expected.reshape(-1, 2), atol=1e-6)


@pytest.mark.parametrize(
    ("distortion", "model"),
    [
        *LENSES,
        ((0.37, 0.5, 0.001, -0.002, 0), "inverse_plumb_bob"),
        ((0.12, -0.03, 0.01, 0), "inverse_equidistant"),
    ],
)
def test_each_lens_leads_from_pixels_to_rays_and_back(distortion, model):
    camera = Camera(64, 48, 60, 61, 32, 24, distortion, model)
    true = rays(camera)
    columns, rows = camera.project(true[..., 0], true[..., 1])
    np.testing.assert_allclose(np.array([rows, columns]), np.indices((48, 64)), atol=1e-3)
    distance = (2 * np.linalg.norm(true, axis=2)).astype(np.float32)
    np.testing.assert_allclose(camera.along_axis(distance), 2, atol=1e-4)


def test_distance_is_unknown_where_a_fisheye_looks_sideways():
    camera = Camera(65, 1, 16, 16, 32, 0, (0, 0, 0, 0), "equidistant")
    depth = camera.along_axis(np.ones((1, 65), np.float32))[0, 32:]
    np.testing.assert_allclose(depth[:25], np.cos(np.arange(25) / 16), atol=1e-5)
    assert np.isnan(depth[25:]).all()


def test_the_sensors_own_depth_is_registered_without_its_mixed_pixels(pipeline):
    rig = Calibration(pinhole(320, 240), pinhole(80, 60), transform((0.03, 0, 0)))
    _, depth = capture([Panel(3), Panel(1, x=(-0.2, 0.2))], rig)
    depth[:, 25], depth[10:20, 60:70], depth[50:, :10] = 2, np.nan, 40
    result = pipeline.register(depth, rig)
    known = np.isfinite(result.depth)
    assert set(np.unique(result.depth[known])) == {1, 3}
    assert 0.85 < known.mean() < 0.96
    assert (result.depth[120, 115:208] == 1).all()
    assert (result.confidence == np.float32(0.55) * known).all()
    assert result.camera == rig.color


def test_a_fisheye_in_orbbecs_eight_slots_is_the_same_lens():
    def lens(values):
        return Camera(64, 48, 50, 50, 32, 24, values, "equidistant").lens

    assert lens((0.1, 0.2, 0, 0, 0.3, 0.4, 0, 0)) == lens((0.1, 0.2, 0.3, 0.4))
    assert lens((0.1, 0.2, 0.3, 0.4, 0)) == lens((0.1, 0.2, 0.3, 0.4))


@pytest.mark.parametrize(("distortion", "model"), LENSES)
@pytest.mark.parametrize("sensor_size", [(640, 576), (320, 288)])
def test_a_tilted_plane_through_a_lens_comes_out_flat(pipeline, distortion, model, sensor_size):
    rig = with_depth_lens(replace(FEMTO, depth=FEMTO.depth.resized(sensor_size)), distortion, model)
    result = pipeline.process(*capture([TILTED], rig), rig)
    assert not result.camera.distortion
    assert np.isfinite(result.depth).mean() > 0.95
    off = distance_to_plane(result.depth, result.camera, TILTED)
    assert np.quantile(off, 0.999) < 0.005
    assert off.max() < 0.015
    expect_miss(off.max() < 0.005, "a few pixels lie up to 1 cm off")


@pytest.mark.parametrize("rectified", [True, "depth"])
def test_a_rectified_image_is_not_undistorted_again(pipeline, rectified):
    images = capture([TILTED], with_depth_lens(FEMTO, (), "plumb_bob"))
    right = Pipeline(Settings(rectified=rectified)).process(*images, FEMTO)
    wrong = pipeline.process(*images, FEMTO)
    assert distance_to_plane(right.depth, right.camera, TILTED).max() < 0.005
    assert distance_to_plane(wrong.depth, wrong.camera, TILTED).max() > 0.03


def test_eight_coefficients_mean_the_same_under_both_labels(pipeline):
    images = capture(box_before_wall(1, 3), FEMTO)

    def depth(distortion, model):
        return pipeline.process(*images, with_depth_lens(FEMTO, distortion, model)).depth

    np.testing.assert_array_equal(
        depth(FEMTO_D, "plumb_bob"), depth(FEMTO_D, "rational_polynomial")
    )
    for model in ("", "equidistant", "rational_polynomial"):
        np.testing.assert_array_equal(depth((), model), depth((0,) * 5, "plumb_bob"))


@pytest.mark.parametrize(("near", "far"), [(1, 3), (0.5, 0.8)])
def test_rectifying_a_step_with_holes_blends_nothing(pipeline, near, far):
    rig = replace(FEMTO, depth_to_color=np.eye(4))
    color, sensor = capture(box_before_wall(near, far), rig)
    sensor[np.random.default_rng(0).random(sensor.shape) < 0.1] = 0
    sensor[250:300, 200:260] = 0
    depth = pipeline.process(color, sensor, rig).depth
    known = depth[np.isfinite(depth)]
    assert known.size > 0.9 * depth.size
    assert np.minimum(np.abs(known / near - 1), np.abs(known / far - 1)).max() < 0.011


def test_colour_is_rectified_to_match_the_depth(pipeline):
    color_camera = replace(pinhole(640, 480), distortion=(-0.3, 0.08, 0, 0, 0))
    rig = Calibration(color_camera, pinhole(160, 120), np.eye(4))
    scene = [Panel(3), Panel(1, x=(-0.5, 0.45), y=(-0.35, 0.4), paint=(250, 0, 0))]
    raw_color, sensor = capture(scene, rig)
    result = pipeline.process(raw_color, sensor, rig)
    expected = render(scene, result.camera)[0][..., 0] > 185
    assert ((result.color[..., 0] > 185) != expected).mean() < 0.002
    assert ((raw_color[..., 0] > 185) != expected).mean() > 0.05


@pytest.mark.parametrize("sensor_width", [320, 160, 40])
@pytest.mark.parametrize("wall", [Panel(2), Panel(0.5, slope=(1.0, 0))])
def test_registration_leaves_no_grid_of_holes(pipeline, sensor_width, wall):
    sensor = pinhole(sensor_width, sensor_width * 3 // 4, focal=0.55 * sensor_width)
    rig = Calibration(pinhole(640, 480), sensor, transform((-0.032, 0.002, 0.004), (2, -1, 3)))
    coverage = np.isfinite(pipeline.process(*capture([wall], rig), rig).depth).mean()
    assert coverage > (0.94 if sensor_width == 40 and any(wall.slope) else 0.999)
    expect_miss(coverage > 0.999, "a steep wall has gaps at x16")


@pytest.mark.parametrize(
    ("shift", "degrees", "near", "far"),
    [
        ((-0.032, 0, 0), (0, 0, 0), 0.5, 3),
        ((0.06, 0, 0.01), (6, 0, 0), 0.8, 2),
        ((0, 0.05, -0.02), (0, 4, 90), 0.6, 4),
    ],
)
def test_the_nearer_surface_wins_and_its_shadow_is_unknown(pipeline, shift, degrees, near, far):
    scene = box_before_wall(near, far)
    rig = Calibration(pinhole(640, 480), pinhole(480, 480, 320), transform(shift, degrees))
    result = pipeline.process(*capture(scene, rig), rig)
    _, truth = render(scene, result.camera)
    box = truth < far * 0.99

    # The wall is in shadow where the box stands between it and the depth camera.
    x, y = result.camera.rays()
    along = (near - shift[2]) / (far - shift[2])
    hit_x, hit_y = (
        start + along * (far * ray - start) for start, ray in zip(shift, (x, y), strict=False)
    )
    (left, right), (top, bottom) = scene[1].x, scene[1].y
    shadow = ~box & (hit_x > left) & (hit_x < right) & (hit_y > top) & (hit_y < bottom)

    assert shrunk(shadow, 2).sum() > 1000
    assert np.isnan(result.depth[shrunk(shadow, 2)]).all()
    inside = result.depth[shrunk(box, 2)]
    assert np.nanmax(np.abs(inside / near - 1)) < 0.011
    assert np.isnan(inside).sum() <= 4  # the network may doubt the pixel in a corner
    assert not (result.depth > near * 1.02)[shrunk(box, 1)].any()
    assert not (result.depth < far * 0.98)[shrunk(~box, 1)].any()
    assert np.isfinite(result.depth[shrunk(~box & ~shadow, 3)]).mean() > 0.999


def test_a_mixed_pixel_does_not_land_in_the_shadow(pipeline):
    rig = Calibration(pinhole(640, 480), pinhole(160, 120), transform((-0.05, 0, 0)))
    fine = replace(rig, depth=pinhole(640, 480))
    color, depth = capture(box_before_wall(0.5, 3), fine)
    sensor = cv2.resize(depth, (160, 120), interpolation=cv2.INTER_AREA)
    depth = pipeline.process(color, sensor, rig).depth
    assert ((sensor > 0.6) & (sensor < 2.9)).any()
    assert not ((depth > 0.52) & (depth < 2.9)).any()


def test_what_the_sensor_cannot_see_stays_unknown(pipeline):
    # This lens model folds back at 43 degrees, and would show the middle again at the rim.
    sensor = Camera(100, 100, 100, 100, 49.5, 49.5, (-0.38, 0, 0, 0, 0))
    rig = Calibration(pinhole(400, 400, 100), sensor, np.eye(4))
    result = pipeline.process(flat_color(400, 400), np.full((100, 100), 2000, np.uint16), rig)
    radius = np.hypot(*np.broadcast_arrays(*result.camera.rays()))
    assert np.isfinite(result.depth[radius < 0.5]).all()
    assert np.isnan(result.depth[radius > 0.95]).all()


def test_a_reduced_output_has_a_true_pinhole():
    rig = Calibration(Camera(1920, 1080, 1500, 1500, 950, 545), pinhole(320, 240, 230), np.eye(4))
    plane = Panel(1, slope=(0.9, 0.4))
    result = Pipeline(Settings(max_width=480)).process(*capture([plane], rig), rig)
    along_y = 272 / 1080  # 270 does not divide by 4
    assert result.camera == Camera(480, 272, 375, 1500 * along_y, 237.125, 545.5 * along_y - 0.5)
    assert result.depth.shape == result.color.shape[:2] == result.confidence.shape == (272, 480)
    assert distance_to_plane(result.depth, result.camera, plane).mean() < 0.001


def test_a_new_calibration_takes_effect_at_once(pipeline):
    images = flat_color(64, 48), np.full((12, 16), 2000, np.uint16)
    for forward in (0, 0.25, 0):
        rig = Calibration(pinhole(64, 48), pinhole(16, 12), [0, 0, forward, 0, 0, 0, 1])
        depth = pipeline.process(*images, rig).depth
        assert np.nanmedian(depth) == pytest.approx(2 + forward, abs=0.005)


def test_registered_overrules_the_transform():
    rig = Calibration(pinhole(64, 48), pinhole(16, 12), transform((0, 0, 0.5)))
    pipeline = Pipeline(Settings(registered=True))
    depth = pipeline.process(flat_color(64, 48), np.full((12, 16), 2000, np.uint16), rig).depth
    assert np.abs(depth - 2).max() < 0.005


def test_a_calibration_for_another_size_is_refused(pipeline):
    rig = Calibration(pinhole(1280, 720), pinhole(1280, 720), np.eye(4))
    with pytest.raises(CalibrationError, match=r"depth image is 640x400.*1280x720"):
        pipeline.process(flat_color(1280, 720), np.ones((400, 640), np.float32), rig)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fx": 0}, "not calibrated"),
        ({"cy": np.nan}, "not calibrated"),
        ({"distortion": (0.1, 0.2), "distortion_model": "plumb_bob"}, "not 2"),
        ({"distortion": (0.1,) * 11}, "not 11"),
        ({"distortion": (12, -110, 240, 11.9, -109)}, "no real lens"),
        ({"width": 60000, "height": 45000}, "60000x45000"),
        ({"width": 64.5}, "whole number"),
        ({"distortion": (0.1,) * 5, "distortion_model": "fov"}, "'fov'"),
        ({"distortion": (0.1,) * 8, "distortion_model": "equidistant"}, "takes 4"),
        ({"distortion": (np.nan,) * 5}, "not finite"),
    ],
)
def test_an_unusable_camera_is_refused(changes, cause):
    with pytest.raises(CalibrationError, match=cause):
        replace(pinhole(64, 48), **changes)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.diag([1, 1, -1, 1]), "not rigid"),
        (2 * np.eye(4), "not rigid"),
        (transform((0.03, 0, 0)).T, "not rigid"),
        (transform((-32, 0, 0)), "in metres"),
        (np.eye(3), "4x4"),
        ([0, 0, 0, 0, 0, 0, 0], "length 1"),
        ([0, 0, 0], "seven"),
    ],
)
def test_an_unusable_transform_is_refused(matrix, cause):
    with pytest.raises(CalibrationError, match=cause):
        Calibration(pinhole(64, 48), pinhole(16, 12), matrix)


@pytest.mark.parametrize("count", [12, 14])
def test_thin_prism_and_tilt_are_opencvs(count):
    values = (0.1, -0.05, 1e-3, -2e-3, 0.01, 0.02, 0, 0, 4e-3, -2e-3, -3e-3, 1e-3, 0.03, -0.02)
    camera = replace(pinhole(640, 480), distortion=values[:count])
    x, y = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 50))
    points, still = np.stack([x, y, np.ones(50)], 1), np.zeros(3)
    expected = cv2.projectPoints(points, still, still, camera.matrix, np.array(values[:count]))[0]
    np.testing.assert_allclose(np.transpose(camera.project(x, y)), expected[:, 0], atol=1e-6)
    np.testing.assert_allclose(camera.lens.undistort(*camera.lens.distort(x, y)), (x, y), atol=1e-5)


def test_a_size_in_whole_floats_is_taken(pipeline):
    camera = replace(pinhole(64, 48), width=64.0, height=48.0)
    rig = Calibration(camera, camera, np.eye(4))
    assert pipeline.process(None, np.ones((48, 64), np.float32), rig).depth.shape == (48, 64)


def test_a_reduced_output_has_sides_that_divide_by_four(pipeline):
    rig = Calibration(pinhole(2448, 2048), pinhole(64, 48), np.eye(4))
    assert pipeline.register(np.ones((48, 64), np.float32), rig).camera.size == (1280, 1072)
