"""`spfnet bench` reports what it says. How fast is no test's business."""

import json
import os
import pkgutil
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from spfnet_ros import Settings
from spfnet_ros.evaluation.benchmark import timing
from spfnet_ros.evaluation.benchmark.cases import make_case
from spfnet_ros.messages.stream import MessageStream
from spfnet_ros.progress import untracked


@cache
def small_case():
    return make_case((96, 64), is_registered=True)


def test_every_figure_is_there(run, tmp_path):
    # Several frames, since a busy machine may lose any one image that is sent best effort.
    output = run(
        "bench", "--size", "192x128", "--size", "96x64", "--frames", 4, "--engine", "torch"
    )
    found = json.loads((tmp_path / "spfnet_bench.json").read_text())
    cases = found["cases"]
    assert [(case["size"], case["depth_size"]) for case in cases] == [
        ([96, 64], [24, 16]),
        ([96, 64], [640, 576]),
        ([192, 128], [48, 32]),
        ([192, 128], [640, 576]),
    ]
    for case in cases:
        assert {"decode", "message", "whole"} < case["stages_ms"].keys()
        assert min(case["matrix_product_ms"], case["costmap_ms"]) > 0
        assert (case["color_blind_ms"] is not None) == case["registered"]
        assert case["peak_memory_mb"] > 100
    once_a_frame = 1e-6  # the layers that read the whole frame's mean do not grow with it
    assert cases[2]["gflop"] == pytest.approx(4 * cases[0]["gflop"], abs=once_a_frame)
    assert cases[0]["gflop"] == pytest.approx(8.5 / 50, rel=0.02)
    live = found["live"]
    assert 0 < live["outside_pipeline_ms"] < live["publish_to_receive_ms"]["median"]
    assert live["decode_and_publish_ms"] > 0
    assert 0 < live["output_age_ms"]["median"] <= live["output_age_ms"]["p99"]
    assert 0 < live["large_images_received"] <= 1
    assert min(live[f"{name}_ms"] for name in ("fill_message", "explain_silence", "exit")) > 0
    assert found["machine"]["engine"] in output.out


def test_the_node_is_timed_under_load_with_raw_depth():
    pytest.importorskip("rclpy")
    from spfnet_ros.evaluation.benchmark.live_node import time_under_load

    with patch.dict(os.environ):  # it picks a domain
        figures = time_under_load(make_case((96, 64), is_registered=False), {"engine": "torch"})
    assert 0 < figures["node_rate_hz"] < 35
    assert 0 < figures["node_cloud_rate_hz"] < 35
    assert figures["node_memory_mb"] > 100
    assert 0 < figures["node_age_ms"] < 1000 * figures["node_start_s"]


@pytest.mark.parametrize(
    ("stage", "function"),
    [
        ("decode", "spfnet_ros.messages.decoding.as_depth"),
        ("rectify", "spfnet_ros.view.rectification.ColorRectifier.rectify"),
        ("sensor", "spfnet_ros.pipeline.pipeline.without_speckles"),
        ("register", "spfnet_ros.view.view.View.trace"),
        ("network", "spfnet_ros.network.spfnet_d.network.SpfnetD.forward"),
        ("guard", "spfnet_ros.pipeline.pipeline.guard"),
        ("message", "spfnet_ros.messages.outputs.MessageBuilder.outputs"),
    ],
)
def test_time_is_charged_to_the_stage_that_took_it(monkeypatch, stage, function):
    """The clock stands still, but for one second in that function."""
    clock, real = SimpleNamespace(now=0.0), pkgutil.resolve_name(function)

    def slow(*arguments, **named):
        clock.now += 1
        return real(*arguments, **named)

    monkeypatch.setattr(function, slow)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(timing, "_PRODUCT_SIDE", 8)
    stream = MessageStream(Settings(device="cpu", engine="torch"))
    figures = timing.time_case(stream, small_case(), 1, untracked)["stages_ms"]
    charged = {name: times["median"] for name, times in figures.items() if times["median"]}
    assert charged == {stage: 1000, "whole": 1000}


@pytest.mark.parametrize(("option", "value"), [("--size", "640"), ("--depth", "raw"), ("-o", "a")])
def test_bad_options_are_refused(run, option, value):
    assert value in run("bench", option, value, status=1).err
