"""`spfnet demo`, `eval` and `train`."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from support import ROOT
from support.scenes import Panel, pinhole, render

from spfnet_ros import Pipeline, Settings
from spfnet_ros.datasets import find_pairs
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.metrics import score
from spfnet_ros.network.weights import load_weights
from spfnet_ros.training.config import TrainingConfig, read_config
from spfnet_ros.training.loop import Trainer

CPU = torch.device("cpu")
TINY = {
    "batch": 4,
    "crop": 64,
    "workers": 0,
    "validation_samples": 48,
    "architecture": {"fine": 16, "middle": 12, "coarse": 12, "prior": 4, "stages": 1},
}


def spfnet(*arguments):
    command = [sys.executable, "-m", "spfnet_ros", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my [red] data"
    for kind in ("rgb", "depth"):
        (folder / kind).mkdir(parents=True)
    for index in range(3):
        box = Panel(1 + index / 3, x=(-0.31, 0.23), y=(-0.2, 0.27), paint=(220, 180, 20))
        color, depth = render([Panel(3, slope=(0.2, 0)), box], pinhole(128, 96))
        depth[:9, :20] = 0
        cv2.imwrite(str(folder / "rgb" / f"{index}.jpg"), color)
        cv2.imwrite(str(folder / "depth" / f"{index}.png"), (depth * 1000).astype(np.uint16))
    return folder


def test_the_demo_shows_the_network_at_work(tmp_path):
    done = spfnet("demo", "--out", tmp_path / "out", "--seconds", 1)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "out" / "demo.json").read_text())
    for measure in ("mae", "rmse"):
        for other in ("nearest", "bicubic", "model, wrong colour"):
            assert report[measure] < report["methods"][other][measure]
    assert report["coverage"] > 0.9
    assert report["rate_hz"] > 0
    assert cv2.imread(str(tmp_path / "out" / "demo.png")).std() > 30


def test_the_demo_fails_with_the_nodes_cause(tmp_path):
    done = spfnet("demo", "--out", tmp_path, "--weights", "it's: [gone] #1")
    assert done.returncode == 1
    assert "not found: it's: [gone] #1" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "demo.png").exists()


@pytest.mark.parametrize("degrade", ["bicubic", "nearest", "tof"])
def test_eval_prints_json_with_the_models_rmse_on_top(folder, degrade):
    report = json.loads(spfnet("eval", folder, "--scale", 8, "--degrade", degrade, "--json").stdout)
    assert report["images"] == 3
    assert report["rmse"] == report["methods"]["model"]["rmse"]
    assert report["rmse"] < report["methods"]["bicubic"]["rmse"]


def test_scores_are_as_defined():
    truth = np.full((10, 10), 2, np.float32)
    truth[:, 5:], truth[0] = 3, np.nan
    depth = truth.copy()
    depth[1] = np.nan
    depth[5, 4] = 3  # the wrong side of the edge, but on a surface
    depth[8, 4] = 2.5  # between the two
    expected = (100 * np.sqrt(1.25 / 80), 100 * 1.5 / 80, 80 / 90, 1 / 80)
    assert score(depth, truth) == pytest.approx(expected)


def test_bad_data_is_named(folder):
    (folder / "depth" / "2.png").write_bytes(b"not an image")
    with pytest.raises(InputError, match=r"2\.png is not a readable image"):
        find_pairs(folder)[2].read()
    cv2.imwrite(str(folder / "depth" / "2.png"), np.ones((96, 128), np.uint8))
    with pytest.raises(InputError, match=r"2\.png.*not uint8"):
        find_pairs(folder)[2].read()
    (folder / "depth" / "2.png").unlink()
    done = spfnet("eval", folder)
    assert done.returncode == 1
    assert f"no partner of the same name: {folder / 'rgb' / '2.jpg'}" in done.stderr


def test_the_shipped_recipe_made_the_shipped_weights():
    recorded = load_weights()[1].model_dump()["config"]
    assert recorded == read_config(ROOT / "config" / "train.yaml").model_dump()


needs_muon = pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch 2.9")


@needs_muon
def test_train_writes_weights_that_learned_and_that_the_pipeline_runs(folder, tmp_path):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(json.dumps(TINY | {"steps": 300, "learning_rate": 0.005}))
    done = spfnet("train", folder, "--out", tmp_path / "run", "--config", recipe)
    assert done.returncode == 0, done.stderr
    pipeline = Pipeline(Settings(weights=tmp_path / "run" / "weights.safetensors"))
    assert pipeline.provenance.steps == 300
    assert pipeline.provenance.validation["mae"] < 0.85
    assert np.isfinite(pipeline.process(*find_pairs(folder)[0].read()).depth).mean() > 0.9


@needs_muon
def test_a_resumed_run_ends_as_an_unbroken_one(folder, tmp_path):
    config = TrainingConfig(steps=6, validate_every=3, **TINY)
    unbroken = list(Trainer(folder, tmp_path / "whole", config, CPU).run())
    next(scores for scores in Trainer(folder, tmp_path / "cut", config, CPU).run() if scores)
    assert list(Trainer(folder, tmp_path / "cut", config, CPU).run()) == unbroken[3:]
    with pytest.raises(InputError, match="another seed"):
        Trainer(folder, tmp_path / "cut", config.model_copy(update={"seed": 1}), CPU)
