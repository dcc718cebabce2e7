"""The node finds a camera however it publishes, and follows it when that changes."""

from dataclasses import replace

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from support.codecs import encode_compressed_depth, encode_file
from support.ros import IMAGES, MILLISECOND, OUTPUTS, REGISTERED, RIG, Bench, Driver
from support.scenes import Panel, capture, pinhole

from spfnet_ros.arrays import to_millimetres
from spfnet_ros.messages.images import decode_depth, stamp_of
from spfnet_ros.ros.transport import PROFILE, PROFILE_VARIABLES, carry_large_messages

QOS = {"reliable": 5, "lossy": qos_profile_sensor_data}


def wall(distance, rig=RIG):
    return capture([Panel(distance)], rig)


@pytest.mark.parametrize(("first", "second"), [("reliable", "lossy"), ("lossy", "reliable")])
def test_a_camera_may_come_before_or_after_the_node_and_restart_otherwise(bench, first, second):
    driver = Driver(bench, *IMAGES, RIG, REGISTERED, QOS[first])
    for output, kind in OUTPUTS.items():
        for name, qos in QOS.items():
            bench.listen_to(f"spfnet/{output}", kind, qos, key=(output, name))
    bench.start()
    bench.frame(driver)
    for qos in (second, first):
        driver.quit()
        bench.wait_for(lambda: not bench.node.count_publishers(f"{bench.namespace}/color/image"))
        driver.advertise(QOS[qos])
        assert len(bench.frame(driver)) == 2 * len(OUTPUTS)


@pytest.mark.parametrize("is_named", [False, True])
def test_compressed_topics_are_taken_when_named_or_when_they_are_all_there_is(bench, is_named):
    topics = {"color/image": "rgb/image_raw/compressed", "depth/image": "tof/image/compressedDepth"}
    driver = Driver(bench, *IMAGES, RIG, REGISTERED, None, topics)
    picture = encode_file(".png", IMAGES[0][..., ::-1])
    driver.compress("color/image", "rgb8; png compressed bgr8", picture)
    codes = encode_compressed_depth(to_millimetres(IMAGES[1]), "rvl")
    driver.compress("depth/image", "16UC1; compressedDepth rvl", codes)
    bench.start([f"{k}:={t if is_named else t.rpartition('/')[0]}" for k, t in topics.items()])
    bench.listen("depth/image", "color/image")
    bench.wait_for(lambda: "Running" in bench.log)
    driver.advertise(5)
    frame = bench.frame(driver)
    assert bytes(frame["color/image"].data) == IMAGES[0].tobytes()
    assert decode_depth(frame["depth/image"])[60, [5, 80]] == pytest.approx([3, 1], abs=0.01)


def test_info_sent_once_with_no_stamp_serves_every_frame(bench, driver):
    bench.start()
    bench.listen("depth/camera_info")
    bench.wait_for(driver.is_heard)
    names = "color/camera_info", "depth/camera_info"
    infos = {name: driver.publishers.pop(name) for name in names}
    for name, publisher in infos.items():
        publisher.publish(driver.messages[name])
    driver.color_offset = MILLISECOND
    for _ in range(3):
        frame = bench.frame(driver)
        assert frame["depth/camera_info"].header == frame["depth/image"].header


def test_a_change_of_mode_holds_from_its_first_frame_whenever_the_info_comes(bench, driver):
    bench.start()
    bench.listen("depth/camera_info")
    bench.frame(driver)
    images, infos = ["color/image", "depth/image"], ["color/camera_info", "depth/camera_info"]
    driver.stamp += 100 * MILLISECOND  # one info that is very late changes nothing
    for name in images:
        driver.send_one(name, driver.stamp)
    bench.wait_for(lambda: driver.stamp in bench.received["depth/image"])
    for name in infos:
        driver.send_one(name, driver.stamp)
    for rig, order in (
        (replace(RIG, color=pinhole(160, 120, 150)), images + infos),
        (replace(RIG, color=pinhole(200, 150), depth=pinhole(80, 60)), infos + images),
        (RIG, images + infos),
    ):
        driver.show(*wall(2, rig), rig, REGISTERED)
        driver.stamp += 100 * MILLISECOND
        for name in order:
            driver.send_one(name, driver.stamp)
        info = bench.wait_for(lambda: bench.received["depth/camera_info"].get(driver.stamp))
        assert (info.width, info.k[0]) == (rig.color.width, rig.color.fx)


@pytest.mark.parametrize(("color_every", "depth_every"), [(1, 3), (3, 1)])
def test_colour_and_depth_may_differ_in_rate(bench, driver, color_every, depth_every):
    bench.start()
    bench.frame(driver)
    outputs, start = bench.received["depth/image"], driver.stamp + 10**9
    stamps = [start + 33 * MILLISECOND * number for number in range(19)]
    for number, stamp in enumerate(stamps):
        for name in driver.messages:
            if number % (color_every if "color" in name else depth_every) == 0:
                driver.send_one(name, stamp)
        if number % depth_every == 0:
            bench.wait_for(lambda stamp=stamp: stamp in outputs)
    assert sorted(stamp for stamp in outputs if stamp >= start) == stamps[::depth_every]
    bench.wait_for(lambda: stamps[-1] in bench.with_color)
    assert sorted(stamp for stamp in bench.with_color if stamp >= start) == stamps[::3]
    bench.wait_for(
        lambda: bench.counter("published") == len(outputs) and not bench.counter("pending")
    )
    assert bench.counter("published_without_color") == len(outputs) - len(bench.with_color)


def test_a_paused_bag_goes_on_with_its_colour(bench, driver):
    bench.start(use_sim_time=True)
    bench.listen("color/image")
    bench.frame(driver)
    bench.wait_for(lambda: "has a publisher, but no images come" in bench.log)
    driver.stamp += 33 * MILLISECOND
    for name in reversed(driver.messages):  # depth first, after seconds without colour
        driver.send_one(name, driver.stamp)
    assert stamp_of(bench.wait_for(lambda: bench.received["color/image"].get(driver.stamp)))


def test_two_cameras_run_side_by_side(bench, tmp_path):
    (tmp_path / "other").mkdir()
    other = Bench(tmp_path / "other")
    try:
        for each, unit in ((bench, 0.0), (other, 0.00025)):
            each.start(depth_unit=unit)
            each.listen("depth/image")
        color, depth = wall(2)
        drivers = [
            Driver(each, color, to_millimetres(steps), RIG, REGISTERED)
            for each, steps in ((bench, depth / 2), (other, depth * 4))
        ]
        for each, driver, distance in zip((bench, other) * 2, drivers * 2, (1, 2) * 2, strict=True):
            assert np.abs(each.depth(driver) - distance).max() < 0.01
            assert each.wait_for(lambda each=each: each.status).hardware_id.startswith(
                each.namespace
            )
    finally:
        other.close()


def test_the_dds_profile_is_used_unless_the_user_has_one(monkeypatch):
    environment = {"ROS_DISTRO": "kilted"}
    monkeypatch.setattr("os.environ", environment)
    monkeypatch.setattr("spfnet_ros.ros.transport._LEAST_FREE", 2**60)
    carry_large_messages()
    assert len(environment) == 1
    monkeypatch.setattr("spfnet_ros.ros.transport._LEAST_FREE", 0)
    carry_large_messages()
    assert environment.pop("FASTDDS_DEFAULT_PROFILES_FILE") == str(PROFILE)
    environment[PROFILE_VARIABLES[0]] = "mine.xml"
    carry_large_messages()
    assert environment == {"ROS_DISTRO": "kilted", PROFILE_VARIABLES[0]: "mine.xml"}


def test_two_cameras_on_one_info_topic_each_get_their_own_lens(bench, pipeline):
    infos = dict.fromkeys(("color/camera_info", "depth/camera_info"), "camera_info")
    driver = Driver(bench, *IMAGES, RIG, topics=infos)
    bench.listen("depth/image")
    remappings = [f"{name}:=camera_info" for name in infos]
    bench.start(remappings, depth_to_color="0 0 0 0 0 0 1", engine="auto")
    expected = pipeline.process(*IMAGES, RIG).depth
    for _ in range(3):
        np.testing.assert_allclose(bench.depth(driver), expected, rtol=1e-4)
    driver.quit("color/image")
    assert bench.depth(driver, has_color=False).shape == expected.shape
