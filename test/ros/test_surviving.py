"""The lifecycle, settings at run time, and faults that the node must outlive."""

import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import GetParameters
from support.faulty_node import HANG, NOT_FINITE, OUT_OF_MEMORY, asking_for
from support.ros import ERROR, FAULTY_NODE, IMAGES, OK, REGISTERED, RIG, WARN

from spfnet_ros.messages.images import decode_depth


def state(bench):
    return bench.call(GetState, "get_state").current_state.label


def go(bench, name):
    transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
    return bench.call(ChangeState, "change_state", transition=transition).success


def assert_all_accounted_for(bench, driver):
    bench.frame(driver)
    outputs = bench.received["depth/image"]
    bench.wait_for(
        lambda: bench.counter("published") == len(outputs) and not bench.counter("pending")
    )


def test_it_activates_itself_and_outlives_a_manager_that_does_not_know(bench, driver):
    bench.start()
    assert state(bench) == "active"
    assert not go(bench, "CONFIGURE")
    assert "set autostart to false" in bench.log
    bench.frame(driver)


def test_a_manager_takes_it_through_the_whole_lifecycle(bench, driver):
    camera = driver.publishers["depth/image"]
    bench.start(autostart=False, weights="absent.safetensors")
    assert not go(bench, "CONFIGURE")
    assert "not found: absent.safetensors" in bench.diagnosis(ERROR, "Cannot configure")
    assert state(bench) == "unconfigured"
    assert bench.set("weights", "").successful
    for _ in range(2):
        assert go(bench, "CONFIGURE")
        assert (state(bench), camera.get_subscription_count()) == ("inactive", 0)
        assert go(bench, "ACTIVATE")
        bench.frame(driver)
        driver.send()
        assert go(bench, "DEACTIVATE")
        bench.wait_for(lambda: not camera.get_subscription_count())
        bench.diagnosis(OK, "inactive", driver.send)
        assert bench.counter("pending") == 0
        assert go(bench, "CLEANUP")
        bench.diagnosis(OK, "unconfigured")
    assert go(bench, "UNCONFIGURED_SHUTDOWN")
    assert state(bench) == "finalized"


def test_settings_change_at_run_time_and_a_bad_one_is_refused_with_its_range(bench, driver):
    bench.start()
    assert np.nanmax(bench.depth(driver)) > 2.9
    assert bench.set("max_range", 2).successful
    assert bench.set("max_width", 80).successful
    for name, value, cause in (
        ("min_confidence", 7.0, "min_confidence is a number from 0 to 1"),
        ("max_hole", "three", "max_hole is a number from 0 to 16"),
        ("min_range", 2.5, "must be below max_range 2"),
        ("sync", "closest", "'nearest', 'approximate' or 'exact'"),
        ("precision", "full", "only while the node is unconfigured"),
    ):
        answer = bench.set(name, value)
        assert not answer.successful
        assert cause in answer.reason
    (kept,) = bench.call(GetParameters, "get_parameters", names=["min_confidence"]).values
    assert kept.double_value == 0.5
    depth = bench.depth(driver)
    assert (depth.shape, np.nanmax(depth)) == ((60, 80), pytest.approx(1, abs=0.01))
    assert bench.set("registered", False).successful
    assert bench.set("depth_to_color", [0.0, 0.0, 0.5, 0.0, 0.0, 0.0, 1.0]).successful
    assert np.nanmax(bench.depth(driver)) == pytest.approx(1.5, abs=0.01)


def test_a_bad_frame_or_a_failing_network_costs_that_frame_alone(bench, driver):
    bench.start(node=FAULTY_NODE)
    bench.frame(driver)

    def spoil(name, **fields):
        for field, value in fields.items():
            setattr(driver.messages[name], field, value)

    def wish(fault):
        driver.show(asking_for(fault, IMAGES[0]), IMAGES[1], RIG, REGISTERED)

    for fault, cause, reason in (
        (lambda: spoil("depth/image", encoding="8UC1"), "encoding is '8UC1'", "invalid"),
        (lambda: spoil("color/image", step=7), "colour image is corrupt", "invalid"),
        (lambda: spoil("depth/image", height=10**6), "limit of 4096 pixels", "invalid"),
        (lambda: wish(OUT_OF_MEMORY), "free some memory", "failed"),
        (lambda: wish(NOT_FINITE), "not finite", "failed"),
    ):
        assert_all_accounted_for(bench, driver)
        before = bench.counter(f"dropped_{reason}")
        fault()
        driver.send()
        spoilt = driver.stamp
        bench.diagnosis(ERROR, cause)
        bench.wait_for(lambda r=reason, n=before: bench.counter(f"dropped_{r}") == n + 1)
        driver.show(*IMAGES, RIG, REGISTERED)
        assert bench.depth(driver)[60, [5, 80]] == pytest.approx([3, 1], abs=0.01)
        assert spoilt not in bench.received["depth/image"]
    bench.diagnosis(OK, "publishing", driver.send)


def test_when_colour_stops_the_sensors_depth_goes_on_and_that_is_said(bench, driver, pipeline):
    bench.start()
    bench.listen("depth/camera_info", "points")
    bench.frame(driver)
    colors = {}
    bench.node.create_subscription(
        type(driver.messages["color/image"]), "spfnet/color/image", lambda m: colors.update(m=m), 5
    )
    color_publishers = {n: driver.publishers.pop(n) for n in ("color/image", "color/camera_info")}
    assert "color/image" in bench.diagnosis(WARN, "the sensor's own depth", driver.send)
    colors.clear()
    frame = bench.frame(driver)
    depth = decode_depth(frame["depth/image"])
    np.testing.assert_array_equal(depth, pipeline.register(IMAGES[1], RIG).depth)
    assert frame["depth/camera_info"].header == frame["depth/image"].header
    assert (frame["points"].header.frame_id, frame["points"].width) == ("eye", depth.size)
    assert not colors
    assert "Colour has stopped" in bench.log

    for transition in (Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_ACTIVATE):
        assert bench.call(ChangeState, "change_state", transition=Transition(id=transition)).success
    color_publishers["color/image"].publish(type(driver.messages["color/image"])())  # a last gasp
    assert bench.frame(driver)["depth/image"].header.frame_id == "eye"

    driver.publishers |= color_publishers
    driver.messages["color/image"].step += 1
    bench.diagnosis(ERROR, "the sensor's own depth: the colour image is corrupt", driver.send)
    np.testing.assert_array_equal(bench.depth(driver), depth)
    driver.messages["color/image"].step -= 1
    bench.diagnosis(OK, "publishing", driver.send)
    bench.wait_for(lambda: colors, driver.send)
    assert bench.counter("published_without_color") > 0
    assert_all_accounted_for(bench, driver)


@pytest.mark.parametrize("moment", ["importing", "configuring", "streaming", "hanging"])
def test_ctrl_c_exits_cleanly_at_any_moment(bench, driver, moment):
    bench.start(**({"node": FAULTY_NODE} if moment == "hanging" else {}))
    process = psutil.Process(bench.process.pid)

    def mapped():
        return {region.path for region in process.memory_maps()}

    if moment == "importing":
        bench.wait_for(lambda: any("libtorch" in path for path in mapped()))
    elif moment == "configuring":
        bench.wait_for(driver.publishers["color/camera_info"].get_subscription_count)
    elif moment == "streaming":
        bench.frame(driver)
    else:
        driver.show(asking_for(HANG, IMAGES[0]), IMAGES[1], RIG, REGISTERED)
        bench.wait_for(lambda: "The network hangs" in bench.log, driver.send)
    ours = {region.path for region in psutil.Process().memory_maps()}
    segments = [Path(p) for p in mapped() - ours if p.startswith("/dev/shm") and "port" not in p]
    for _ in range(2):  # the terminal sends one, and launch another
        bench.process.send_signal(signal.SIGINT)
        time.sleep(0.05)
    assert bench.process.wait(30) == 0
    assert "Traceback" not in bench.log
    assert not any(segment.exists() for segment in segments)
