"""`spfnet eval` on bags of a camera that slides past a box."""

import json
import sys

import numpy as np
import pytest
from support import bags, rigs
from support.bags import DEPTH, MILLISECOND, START
from support.moving import COARSE, FINE, PANELS, TRUTH, pose_at, sliding_camera
from support.scenes import Panel, render, transform

from spfnet_ros import Calibration
from spfnet_ros.bags.poses import Trajectory
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.bags.recording import Recording
from spfnet_ros.bags.sources import Choices
from spfnet_ros.evaluation.bags.agreement import Sight, agreement
from spfnet_ros.evaluation.bags.plain_registration import registered_baselines
from spfnet_ros.evaluation.baselines import baselines
from spfnet_ros.evaluation.metrics import score
from spfnet_ros.messages.images import decode_depth, stamp_of
from spfnet_ros.settings import NodeSettings

EVENTS = sliding_camera()


@pytest.fixture
def evaluate(run, tmp_path):
    def evaluate(events, *options, status=0):
        path = bags.write_ros2(tmp_path / f"in{len(list(tmp_path.iterdir()))}", events)
        output = run("eval", path, "--json", *options, status=status)
        return output.err if status else json.loads(output.out, parse_constant=pytest.fail)

    return evaluate


def with_truth(convert, events=EVENTS):
    return [
        (t, at, bags.image(stamp_of(m), "eye", convert(decode_depth(m))) if t == TRUTH else m)
        for t, at, m in events
    ]


def test_the_score_against_a_truth_is_that_of_the_bag_tools_output(evaluate, run, tmp_path):
    scores = evaluate(EVENTS)
    run("bag", "in0", "-o", "out")
    pairs = zip(
        bags.read(tmp_path / "out")[bags.OUTPUT], bags.read(tmp_path / "in0")[TRUTH], strict=True
    )
    errors = [score(*(decode_depth(image)[6:-6, 6:-6] for image in pair)).rmse for pair in pairs]
    assert scores["rmse"] == pytest.approx(np.mean(errors), rel=1e-4)
    assert (scores["degrade"], scores["images"], scores["topics"]["truth"]) == ("real", 6, TRUTH)
    assert list(scores["methods"]) == [
        *("model", "nearest", "bicubic", "joint bilateral"),
        *("colour-blind", "blank colour"),
    ]
    assert scores["verdict"]["points"][0]["grade"] == "better"
    assert scores["pairing"]["offset_ms"]["median"] == 3
    assert json.loads((tmp_path / "in0_report" / "spfnet_report.json").read_text()) == scores


def test_the_verdict_goes_against_the_node_where_the_raw_depth_is_the_truth(evaluate):
    events = bags.without(EVENTS, TRUTH, "/tf")
    for _, at, message in bags.moved(events, DEPTH, TRUTH):
        enlarged = decode_depth(message).repeat(4, 0).repeat(4, 1)
        events.append(("/reference", at, bags.image(stamp_of(message), "eye", enlarged)))
    scores = evaluate(events, "--truth-topic", "/reference")
    assert scores["methods"]["nearest"]["rmse"] == 0
    assert scores["verdict"]["outcome"] == "worse"


def test_without_a_truth_nothing_is_simulated(evaluate):
    events = bags.without(EVENTS, DEPTH, "/tf", TRUTH, bags.DEPTH_INFO)
    scores = evaluate(events + bags.moved(EVENTS, TRUTH, "/cam/aligned/image"), "--frames", 3)
    assert (scores["degrade"], scores["scale"], scores["agreement"]) == (None, None, None)
    assert [frame["stamp"] for frame in scores["frames"]] == [bags.stamps(6)[n] for n in (0, 2, 5)]
    assert not {"mae", "methods"} & scores.keys()
    verdict = scores["verdict"]
    assert verdict["outcome"] != "better"  # the bag's own depth is perfect
    assert "TF gives no camera motion" in scores["notes"][-1]


def test_unregistered_depth_is_registered_for_the_baselines_too(evaluate):
    wall, rig = [Panel(2, slope=(0.3, 0.4))], bags.RIG
    events = bags.without(bags.recording(1), DEPTH)
    events.append(
        (DEPTH, START, bags.image(START, "tof", render(wall, rig.depth, rig.depth_to_color)[1]))
    )
    events.append((TRUTH, START, bags.image(START, "eye", render(wall, rig.color)[1])))
    methods = evaluate(events)["methods"]
    assert all(row["mae"] < 1 for row in methods.values())
    assert methods["bicubic"]["mae"] < 0.8 * methods["nearest"]["mae"]  # as on any plane
    assert evaluate(events, "--registered", "true")["methods"]["nearest"]["mae"] > 2


def test_the_baselines_of_registered_depth_are_the_plain_ones():
    color, sensor = render(PANELS, FINE)[0], render(PANELS, COARSE)[1]
    found = registered_baselines(color, sensor, Calibration(FINE, COARSE, np.eye(4)), FINE)
    np.testing.assert_equal(found, baselines(color, sensor))


def test_only_frames_with_a_truth_are_scored_and_a_range_limit_costs_no_coverage(evaluate):
    events = [event for event in EVENTS if event[0] != TRUTH or event[1] > START + 10**8]
    scores = evaluate(events, "--max-range", 2)
    assert scores["images"] == 4
    assert scores["coverage"] > 0.8


@pytest.mark.parametrize(
    ("events", "options", "cause"),
    [
        (with_truth(lambda depth: depth * 5), (), "times the true depth"),
        (with_truth(lambda depth: depth * 1000), (), "another unit"),
        (with_truth(lambda depth: depth[:, :100]), (), "--truth-info-topic"),
        (bags.without(EVENTS, TRUTH), ("--degrade", "real"), "--truth-topic"),
        (bags.without(EVENTS, TRUTH), ("--scale", 4), "need a data set"),
        (EVENTS, ("--world-frame", "map"), "only to 'base', 'odom'"),
        (EVENTS, ("--out", "report.html"), "names the folder"),
    ],
)
def test_what_cannot_be_scored_is_refused(evaluate, tmp_path, events, options, cause):
    assert cause in evaluate(events, *options, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["in0"]


def test_options_for_bags_are_refused_for_a_data_set(run, folder):
    assert "--map is for bags" in run("eval", folder, "--map", status=1).err
    assert "--depth-unit is for bags" in run("eval", folder, "--depth-unit", 0.1, status=1).err


def test_frames_agree_better_after_the_node_and_worse_under_wrong_poses(evaluate):
    found = evaluate(EVENTS)["agreement"]
    model, raw = found["methods"]["model"], found["methods"]["nearest"]
    assert (found["world"], found["pairs"]) == ("odom", 2)
    assert model["gap"] < 0.6 * raw["gap"]
    assert model["conflicts"] < raw["conflicts"]
    wrong = sliding_camera(told=lambda stamp: np.linalg.inv(pose_at(stamp)))
    assert evaluate(wrong)["agreement"]["methods"]["model"]["gap"] > 5 * model["gap"]


def test_right_and_wrong_pixels_are_counted_against_other_frames(evaluate):
    pytest.importorskip("open3d", exc_type=ImportError)
    found = evaluate(EVENTS)
    shares, titles = found["other_frames"], [row["title"] for row in found["verdict"]["points"]]
    assert all(each["right"] > 0.85 and each["wrong"] < 0.05 for each in shares.values())
    misled = evaluate(sliding_camera(told=lambda stamp: np.linalg.inv(pose_at(stamp))))
    assert misled["other_frames"]["model"]["wrong"] > 2 * shares["model"]["wrong"]
    assert {"Right, by other frames", "Wrong, by other frames"} <= set(titles)


def test_without_open3d_the_frames_are_still_held_against_each_other(evaluate, monkeypatch):
    for name in ("fusion", "other_frames"):
        monkeypatch.delitem(sys.modules, f"spfnet_ros.evaluation.maps.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "open3d", None)
    found = evaluate(EVENTS)
    assert "[mapping] extra" in found["notes"][-1]
    assert "conflicts" in [row["name"] for row in found["verdict"]["points"]]


def test_agreement_counts_flying_points_but_not_hidden_ones():
    poses = transform(), transform((0.3, 0, 0), (0, -5, 0))
    first, second = (Sight(render(PANELS, FINE, pose)[1], FINE, pose) for pose in poses)
    assert agreement(first, second).conflicts < 0.001
    assert agreement(first, second).gap < 0.3
    flying = first.depth.copy()
    flying[5:15, 60:100] *= 0.9
    assert agreement(first._replace(depth=flying), second).conflicts == pytest.approx(
        0.011, abs=0.003
    )
    away = second._replace(camera_to_world=transform(degrees=(0, 180, 0)))
    assert np.isnan(agreement(first, away)).all()


def trajectory(tmp_path, events):
    with open_bag(bags.write_ros2(tmp_path / "in", events)) as bag:
        return Trajectory(Recording(bag, Choices(), NodeSettings()))


def test_poses_are_interpolated_but_not_across_gaps_or_past_the_ends(tmp_path):
    times = [START, START + 100 * MILLISECOND, START + 5 * 10**9]
    poses = [transform((n, 0, 0), (0, 0, 40 * n)) for n in range(3)]
    events = [
        ("/tf", at, bags.tf(at, "map", "eye", pose)) for at, pose in zip(times, poses, strict=True)
    ]
    path = trajectory(tmp_path, bags.recording(1) + events)
    between = path.camera_to_world(START + 25 * MILLISECOND)
    np.testing.assert_allclose(between, transform((0.25, 0, 0), (0, 0, 10)), atol=1e-9)
    np.testing.assert_allclose(path.camera_to_world(times[2]), poses[2], atol=1e-9)
    assert all(path.camera_to_world(START + s * 10**9) is None for s in (-1, 2, 6))


def test_a_fixed_link_repeated_on_tf_is_no_trajectory(tmp_path):
    events = [("/tf", at, bags.tf(at, "mount", "eye", transform())) for at in bags.stamps(3)]
    path = trajectory(tmp_path, bags.recording() + events)
    assert path.explain_absence([START]) == "TF gives no camera motion"


def test_a_parked_camera_proves_no_agreement(evaluate):
    scores = evaluate(sliding_camera(told=lambda stamp: transform((0, 0, stamp % 7 / 1e6))))
    assert scores["agreement"] is None
    assert "stands still" in scores["notes"][-1]


def test_a_sparse_link_is_named_with_the_way_round_it(evaluate):
    times = START - 10**9, START + 10**9
    slam = [
        ("/tf", at, bags.tf(at, "map", "odom", transform((n, 0, 0)))) for n, at in enumerate(times)
    ]
    assert evaluate(EVENTS + slam)["notes"][-1].endswith("give --world-frame odom")
    assert evaluate(EVENTS + slam, "--world-frame", "odom")["agreement"]["pairs"] == 2


def test_steadiness_is_measured_where_the_camera_stands_still(run, tmp_path, monkeypatch):
    monkeypatch.setattr("spfnet_ros.evaluation.report.page.render_page", lambda *_: "")
    scene, yaws = rigs.cards(), [*range(14), *[14] * 14]
    frames = [
        rigs.shoot(scene, pose=transform(degrees=(0, y, 0)), seed=n) for n, y in enumerate(yaws)
    ]
    bag = bags.write_ros2(tmp_path / "in", rigs.recording(frames, period=33))
    found = json.loads(run("eval", bag, "--json", "--frames", 1).out)
    still = found["steadiness"]
    assert still["time"] == pytest.approx(15 * 0.033)
    model, single, raw = (
        still["methods"][name]["jitter"] for name in ("model", "single frames", "raw")
    )
    assert 2 * model < single < raw
    assert "stands still, at 0.5 s" in found["verdict"]["remarks"][0]
