"""Recordings that could be misread in silence, or refused without their cause."""

import gzip
import struct
from dataclasses import replace

import numpy as np
import pytest
import zstandard
from rosbags.typesys import get_types_from_msg
from support import bags
from support.bags import COLOR, DEPTH, OUTPUT, RIG, START
from support.scenes import pinhole

from spfnet_ros import Calibration
from spfnet_ros.bags.messages import STORE, build, header, make
from spfnet_ros.errors import InputError
from spfnet_ros.messages.images import decode_depth, stamp_of

RGBD, OWN = "realsense2_camera_msgs/msg/RGBD", "our_msgs/msg/Pictures"
STORE.register(
    get_types_from_msg(
        "std_msgs/Header header\nsensor_msgs/CameraInfo rgb_camera_info\n"
        "sensor_msgs/CameraInfo depth_camera_info\nsensor_msgs/Image rgb\nsensor_msgs/Image depth",
        RGBD,
    )
    | get_types_from_msg("sensor_msgs/Image[] images", OWN)
)


def on_zstd(image):
    fields = image.height, image.width, image.is_bigendian, image.step, len(image.encoding)
    data = struct.pack("<IIBII", *fields) + image.encoding.encode() + gzip.compress(image.data)
    return bags.compressed(stamp_of(image), image.header.frame_id, "zstd", data)


def beside_depth(topic, encoding, dtype=np.uint16):
    pixels = np.full((36, 48), 200, dtype)
    return topic, START, build.image(header(START, "tof"), pixels, encoding)


@pytest.mark.parametrize("keeps_raw", [True, False])
def test_the_zstd_transport_is_the_same_image(enhance, pipeline, tmp_path, keeps_raw):
    events = bags.recording(2)
    packed = [(f"{name}/zstd", at, on_zstd(m)) for name, at, m in events if name in (COLOR, DEPTH)]
    printed, _ = enhance(packed + (events if keeps_raw else bags.without(events, COLOR, DEPTH)))
    assert ("/zstd" in printed) != keeps_raw
    bags.assert_enhanced(tmp_path / "out", pipeline, range(2))


@pytest.mark.parametrize("length", [0, 9, 22, 40])
def test_a_zstd_image_that_is_cut_off_is_refused(length):
    message = on_zstd(bags.image(START, "tof", bags.images()[1]))
    with pytest.raises(InputError):
        decode_depth(replace(message, data=message.data[:length]))


@pytest.mark.parametrize("name", ["ab_image", "luma_image"])
def test_brightness_is_never_depth_but_may_guide_it(enhance, name):
    brightness = beside_depth(f"/cam/{name}", "mono16")
    events = [*bags.without(bags.recording(1), COLOR), brightness]
    assert f"/cam/{name} (mono16): intensity" in enhance(bags.without(events, DEPTH), status=1)[0]
    events = bags.without(events, bags.COLOR_INFO)
    assert f"Colour: 1 image(s) on /cam/{name}" in enhance(events)[0]


def test_depth_that_is_not_named_so_is_taken_with_a_warning(enhance):
    events = bags.recording(1)
    events = bags.without(events, DEPTH) + bags.moved(events, DEPTH, "/tof/image_raw")
    assert "its name does not say so" in enhance(events)[0]
    assert "warning" not in enhance(events, "--depth-topic", "/tof/image_raw")[0]


@pytest.mark.parametrize(
    ("event", "row"),
    [
        (beside_depth("/tof/images", "coord3d_abcy16"), "that encoding is not read"),
        (beside_depth("/tof/depth", "mono8", np.uint8), "/tof/depth (mono8): passed over"),
        (("/pictures", START, make(OWN, images=[])), f"/pictures ({OWN}): passed over"),
    ],
)
def test_a_refusal_lists_what_was_passed_over(enhance, event, row):
    assert row in enhance([*bags.without(bags.recording(1), DEPTH), event], status=1)[0]


def test_realsenses_rgbd_is_read(enhance, pipeline, tmp_path):
    rig = Calibration(RIG.color, RIG.color, np.eye(4))
    color, depth = (bags.image(START, "eye", pixels) for pixels in bags.images(0, rig))
    infos = dict.fromkeys(
        ("rgb_camera_info", "depth_camera_info"), bags.info(START, "eye", rig.color)
    )
    enhance([("/rgbd", START, make(RGBD, header=color.header, rgb=color, depth=depth, **infos))])
    bags.assert_enhanced(tmp_path / "out", pipeline, [0], rig)


def test_two_runs_at_the_same_times_do_not_share_their_colour(enhance):
    printed, found = enhance(bags.recording(4) + bags.recording(2))
    assert "4 depth image(s) get no colour, because their times repeat" in printed
    assert [stamp_of(color) for color in found["/spfnet/color/image"]] == bags.stamps(4)[2:]


def test_two_lenses_under_one_frame_id_are_named(enhance):
    rig = Calibration(RIG.color, pinhole(48, 36, 30), np.eye(4))
    events = bags.without(bags.recording(1, rig), "/tf_static")
    for _, _, message in events:
        message.header.frame_id = "eye"
    assert "no baseline" in enhance(events)[0]
    assert "no baseline" not in enhance(events, "--registered", "true")[0]


def test_pixels_far_from_square_are_named(enhance):
    rig = replace(RIG, depth=replace(RIG.depth, fy=0.75 * RIG.depth.fx))
    assert "far from square" in enhance(bags.recording(1, rig))[0]


@pytest.mark.parametrize("number", [0, 2])
def test_a_frame_with_a_stamp_of_zero_is_not_published(enhance, number):
    events = bags.recording(4)
    bags.moved(events, DEPTH, DEPTH)[number][2].header = header(0, "tof")
    printed, found = enhance(events)
    assert "a stamp of zero" in printed
    for topic in (OUTPUT, "/spfnet/obstacles"):
        assert [*map(stamp_of, found[topic])] == np.delete(bags.stamps(4), number).tolist()


def two_parts(folder, storage):
    events = bags.recording(4)
    folder.mkdir()
    for name, part in (("a", events[:9]), ("b", events[9:])):
        (file,) = bags.write_ros2(folder.parent / name, part, storage).glob(f"{name}*")
        yield file.read_bytes()


def test_the_parts_that_a_killed_recorder_leaves_give_every_frame_once(run, pipeline, tmp_path):
    first, last = two_parts(folder := tmp_path / "in", "mcap")
    (folder / "0_run_2026_03_01-10_00_00.mcap.zstd").write_bytes(zstandard.compress(first))
    (folder / "1_run_2026_03_01-10_01_00.mcap").write_bytes(last)
    (folder / "1_run_2026_03_01-10_01_00.mcap.zstd").write_bytes(zstandard.compress(last)[:99])
    run("bag", folder, "-o", "out")
    bags.assert_enhanced(tmp_path / "out", pipeline, range(4))


def test_a_last_part_that_is_cut_short_costs_only_itself(run, pipeline, tmp_path):
    first, last = map(zstandard.compress, two_parts(folder := tmp_path / "in", "sqlite3"))
    (folder / "run_0.db3.zstd").write_bytes(first)
    (folder / "run_1.db3.zstd").write_bytes(last[: len(last) // 2])
    assert "run_1.db3.zstd is cut off" in run("bag", folder, "-o", "out").err
    bags.assert_enhanced(tmp_path / "out", pipeline, range(2))
