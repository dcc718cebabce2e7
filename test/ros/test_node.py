"""The node in its own process, over real DDS."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from support import ROOT
from support.ros import ERROR, IMAGES, LATCHED, MILLISECOND, OUTPUTS, REGISTERED, RIG, Driver
from support.scenes import Panel, capture, pinhole

from spfnet_ros.messages.images import decode_color, decode_depth, stamp_of
from spfnet_ros.network.weights import DEFAULT_WEIGHTS
from spfnet_ros.settings import NodeSettings


def test_every_output_matches_the_pipeline_and_shares_one_header(bench, pipeline):
    bench.start(engine="auto")
    bench.listen(*OUTPUTS)
    driver = Driver(bench, *IMAGES, RIG, REGISTERED)
    driver.color_offset = 3 * MILLISECOND
    frame = bench.frame(driver)
    expected = pipeline.process(*IMAGES, RIG)

    image = frame["depth/image"]
    assert (image.encoding, image.header.frame_id) == ("32FC1", "eye")
    assert stamp_of(image) % (100 * MILLISECOND) == 0  # the depth stamp, not the colour one
    assert all(message.header == image.header for message in frame.values())
    np.testing.assert_allclose(np.frombuffer(image.data, "<f4"), expected.depth.ravel(), rtol=1e-5)
    np.testing.assert_array_equal(decode_color(frame["color/image"]), expected.color)
    confidence = np.frombuffer(frame["confidence/image"].data, "<f4")
    np.testing.assert_allclose(confidence, expected.confidence.ravel(), atol=1e-4)
    assert frame["points"].width == np.isfinite(expected.depth).sum()
    assert frame["color/camera_info"] == frame["depth/camera_info"]
    assert f"Running SPFNet-D on {pipeline.network.backend.device_description}" in bench.log


def test_the_info_is_a_plain_pinhole_for_the_output_size(bench, driver):
    bench.start(max_width=80, depth_encoding="16UC1", max_range=2)
    bench.listen("depth/camera_info")
    frame = bench.frame(driver)
    image, info = frame["depth/image"], frame["depth/camera_info"]
    assert (
        (image.width, image.height, image.step) == (info.width, info.height, 160) == (80, 60, 160)
    )
    assert list(info.k) == [64, 0, 39.5, 0, 64, 29.5, 0, 0, 1]
    assert list(info.p) == [64, 0, 39.5, 0, 0, 64, 29.5, 0, 0, 0, 1, 0]
    assert list(info.r) == [1, 0, 0, 0, 1, 0, 0, 0, 1]
    assert (info.distortion_model, list(info.d)) == ("plumb_bob", [0] * 5)
    assert (info.binning_x, info.roi) == (0, CameraInfo().roi)
    millimetres = np.frombuffer(image.data, "<u2").reshape(60, 80)
    assert image.encoding == "16UC1"
    assert millimetres[30, [5, 40]].tolist() == [0, pytest.approx(1000, abs=5)]


def test_best_effort_cameras_and_listeners_and_latched_info_work(bench):
    driver = Driver(bench, *IMAGES, RIG, REGISTERED, qos=qos_profile_sensor_data)
    for name in ("color/camera_info", "depth/camera_info"):
        driver.quit(name)
        bench.node.create_publisher(CameraInfo, name, LATCHED).publish(driver.messages.pop(name))
    bench.start(use_sim_time=True)
    bench.listen(*OUTPUTS, qos=qos_profile_sensor_data)
    assert np.nanmin(bench.depth(driver)) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("sync", ["nearest", "approximate", "exact"])
def test_pairing_goes_on_when_a_bag_loops(bench, driver, sync):
    if sync != "nearest":
        pytest.importorskip("message_filters")
    bench.start(sync=sync, color_timeout=0)
    driver.color_offset = 0 if sync == "exact" else 5 * MILLISECOND
    bench.frame(driver)
    # Leave more unpaired frames behind than a synchroniser's queue holds.
    for name, late in (("color/image", 10**10), ("depth/image", 2 * 10**10)):
        unpaired = iter(range(driver.stamp + late, driver.stamp + 10**12, 100 * MILLISECOND))
        count = f"{name.split('/')[0]}_received"
        wanted = bench.counter(count) + 25
        bench.wait_for(
            lambda count=count, wanted=wanted: bench.counter(count) > wanted,
            lambda name=name, stamps=unpaired: driver.send_one(name, next(stamps)),
            period=0.03,
        )
    bench.received["depth/image"].clear()
    driver.stamp = 10**9
    assert stamp_of(bench.frame(driver)["depth/image"]) < 10**11
    bench.wait_for(lambda: bench.counter("dropped_unpaired") >= 25 and not bench.counter("pending"))


def test_the_newest_frame_wins_while_the_executor_keeps_listening(bench):
    rig = replace(RIG, color=pinhole(1280, 960))
    driver = Driver(bench, *capture([Panel(2)], rig), rig, REGISTERED)
    bench.listen("depth/image")
    bench.start(device="cpu", color_timeout=0.0)  # a frame without colour would lose to any other
    bench.frame(driver)
    published, bursts = bench.received["depth/image"], []

    def send_burst():
        """One colour frame and five depth frames round its stamp: far faster than the network."""
        driver.stamp += 10**10
        bursts.append([driver.stamp + n * 1000 for n in range(5)])
        driver.send_one("color/image", driver.stamp)
        for stamp in bursts[-1]:
            driver.send_one("depth/image", stamp)

    # DDS may resend part of a burst seconds later, when its colour has expired.
    burst = bench.wait_for(
        lambda: next((each for each in bursts if each[-1] in published), None), send_burst, period=5
    )
    assert len(published.keys() & burst) < len(burst)
    bench.wait_for(
        lambda: (
            bench.counter("dropped_superseded")
            and bench.counter("depth_received")
            == bench.counter("published") + bench.counter("dropped")
        )
    )


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"min_confidence": 7}, "min_confidence: Input should be less than or equal to 1"),
        ({"max_rang": 5.0}, "did you mean 'max_range'"),
    ],
)
def test_an_invalid_parameter_exits_with_the_cause(bench, driver, parameters, cause):
    bench.start(**parameters)
    bench.wait_for(lambda: bench.process.poll() is not None, driver.send)
    assert bench.process.returncode == 1
    assert cause in bench.log
    assert "Traceback" not in bench.log
    assert not bench.received["depth/image"]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"weights": "cut.safetensors"}, "cut.safetensors is truncated"),
        ({"device": f"cuda:{torch.cuda.device_count()}"}, "device is cuda"),
    ],
)
def test_the_costmap_outlives_a_network_that_cannot_start(
    bench, monkeypatch, tmp_path, parameters, cause
):
    (tmp_path / "cut.safetensors").write_bytes(DEFAULT_WEIGHTS.read_bytes()[:500_000])
    monkeypatch.chdir(tmp_path)
    bench.start(**parameters)
    bench.listen("obstacles")
    driver = Driver(bench, *IMAGES, RIG, REGISTERED)
    assert cause in bench.diagnosis(ERROR, "cannot start", driver.send)
    assert bench.frame(driver, has_color=False)["obstacles"].width > 1000
    assert cause in bench.log
    assert "Traceback" not in bench.log


def test_a_lens_that_is_covered_from_the_start_blocks_the_robot(bench):
    bench.start()
    bench.listen("obstacles", "free_space")
    driver = Driver(bench, IMAGES[0], np.full((30, 40), 15, np.uint16), RIG, REGISTERED)
    bench.diagnosis(ERROR, "covered lens", driver.send)
    frame = bench.frame(driver, has_color=False)
    assert (frame["obstacles"].width, frame["free_space"].width) == (1200, 0)


def test_every_setting_is_a_described_parameter(bench):
    bench.start(max_range=5, depth_to_color="0.5 0 0 0 0 0 1")
    fields = NodeSettings.model_fields
    described = bench.call(
        DescribeParameters, "describe_parameters", names=list(fields)
    ).descriptors
    assert [item.description for item in described] == [f.description for f in fields.values()]
    names = ["max_range", "depth_to_color"]
    limit, pose = bench.call(GetParameters, "get_parameters", names=names).values
    assert (limit.double_value, list(pose.double_array_value)) == (5, [0.5, 0, 0, 0, 0, 0, 1])


@pytest.mark.parametrize("camera_qos", [5, qos_profile_sensor_data], ids=["reliable", "lossy"])
def test_the_rviz_config_receives_what_it_shows(bench, camera_qos):
    manager = yaml.safe_load((ROOT / "config" / "spfnet.rviz").read_text())["Visualization Manager"]
    kinds = {"rviz_default_plugins/Image": Image, "rviz_default_plugins/PointCloud2": PointCloud2}
    for display in manager["Displays"]:
        topic = display["Topic"]
        qos = QoSProfile(
            depth=topic["Depth"],
            reliability=ReliabilityPolicy[topic["Reliability Policy"].upper().replace(" ", "_")],
            durability=DurabilityPolicy[topic["Durability Policy"].upper().replace(" ", "_")],
        )
        bench.listen_to(topic["Value"], kinds[display["Class"]], qos, key=display["Name"])
    bench.start()
    frames = ("camera_color_optical_frame",) * 2  # as Orbbec's and RealSense's drivers name it
    frame = bench.frame(Driver(bench, *IMAGES, RIG, frames, qos=camera_qos))

    assert decode_depth(frame["Raw depth"]).shape == (30, 40)
    assert decode_depth(frame["Enhanced depth"]).shape == (120, 160)
    assert decode_depth(frame["Dense depth"]).shape == (120, 160)
    assert frame["Enhanced points"].header.frame_id == manager["Global Options"]["Fixed Frame"]
