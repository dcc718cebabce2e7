"""A point cloud as the depth input."""

from dataclasses import replace

import numpy as np
import pytest
from support import bags
from support.bags import DEPTH, DEPTH_INFO, OUTPUT, RIG, START
from support.clouds import cloud, points_of
from support.scenes import pinhole, transform

from spfnet_ros import Camera
from spfnet_ros.bags.messages import header, make
from spfnet_ros.errors import InputError
from spfnet_ros.messages.images import decode_depth
from spfnet_ros.messages.pairing import Arrival
from spfnet_ros.messages.rig import Rig
from spfnet_ros.settings import NodeSettings

METRES = bags.images()[1] / np.float32(1000)
POINTS = points_of(METRES, RIG.depth)


def message(points, **layout):
    def sensor_message(kind, **fields):
        return make(f"sensor_msgs/{kind}", **fields)

    return cloud(sensor_message, header(START, "tof"), points, **layout)


def lens_of(points, rig=None):
    rig = rig or Rig(NodeSettings())
    return rig.sensor_frame_for(Arrival(message(points), START, 0)).camera


def with_cloud(points, *without):
    events = bags.without(bags.recording(1), DEPTH, *without)
    return [*events, ("/tof/points", START, message(points))]


@pytest.mark.parametrize(
    ("invalid", "layout"),
    [(np.nan, {"step": 32}), (0, {}), (0, {"row_step": 16 * 36}), (np.nan, {"padding": 24})],
    ids=["blaze", "Helios", "MaixSense", "padded rows"],
)
def test_each_drivers_layout_gives_the_depth_image(invalid, layout):
    points, expected = POINTS.copy(), METRES.copy()
    points[3:9, 5:7], expected[3:9, 5:7] = invalid, np.nan
    np.testing.assert_array_equal(decode_depth(message(points, **layout)), expected)


@pytest.mark.parametrize(
    "camera",
    [
        Camera(100, 100, 75, 80, 52, 47),
        Camera(640, 480, 520, 521, 317, 243, (-0.27, 0.12, 0.001, -0.002, -0.03)),
        Camera(640, 576, 505, 505, 333, 349, (0.55, -0.02, 0, 0, 0, 0.89, 0.09, -0.01)),
        Camera(224, 172, 130, 130, 110, 88, (-0.02, 0.01, 0, 0), "equidistant"),
    ],
    ids=["pinhole", "plumb_bob", "rational", "fisheye"],
)
def test_the_lens_is_fitted_to_points_in_quarter_millimetres(camera):
    depth = np.random.default_rng(0).uniform(0.5, 3, camera.size[::-1])
    points = points_of(depth, camera)
    found = lens_of(np.rint(4000 * points) / 4000)
    pixels = found.project(*np.moveaxis(points[..., :2] / points[..., 2:], 2, 0))
    assert np.abs(np.array(pixels) - np.indices(depth.shape)[::-1]).mean() < 0.1
    assert found.lens.distorts == camera.lens.distorts


def test_a_lens_stays_while_it_fits_and_outlasts_an_empty_cloud():
    rig = Rig(NodeSettings())
    with pytest.raises(InputError, match="too few valid points"):
        lens_of(POINTS * 0, rig)
    first = lens_of(POINTS, rig)
    assert lens_of(POINTS * 1.37, rig) is lens_of(POINTS * np.nan, rig) is first
    assert lens_of(points_of(METRES, pinhole(48, 36, 30)), rig).fx == pytest.approx(30, rel=1e-4)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (POINTS[..., [2, 0, 1]] * (1, -1, -1), "do not all lie ahead along z"),
        (POINTS * (-1, 1, 1), "x does not grow along its rows"),
        (POINTS + np.array([0.2, 0, 0]), "misses its points by"),
        (POINTS @ transform(degrees=(25, 0, 0))[:3, :3], "misses its points by"),
        (POINTS.reshape(1, -1, 3), "unorganised.*keeps its invalid points"),
    ],
    ids=["x ahead", "mirrored", "in a base frame", "tilted", "Arducam"],
)
def test_a_cloud_of_no_lens_is_refused_with_the_reason(points, cause):
    with pytest.raises(InputError, match=cause):
        lens_of(points)


def test_a_cut_cloud_is_refused():
    whole = message(POINTS)
    with pytest.raises(InputError, match="corrupt"):
        decode_depth(replace(whole, data=whole.data[:-5]))


@pytest.mark.parametrize(
    ("without", "options"), [((), ()), ((DEPTH_INFO,), ()), ((DEPTH_INFO,), ("--radial", "true"))]
)
def test_a_bag_of_clouds_gives_what_its_depth_images_give(run, tmp_path, without, options):
    run("bag", bags.write_ros2(tmp_path / "images", bags.recording(1)), "-o", "a")
    clouds = bags.write_ros2(tmp_path / "clouds", with_cloud(POINTS, *without))
    run("bag", clouds, "-o", "b", *options)
    first, second = (decode_depth(bags.read(tmp_path / name)[OUTPUT][0]) for name in "ab")
    assert np.mean(np.abs(first - second) < 1e-3) > 0.99 * np.isfinite(first).mean() > 0.7


def test_an_empty_first_cloud_does_not_hide_the_rest(run, tmp_path):
    nothing = {"header": header(START - 10**8, "tof"), "width": 0, "data": np.empty(0, np.uint8)}
    first = "/tof/points", START - 10**8, replace(message(POINTS), **nothing)
    events = [first, *with_cloud(POINTS)]
    assert "on /tof/points" in run("bag", bags.write_ros2(tmp_path / "in", events), "-o", "out").err


def test_a_depth_image_comes_before_a_cloud(run, tmp_path):
    events = [*bags.recording(1), ("/tof/points", START, message(POINTS))]
    assert f"on {DEPTH}" in run("bag", bags.write_ros2(tmp_path / "in", events), "-o", "out").err


def test_a_bag_with_an_unorganised_cloud_says_what_to_do(run, tmp_path):
    bag = bags.write_ros2(tmp_path / "in", with_cloud(POINTS.reshape(1, -1, 3)))
    printed = run("bag", bag, "-o", "out", status=1).err
    assert "On /tof/points, the point cloud is unorganised" in printed
    assert "pointcloud_to_depthimage" in printed
