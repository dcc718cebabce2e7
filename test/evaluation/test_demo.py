"""`spfnet demo`."""

import json

import cv2
from support.commands import spfnet
from support.misses import expect_miss


def test_the_demo_shows_the_network_at_work(tmp_path):
    done = spfnet("demo", "--out", tmp_path / "out", "--seconds", 1)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "out" / "demo.json").read_text())
    methods = report["methods"]
    for measure in ("mae", "rmse"):
        for other in ("nearest", "bicubic"):
            assert report[measure] < methods[other][measure]
    misled = methods["model, wrong colour"]
    assert report["mae"] < misled["mae"]
    assert report["rmse"] < 1.05 * misled["rmse"]
    assert report["coverage"] > misled["coverage"]
    assert report["coverage"] > 0.9
    assert report["rate_hz"] > 0
    assert cv2.imread(str(tmp_path / "out" / "demo.png")).std() > 30
    expect_miss(report["rmse"] < misled["rmse"], "colour does not lower a clean sensor's RMSE")


def test_the_demo_fails_with_the_nodes_cause(tmp_path):
    done = spfnet("demo", "--out", tmp_path, "--weights", "it's: [gone] #1")
    assert done.returncode == 1
    assert "not found: it's: [gone] #1" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "demo.png").exists()
