"""`spfnet demo`."""

import json

import cv2
from support.commands import spfnet


def test_the_demo_shows_the_network_at_work(tmp_path):
    done = spfnet("demo", "--out", tmp_path / "out", "--seconds", 1)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "out" / "demo.json").read_text())
    for measure in ("mae", "rmse"):
        for other in ("nearest", "bicubic", "model, wrong colour"):
            assert report[measure] < report["methods"][other][measure]
    assert report["coverage"] > report["methods"]["model, wrong colour"]["coverage"]
    assert report["coverage"] > 0.9
    assert report["rate_hz"] > 0
    assert cv2.imread(str(tmp_path / "out" / "demo.png")).std() > 30


def test_the_demo_fails_with_the_nodes_cause(tmp_path):
    done = spfnet("demo", "--out", tmp_path, "--weights", "it's: [gone] #1")
    assert done.returncode == 1
    assert "not found: it's: [gone] #1" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "demo.png").exists()
