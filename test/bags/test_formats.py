"""Every way in which a bag is stored gives the same frames."""

import shutil
import sqlite3

import numpy as np
import pytest
import yaml
from mcap.writer import CompressionType, Writer
from support import bags
from support.bags import DEPTH, OUTPUT, RIG, assert_enhanced, recording
from support.scenes import transform

from spfnet_ros.bags.messages import STORE, make
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.messages.images import decode_depth

EVENTS = recording(4)


def write_mcap(path, events, is_ros1=False, **options):
    serialize = bags.serialize_ros1 if is_ros1 else STORE.serialize_cdr
    with path.open("wb") as file:
        writer, channels = Writer(file, **options), {}
        writer.start("ros1" if is_ros1 else "ros2")
        for topic, time, message in events:
            kind = message.__msgtype__
            if topic not in channels:
                schema = writer.register_schema(
                    kind.replace("/msg", "" if is_ros1 else "/msg"), "", b""
                )
                channels[topic] = writer.register_channel(
                    topic, "ros1" if is_ros1 else "cdr", schema
                )
            writer.add_message(channels[topic], time, bytes(serialize(message, kind)), time)
        writer.finish()
    return path


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        ("mcap", "none"),
        ("mcap", "storage"),
        ("mcap", "file"),
        ("mcap", "message"),
        ("sqlite3", "none"),
        ("sqlite3", "file"),
        ("sqlite3", "message"),
    ],
)
def test_a_ros_2_bag_and_its_bare_file(run, pipeline, tmp_path, storage, compression):
    folder = bags.write_ros2(tmp_path / "in", EVENTS, storage, compression)
    folder = folder.rename(tmp_path / "run #2? 100%25 [red]")
    for number, path in enumerate([folder, *folder.iterdir()]):
        run("bag", path, "-o", number)
        assert_enhanced(tmp_path / str(number), pipeline, range(4))


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_a_ros_1_bag(run, pipeline, tmp_path, compression):
    run("bag", bags.write_ros1(tmp_path / "in.bag", EVENTS, compression), "-o", "out")
    assert_enhanced(tmp_path / "out", pipeline, range(4))


@pytest.mark.parametrize(
    "options", [{"use_chunking": False}, {"is_ros1": True}, {"compression": CompressionType.LZ4}]
)
def test_other_writers_mcap(run, pipeline, tmp_path, options):
    output = run("bag", write_mcap(tmp_path / "in.mcap", EVENTS, **options), "-o", "out")
    assert "cut off" not in output.err
    assert_enhanced(tmp_path / "out", pipeline, range(4))


@pytest.mark.parametrize("suffix", ["mcap", "bag"])
def test_split_files_are_read_in_order_and_pair_across_the_split(run, pipeline, tmp_path, suffix):
    folder, events = tmp_path / "in", recording(6)
    folder.mkdir()
    write = write_mcap if suffix == "mcap" else bags.write_ros1
    for part in range(13):
        write(folder / f"in_{part}.{suffix}", events[2 * part : 2 * part + 2])
    run("bag", folder, "-o", "out")
    assert_enhanced(tmp_path / "out", pipeline, range(6))

    names = [f"in/in_{part}.{suffix}" for part in range(14)]
    facts = {"rosbag2_bagfile_information": {"relative_file_paths": names}}
    (folder / "metadata.yaml").write_text(yaml.safe_dump(facts))
    assert f"lacks in_13.{suffix}" in run("bag", folder, "-o", "again", status=1).err


@pytest.mark.parametrize(
    "options",
    [
        {"use_chunking": False},
        {"compression": CompressionType.NONE},
        {"compression": CompressionType.NONE, "chunk_size": 30_000},
        {"compression": CompressionType.ZSTD, "chunk_size": 30_000},
        {"compression": CompressionType.LZ4, "chunk_size": 30_000},
    ],
)
def test_an_mcap_cut_anywhere_gives_a_growing_prefix(tmp_path, options):
    whole, path = write_mcap(tmp_path / "whole.mcap", EVENTS, **options), tmp_path / "cut.mcap"
    contents, counts = whole.read_bytes(), []
    expected = [(topic, time, STORE.serialize_cdr(m, m.__msgtype__)) for topic, time, m in EVENTS]
    for size in [*range(0, 200, 7), *range(200, len(contents), len(contents) // 60)]:
        path.write_bytes(contents[:size])
        with open_bag(path) as bag:
            found = [(each.topic, each.logged, each.data) for each in bag.read(bag.topics)]
        assert found == expected[: len(found)]
        assert bag.notes or found == expected
        counts.append(len(found))
    assert counts == sorted(counts)
    assert len(set(counts)) >= 3


def test_a_cut_off_recording_is_enhanced_and_its_end_is_told(run, pipeline, tmp_path):
    folder = bags.write_ros2(tmp_path / "in", EVENTS)
    (folder / "metadata.yaml").unlink()
    file = folder / "in.mcap"
    file.write_bytes(file.read_bytes()[:-20_000])
    output = run("bag", folder, "-o", "out")
    assert "in.mcap is cut off: it ends after 16 messages and 0.30 s" in output.err
    assert "4 of 4 depth frame(s)" in output.out
    assert "1 without colour" in output.out
    assert "3 of 4 depth frame(s)" in run("bag", folder, "-o", "paired", "--color-timeout", 0).out
    assert_enhanced(tmp_path / "paired", pipeline, range(3))


def test_a_killed_recorders_journal_is_read_and_left_alone(run, pipeline, tmp_path):
    file = bags.write_ros2(tmp_path / "live", EVENTS, "sqlite3") / "live.db3"
    database = sqlite3.connect(file, isolation_level=None)
    rows = database.execute("SELECT * FROM messages WHERE id > 5").fetchall()
    database.executescript("DELETE FROM messages WHERE id > 5; PRAGMA journal_mode=WAL")
    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
    folder = shutil.copytree(file.parent, tmp_path / "killed")
    database.close()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run("bag", folder, "-o", "out")
    assert_enhanced(tmp_path / "out", pipeline, range(4))
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("x.mcap", "not an MCAP file"),
        ("x.db3", "not a database"),
        ("x.bag", "rosbag reindex"),
        ("x.mcap.zstd", "cannot be read"),
        ("x.txt", "is not a bag"),
    ],
)
def test_a_file_that_is_no_bag_is_refused(run, tmp_path, name, cause):
    (tmp_path / name).write_text("some notes\n" * 100)
    error = run("bag", name, "-o", "out", status=1).err
    assert name in error
    assert cause in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "names",
    [
        ("hall.mcap", "yard.mcap"),
        ("a_2024-03-01-10-00-00_0.bag", "a_2024-03-02-15-30-00_0.bag"),
        ("20240301_100000.bag", "20240301_153000.bag"),
        ("0_a_2026_01_01-10_00_00.mcap", "0_a_2026_01_02-10_00_00.mcap"),
        ("a.db3", "a_0.db3"),
    ],
)
def test_a_folder_of_several_bags_is_not_taken_for_one(run, tmp_path, names):
    for name in names:
        (tmp_path / name).touch()
    assert f"away: {', '.join(names)}" in run("bag", ".", "-o", "out", status=1).err


def test_an_empty_last_part_costs_nothing(run, pipeline, tmp_path):
    folder = bags.write_ros2(tmp_path / "in_0", EVENTS, "sqlite3")
    (folder / "metadata.yaml").write_text("")
    (folder / "in_1.db3").touch()
    assert "in_1.db3 is cut off" in run("bag", folder, "-o", "out").err
    assert_enhanced(tmp_path / "out", pipeline, range(4))


@pytest.mark.parametrize("version", ["0", "1"])
def test_a_recording_of_the_realsense_sdk(run, pipeline, tmp_path, version):
    unit = make("std_msgs/Float32", data=0.00025)
    events = [("/device_0/sensor_0/option/Depth_Units/value", 1, unit)]
    color, depth = bags.images()
    for stream, pixels, camera, from_depth in (
        ("sensor_0/Depth_0", depth * 4, RIG.depth, transform()),
        ("sensor_1/Color_0", color, RIG.color, RIG.depth_to_color),
    ):
        info = bags.info(0, "", camera)
        info.distortion_model = "Brown Conrady"
        events += [
            (f"/device_0/{stream}/info/camera_info", 1, info),
            (f"/device_0/{stream}/tf/0", 1, bags.tf(0, "", "", from_depth).transforms[0].transform),
            (f"/device_0/{stream}/image/data", 5, bags.image(bags.START, version, pixels)),
        ]

    def serialize(message, kind):
        has_unit = version == "1" and kind.endswith("/Image")
        return bags.serialize_ros1(message, kind) + np.float32(0.00025).tobytes() * has_unit

    run("bag", bags.write_ros1(tmp_path / "in.bag", events, serialize=serialize), "-o", "out")
    assert_enhanced(tmp_path / "out", pipeline, [0])


def test_a_corrupt_message_costs_one_frame(run, pipeline, tmp_path):
    events = [
        (t, at, b"\0\1\0\0\7" if (t, at) == (DEPTH, EVENTS[6][1]) else m) for t, at, m in EVENTS
    ]
    output = run("bag", bags.write_ros2(tmp_path / "in", events), "-o", "out")
    assert f"1 corrupt message(s) on {DEPTH}" in output.err
    assert_enhanced(tmp_path / "out", pipeline, [0, 2, 3])


def test_the_real_realsense_bag_tells_its_gap_and_then_works(run, data, tmp_path):
    bag = data / "bags" / "realsense_sdk_d435.bag"
    error = run("bag", bag, "-o", "out", "--color-timeout", 0, status=1).err
    assert float(error.split("stamp is ")[1].split()[0]) == pytest.approx(102, abs=0.5)
    run("bag", bag, "-o", "out", "--sync-tolerance", 0.11)
    pose = "0.0143113 0.0006023 0.0006108 -0.0000532 0.0064634 0.0051549 0.9999658"
    run("bag", bag, "-o", "told", "--sync-tolerance", 0.11, "--depth-to-color", pose)
    found, told = (decode_depth(bags.read(tmp_path / n)[OUTPUT][0]) for n in ("out", "told"))
    assert np.mean(np.abs(found / told - 1) < 1e-3) > 0.9


@pytest.mark.parametrize(
    ("name", "lacks"),
    [
        ("spot_raw", ["CameraInfo for the colour", "CameraInfo for the depth", "transform"]),
        ("spot_compressed", ["CameraInfo for the colour", "CameraInfo for the depth", "transform"]),
        ("spot_compressedDepth", ["colour image", "CameraInfo for the depth"]),
    ],
)
def test_the_real_spot_bags_say_what_they_lack(run, data, name, lacks):
    faults = run("eval", data / "bags" / f"{name}.bag", status=1).err.split("\n- ")[1:]
    assert len(faults) == len(lacks)
    for fault, lack in zip(faults, lacks, strict=True):
        assert fault.removeprefix("it has ").startswith(f"no {lack}")
