"""Thin things, the marks of REP 117 and a costmap's two clouds, through one live node."""

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2
from support.costmap import Costmap, camera_mount
from support.faulty_node import HANG, NOT_FINITE, asking_for, faulty_main, never_starting_main
from support.ros import REGISTERED, Driver
from support.scenes import Panel, capture, flat_color, pinhole, transform

from spfnet_ros import Calibration, Settings
from spfnet_ros.messages.images import decode_readings
from spfnet_ros.sensor.costmap import costmap_clouds

RIG = Calibration(pinhole(320, 240), pinhole(80, 60), np.eye(4))
CAMERA_HEIGHT = 0.5  # metres
ROOM = [Panel(4), Panel(1e3 * CAMERA_HEIGHT, slope=(0, -1e3))]


@pytest.fixture(scope="module")
def show(shared_bench):
    """Gives the node's outputs for a pair of images."""
    shared_bench.start(organized_points=True)
    shared_bench.listen("depth/image", "confidence/image", "points")
    for topic in Costmap(camera_mount(CAMERA_HEIGHT)).topics:
        name = shared_bench.namespace + topic
        shared_bench.listen_to(name, PointCloud2, qos_profile_sensor_data, key=topic)
    driver = Driver(shared_bench, *capture(ROOM, RIG), RIG, REGISTERED)

    def show(color, depth):
        noise = 0.005 * np.random.default_rng(0).standard_normal(depth.shape)
        driver.show(color, np.float32(depth * (1 + noise)), RIG, REGISTERED)
        return shared_bench.frame(driver)

    return show


@pytest.fixture
def costmap():
    return Costmap(camera_mount(CAMERA_HEIGHT))


def update(costmap, frame):
    """Read the clouds by their fields, as Nav2 does."""
    clouds = {}
    for topic in costmap.topics:
        cloud, offsets = frame[topic], {field.name: field.offset for field in frame[topic].fields}
        values = np.frombuffer(cloud.data, "<f4").reshape(-1, cloud.point_step // 4)
        clouds[topic] = values[:, [offsets[name] // 4 for name in "xyz"]]
        assert len(values) == cloud.width * cloud.height <= 20_000
        assert np.isfinite(clouds[topic]).all()
    costmap.update(clouds)


def test_a_pole_one_pixel_wide_is_marked_and_the_floor_is_not(show, costmap):
    color, depth = capture(ROOM, RIG)
    depth[:, 39] = np.minimum(depth[:, 39], 1)
    update(costmap, show(color, depth))
    assert costmap.is_blocked(1, 0)
    assert np.abs(costmap.blocked_cells() - (1, 0)).max() < 0.1


def test_a_person_who_leaves_is_cleared(show, costmap):
    person = Panel(2, x=(-0.2, 0.2), y=(-1.2, CAMERA_HEIGHT), paint=(200, 30, 30))
    update(costmap, show(*capture([*ROOM, person], RIG)))
    assert costmap.is_blocked(2, 0)
    color, depth = capture(ROOM, RIG)
    update(costmap, show(color, np.where(depth > 3.9, np.inf, depth)))
    assert not len(costmap.blocked_cells())


@pytest.mark.parametrize("reading", [-np.inf, 0.05])
def test_a_box_that_is_too_near_blocks(show, costmap, reading):
    frame = show(flat_color(320, 240), np.full((60, 80), reading))
    update(costmap, frame)
    assert costmap.is_blocked(0.1, 0)
    assert frame["/spfnet/free_space"].width == 0


def test_the_depth_image_carries_the_marks_and_the_organised_cloud_does_not(show):
    color, depth = flat_color(320, 240), np.full((60, 80), 3.0)
    depth[10, [10, 20, 30, 40, 60]] = -np.inf, 0.05, np.inf, 40, np.nan
    depth[6:15, 46:55] = np.nan  # too wide to fill
    frame = show(color, depth)
    found = decode_readings(frame["depth/image"])
    expected = [-np.inf, -np.inf, np.inf, np.inf, np.nan, 3]
    np.testing.assert_allclose(found[42, 42:243:40], expected, rtol=0.02)
    cloud = frame["points"]
    assert (cloud.height, cloud.width, cloud.row_step, cloud.is_dense) == (240, 320, 5120, False)
    z = np.frombuffer(cloud.data, "<f4").reshape(240, 320, 4)[..., 2]
    np.testing.assert_array_equal(z, np.where(np.isfinite(found), found, np.nan))


@pytest.mark.parametrize("state", ["no colour", "hanging", "not finite", "starting"])
def test_the_clouds_come_for_every_frame_and_are_the_same_whatever_else_fails(bench, state):
    narrow = pinhole(160, 120, 300)
    rig = Calibration(narrow, RIG.depth, transform((0.03, 0, 0)))
    color, depth = capture([*ROOM, Panel(1, x=(0.4, 0.5))], rig)  # colour does not see this
    wish = {"hanging": HANG, "not finite": NOT_FINITE}.get(state, 0)
    driver = Driver(bench, asking_for(wish, color), depth, rig)
    if state == "no colour":
        driver.quit("color/image", "color/camera_info")
    node = never_starting_main if state == "starting" else faulty_main
    bench.start(node=node, depth_to_color="0.03 0 0 0 0 0 1")
    bench.listen("obstacles", "free_space")

    def have_come():
        return all(driver.stamp in clouds for clouds in bench.received.values())

    bench.wait_for(lambda: all(bench.received.values()), driver.send)
    if sign := {"hanging": "The network hangs", "not finite": "not finite"}.get(state):
        bench.complaint(driver, sign)
    expected = costmap_clouds(depth, rig.depth, Settings())._asdict()
    assert (np.abs(expected["obstacles"][:, 2] - 1) < 0.01).any()
    for _ in range(5):
        driver.send()
        bench.wait_for(have_come)
        for topic, points in expected.items():
            cloud = bench.received[topic][driver.stamp]
            assert (cloud.header.frame_id, bytes(cloud.data)) == ("tof", points.tobytes())
