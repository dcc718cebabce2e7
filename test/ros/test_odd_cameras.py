"""One live node, fed in turn what real drivers and simulators have been seen to send."""

from dataclasses import replace

import numpy as np
import pytest
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from support.ros import ERROR, IMAGES, REGISTERED, RIG, WARN, Driver
from support.scenes import (
    OPTICAL,
    Panel,
    capture,
    distance_to_plane,
    flat_color,
    pinhole,
    rays,
    transform,
)

from spfnet_ros import Calibration, Camera
from spfnet_ros.messages.images import decode_color, decode_depth
from spfnet_ros.ros.messages import build

WALL = Panel(2.5, slope=(0.4, 0.2))


@pytest.fixture(scope="module")
def _driver(shared_bench):
    shared_bench.start()
    shared_bench.listen("depth/image", "color/image")
    return Driver(shared_bench, *IMAGES, RIG, REGISTERED)


@pytest.fixture
def driver(_driver):
    _driver.show(*capture([WALL], RIG), RIG, REGISTERED)
    return _driver


@pytest.fixture
def setting(shared_bench):
    """Sets a parameter until the test ends."""
    defaults = {"depth_unit": 0.0, "depth_offset": 0.0, "radial": "auto", "color_frame": ""}
    yield lambda name, value: shared_bench.set(name, value)
    for name, value in defaults.items():
        shared_bench.set(name, value)


def assert_is_the_wall(depth):
    assert np.isfinite(depth).mean() > 0.9
    assert np.quantile(distance_to_plane(depth, RIG.color, WALL), 0.99) < 0.03


def test_a_lens_in_p_alone_with_an_roi_a_pixel_short(shared_bench, driver):
    info = driver.messages["depth/camera_info"]
    info.k = np.eye(3).ravel()
    info.roi.width, info.roi.height = info.width - 1, info.height - 1
    assert_is_the_wall(shared_bench.depth(driver))


def test_the_intrinsics_of_another_image_give_no_depth(shared_bench, driver):
    told = replace(RIG, depth=Camera(40, 30, 16, 16, 10, 7.5))
    driver.show(*IMAGES, told, REGISTERED)
    since = driver.stamp
    shared_bench.diagnosis(ERROR, "belong to an image of about 20x15", driver.send)
    assert max(shared_bench.received["depth/image"], default=0) <= since


def test_a_lens_called_fisheye(shared_bench, driver):
    lens = replace(RIG.depth, distortion=(0.1, 0, 0, 0), distortion_model="equidistant")
    driver.show(*capture([WALL], replace(RIG, depth=lens)), replace(RIG, depth=lens), REGISTERED)
    driver.messages["depth/camera_info"].distortion_model = "fisheye"
    assert_is_the_wall(shared_bench.depth(driver))


def test_images_in_a_body_link(shared_bench, driver, setting):
    shared_bench.publish_tf([("camera_link", "camera_optical", OPTICAL)])
    driver.show(*IMAGES, RIG, ("camera_link",) * 2)
    assert "set color_frame" in shared_bench.diagnosis(WARN, "'camera_optical'", driver.send)
    assert shared_bench.frame(driver)["depth/image"].header.frame_id == "camera_optical"
    setting("color_frame", "mine")
    assert shared_bench.frame(driver)["depth/image"].header.frame_id == "mine"


def test_two_cameras_in_one_place(shared_bench, driver):
    shared_bench.publish_tf([("rgb", "ir", transform())])
    driver.show(*IMAGES, Calibration(RIG.color, pinhole(40, 30, 25), np.eye(4)), ("rgb", "ir"))
    assert "set depth_to_color" in shared_bench.diagnosis(WARN, "no baseline", driver.send)


def test_markers_and_holes_stay_unknown_under_a_unit_and_an_offset(shared_bench, driver, setting):
    setting("depth_unit", 0.00025)
    setting("depth_offset", 0.5)
    steps = np.full((30, 40), 6000, np.uint16)
    steps[:, :10], steps[:, -10:] = 65535, 0
    driver.show(flat_color(160, 120), steps, RIG, REGISTERED)
    depth = np.frombuffer(shared_bench.frame(driver)["depth/image"].data, "<f4").reshape(120, 160)
    assert np.isnan(depth[:, :38]).all()
    assert np.isnan(depth[:, -38:]).all()
    np.testing.assert_allclose(depth[:, 44:-44], 2, rtol=0.005)


def test_radial_distance_once_it_is_declared(shared_bench, driver, setting):
    setting("radial", True)
    color, depth = capture([WALL], RIG)
    distance = depth * np.linalg.norm(rays(RIG.depth), axis=2)
    driver.show(color, depth, RIG, REGISTERED)
    driver.messages["depth/image"] = build.image(Header(frame_id="eye"), distance, "64FC1")
    assert_is_the_wall(shared_bench.depth(driver))


@pytest.mark.parametrize(
    ("encoding", "pixel", "rgb"),
    [("8UC3", np.uint8([1, 2, 200]), [200, 2, 1]), ("mono16", np.uint16([3200]), [200] * 3)],
)
def test_a_generic_encoding_or_intensity_guides(shared_bench, driver, encoding, pixel, rgb):
    pixels = np.tile(pixel, (120, 160, 1))
    driver.messages["color/image"] = build.image(Header(frame_id="eye"), pixels, encoding)
    frame = shared_bench.frame(driver)
    assert decode_color(frame["color/image"])[60, 80].tolist() == rgb
    assert_is_the_wall(decode_depth(frame["depth/image"]))


def test_a_camera_with_only_a_cloud(shared_bench, driver):
    cloud = shared_bench.node.create_publisher(PointCloud2, "ensenso/point_cloud", 1)
    driver.quit()
    try:
        message = shared_bench.diagnosis(WARN, "/ensenso/point_cloud")
        assert "depth_topic:=" in message
    finally:
        shared_bench.node.destroy_publisher(cloud)
        driver.advertise(5)
