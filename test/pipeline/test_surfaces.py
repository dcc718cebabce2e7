"""What the shipped weights make of plain walls, steps, floors, holes and outliers."""

import numpy as np
import pytest
from support.misses import expect_miss
from support.scenes import (
    Panel,
    blotchy_color,
    enlarged,
    flat_color,
    pinhole,
    render,
    shrunk,
    transform,
)

from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.tof import TofSensor


def wall(distance, width=80, height=60):
    return np.full((height, width), distance, np.float32)


def colors(width, height):
    return flat_color(width, height), blotchy_color(width, height)


@pytest.mark.parametrize("hole", [0, np.nan, np.inf, -np.inf, -1])
@pytest.mark.parametrize("distance", [0.7, 2, 6])
def test_holes_are_not_taken_as_depth(pipeline, hole, distance):
    holes, large = np.random.default_rng(1).random((60, 80)) < 0.2, np.zeros((240, 320), bool)
    holes[20:32, 30:50] = large[80:128, 120:200] = True
    for color, reach in zip(colors(320, 240), (0, 8), strict=True):  # colour may move its outline
        whole = pipeline.process(color, wall(distance)).depth
        depth = pipeline.process(color, np.where(holes, np.float32(hole), wall(distance))).depth

        measured = enlarged(~holes, 320, 240) > 0
        assert np.isfinite(depth[measured]).mean() > 0.99
        assert np.nanmax(np.abs(depth - whole)) < 0.005 * distance
        assert np.isnan(depth[shrunk(large, reach)]).all()


@pytest.mark.parametrize("size", [(160, 120), (237, 178), (640, 480)])
def test_resizing_never_blends_with_a_hole(pipeline, size):
    rows, columns = np.ogrid[-240:240, -320:320]
    hexagon = (np.abs(rows) < 200) & (np.abs(columns) + np.abs(rows) / 2 < 280)
    depth = pipeline.process(blotchy_color(*size), (2000 * hexagon).astype(np.uint16)).depth
    assert np.nanmax(np.abs(depth - 2)) < 0.01
    assert np.isfinite(depth).mean() == pytest.approx(hexagon.mean(), abs=0.01)


@pytest.mark.parametrize("scale", [1, 1.2, 2, 4, 6.4, 16])
@pytest.mark.parametrize(("near", "far"), [(0.6, 3.5), (1.5, 2)])
def test_a_box_survives_any_colour(pipeline, scale, near, far):
    box, poles = np.zeros((2, 30, 40), bool)
    box[8:20, 4:14] = True
    poles[:, 19:21] = poles[26:28, :19] = True
    for row in range(2, 14):
        poles[row, row + 22 : row + 24] = True
    size = round(40 * scale), round(30 * scale)
    sensor = np.where(box | poles, near, far).astype(np.float32)
    # The second image has edges in colour, which may move an outline by two sensor pixels.
    for color, reach in zip(colors(*size), (scale / 2, 2 * scale), strict=True):
        inside = shrunk(enlarged(box, *size), int(np.ceil(reach)))
        depth = pipeline.process(color, sensor).depth[inside]
        assert np.nanmax(np.abs(depth - near)) < 0.02
        assert np.isfinite(depth).mean() > (0.98 if scale < 16 else 0.9)


@pytest.mark.parametrize("scale", [1, 2.5, 4, 8])
@pytest.mark.parametrize(("near", "far"), [(1, 3), (0.4, 0.6), (2, 9)])
@pytest.mark.parametrize("ramp", [(), (0.5,), (0.06,), (0.94,), (0.3, 0.7), (0.2, np.nan)])
def test_nothing_flies_at_a_step(pipeline, scale, near, far, ramp):
    row = np.array([0] * 20 + list(ramp) + [1] * (20 - len(ramp)))
    sensor = np.tile(near + (far - near) * row, (40, 1)).astype(np.float32)
    side = round(40 * scale)
    frames = ((color, image) for image in (sensor, sensor.T[::-1]) for color in colors(side, side))
    depth = np.array([pipeline.process(*frame).depth for frame in frames])
    flying = (depth > near * 1.025) & (depth < far * 0.975)
    coverage = np.isfinite(depth).mean((1, 2)).min()
    assert flying.mean() <= (0.004 if far - near < 1 else 0)
    assert coverage > (0.75 if scale == 1 else 0.85)
    expect_miss(not flying.any(), "a few blends survive at a shallow step")
    expect_miss(coverage > 0.88, "the rim of unknown pixels is too wide")


@pytest.mark.parametrize(("camera_height", "noise"), [(0.15, 0), (0.4, 0), (0.4, 0.005), (1.2, 0)])
def test_a_floor_at_a_grazing_angle_is_kept(pipeline, camera_height, noise):
    scene = [Panel(9), Panel(1e3 * camera_height, slope=(0, -1e3))]
    _, sensor = render(scene, pinhole(160, 120))
    sensor *= 1 + noise * np.random.default_rng(0).standard_normal(sensor.shape, np.float32)
    _, truth = render(scene, pinhole(640, 480))
    depth = pipeline.process(blotchy_color(640, 480), sensor).depth
    floor, far_floor = truth < 8, (truth < 8) & (truth > 4)
    right = (np.abs(depth / truth - 1) < 0.03)[floor].mean()
    assert right > 0.96
    far = np.isfinite(depth[far_floor]).mean()
    assert far > (0.7 if noise else 0.9)
    expect_miss(right > 0.97 and far > 0.9, "too much of a grazing floor is left out")


@pytest.mark.parametrize("level", [0, 255])
def test_constant_depth_and_colour_divide_by_nothing(pipeline, dense_pipeline, level):
    for process in (pipeline.process, dense_pipeline.process):
        result = process(flat_color(320, 240, level), wall(2))
        assert np.abs(result.depth - 2).max() < 0.005
        assert result.confidence.min() > 0.9


def test_a_frame_with_no_reading_stays_unknown(pipeline, dense_pipeline):
    for process in (pipeline.process, dense_pipeline.process):
        result = process(blotchy_color(320, 240), np.zeros((60, 80), np.uint16))
        assert np.isnan(result.depth).all()
        assert not result.confidence.any()


@pytest.mark.parametrize("outlier", [60, 25, 1e30, 2.9, 1.4, 0.15])
def test_an_outlier_moves_nothing_else(pipeline, dense_pipeline, outlier):
    color, sensor = render([Panel(2, slope=(0.3, 0.1))], pinhole(80, 60))
    spoilt = sensor.copy()
    spoilt[30, 40] = outlier
    color = blotchy_color(320, 240)
    for process in (pipeline.process, dense_pipeline.process):
        change = np.abs(process(color, spoilt).depth - process(color, sensor).depth)
        change[120:124, 160:164] = 0
        assert change.max() < 0.01


@pytest.mark.parametrize("outliers", [(2.15,), (1.85,), (60, 60)])
def test_the_guard_bounds_what_a_milder_or_wider_outlier_does(pipeline, outliers):
    sensor = wall(2)
    sensor[30, 40 : 40 + len(outliers)] = outliers
    depth = pipeline.process(blotchy_color(320, 240), sensor).depth
    others = depth[enlarged(sensor, 320, 240) == 2]
    assert np.nanmax(np.abs(others / 2 - 1)) < 0.02
    assert np.isfinite(others).mean() > 0.999


@pytest.mark.parametrize("milliseconds", [-15, 5, 15])
def test_a_panning_camera_whose_colour_is_off_in_time_keeps_clean_edges(pipeline, milliseconds):
    camera, sensor = pinhole(640, 480), pinhole(160, 120)
    scene = [Panel(3), Panel(1, x=(-0.21, 0.17), y=(-0.16, 0.13), paint=(220, 60, 40))]
    color, _ = render(scene, camera, transform(degrees=(0, 90 * milliseconds / 1000, 0)))
    _, truth = render(scene, camera)
    measured = TofSensor().measure(Scene(color, truth), sensor.size, np.random.default_rng(0))
    depth = pipeline.process(color, measured).depth
    is_wrong = np.abs(depth / truth - 1) > 0.03
    is_inside = shrunk(truth == 1, 8) | shrunk(truth == 3, 8)  # by two sensor pixels
    assert not (is_wrong & is_inside).any()
    assert not ((depth > 1.1) & (depth < 2.8)).any()
    coverage = np.isfinite(depth[shrunk(truth == 1, 8)]).mean()
    assert coverage > 0.96
    expect_miss(coverage > 0.98, "the rim of unknown pixels is too wide")
