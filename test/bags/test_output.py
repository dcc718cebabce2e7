"""What `spfnet bag` writes, and what it leaves alone."""

import re
import shutil
import signal
import time
import tracemalloc
from dataclasses import replace
from itertools import chain, repeat
from unittest.mock import Mock

import numpy as np
import pytest
import sensor_msgs.msg
from rclpy.serialization import deserialize_message
from rosbags import rosbag2
from rosbags.interfaces import QosDurability
from std_msgs.msg import Header
from support import bags
from support.bags import COLOR, COLOR_INFO, DEPTH, DEPTH_INFO, OUTPUT, RIG, START, assert_enhanced
from support.disk import full_disk
from support.interrupted import interrupted_main
from support.processes import Forked
from support.scenes import pinhole, transform

from spfnet_ros.arrays import to_readings
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.cli.main import main
from spfnet_ros.messages.frames import SensorFrame
from spfnet_ros.messages.images import decode_depth
from spfnet_ros.messages.outputs import OUTPUTS
from spfnet_ros.ros.messages import build
from spfnet_ros.settings import NodeSettings

ALL = {f"/spfnet/{name}" for name in OUTPUTS}


@pytest.fixture
def bag(tmp_path):
    return bags.write_ros2(tmp_path / "in", bags.recording())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_ros_reads_the_messages_that_the_node_would_send(run, pipeline, bag, tmp_path):
    run("bag", bag, "-o", "out", "--depth-encoding", "16UC1")
    header = Header(frame_id="eye")
    header.stamp.sec = START // 10**9
    expected = build.outputs(
        header, pipeline.process(*bags.images(), RIG), NodeSettings(depth_encoding="16UC1")
    )
    sensor = SensorFrame(None, RIG.depth, "tof", NodeSettings())
    own_header = Header(frame_id="tof", stamp=header.stamp)
    expected |= build.costmap_outputs(own_header, to_readings(bags.images()[1]), sensor)
    with rosbag2.Reader(tmp_path / "out") as reader:
        assert set(reader.topics) == ALL | {"/tf_static"}
        for name, kind in OUTPUTS.items():
            _, logged, data = next(reader.messages(reader.topics[f"/spfnet/{name}"].connections))
            assert deserialize_message(data, getattr(sensor_msgs.msg, kind)) == expected[name]()
            assert logged == START + 2  # when the depth image was recorded


def test_outputs_can_be_left_out_and_inputs_kept(run, bag, tmp_path):
    run("bag", bag, "-o", "out.mcap", "--keep-inputs", "--without", "points", "--without", "color")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out.mcap"]
    found, inputs = bags.read(tmp_path / "out.mcap"), {COLOR, COLOR_INFO, DEPTH, DEPTH_INFO}
    assert set(found) == ALL - {"/spfnet/points", "/spfnet/color/image"} | inputs | {"/tf_static"}
    assert {len(found[topic]) for topic in inputs} == {3}
    run("bag", "out.mcap", "-o", "again")
    for first, second in zip(found[OUTPUT], bags.read(tmp_path / "again")[OUTPUT], strict=True):
        np.testing.assert_array_equal(decode_depth(first), decode_depth(second))


def test_tf_is_copied_and_static_links_are_latched_together_at_the_start(run, tmp_path):
    end = START + 10**9
    events = [("/tf", at, bags.tf(at, "odom", "base", transform())) for at in bags.stamps(9)]
    events += [("/tf_static", end + n, bags.tf(0, "base", "eye", transform())) for n in range(5)]
    events.append(("/tf_static", end + 9, bags.tf(0, "base", "eye", transform((1, 0, 0)))))
    run("bag", bags.write_ros1(tmp_path / "in.bag", bags.recording() + events), "-o", "out")
    found = bags.read(tmp_path / "out")
    assert len(found["/tf"]) == 9
    assert [
        {link.child_frame_id: link.transform.translation.x for link in message.transforms}
        for message in found["/tf_static"]
    ] == [{"tof": 0.03, "eye": 0}, {"tof": 0.03, "eye": 1}]
    with rosbag2.Reader(tmp_path / "out") as reader:
        (static,) = reader.topics["/tf_static"].connections
        assert static.ext.offered_qos_profiles[0].durability == QosDurability.TRANSIENT_LOCAL
        assert next(reader.messages([static]))[1] == reader.start_time


@pytest.mark.parametrize("name", ["out", "out.mcap"])
def test_nothing_is_replaced_unasked_or_by_a_run_that_fails(run, pipeline, bag, tmp_path, name):
    short = bags.write_ros2(tmp_path / "short", bags.recording(1))
    run("bag", short, "-o", name)
    before = contents(tmp_path)
    assert "--force" in run("bag", bag, "-o", name, status=1).err
    run("bag", bag, "-o", name, "--force", "--color-topic", DEPTH, status=1)
    assert contents(tmp_path) == before
    run("bag", bag, "-o", name, "--force")
    assert_enhanced(tmp_path / name, pipeline, range(3))


@pytest.mark.parametrize("name", ["out", "out.mcap"])
def test_a_full_disk_leaves_all_as_it_was(run, bag, tmp_path, name):
    for _ in ("without an old bag", "with one"):
        before = contents(tmp_path), set(tmp_path.rglob("*"))
        with full_disk(20_000):
            assert f"cannot write {name}" in run("bag", bag, "-o", name, "--force", status=1).err
        assert (contents(tmp_path), set(tmp_path.rglob("*"))) == before
        run("bag", bag, "-o", name, "--force")


def test_the_size_is_told_first_and_a_bag_that_cannot_fit_is_not_begun(
    run, bag, tmp_path, monkeypatch
):
    told = re.search(r"about ([\d.]+) kB", run("bag", bag, "-o", "out.mcap", "--keep-inputs").err)
    assert 1000 * float(told[1]) == pytest.approx((tmp_path / "out.mcap").stat().st_size, rel=0.2)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=200_010_000))
    assert "has room for 10.0 kB" in run("bag", bag, "-o", "new", status=1).err
    assert not (tmp_path / "new").exists()


def test_a_disk_that_fills_meanwhile_ends_the_bag_and_spares_an_old_one(
    run, bag, tmp_path, monkeypatch
):
    for fate in ("holds the frames so far", "is unchanged"):
        free = chain([10**9] * 2, repeat(10**8))
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: Mock(free=next(free)))
        assert fate in run("bag", bag, "-o", "out", "--force", status=1).err
        assert len(bags.read(tmp_path / "out")[bags.OUTPUT]) == 1


def test_an_interrupted_run_keeps_the_old_bag(run, bag, tmp_path, tmp_path_factory):
    run("bag", bag, "-o", "out")
    before = contents(tmp_path)
    log = tmp_path_factory.mktemp("interrupted") / "log"
    assert Forked(interrupted_main, ["bag", bag, "-o", "out", "--force"], log, log).wait() == 130
    assert "out is unchanged" in log.read_text()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["in", "in/in.mcap", "link", ".", "notes", "notes/a.txt", "bags"])
def test_force_spares_the_input_and_whatever_is_not_one_bag(run, bag, tmp_path, name):
    (tmp_path / "link").symlink_to(bag)
    for file in ("notes/a.txt", "bags/hall.mcap", "bags/yard.mcap"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text("mine")
    before = contents(tmp_path)
    run("bag", bag, "-o", name, "--force", status=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_a_readable_bag(pipeline, tmp_path, stop):
    bag, out = bags.write_ros2(tmp_path / "in", bags.recording(300)), tmp_path / "out"
    file, log = out / "out.mcap", tmp_path / "log"
    process = Forked(main, ["bag", bag, "-o", out], log, log)
    while process.poll() is None and not (file.exists() and file.stat().st_size > 100_000):
        time.sleep(0.02)
    process.send_signal(stop)
    process.wait()
    assert "Traceback" not in log.read_text()
    with open_bag(out) as result:
        count = sum(1 for record in result.read([OUTPUT]) if record.parse())
    assert 0 < count < 300
    if stop != signal.SIGKILL:
        assert process.returncode == 130
        assert {len(found) for topic, found in bags.read(out).items() if topic in ALL} == {count}
        assert_enhanced(out, pipeline, range(count))


@pytest.mark.parametrize("command", [("bag", "--force", "-o", "out"), ("eval", "--frames", 0)])
@pytest.mark.slow
def test_memory_stays_flat_on_a_bag_ten_times_as_long(run, tmp_path, command):
    rig = replace(RIG, color=pinhole(640, 480), depth=pinhole(96, 72))
    peaks = []
    for number, count in enumerate((1, 4, 40)):
        bag = bags.write_ros2(tmp_path / f"in{number}", bags.recording(count, rig))
        if number:  # the first run only loads what the others share
            tracemalloc.start()
        run(*command, bag, "--max-width", 96)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    frame = 640 * 480 * 3
    assert peaks[2] - peaks[1] < 4 * frame
