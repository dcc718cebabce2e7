"""Where the live node takes depth_to_color from."""

from dataclasses import replace

import numpy as np
import pytest
from support.ros import Driver
from support.scenes import FEMTO, Panel, capture, distance_to_plane

from spfnet_ros.geometry.transforms import matrix_to_pose

RIG = replace(FEMTO, color=FEMTO.color.resized((320, 240)), depth=FEMTO.depth.resized((320, 288)))
PLANE = Panel(1.5, slope=(0.2, 0.4))
RIGHT = RIG.depth_to_color
INVERTED = np.linalg.inv(RIGHT)


@pytest.fixture
def driver(bench):
    bench.listen("depth/image")
    return Driver(bench, *capture([PLANE], RIG), RIG)


def flatness(bench, driver):
    return distance_to_plane(bench.depth(driver), RIG.color.pinhole(), PLANE).max()


def test_static_tf_sent_before_the_start_aligns(bench, driver):
    # As the Azure Kinect driver has it: colour hangs from depth.
    bench.publish_tf([("base", "tof", np.eye(4)), ("tof", "eye", INVERTED)])
    bench.start()
    assert flatness(bench, driver) < 0.005


def test_a_missing_transform_is_named_and_the_depth_cameras_view_serves_meanwhile(bench, driver):
    bench.start(clock_speed=1)
    assert "depth frame 'tof' to colour frame 'eye'" in bench.complaint(driver, "no transform")
    bench.wait_for(lambda: bench.counter("published") >= 10, driver.send)
    assert bench.log.count("no transform") == 1
    images = bench.received["depth/image"].values()
    assert {(image.header.frame_id, image.height) for image in images} == {("tof", 288)}
    resend = bench.publish_tf([("eye", "tof", RIGHT)], topic="/tf")
    bench.wait_for(lambda: bench.with_color, lambda: (resend(), driver.send()))
    assert flatness(bench, driver) < 0.005


def test_an_inverted_tf_is_taken_at_its_word(bench, driver):
    bench.publish_tf([("eye", "tof", INVERTED)])
    bench.start()
    assert flatness(bench, driver) > 0.05


def test_the_parameter_repairs_an_inverted_tf(bench, driver):
    bench.publish_tf([("eye", "tof", INVERTED)])
    bench.start(depth_to_color=matrix_to_pose(RIGHT))
    assert flatness(bench, driver) < 0.005


def test_the_log_says_if_tf_lacks_the_frame_of_the_costmaps_clouds(bench):
    bench.start(depth_to_color="0.03 0 0 0 0 0 1")
    bench.listen("obstacles")
    driver = Driver(bench, *capture([PLANE], RIG), RIG)
    driver.quit("color/image", "color/camera_info")
    bench.publish_tf([("base_link", "eye", np.eye(4))])
    bench.wait_for(lambda: "frame 'tof', which TF does not know" in bench.log, driver.send)
