"""The lifecycle, settings at run time, and faults that the node must outlive."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import GetParameters
from support.faulty_node import (
    HANG,
    ILLEGAL_ACCESS,
    NOT_FINITE,
    OUT_OF_MEMORY,
    asking_for,
    failing_gpu_main,
    faulty_main,
    graphless_gpu_main,
)
from support.ros import ERROR, IMAGES, OK, REGISTERED, RIG, WARN


def state(bench):
    return bench.call(GetState, "get_state").current_state.label


def go(bench, name):
    transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
    return bench.call(ChangeState, "change_state", transition=transition).success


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
    assert kept.double_value == 0.55
    depth = bench.depth(driver)
    assert (depth.shape, np.nanmax(depth)) == ((60, 80), pytest.approx(1, abs=0.01))
    assert bench.set("registered", False).successful
    assert bench.set("depth_to_color", [0.0, 0.0, 0.5, 0.0, 0.0, 0.0, 1.0]).successful
    assert np.nanmax(bench.depth(driver)) == pytest.approx(1.5, abs=0.01)


def test_a_bad_frame_or_a_failing_network_costs_that_frame_alone(bench, driver):
    bench.start(node=faulty_main)
    bench.wait_until_known()
    bench.frame(driver)

    def spoil(name, **fields):
        for field, value in fields.items():
            setattr(driver.messages[name], field, value)

    def wish(fault):
        driver.show(asking_for(fault, IMAGES[0]), IMAGES[1], RIG, REGISTERED)

    for fault, cause, reason in (
        (lambda: spoil("depth/image", encoding="8UC1"), "encoding is '8UC1'", "invalid"),
        (lambda: spoil("depth/image", step=7), "depth image is corrupt", "invalid"),
        (lambda: spoil("depth/image", height=10**6), "limit of 4096 pixels", "invalid"),
        (lambda: wish(OUT_OF_MEMORY), "free some memory", "failed"),
        (lambda: wish(NOT_FINITE), "not finite", "failed"),
    ):
        bench.assert_all_accounted_for(driver)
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


def test_a_gpu_that_fails_its_check_is_told_while_the_cpu_gives_depth(bench, driver):
    bench.start(node=graphless_gpu_main)
    assert "could not be captured" in bench.diagnosis(WARN, "on the GPU failed", driver.send)
    assert "Falling back to the CPU, because torch on the GPU" in bench.log
    assert "could not be captured" in bench.values["fallbacks"]
    bench.frame(driver)


def test_a_gpu_that_dies_is_told_while_depth_goes_on(bench, driver):
    bench.start(node=failing_gpu_main)
    bench.frame(driver)
    driver.show(asking_for(ILLEGAL_ACCESS, IMAGES[0]), IMAGES[1], RIG, REGISTERED)
    assert "illegal memory access" in bench.diagnosis(ERROR, "The GPU failed", driver.send)
    assert bench.depth(driver)[60, [5, 80]] == pytest.approx([3, 1], abs=0.01)
    assert bench.values["engine"] == "torch, float32"
    assert not bench.counter("dropped_failed")


def test_ctrl_c_during_the_first_compile_leaves_no_folder(bench, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    cold = {"TMPDIR": str(scratch), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    bench.run([sys.executable, "-m", "spfnet_ros.ros.main"], env=os.environ | cold)
    bench.wait_for(lambda: "Compiling" in bench.log and any(scratch.iterdir()))
    bench.process.send_signal(signal.SIGINT)
    assert bench.process.wait(30) == 0
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("moment", ["importing", "configuring", "streaming", "hanging"])
def test_ctrl_c_exits_cleanly_at_any_moment(bench, driver, moment):
    if moment == "importing":
        bench.run([sys.executable, "-m", "spfnet_ros.ros.main"])
    else:
        bench.start(node=faulty_main)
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
