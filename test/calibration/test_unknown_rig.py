"""`spfnet calibrate` with no TF and a wrong or missing lens, and the file that it saves."""

import json
from dataclasses import replace

import pytest
import yaml
from support import ROOT, bags
from support.rigs import RIG, cards, recording, shoot
from support.scenes import transform

from spfnet_ros import Calibration
from spfnet_ros.bags.launch_line import launch_line
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.bags.recording import Recording
from spfnet_ros.bags.sources import Choices
from spfnet_ros.calibration import picture
from spfnet_ros.formats.info_files import given_camera_info
from spfnet_ros.geometry.transforms import distance_between, pose_to_matrix
from spfnet_ros.presets.parameter_files import WIRING
from spfnet_ros.ros.launch_plan import plan_launch
from spfnet_ros.settings import NodeSettings

ASKEW = replace(RIG, depth_to_color=transform((0.13, -0.06, 0.03), (-7, -11, 7)))
FRAMES = [shoot(cards(seed), ASKEW, seed=seed) for seed in range(4)]
UNPLACED = bags.without(recording(FRAMES, ASKEW, 1000), "/tf_static")


@pytest.fixture
def calibrate(run, tmp_path, monkeypatch):
    monkeypatch.setattr(picture, "draw_before_and_after", lambda *_: b"")  # it is the slowest part

    def calibrate(events, *options, status=0):
        bag = bags.write_ros2(tmp_path / "in", events)
        return json.loads(run("calibrate", bag, "--json", *options, status=status).out)

    return calibrate


def with_focal_length(factor, rig=ASKEW):
    color = replace(rig.color, fx=factor * rig.color.fx, fy=factor * rig.color.fy)
    return Calibration(color, rig.depth, rig.depth_to_color)


def assert_true_rig(parameters):
    pose = pose_to_matrix([float(number) for number in parameters["depth_to_color"].split()])
    metres, degrees = distance_between(pose, ASKEW.depth_to_color)
    assert metres < 0.015
    assert degrees < 0.5
    focal_length = given_camera_info(parameters["color_info"]).k[0]
    assert focal_length == pytest.approx(RIG.color.fx, rel=0.015)


def test_a_bag_with_no_tf_and_no_lens_gives_one_file_for_every_tool(calibrate, run, tmp_path):
    calibrate(bags.without(UNPLACED, bags.COLOR_INFO), "--save", "my rig.yaml", "--depth-unit", 1)
    file = tmp_path / "my rig.yaml"
    saved = yaml.safe_load(file.read_bytes())["/**"]["ros__parameters"]
    assert_true_rig(saved)
    assert saved["depth_unit"] == 1
    assert "color_timeout" not in saved

    assert "; 0 without colour" in run("bag", "in", "-o", "out", "--params-file", file).out
    info = bags.read(tmp_path / "out")["/spfnet/depth/camera_info"][0]
    assert (info.header.frame_id, info.k[0]) == ("eye", given_camera_info(saved["color_info"]).k[0])
    wrong_topic = "--params-file", file, "--color-info-topic", "/nope"
    assert "no CameraInfo on /nope" in run("bag", "in", "-o", "b", *wrong_topic, status=1).err
    with open_bag(tmp_path / "in") as bag:
        settings = NodeSettings(**{n: x for n, x in saved.items() if n not in WIRING})
        line = launch_line(Recording(bag, Choices(), settings), settings, {"max_hole": "2"}, file)
    assert line.endswith(f"launch.py params_file:='{file}' max_hole:=2")
    assert "Nothing needs to change" in run("calibrate", "in", "--params-file", file).out
    plan = plan_launch({"params_file": str(file), "depth_topic": "/other"}, ROOT / "config")
    assert dict(plan.remappings)["color/image"] == bags.COLOR
    assert (dict(plan.remappings)["depth/image"], plan.fixed_frame) == ("/other", "eye")
    assert "--force" in run("calibrate", "in", "--save", file, status=1).err


def test_an_uncalibrated_webcams_info_of_zeros_counts_as_none(calibrate):
    def blank(info):
        return replace(info, k=0 * info.k, p=0 * info.p, d=info.d[:0], distortion_model="")

    events = [(t, at, blank(m) if t == bags.COLOR_INFO else m) for t, at, m in UNPLACED]
    assert_true_rig(calibrate(events)["parameters"])


@pytest.mark.parametrize("factor", [0.9, 1.05])
def test_a_wrong_focal_length_is_not_taken_for_a_step_forward(calibrate, factor):
    found = calibrate(recording(FRAMES, with_focal_length(factor), 1000))
    assert_true_rig(found["parameters"])
    assert found["components"]["focal"]["change"] == pytest.approx(100 / factor - 100, abs=1.5)


def test_at_one_distance_neither_is_recommended_and_nothing_is_saved(calibrate, tmp_path):
    frames = [shoot(cards(seed, (1.5, 1.55)), seed=seed) for seed in range(3)]
    events = recording(frames, with_focal_length(1.05, RIG), 1000)
    found = calibrate(events, "--save", "rig.yaml", status=1)
    assert (found["finding"], found["parameters"]) == ("corrected", {})
    assert found["components"]["z"]["deviation"] > 10
    assert found["components"]["focal"]["deviation"] > 1
    assert not (tmp_path / "rig.yaml").exists()


def test_unrelated_images_with_no_tf_give_no_transform(calibrate):
    mixed = [(FRAMES[n - 1][0], depth) for n, (_, depth) in enumerate(FRAMES)]
    found = calibrate(bags.without(recording(mixed, ASKEW, 1000), "/tf_static"))
    assert (found["recommended"], found["parameters"]) == (False, {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_range: 5", "sets no ros__parameters"),
        ("/**: {ros__parameters: {depth_to_colour: ''}}", "did you mean 'depth_to_color'"),
        ("/**: {ros__parameters: {color_info: nowhere.yaml}}", "cannot read nowhere.yaml"),
        ("/**: {ros__parameters: {color_info: '{width: 3}'}}", "the text in braces is not"),
    ],
)
def test_a_faulty_parameter_file_is_named(run, tmp_path, text, cause):
    (tmp_path / "rig.yaml").write_text(text)
    bag = bags.write_ros2(tmp_path / "in", bags.recording(1))
    assert cause in run("bag", bag, "-o", "out", "--params-file", "rig.yaml", status=1).err
    assert not (tmp_path / "out").exists()
