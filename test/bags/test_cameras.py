"""Bags of cameras that stray from the usual topics, units and frames."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import bags
from support.bags import COLOR, COLOR_INFO, DEPTH, DEPTH_INFO, MILLISECOND, OUTPUT, RIG, START
from support.scenes import OPTICAL, Panel, capture, pinhole, rays, transform

from spfnet_ros import Calibration
from spfnet_ros.bags.messages import build, header
from spfnet_ros.bags.roles import identify
from spfnet_ros.messages.images import decode_color, decode_depth, stamp_of


def image(topic, frame, pixels, encoding):
    return topic, START, build.image(header(START, frame), pixels, encoding)


def test_a_basler_blaze_is_guided_by_its_intensity_and_takes_an_offset(enhance):
    near, far = 0.5, 2.5  # the camera's depth_min and depth_max
    metres = np.full((36, 48), 2.0)
    metres[:, 20:30], metres[:8], metres[-8:] = 1, far, near  # it clips what lies outside
    codes = ((metres - near) * 65535 / (far - near)).astype(np.uint16)
    picture = cv2.applyColorMap((codes >> 8).astype(np.uint8), cv2.COLORMAP_JET)
    events = [
        image("/blaze/blaze_depth_map", "tof", codes, "mono16"),
        image("/blaze/blaze_depth_map_color", "tof", picture, "bgr8"),
        image("/blaze/blaze_intensity", "tof", (4000 / metres**2).astype(np.uint16), "mono16"),
        image("/blaze/blaze_confidence", "tof", codes, "mono16"),
        ("/blaze/blaze_camera_info", START, bags.info(START, "tof", RIG.depth)),
    ]
    assert "(depth_max - depth_min) / 65535" in enhance(events, status=1)[0]
    printed, found = enhance(events, "--depth-unit", (far - near) / 65535, "--depth-offset", near)
    assert "Colour: 1 image(s) on /blaze/blaze_intensity" in printed
    depth = decode_depth(found[OUTPUT][0])
    np.testing.assert_allclose(depth[18, [5, 25]], [2, 1], rtol=0.005)
    assert np.isnan(depth[:7]).all()
    assert np.isnan(depth[-7:]).all()


@pytest.mark.parametrize(
    ("topic", "role"),
    [
        ("/tof/depth/image_color", None),
        ("/tof/depth_colormap/compressed", None),
        ("/front/DepthVis", None),
        ("/stereo/disparity/image", None),
        ("/camera/depth_to_color/image_raw", None),
        ("/depth_camera/image_raw", "color"),
        ("/rgb_to_depth/image_raw", "color"),
        ("/depth/color/image_raw", "color"),
        ("/kinect2/hd/image_color", "color"),
    ],
)
def test_a_picture_of_depth_is_never_chosen_as_colour(topic, role):
    assert identify(topic, bags.image(START, "eye", bags.images()[0])).shows == (role or "other")


@pytest.mark.parametrize(("late", "delay"), [(COLOR, 600), (COLOR, 2500), (DEPTH, 600)])
def test_a_stream_that_was_recorded_late_pairs_by_its_stamps(enhance, late, delay):
    events = bags.recording(20)
    for number, (_, _, message) in enumerate(bags.moved(events, COLOR, COLOR)):
        message.data = np.full_like(message.data, number)
    events = [(name, at + (name == late) * delay * MILLISECOND, m) for name, at, m in events]
    printed, found = enhance(events, "--max-width", 32)
    assert [stamp_of(depth) for depth in found[OUTPUT]] == bags.stamps(20)
    assert [decode_color(color)[0, 0, 0] for color in found["/spfnet/color/image"]] == [*range(20)]
    assert "paired by its stamps" in printed


def test_images_in_a_body_link_come_out_in_its_optical_frame(enhance):
    events = [*bags.without(bags.recording(1), "/tf_static")]
    color_link = transform((0, 0.03, 0))
    for parent, child, matrix in (
        ("tof", "tof_optical", OPTICAL),
        ("tof", "eye", color_link),
        ("eye", "eye_optical", OPTICAL),
    ):
        events.append(("/tf_static", START, bags.tf(START, parent, child, matrix)))
    printed, found = enhance(events)
    assert found[OUTPUT][0].header.frame_id == "eye_optical"
    assert "optical frame 'eye_optical' is used" in printed
    assert (
        "warning"
        not in enhance(events, "--color-frame=eye_optical", "--depth-frame=tof_optical")[0]
    )


def ifm_events(namespace):
    lens = {"distortion": (0.12, -0.03, 0.01, 0), "distortion_model": "inverse_equidistant"}
    rig = Calibration(pinhole(96, 72), replace(RIG.depth, **lens), np.eye(4))
    color, depth = capture([Panel(3)], rig)
    distance = (depth * np.linalg.norm(rays(rig.depth), axis=2)).astype(np.float32)
    told = replace(rig.depth, distortion_model="equidistant")
    later = START + 24 * MILLISECOND
    return [
        (f"{namespace}/camera_2d/rgb", START, bags.image(later, "eye", color)),
        (f"{namespace}/camera_2d/camera_info", START, bags.info(later, "eye", rig.color)),
        (f"{namespace}/camera_3d/distance", START, bags.image(START, "eye", distance)),
        (f"{namespace}/camera_3d/camera_info", START, bags.info(START, "eye", told)),
    ]


def test_a_preset_serves_every_bag_tool_in_any_namespace(enhance, run, tmp_path):
    printed, found = enhance(ifm_events("/front"), "--camera", "ifm_o3r")
    assert "0 without colour" in printed
    assert np.nanmax(np.abs(decode_depth(found[OUTPUT][0]) - 3)) < 0.015
    report = json.loads(run("eval", "in0", "--camera", "ifm_o3r", "--json").out)
    assert len(report["frames"]) == 1
    assert json.loads(run("calibrate", "in0", "--camera", "ifm_o3r", "--json").out)["frames"] == 1
    printed = enhance(ifm_events("/front"), "--camera", "ifm_o3r", "--sync-tolerance", 0.01)[0]
    assert "1 without colour" in printed


def test_a_preset_is_not_guessed_onto_other_topics(enhance):
    two = ifm_events("/front") + ifm_events("/rear")
    assert "--camera-namespace /front or /rear" in enhance(two, "--camera=ifm_o3r", status=1)[0]
    assert "on /rear/camera_2d" in enhance(two, "--camera=ifm_o3r", "--camera-namespace=rear")[0]
    printed = enhance(bags.recording(1), "--camera=ifm_o3r", status=1)[0]
    assert "no images on /ifm3d/camera_3d/distance" in printed


def test_a_preset_names_the_camera_info_of_aligned_depth(enhance):
    color, depth = capture([Panel(2)], Calibration(RIG.color, RIG.color, np.eye(4)))
    names = {COLOR: "right/image_raw", DEPTH: "tof/image_raw"}
    names |= {COLOR_INFO: "right/camera_info", DEPTH_INFO: "tof/camera_info"}
    events = [
        (f"/oak/{names[COLOR]}", START, bags.image(START, "eye", color)),
        (f"/oak/{names[DEPTH]}", START, bags.image(START, "eye", depth)),
        (f"/oak/{names[COLOR_INFO]}", START, bags.info(START, "eye", RIG.color)),
        (f"/oak/{names[DEPTH_INFO]}", START, bags.info(START, "eye", pinhole(96, 72, 200))),
    ]
    assert np.isfinite(decode_depth(enhance(events, "--camera=oak_tof")[1][OUTPUT][0])).all()


@pytest.mark.parametrize("other", ["/camera/snr/image", "/camera/quality/image"])
def test_a_float_image_beside_the_depth_is_never_taken_for_it(enhance, other):
    events = [*bags.recording(1), image(other, "tof", np.full((36, 48), 3, np.float32), "32FC1")]
    assert f"Depth: 1 image(s) on {DEPTH}" in enhance(events)[0]


def on_one_info_topic(events, topic="/camera_info"):
    return [(topic if name in (COLOR_INFO, DEPTH_INFO) else name, *rest) for name, *rest in events]


def test_two_cameras_on_one_info_topic_each_get_their_own_lens(enhance, pipeline, tmp_path):
    enhance(on_one_info_topic(bags.recording()))
    bags.assert_enhanced(tmp_path / "out", pipeline, range(3))


@pytest.mark.parametrize("size", [(48, 36), (96, 72)])
def test_in_one_frame_their_sizes_tell_them_apart_or_the_cause_is_named(
    enhance, pipeline, tmp_path, size
):
    rig = Calibration(RIG.color, replace(pinhole(*size), fx=55, fy=55), np.eye(4))
    events = bags.without(bags.recording(4, rig), "/tf_static")
    for _, time, message in events:
        message.header = header(time - time % MILLISECOND, "link")
    options = "--color-info-topic", "/camera_info", "--depth-info-topic", "/camera_info"
    if size == RIG.color.size:
        assert "two cameras publish on" in enhance(on_one_info_topic(events), *options, status=1)[0]
    else:
        enhance(on_one_info_topic(events))
        bags.assert_enhanced(tmp_path / "out", pipeline, range(4), rig)
