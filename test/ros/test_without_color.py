"""Every usable depth image gives depth through the live node, whatever befalls the colour."""

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from sensor_msgs.msg import Image
from support.faulty_node import SLOW, asking_for, faulty_main
from support.ros import ERROR, IMAGES, MILLISECOND, OK, REGISTERED, RIG, WARN, Driver

from spfnet_ros.messages.images import decode_depth


def assert_each_gives_depth(bench, driver, count=8):
    for _ in range(count):
        driver.send()
        image = bench.wait_for(lambda: bench.received["depth/image"].get(driver.stamp))
        assert np.nanmin(decode_depth(image)) == pytest.approx(1, abs=0.01)


def test_when_colour_stops_depth_goes_on_through_the_network(bench, driver, pipeline):
    bench.start(node=faulty_main, engine="auto")
    bench.wait_until_known()
    bench.listen("depth/camera_info", "points")
    bench.frame(driver)
    color_publishers = {n: driver.publishers.pop(n) for n in ("color/image", "color/camera_info")}
    assert_each_gives_depth(bench, driver)
    assert "color/image" in bench.diagnosis(WARN, "100% of frames have no colour", driver.send)
    colors = []
    bench.node.create_subscription(Image, "spfnet/color/image", colors.append, 5)
    frame = bench.frame(driver, has_color=False)
    depth = decode_depth(frame["depth/image"])
    np.testing.assert_allclose(depth, pipeline.process(None, IMAGES[1], RIG).depth, rtol=1e-4)
    assert frame["depth/camera_info"].header == frame["depth/image"].header
    assert frame["points"].header.frame_id == "eye"
    assert frame["points"].width == np.isfinite(depth).sum()
    assert "frames have no colour" in bench.log

    for transition in (Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_ACTIVATE):
        assert bench.call(ChangeState, "change_state", transition=Transition(id=transition)).success
    color_publishers["color/image"].publish(Image())  # a last gasp, with no frame id
    assert bench.frame(driver, has_color=False)["depth/image"].header.frame_id == "eye"

    driver.publishers |= color_publishers
    driver.messages["color/image"].step += 1
    bench.diagnosis(ERROR, "without colour: the colour image is corrupt", driver.send)
    np.testing.assert_array_equal(bench.depth(driver, has_color=False), depth)
    assert not colors
    driver.messages["color/image"].step -= 1
    bench.diagnosis(OK, "publishing", driver.send)
    bench.wait_for(lambda: colors, driver.send)
    assert bench.counter("published_without_color") > 0
    assert not bench.counter("dropped_unpaired") + bench.counter("dropped_invalid")
    bench.assert_all_accounted_for(driver)


def test_with_no_colour_camera_the_output_is_in_the_depth_cameras_view(bench):
    driver = Driver(bench, *IMAGES, RIG)
    driver.quit("color/image", "color/camera_info")
    bench.listen("depth/image", "depth/camera_info")
    bench.start()
    frame = bench.frame(driver, has_color=False)
    info = frame["depth/camera_info"]
    assert (info.header.frame_id, info.width, info.k[0]) == ("tof", 40, RIG.depth.fx)
    assert decode_depth(frame["depth/image"])[15, [2, 20]] == pytest.approx([3, 1], abs=0.01)
    assert_each_gives_depth(bench, driver)
    text = bench.diagnosis(WARN, "100% of frames have no colour: nobody publishes", driver.send)
    assert "in the depth camera's view, because no CameraInfo has come" in text
    assert bench.values["share_without_color"] == "1.000"
    assert bench.values["without_color_cause"] in text


def test_colour_that_never_comes_keeps_the_view_of_its_camera_info(bench, driver):
    driver.quit("color/image")
    bench.start()
    bench.wait_for(lambda: bench.depth(driver, has_color=False).shape == (120, 160))
    assert_each_gives_depth(bench, driver)


def test_slow_colour_and_a_clock_that_steps_cost_no_frame_and_are_told(bench, driver):
    bench.start()
    bench.frame(driver)
    driver.color_every = 3
    assert_each_gives_depth(bench, driver)
    bench.diagnosis(WARN, "colour images came for", driver.send)
    driver.color_every, driver.color_offset = 1, -3000 * MILLISECOND
    assert_each_gives_depth(bench, driver)
    bench.diagnosis(WARN, "The two clocks differ", driver.send)
    assert bench.set("color_time_offset", 3.0).successful
    bench.diagnosis(OK, "publishing", driver.send)
    assert bench.set("color_time_offset", 0.0).successful
    driver.color_offset = 0
    bench.frame(driver)
    bench.diagnosis(OK, "publishing", driver.send)


def test_a_node_that_falls_behind_prefers_frames_with_colour(bench, driver):
    bench.start(node=faulty_main)
    bench.wait_until_known()
    bench.frame(driver)
    bench.assert_all_accounted_for(driver)
    driver.show(asking_for(SLOW, IMAGES[0]), IMAGES[1], RIG, REGISTERED)
    driver.send()
    bench.wait_for(lambda: "The network hangs" in bench.log)
    driver.show(*IMAGES, RIG, REGISTERED)
    driver.send()
    with_color = driver.stamp
    for later in (1, 2, 3):
        driver.send_one("depth/image", with_color + later * 33 * MILLISECOND)
    bench.wait_for(lambda: with_color in bench.with_color)
    bench.wait_for(lambda: bench.counter("dropped_superseded") >= 3)


def test_a_timeout_of_zero_drops_frames_without_colour(bench, driver):
    driver.color_offset = 35 * MILLISECOND
    bench.start(color_timeout=0)
    bench.diagnosis(WARN, "nothing pairs, and color_timeout is 0: the nearest colour", driver.send)
    bench.wait_for(lambda: bench.counter("dropped_unpaired") >= 10, driver.send)
    assert not bench.received["depth/image"]
    assert bench.counter("dropped_unpaired") >= bench.counter("depth_received") - 10
