"""Every silence has its cause and its cure in the log and on /diagnostics."""

from dataclasses import replace

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image, LaserScan
from support.ros import ERROR, IMAGES, MILLISECOND, OK, REGISTERED, RIG, WARN, Driver
from support.scenes import pinhole


def test_diagnostics_give_the_figures_of_a_healthy_camera(bench, driver, pipeline):
    bench.start(engine="auto", clock_speed=1)
    driver.color_offset = -7 * MILLISECOND
    bench.diagnosis(OK, "publishing", driver.send)
    values = bench.values
    values.pop("without_color_cause", "")  # DDS may have connected the depth topic first
    assert values.pop("device") == pipeline.network.backend.device_description
    assert values.pop("engine") == pipeline.network.backend.started.description
    assert values.pop("kernels") == "compiled"
    figures = {name: float(text) for name, text in values.items() if "calibration" not in name}
    assert figures["stamp_offset_ms"] == 7
    assert 0.9 < figures["coverage"] <= 1
    assert 0 < figures["processing_ms"] <= figures["latency_ms"] <= figures["latency_max_ms"]
    assert 0 < figures["output_hz"] <= figures["depth_hz"] < 11
    assert figures["color_hz"] > 0


def test_clocks_that_differ_by_whole_frames_are_told(bench, driver):
    bench.start()
    bench.frame(driver)
    driver.color_offset = 300 * MILLISECOND
    bench.diagnosis(WARN, "the two clocks differ", driver.send)
    assert float(bench.values["arrival_offset_ms"]) > 200


def test_one_topic_for_an_image_and_its_info_stops_the_start(bench):
    bench.start(["depth/image:=depth/camera_info"])
    assert bench.process.wait(90) == 1
    assert "depth/camera_info is named both for an image and for CameraInfo" in bench.log


def test_a_wrong_topic_is_told_with_those_that_exist(bench):
    here = bench.namespace
    bench.start(["depth/image:=/tof/image_raw"])
    text = bench.diagnosis(WARN, f"nobody publishes {here}/color/image or /tof/image_raw")
    assert "start the driver or the bag, in ROS_DOMAIN_ID" in text
    driver = Driver(bench, *IMAGES, RIG, REGISTERED, topics={"depth/camera_info": "tof/info"})
    text = bench.diagnosis(WARN, "output: nobody publishes /tof/image_raw. Name", driver.send)
    assert "depth_topic:=" in text
    assert text.endswith(f"images on {here}/color/image, {here}/depth/image")
    assert text in bench.log

    driver.quit("depth/image")
    driver.publishers["depth/image"] = bench.node.create_publisher(Image, "/tof/image_raw", 5)
    text = bench.diagnosis(
        ERROR, f"no CameraInfo has come on {here}/depth/camera_info", driver.send
    )
    assert "depth_info_topic:=" in text
    assert f"{here}/tof/info" in text


def test_a_topic_of_another_type_and_a_mute_publisher_are_told(bench):
    bench.node.create_publisher(LaserScan, "depth/image", 5)
    bench.node.create_publisher(Image, "color/image", qos_profile_sensor_data)
    bench.start()
    text = bench.diagnosis(WARN, "depth/image carries sensor_msgs/msg/LaserScan")
    assert "color/image has a publisher, but no images come" in text
    bench.diagnosis(WARN, "fastdds.xml")


def test_images_lost_on_the_way_are_told(bench):
    driver = Driver(bench, *IMAGES, RIG, REGISTERED, qos_profile_sensor_data)
    bench.start()

    def lose_every_other_colour_image():
        driver.send()
        driver.send_one("color/camera_info", driver.stamp + 33 * MILLISECOND)

    text = bench.diagnosis(WARN, "images came on", lose_every_other_colour_image)
    assert "color/image. Fast DDS loses large best-effort images" in text


@pytest.mark.parametrize("sync", ["nearest", "exact"])
def test_stamps_too_far_apart_are_not_fused_and_the_gap_is_told(bench, driver, sync):
    if sync != "nearest":
        pytest.importorskip("message_filters")
    bench.start(sync=sync)
    driver.color_offset = 10_750 * MILLISECOND
    text = bench.diagnosis(WARN, "The two clocks differ", driver.send)
    assert float(text.split("stamps run ")[1].split()[0]) == pytest.approx(-10_750, abs=300)
    assert float(bench.values["stamp_offset_ms"]) == pytest.approx(-10_750, abs=300)
    driver.stamp += 10**11
    driver.color_offset = 35 * MILLISECOND
    text = bench.diagnosis(WARN, "nearest colour stamp is 35.0 ms from", driver.send)
    assert text.endswith("sync_tolerance to 0.04")
    assert bench.received["depth/image"]
    assert not bench.with_color
    assert bench.set("sync", "nearest").successful
    assert bench.set("sync_tolerance", 0.04).successful
    bench.frame(driver)


def test_bad_calibration_and_units_are_refused_by_name_and_told_once(bench, driver):
    bench.start(clock_speed=1.5)
    # The unit comes first: once it has looked right, it is trusted.
    driver.show(IMAGES[0], IMAGES[1] * 1000, RIG, REGISTERED)
    assert "Set depth_unit" in bench.complaint(driver, "reads 3000 m at the median")
    driver.show(*IMAGES, replace(RIG, depth=pinhole(1280, 720)), REGISTERED)
    assert "1280x720" in bench.complaint(driver, "depth image is 40x30")
    driver.show(*IMAGES, RIG, REGISTERED)
    driver.messages["depth/camera_info"].k = np.zeros(9)
    driver.messages["depth/camera_info"].p = np.zeros(12)
    assert "depth/camera_info" in bench.complaint(driver, "not calibrated")
    assert not bench.received["depth/image"]
    assert bench.log.count("depth image is 40x30") == 1

    assert bench.set("depth_unit", 0.1).successful
    driver.show(IMAGES[0], IMAGES[1] * 1000, RIG, REGISTERED)
    assert "reads 100 to 300 m" in bench.diagnosis(WARN, "The output is empty", driver.send)
    assert bench.set("depth_unit", 0.001).successful
    driver.show(IMAGES[0], IMAGES[1] * 1000, replace(RIG, depth=pinhole(80, 60)), REGISTERED)
    info = driver.messages["depth/camera_info"]
    info.binning_x = info.binning_y = 2
    assert bench.depth(driver)[60, [5, 80]] == pytest.approx([3, 1], abs=0.01)
