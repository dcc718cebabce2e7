"""Which topics, pairs and calibration a bag's frames get."""

import re
from dataclasses import replace

import numpy as np
import pytest
import yaml
from support import bags
from support.bags import (
    COLOR,
    COLOR_INFO,
    DEPTH,
    DEPTH_INFO,
    MILLISECOND,
    OUTPUT,
    RIG,
    START,
    assert_enhanced,
    moved,
    recording,
    without,
)
from support.codecs import encode_compressed_depth, encode_file
from support.scenes import pinhole, rays, transform

from spfnet_ros import Pipeline, Settings
from spfnet_ros.bags.messages import header
from spfnet_ros.messages.images import decode_color, decode_depth, stamp_of

EVENTS = recording()


@pytest.fixture
def enhance(run, tmp_path):
    def enhance(events, *options, status=0):
        path = bags.write_ros2(tmp_path / f"in{len(list(tmp_path.iterdir()))}", events)
        return run("bag", path, "-o", "out", "--force", *options, status=status)

    return enhance


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def assert_in_the_depth_cameras_view(out):
    found = bags.read(out)
    assert [(image.header.frame_id, image.width) for image in found[OUTPUT]] == 3 * [("tof", 48)]
    np.testing.assert_allclose(decode_depth(found[OUTPUT][0])[18, [3, 22]], [3, 1], rtol=0.01)
    assert "/spfnet/color/image" not in found


def test_a_bag_with_no_colour_camera_gives_depth_in_its_own_view(enhance, out):
    assert "no colour images" in enhance(without(EVENTS, COLOR, COLOR_INFO, "/tf_static")).err
    assert_in_the_depth_cameras_view(out)
    assert "3 without colour" in enhance(EVENTS, "--color-topic", "none").out
    assert_in_the_depth_cameras_view(out)


def test_depth_whose_colour_is_missing_or_corrupt_goes_without(enhance, pipeline, out):
    events = recording(4)
    colors = [event for event in events if event[0] == COLOR]
    colors[2][2].step = 7
    output = enhance([*without(events, COLOR), *colors[1:]], "--temporal", "false")
    assert "Wrote 4 of 4" in output.out
    assert "2 without colour" in output.out
    assert "1 frame(s) without colour: the colour image is corrupt" in output.err
    for number, image in enumerate(bags.read(out)[OUTPUT]):
        color, depth = bags.images(number)
        expected = pipeline.process(color if number % 2 else None, depth, RIG).depth
        np.testing.assert_allclose(decode_depth(image), expected, rtol=1e-5)
    strict = enhance([*without(events, COLOR), *colors[1:]], "--color-timeout", "0").out
    assert "Wrote 2 of 4" in strict


def test_other_images_of_a_driver_are_passed_over(enhance, pipeline, out):
    grey, noise = np.zeros((72, 96), np.uint8), np.full((36, 48), 77, np.uint16)
    others = {
        "/cam/depth/ir": bags.image(START, "tof", noise),
        "/cam/depth/confidence": bags.image(START, "tof", noise),
        "/cam/depth/ground_truth": bags.image(START, "tof", noise),
        "/cam/infra1/image_rect_raw": bags.image(START, "eye", grey),
        "/detections/image": bags.image(START, "", bags.images()[0]),
        f"{COLOR}/compressed": bags.compressed(START, "eye", "jpeg", encode_file(".jpg", grey)),
        f"{DEPTH}/compressed": bags.compressed(START, "tof", "16UC1; jpeg compressed ", b""),
        OUTPUT: bags.image(START, "eye", noise),
        "/spfnet/depth/camera_info": bags.info(START, "eye", RIG.depth),
    }
    enhance(EVENTS + [(topic, START, message) for topic, message in others.items()])
    assert_enhanced(out, pipeline, range(3))


def test_several_that_fit_are_listed_with_the_option_that_chooses(enhance, pipeline, out):
    second = "/cam/my depth/image"
    events = EVENTS + moved(EVENTS[:5], DEPTH, second)
    error = enhance(events, status=1).err
    assert f"--depth-topic {DEPTH} " in error
    assert f"--depth-topic '{second}' " in error
    assert "--color-topic" not in error
    enhance(events, "--depth-topic", second.lstrip("/"))  # its info is found by frame and size
    assert_enhanced(out, pipeline, [0])
    assert f"--depth-topic {DEPTH}" in enhance(events, "--depth-topic", "/dpeth", status=1).err


def test_camera_infos_that_disagree_are_not_guessed_between(enhance, pipeline, out):
    other = [("/b", START, bags.info(START, "tof", replace(RIG.depth, fx=99)))]
    events = without(EVENTS, DEPTH_INFO) + moved(EVENTS, DEPTH_INFO, "/a") + other
    offers = re.findall(r"--depth-info-topic (\S+)", enhance(events, status=1).err)
    assert offers == ["/a", "/b"]
    enhance(events, "--depth-info-topic", "/a")
    assert_enhanced(out, pipeline, range(3))


def test_a_file_stands_in_for_missing_camera_info(enhance, pipeline, out, tmp_path):
    events = without(EVENTS, COLOR_INFO)
    assert f"no CameraInfo for the colour on {COLOR}" in enhance(events).err
    assert_in_the_depth_cameras_view(out)
    info = {"width": 96, "height": 72, "d": [], "k": RIG.color.matrix.ravel().tolist()}
    (tmp_path / "color.yaml").write_text(yaml.safe_dump(info | {"p": [0] * 12}))
    enhance(events, "--color-info", "color.yaml")
    assert_enhanced(out, pipeline, range(3))


@pytest.mark.parametrize("topic", ["/tf_static", "/tf", "/cam/tf_static"])
def test_a_transform_and_camera_info_count_wherever_they_lie(enhance, pipeline, out, topic):
    late = [(topic, EVENTS[0][2]), (DEPTH_INFO, EVENTS[1][2]), (COLOR_INFO, EVENTS[3][2])]
    events = [(name, START + 3 * 10**9, message) for name, message in late]
    events.append(("/other_robot/tf_static", START, bags.tf(0, "eye", "tof", transform())))
    enhance(without(EVENTS, "/tf_static", DEPTH_INFO, COLOR_INFO) + events)
    assert_enhanced(out, pipeline, range(3))


@pytest.mark.parametrize("others", [[], [("/tf", START, bags.tf(0, "odom", "eye", transform()))]])
def test_a_transform_that_never_comes_is_named(enhance, pipeline, out, others):
    events = without(EVENTS, "/tf_static") + others
    assert "from depth frame 'tof' to colour frame 'eye'" in enhance(events, status=1).err
    assert not out.exists()
    enhance(events, "--depth-to-color", "0.03 0 0 0.0174524064 0 0 0.9998476952")
    assert_enhanced(out, pipeline, range(3))


@pytest.mark.parametrize("info_delay", [-150, 0, 150])
def test_a_change_of_mode_costs_no_frame_whichever_message_comes_first(enhance, out, info_delay):
    finer = replace(RIG, color=pinhole(128, 96), depth=pinhole(64, 48))
    events = recording(2) + recording(4, finer)[9:]
    enhance([(t, at + info_delay * MILLISECOND * ("info" in t), m) for t, at, m in events])
    assert [image.width for image in bags.read(out)[OUTPUT]] == [96, 96, 128, 128]


def test_each_lap_of_a_looped_recording_pairs_alike_and_within_itself(enhance, out):
    events = [event for event in EVENTS[:5] if event[0] not in (COLOR, DEPTH)]
    color, depth = bags.images()
    for lap in range(3):
        for number, stamp in enumerate(bags.stamps(30, period=33)):
            time = stamp + lap * 990 * MILLISECOND
            mark = np.full_like(color, 30 * lap + number)
            events.append((COLOR, time + 8 * MILLISECOND, bags.image(stamp, "eye", mark)))
            if number % 3 == 0:
                events.append((DEPTH, time, bags.image(stamp + 4 * MILLISECOND, "tof", depth)))
    late = bags.image(START - 9 * 10**9, "eye", color)
    enhance([*events, (COLOR, START + 1500 * MILLISECOND, late)])
    marks = [decode_color(image)[0, 0, 0] for image in bags.read(out)["/spfnet/color/image"]]
    assert marks == list(range(0, 90, 3))


def test_no_frame_is_dropped_from_a_burst_or_before_a_pause(enhance, pipeline, out):
    events = recording(12)
    enhance([(t, START + n + 10**10 * (n > 20), m) for n, (t, _, m) in enumerate(events)])
    assert_enhanced(out, pipeline, range(12))


def test_clocks_that_are_apart_pair_nothing_and_the_gap_is_told(enhance, out):
    events = recording(30)
    for _, _, image in moved(events, COLOR, COLOR):
        image.header = header(stamp_of(image) - 700 * MILLISECOND, "eye")
    output = enhance(events)
    assert "depth stamps run +703 ms from the colour stamps" in output.err
    assert "30 without colour" in output.out
    assert [image.width for image in bags.read(out)[OUTPUT]] == 30 * [96]


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_compressed_topics_work_and_a_bad_frame_costs_itself_alone(enhance, pipeline, out, codec):
    events = without(recording(4), COLOR, DEPTH)
    for number, stamp in enumerate(bags.stamps(4)):
        color, depth = bags.images(number)
        whole = encode_compressed_depth(depth, codec)
        payload = {
            0: (f"16UC1; compressedDepth {codec}", whole[:-20]),
            2: ("16UC1; jpeg compressed ", encode_file(".jpg", color[..., 0])),
        }.get(number, (f"16UC1; compressedDepth {codec}", whole))
        picture = "rgb8; png compressed bgr8", encode_file(".png", color[..., ::-1])
        events.append((f"{DEPTH}/compressedDepth", stamp, bags.compressed(stamp, "tof", *payload)))
        events.append((f"{COLOR}/compressed", stamp, bags.compressed(stamp, "eye", *picture)))
    output = enhance(events)
    assert "2 refused" in output.out
    assert "cut off" in output.err
    assert "JPEG keeps only 8 bits" in output.err
    assert_enhanced(out, pipeline, [1, 3])


def test_depth_in_another_unit(enhance, pipeline, out):
    def sent_as(convert):
        pairs = ((at, m) for t, at, m in EVENTS if t == DEPTH)
        depths = [(DEPTH, at, bags.image(stamp_of(m), "tof", convert(m))) for at, m in pairs]
        return without(EVENTS, DEPTH) + depths

    quarters = sent_as(lambda message: np.rint(decode_depth(message) * 4000).astype(np.uint16))
    enhance(quarters, "--depth-unit", "0.00025")
    assert_enhanced(out, pipeline, range(3))
    floats = sent_as(lambda message: decode_depth(message) * 1000)
    assert "--depth-unit" in enhance(floats, status=1).err


def test_distance_along_each_ray_is_refused_until_it_is_declared(enhance, out):
    lengths, topic = np.linalg.norm(rays(bags.RIG.depth), axis=2), "/cam/depth/distance"
    events = without(EVENTS, DEPTH) + [
        (topic, at, bags.image(stamp_of(m), "tof", np.float32(decode_depth(m) * lengths)))
        for _, at, m in moved(EVENTS, DEPTH, DEPTH)
    ]
    assert "named as distance, not depth. Set radial" in enhance(events, status=1).err
    enhance(events, "--radial", "true", "--precision", "full")  # int8 magnifies the last bit
    expected = Pipeline(Settings(precision="full")).process(*bags.images(), bags.RIG).depth
    assert np.nanmax(np.abs(decode_depth(bags.read(out)[bags.OUTPUT][0]) - expected)) < 0.002


def test_images_without_stamps_are_refused(enhance):
    events = recording()
    for _, _, image in moved(events, DEPTH, DEPTH):
        image.header = header(0, "tof")
    assert f"all images on {DEPTH} bear one stamp" in enhance(events, status=1).err


def test_doubtful_choices_draw_a_warning_or_a_refusal(enhance):
    infrared = without(EVENTS, DEPTH) + moved(EVENTS, DEPTH, "/cam/depth/amplitude")
    assert "it has no depth image" in enhance(infrared, status=1).err
    assert "named as amplitude" in enhance(infrared, "--depth-topic", "/cam/depth/amplitude").err
    assert "6.0 cm and 2.0 degrees" in enhance(EVENTS, "--depth-to-color", "-0.03 0 0 0 0 0 1").err
    assert "qx qy qz qw" in enhance(EVENTS, "--depth-to-color", "0.03 0 0 1 0 0 0", status=1).err
    both = "--depth-to-color", "0.03 0 0 0 0 0 1", "--registered", "true"
    assert "Give one of them" in enhance(EVENTS, *both, status=1).err


def test_a_frame_with_two_parents_is_named_with_both(enhance):
    links = [("mount", "tof", 0.05), ("mount", "eye", 0)]
    rivals = [
        ("/tf_static", START + 1, bags.tf(0, parent, child, transform((x, 0, 0))))
        for parent, child, x in links
    ]
    assert "'tof' several parents, 'eye' and 'mount'" in enhance(EVENTS + rivals).err


def test_color_time_offset_pairs_colour_whose_stamps_lag(enhance, pipeline, tmp_path):
    events = bags.recording()
    for topic, _, message in events:
        if topic in (bags.COLOR, bags.COLOR_INFO):
            message.header = header(stamp_of(message) + 60 * bags.MILLISECOND, "eye")
    assert "3 without colour" in enhance(events).out
    enhance(events, "--color-time-offset", -0.057)
    bags.assert_enhanced(tmp_path / "out", pipeline, range(3))
