"""The verdict on a recording, and the controls that it must not call better."""

import json
import re
from dataclasses import replace
from itertools import product
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from support import bags
from support.captures import write_capture
from support.rigs import RIG, cards, draw, mistaken, recording, shoot

from spfnet_ros import Pipeline
from spfnet_ros.evaluation.bags.plain_registration import register_plainly, registered_color_blind
from spfnet_ros.evaluation.bags.points import ERROR, FROM_COLOR, Point, points_of
from spfnet_ros.evaluation.bags.recorded import RecordedCard, RecordedScores, Seen
from spfnet_ros.evaluation.bags.verdict import headline, weigh

SCENE = cards()
COLOR, DEPTH = shoot(SCENE)
TRUTH = draw(SCENE, RIG.color, np.eye(4))[1]
RAW = register_plainly(DEPTH, RIG, RIG.color)


@pytest.fixture
def verdict(run, tmp_path, monkeypatch):
    # The page is tested in test_report.py, and its charts take longer than all the rest.
    monkeypatch.setattr("spfnet_ros.evaluation.report.page.render_page", lambda *_: "")

    def verdict(events):
        bag = bags.write_ros2(tmp_path / "in", events)
        return json.loads(run("eval", bag, "--json", "--engine", "torch").out)["verdict"]

    return verdict


def answer_with(monkeypatch, method):
    """Let `method` stand in for the network and its filter, on frames of the rig."""
    process = Pipeline.process_frame

    def process_otherwise(self, frame):
        result = process(self, frame)
        return replace(result, depth=method(frame)) if frame.is_calibrated else result

    monkeypatch.setattr(Pipeline, "process_frame", process_otherwise)


def test_sharp_outlines_from_colour_are_better(verdict, monkeypatch):
    answer_with(monkeypatch, lambda frame: TRUTH if frame.color.std() else RAW)
    found = verdict(recording([(COLOR, DEPTH)]))
    assert (found["outcome"], found["reason"]) == ("better", "gain")
    assert found["advice"].startswith("Use the node")
    assert found["command"] == (
        "ros2 launch spfnet_ros spfnet.launch.py color_topic:=/cam/color/image_raw "
        "depth_topic:=/cam/depth/image_raw engine:=torch"
    )
    assert found["points"][1]["text"].startswith("Outline error")
    assert re.match("The node beats a plain filter in .*outlines", found["headline"])


@pytest.mark.parametrize(
    ("events", "reason"),
    [
        (recording([(COLOR * 0, DEPTH)]), "color_unusable"),
        (recording([(shoot(cards(1))[0], DEPTH)]), "color_unusable"),
        (recording([(COLOR, DEPTH)], mistaken((0, 3, 0))), "miscalibrated"),
        (recording([(COLOR, np.full_like(DEPTH, 2))]), "no_gain"),
    ],
    ids=["black", "another scene", "3 degrees off", "a perfect wall"],
)
def test_a_control_is_named_for_what_it_is(verdict, events, reason):
    found = verdict(events)
    assert (found["reason"], found["outcome"] == "better") == (reason, False)


def test_a_wrong_calibration_ends_with_the_launch_line_that_fixes_it(verdict):
    found = verdict(recording([shoot(cards(seed)) for seed in range(2)], mistaken((0, 3, 0)), 1000))
    assert found["advice"].startswith("Fix the calibration first")
    assert 'depth_to_color:="0.04' in found["command"] or ':="0.039' in found["command"]


def test_an_offset_that_the_node_leaves_in_is_to_be_fixed_first(run, data, tmp_path):
    printed = run("eval", write_capture("azure_kinect", data, tmp_path)).out
    assert (
        "What to do: Fix the calibration first. Record twenty seconds" in printed.splitlines()[-1]
    )


def test_a_bag_that_was_already_enhanced_is_named(verdict):
    events = recording([(COLOR, DEPTH)])
    renamed = [(topic.replace("/cam/", "/spfnet/"), *rest) for topic, *rest in events]
    assert verdict(renamed)["reason"] == "already_enhanced"


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        (lambda frame: registered_color_blind(frame.depth, RIG, RIG.color), "filter_would_do"),
        (lambda frame: TRUTH, "no_gain_from_color"),
    ],
    ids=["a plain filter", "perfect, but deaf to colour"],
)
def test_a_method_without_colour_is_not_better(verdict, monkeypatch, method, reason):
    answer_with(monkeypatch, method)
    assert verdict(recording([(COLOR, DEPTH)]))["reason"] == reason


def test_a_few_lines_of_opencv_are_not_better(verdict, monkeypatch):
    answer_with(monkeypatch, lambda frame: cv2.medianBlur(RAW, 5))
    assert verdict(recording([(COLOR, DEPTH)]))["outcome"] != "better"


def measured(color=COLOR, **depths):
    card = RecordedCard()
    card.add(Seen(color, RIG.color, {"nearest": RAW, **depths}, DEPTH, RIG))
    return card.means()


def test_the_measures_tell_known_faults_apart():
    rough = TRUTH * np.random.default_rng(0).normal(1, 0.004, TRUTH.shape).astype(np.float32)
    fat, soft = cv2.erode(TRUTH, np.ones((5, 5))), cv2.blur(TRUTH, (5, 5))
    found = measured(truth=TRUTH, fat=fat, soft=soft, rough=rough)
    assert found["truth"].outline < 0.25
    assert found["fat"].outline == pytest.approx(1, abs=0.25)  # 2 to 2.8 pixels, at 2.5 to one
    assert found["truth"].edge_flying < 0.03 < 0.2 < found["soft"].edge_flying
    assert found["truth"].noise < 0.02
    assert found["rough"].noise == pytest.approx(0.4 * np.mean(TRUTH), rel=0.25)


def test_copied_texture_gains_no_outline_and_costs_noise():
    print_ = cv2.resize(np.random.default_rng(0).integers(0, 2, (40, 53), np.uint8), (320, 240))
    color = cv2.add(COLOR, 15 * cv2.merge([print_] * 3))
    found = measured(color, copying=RAW * np.float32(1 + 0.05 * print_))
    assert found["copying"].outline > found["nearest"].outline - 0.01
    assert found["copying"].noise > 2 * found["nearest"].noise


def test_a_lost_pole_is_counted():
    poles = np.full_like(DEPTH, 3)
    poles[:, [40, 80]] = 1
    raw = register_plainly(poles, RIG, RIG.color)
    half = raw.copy()
    half[:, 160:] = 3
    card = RecordedCard()
    card.add(Seen(COLOR, RIG.color, {"nearest": raw, "half": half}, poles, RIG))
    assert [row.thin_kept for row in card.means().values()] == pytest.approx([1, 0.5], abs=0.12)


@pytest.mark.parametrize(
    ("grades", "color", "reason"),
    [
        ([("better", "better"), ("similar", "similar")], "better", "gain"),
        ([("better", "better")], "similar", "no_gain_from_color"),
        ([("better", "better"), ("worse", "better")], "better", "trade_off"),
        ([("better", "better"), ("similar", "worse")], "better", "trade_off"),
        ([("similar", "better")], "better", "filter_would_do"),
        ([("worse", "better")], "better", "worse_than_filter"),
        ([("similar", "worse")], "better", "worse_than_raw"),
        ([], "similar", "no_gain"),
    ],
)
def test_only_a_gain_over_the_filter_with_a_part_for_colour_is_better(grades, color, reason):
    points = [Point("noise", "", (), raw, plain) for plain, raw in grades]
    assert weigh([*points, Point(FROM_COLOR, "", (), color, color)]) == reason


def test_every_headline_follows_from_the_rows():
    names, grades = (ERROR, "noise", "outlines"), ("better", "similar", "worse")
    for color, *pairs in product(grades, *[list(product(grades, repeat=2))] * len(names)):
        rows = [Point(name, "", (), *pair) for name, pair in zip(names, pairs, strict=True)]
        points = [*rows, Point(FROM_COLOR, "", (), color, color)]
        reason = weigh(points)
        text = headline(reason, points)
        gains, _, losses = text.partition("loses") if "beats" in text else ("", "", text)
        for row in rows:
            assert (row.name in gains) == (row.grade == "better" and "beats" in text), text
            assert row.name not in losses or "worse" in (row.grade, row.against_raw), text
        assert not re.search(" in [.,]", text)
        is_beaten = any("worse" in (row.grade, row.against_raw) for row in points)
        assert not (reason == "gain" and is_beaten)


def test_less_than_half_of_the_filters_noise_is_better_however_noisy_the_raw_depth():
    noise = {"nearest": 2.0, "colour-blind": 0.40, "model": 0.17, "blank colour": 0.17}
    recorded = {method: RecordedScores(noise=cm) for method, cm in noise.items()}
    findings = Mock(recorded=recorded, truth=None, maps=None, other_frames=None, agreements=None)
    assert [point.cells for point in points_of(findings)] == [
        ["2.00", "0.40", "0.17", "better", "better"]
    ]
