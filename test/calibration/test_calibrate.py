"""`spfnet calibrate`."""

import json
import re
import shlex

import cv2
import numpy as np
import pytest
from support import bags
from support.captures import write_capture
from support.rigs import RIG, cards, mistaken, recording, shoot
from support.scenes import transform

from spfnet_ros import Calibration
from spfnet_ros.bags.launch_line import as_options
from spfnet_ros.calibration import picture
from spfnet_ros.geometry.transforms import distance_between, matrix_to_pose, pose_to_matrix

SCENE = cards()
FRAMES = [shoot(cards(seed), seed=seed) for seed in range(3)]


@pytest.fixture
def calibrate(run, tmp_path, monkeypatch):
    monkeypatch.setattr(picture, "draw_before_and_after", lambda *_: b"")  # it is the slowest part

    def calibrate(frames, told=RIG, period=1000):
        bag = bags.write_ros2(tmp_path / "in", recording(frames, told, period))
        return json.loads(run("calibrate", bag, "--json").out, parse_constant=pytest.fail)

    return calibrate


def assert_true_transform(pose):
    metres, degrees = distance_between(pose_to_matrix(pose), RIG.depth_to_color)
    assert metres < 0.005
    assert degrees < 0.1


def test_five_degrees_and_six_centimetres_are_found(calibrate):
    found = calibrate(FRAMES, mistaken((3, -3.5, 2), (0.04, 0.04, -0.02)))
    assert_true_transform(found["depth_to_color"])
    assert found["error_sensor_px"]["after"] < 0.2 < 4 < found["error_sensor_px"]["before"]
    assert found["components"]["x"]["change"] == pytest.approx(-40, abs=5)
    assert found["stamp_offset_ms"] is None


def test_the_printed_options_fix_the_bag(run, tmp_path):
    bag = bags.write_ros2(tmp_path / "in", recording(FRAMES, mistaken((0, 1, 0)), 1000))
    text = run("calibrate", bag).out
    assert cv2.imread(str(tmp_path / "in_calibration.png")).std() > 20
    assert "colour's edges lie (-4." in text  # one degree is 4.5 pixels at the centre
    options = shlex.split(re.search(r"--depth-to-color .*", text)[0])
    assert f'depth_to_color:="{options[1]}"' in text
    assert_true_transform([float(number) for number in options[1].split()])
    assert "Nothing needs to change" in run("calibrate", bag, *options).out


def test_a_right_calibration_comes_back_unchanged(calibrate):
    found = calibrate(FRAMES)
    assert (found["finding"], found["depth_to_color"]) == ("right", found["given"])


def test_an_inverted_transform_is_named(calibrate):
    found = calibrate(FRAMES, Calibration(RIG.color, RIG.depth, np.linalg.inv(RIG.depth_to_color)))
    assert found["headline"].startswith("The transform is inverted")
    assert found["depth_to_color"] == pytest.approx(matrix_to_pose(RIG.depth_to_color))


def test_the_inverse_of_a_real_factory_calibration_is_named(run, data, tmp_path):
    bag = write_capture("azure_kinect", data, tmp_path)
    plain = json.loads(run("calibrate", bag, "--json").out)
    inverse = matrix_to_pose(np.linalg.inv(pose_to_matrix(plain["given"])))
    options = "--depth-to-color", " ".join(map(str, inverse))
    found = json.loads(run("calibrate", bag, "--json", *options).out)
    assert found["finding"] == "inverted"
    assert found["depth_to_color"] == pytest.approx(plain["depth_to_color"], abs=5e-4)


def test_translation_is_left_alone_in_a_scene_at_one_distance(calibrate):
    found = calibrate([shoot(cards(3, (1.5, 1.55)))], mistaken((1, 2, 1)))
    assert_true_transform(found["depth_to_color"])
    assert found["depth_to_color"][:3] == found["given"][:3]
    assert found["remarks"][0].startswith("Left alone: x, y, z.")


def test_a_stamp_offset_is_named_and_not_taken_for_a_rotation(calibrate, run):
    def pose(seconds):
        return transform(degrees=(2 * np.sin(7 * seconds), 4 * np.sin(5 * seconds), 0))

    times = np.arange(10) / 15
    found = calibrate(
        [shoot(SCENE, pose=pose(t), color_pose=pose(t - 0.03)) for t in times], period=67
    )
    assert found["stamp_offset_ms"] == pytest.approx(30, abs=4)
    assert "ms too late" in found["remarks"][-1]
    assert found["finding"] == "right"
    assert float(found["parameters"]["color_time_offset"]) == pytest.approx(-0.03, abs=0.004)
    options = shlex.split(as_options(found["parameters"]))
    assert "; 0 without colour" in run("bag", "in", "-o", "out", *options).out


@pytest.mark.parametrize(
    ("frame", "finding"),
    [
        ((FRAMES[0][0] * 0, FRAMES[0][1]), "blank colour"),
        ((FRAMES[1][0], FRAMES[0][1]), "no fit"),
        ((FRAMES[0][0], np.full_like(FRAMES[0][1], 2)), "too few outlines"),
    ],
)
def test_what_cannot_be_told_changes_nothing(calibrate, frame, finding):
    found = calibrate([frame], mistaken((0, 1, 0)))
    assert (found["finding"], found["offset_px"]) == (finding, None)
    assert found["depth_to_color"] == found["given"]


def test_bad_input_is_refused_and_loses_nothing(run, tmp_path):
    events = recording(FRAMES[:1])
    bag = bags.write_ros2(tmp_path / "in", events)
    (tmp_path / "mine.png").write_text("mine")
    assert "--force" in run("calibrate", bag, "-o", "mine.png", status=1).err
    assert (tmp_path / "mine.png").read_text() == "mine"
    blind = bags.write_ros2(tmp_path / "blind", bags.without(events, bags.COLOR))
    assert "no colour image" in run("calibrate", blind, status=1).err


def test_an_error_put_into_a_real_azure_kinect_comes_out_again(calibrate, run, data, tmp_path):
    bag = write_capture("azure_kinect", data, tmp_path)
    plain = json.loads(run("calibrate", bag, "--json").out)
    told = pose_to_matrix(plain["given"])
    told[:3, :3] = transform(degrees=(2, -2, 1))[:3, :3] @ told[:3, :3]
    options = "--json", "--depth-to-color", " ".join(map(str, matrix_to_pose(told)))
    answers = plain, json.loads(run("calibrate", bag, *options).out)
    assert distance_between(*(pose_to_matrix(a["depth_to_color"]) for a in answers))[1] < 0.1


def test_frames_that_are_each_off_in_their_own_way_get_no_correction(calibrate):
    yaws = 0.9, 0.8, 1, 0.9, -0.1, 0, 0.1, 0
    frames = [shoot(cards(n), color_pose=transform(degrees=(0, y, 0))) for n, y in enumerate(yaws)]
    found = calibrate(frames)
    assert (found["recommended"], found["parameters"]) == (False, {})
    assert found["depth_to_color"] == found["given"]


def test_the_cabinet_gets_no_correction_that_makes_it_worse(run, data, tmp_path):
    found = json.loads(run("calibrate", write_capture("tum_cabinet", data, tmp_path), "--json").out)
    assert (found["finding"], found["parameters"]) == ("right", {})


def test_one_view_gives_an_estimate_and_what_to_record_but_no_launch_line(run, data, tmp_path):
    text = run("calibrate", write_capture("azure_kinect", data, tmp_path)).out
    assert "Record twenty seconds" in text
    assert "Change nothing yet" in text
    assert "depth_to_color:=" not in text


def test_clutter_is_measured_and_never_called_too_few_outlines(calibrate):
    def cluttered(seed):
        color, depth = shoot(cards(seed, count=40), seed=seed)
        blots = np.random.default_rng(seed).integers(0, 2, (60, 80), np.uint8)
        blots = cv2.resize(blots, (320, 240), interpolation=cv2.INTER_NEAREST)
        return color // 3 + 50 * blots[..., None], depth

    found = calibrate([cluttered(seed) for seed in range(6)], mistaken((0, 1, 0)))
    assert found["recommended"]
    assert distance_between(pose_to_matrix(found["depth_to_color"]), RIG.depth_to_color)[1] < 0.25


def test_a_bare_wall_in_half_of_the_recording_refutes_nothing(calibrate):
    wall = np.full_like(FRAMES[0][0], 128), np.full_like(FRAMES[0][1], 2)
    found = calibrate([*FRAMES, *[wall] * 3], mistaken((0, 2, 0)))
    assert found["recommended"]
    assert_true_transform(found["depth_to_color"])
