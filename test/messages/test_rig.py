"""From CameraInfo, frame ids, TF and settings to a calibration."""

import numpy as np
import pytest
from std_msgs.msg import Header
from support.scenes import FEMTO, Panel, capture, pinhole, render, transform

from spfnet_ros import Calibration, Camera
from spfnet_ros.errors import CalibrationError, InputError
from spfnet_ros.geometry.transforms import matrix_to_pose
from spfnet_ros.messages.camera_info import read_intrinsics
from spfnet_ros.messages.camera_state import CameraState, CameraTopics
from spfnet_ros.messages.intake import Intake
from spfnet_ros.messages.readings import check_unit
from spfnet_ros.messages.rig import Rig
from spfnet_ros.ros.messages import build
from spfnet_ros.settings import NodeSettings

SHIFT = transform((0.03, 0, 0), (6, 0, 0))
POSE = matrix_to_pose(SHIFT)


def info(camera):
    return build.info(Header(), camera)


def make_rig(depth_topic="/depth/image_raw", **settings):
    topics = {
        "color": CameraTopics("/color/image_raw", "/color/camera_info"),
        "depth": CameraTopics(depth_topic, "/depth/camera_info"),
    }
    return Rig(NodeSettings(**settings), topics)


def infos():
    return {"color": info(FEMTO.color), "depth": info(FEMTO.depth)}


def calibrate(rig, color_frame, depth_frame, given=None):
    color, depth = (given or infos()).values()
    return rig.calibration(CameraState(color_frame, color), CameraState(depth_frame, depth))


@pytest.mark.parametrize(
    ("settings", "frames", "expected"),
    [
        ({}, ("eye", "eye"), np.eye(4)),
        ({}, ("/eye", "eye"), np.eye(4)),
        ({"registered": True}, ("eye", "tof"), np.eye(4)),
        ({"registered": True}, ("", ""), np.eye(4)),
        ({"depth_to_color": POSE}, ("eye", "tof"), SHIFT),
        ({"depth_to_color": POSE}, ("", ""), SHIFT),
        ({"depth_to_color": POSE, "registered": False}, ("eye", "eye"), SHIFT),
    ],
)
def test_the_transform_comes_from_frames_and_settings(settings, frames, expected):
    found = calibrate(make_rig(**settings), *frames).depth_to_color
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("settings", "frames", "cause"),
    [
        ({}, ("eye", "tof"), "no transform from depth frame 'tof' to colour frame 'eye'"),
        ({}, ("", ""), "set depth_to_color .* or set registered"),
        ({}, ("eye", ""), "set depth_to_color .* or set registered"),
        ({"registered": False}, ("eye", "eye"), "set depth_to_color"),
        ({"depth_to_color": POSE}, ("eye", "eye"), "Set registered to false"),
    ],
)
def test_a_transform_is_never_guessed(settings, frames, cause):
    with pytest.raises(CalibrationError, match=cause):
        calibrate(make_rig(**settings), *frames)


def test_tf_is_followed_up_and_down_the_tree():
    rig = make_rig()
    eye, body = transform((0.1, 0.2, 0), (-90, 0, -90)), transform((0, 0, 0.3), (0, 20, 0))
    rig.transforms.set("odom", "mount", [np.nan] * 7)  # above the cameras, so of no account
    rig.transforms.set("mount", "/eye", matrix_to_pose(eye))
    rig.transforms.set("mount", "body", matrix_to_pose(body))
    rig.transforms.set("body", "tof", matrix_to_pose(np.linalg.inv(body) @ eye @ SHIFT))
    np.testing.assert_allclose(calibrate(rig, "eye", "tof").depth_to_color, SHIFT, atol=1e-12)


def test_a_loop_in_tf_is_no_transform():
    rig = make_rig()
    rig.transforms.set("a", "tof", POSE)
    rig.transforms.set("tof", "a", POSE)
    with pytest.raises(CalibrationError, match="no transform"):
        calibrate(rig, "eye", "tof")


def test_a_topic_named_rect_with_distortion_is_ambiguous():
    with pytest.raises(CalibrationError, match=r"image_depth_rect is named.*Set rectified"):
        calibrate(make_rig("/sd/image_depth_rect"), "eye", "eye")
    assert calibrate(make_rig("/direct/image_corrected"), "eye", "eye").depth == FEMTO.depth
    assert calibrate(make_rig("/image_rect", rectified=False), "eye", "eye").depth == FEMTO.depth


def test_a_topic_named_distance_is_ambiguous():
    with pytest.raises(CalibrationError, match="/tof/distance is named as distance"):
        calibrate(make_rig("/tof/distance"), "eye", "eye")
    assert calibrate(make_rig("/distance_cam/depth"), "eye", "eye").depth == FEMTO.depth
    assert calibrate(make_rig("/tof/distance", radial=False), "eye", "eye").depth == FEMTO.depth


@pytest.mark.parametrize("factor", [1000, 100, 0.001])
def test_depth_in_a_wrong_unit_is_refused_though_some_readings_would_pass(factor):
    metres = np.full((576, 640), 2, np.float32)
    metres[0, :9] = 0.02 if factor > 1 else 200
    assert check_unit(metres, NodeSettings())
    with pytest.raises(InputError, match=f"reads {2 * factor:g} m at the median"):
        check_unit(metres * factor, NodeSettings())


def test_a_rectified_image_is_described_by_p():
    rig, given = make_rig("/image_rect", rectified="depth"), infos()
    given["depth"].p[0] = 400.0
    calibration = calibrate(rig, "eye", "eye", given)
    assert (calibration.depth.fx, calibration.depth.distortion) == (400, ())
    assert calibration.color == FEMTO.color


def test_the_other_cameras_info_is_refused():
    rig, given = make_rig(depth_to_color=POSE), infos()
    given["depth"].header.frame_id = "eye"
    with pytest.raises(CalibrationError, match="/depth/camera_info is in the other camera's frame"):
        calibrate(rig, "eye", "tof", given)


def test_missing_or_blank_info_is_named_by_topic():
    rig, given = make_rig(), infos()
    given["depth"].k = np.zeros(9)
    with pytest.raises(CalibrationError, match="/depth/camera_info: the camera is not calibrated"):
        calibrate(rig, "eye", "eye", given)
    given = infos()
    given["color"].height = 10**6
    with pytest.raises(InputError, match="/color/camera_info: 640x1000000 is past the limit"):
        calibrate(rig, "eye", "eye", given)
    given["color"] = None
    with pytest.raises(CalibrationError, match="no CameraInfo has come on /color/camera_info"):
        calibrate(rig, "eye", "eye", given)


@pytest.mark.parametrize(("bin_x", "bin_y"), [(0, 0), (2, 2), (4, 2)])
def test_binning_and_roi_give_the_right_geometry(pipeline, bin_x, bin_y):
    full = Camera(640, 480, 500, 500, 330, 235, (-0.1, 0.02, 0, 0, 0))
    plane = Panel(1, slope=(0.6, 0.5))
    color, depth = capture([plane], Calibration(pinhole(320, 240), full, np.eye(4)))
    message = info(full)
    message.binning_x, message.binning_y = bin_x, bin_y
    roi = message.roi
    roi.x_offset, roi.y_offset, roi.width, roi.height = 100, 40, 480, 400
    across, down = max(bin_x, 1), max(bin_y, 1)
    binned = depth[40:440, 100:580].reshape(400 // down, down, -1, across).mean(axis=(1, 3))

    rig = Calibration(pinhole(320, 240), read_intrinsics(message).camera, np.eye(4))
    result = pipeline.process(color, binned, rig)
    # Half a pixel's error in the principal point would move this plane by over 0.6 mm.
    assert abs(np.nanmean(result.depth - render([plane], result.camera)[1])) < 0.0003


def depth_message(frame):
    return build.image(Header(frame_id=frame), np.ones((576, 640), np.float32), "32FC1")


@pytest.mark.parametrize(
    ("settings", "links", "depth_frame", "expected", "is_moved"),
    [
        ({}, [], "tof", "tof", False),
        ({}, ["eye", "tof"], "tof", "tof", False),
        ({"registered": True}, ["eye", "tof"], "tof", "eye", False),
        ({"depth_to_color": POSE}, ["eye", "tof"], "tof", "tof", False),
        ({"depth_to_color": POSE}, ["eye"], "tof", "eye", True),
        ({"depth_to_color": POSE}, [], "", "eye", True),
    ],
)
def test_the_costmaps_clouds_are_in_a_frame_that_tf_knows(
    settings, links, depth_frame, expected, is_moved
):
    intake = Intake(make_rig(**settings))
    for child in links:
        intake.rig.transforms.set("base", child, (0, 0, 0, 0, 0, 0, 1))
    intake.add_camera_info("color", build.info(Header(frame_id="eye"), FEMTO.color), 0)
    intake.add_camera_info("depth", info(FEMTO.depth), 0)
    intake.add_image("depth", depth_message(depth_frame), 0)
    (frame,) = intake.take_sensor_frames(0)
    assert (frame.frame_id, frame.to_frame is not None) == (expected, is_moved)
    points = build.costmap_outputs(Header(), np.ones((576, 640), np.float32), frame)["obstacles"]()
    move = SHIFT if is_moved else np.eye(4)
    seen = np.frombuffer(points.data, "<f4").reshape(-1, 3)
    np.testing.assert_allclose((seen - move[:3, 3]) @ move[:3, 2], 1, atol=1e-5)


def test_the_costmap_waits_for_the_depth_cameras_info_and_for_nothing_else():
    intake = Intake(make_rig())
    intake.add_image("depth", depth_message("tof"), 0)
    assert not intake.take_sensor_frames(0.01)
    intake.add_camera_info("depth", info(FEMTO.depth), 0.01)
    assert len(intake.take_sensor_frames(0.01)) == 1
    assert not intake.take_frames(0.01)
