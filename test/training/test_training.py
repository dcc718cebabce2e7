"""`spfnet train`: learning, resuming, fine-tuning and several processes."""

import json
import shutil
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from support import ROOT
from support.commands import spfnet
from support.datasets import box_scene, coarse, write_depth, write_folder
from support.training import TINY, needs_muon, tiny_trainer, write_recipe

from spfnet_ros import Pipeline, Settings
from spfnet_ros.errors import InputError, NetworkError
from spfnet_ros.network.spfnet_d.network import Architecture
from spfnet_ros.network.weights import find_weights, load_weights
from spfnet_ros.training.config import TrainingConfig, read_config

pytestmark = needs_muon


def parameters(run):
    checkpoint = torch.load(run / "checkpoint.pt", weights_only=True)
    return torch.cat([tensor.flatten() for tensor in checkpoint["objective"].values()])


def test_the_shipped_recipes_are_those_that_the_shipped_weights_record():
    default, bicubic = (
        load_weights(find_weights(name))[1].model_dump() for name in ("", "bicubic")
    )
    assert TrainingConfig(**default["config"]) == read_config(ROOT / "config" / "train.yaml")
    recorded = TrainingConfig(**bicubic["config"], rough_share=0)
    assert recorded == read_config(ROOT / "config" / "train_bicubic.yaml")


def test_train_writes_weights_that_learned_and_pictures_of_it(folder, tmp_path):
    fields = {"steps": 300, "validate_every": 150, "learning_rate": 0.005, "validation_samples": 48}
    run = tmp_path / "run"
    done = spfnet(
        "train", folder, "--out", run, "--config", write_recipe(tmp_path, **TINY | fields)
    )
    assert done.returncode == 0, done.stderr
    assert "300/300" in done.stdout
    history = json.loads((run / "history.json").read_text())
    assert [record["step"] for record in history] == [0, 150, 300]
    assert history[-1]["validation"]["sensor_mae"] < 0.85
    for name in ("curves.png", "samples.png"):
        assert cv2.imread(str(run / name)).std() > 10
    pipeline = Pipeline(Settings(weights=run / "weights.safetensors"))
    assert load_weights(pipeline.network.weights_path)[1].steps == 300
    assert np.isfinite(pipeline.process(*box_scene()).depth).mean() > 0.9


def test_a_killed_run_ends_as_an_unbroken_one(folder, tmp_path):
    fields = {"steps": 130, "validate_every": 65, "reuse": 3, "batch": 2, "crop": 32}
    arguments = ["train", folder, "--config", write_recipe(tmp_path, **TINY | fields), "--out"]
    assert spfnet(*arguments, tmp_path / "whole").returncode == 0

    command = [sys.executable, "-u", "-m", "spfnet_ros", *arguments, tmp_path / "cut"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("step 65"))
        run.kill()
    assert "from step 65 of 130" in spfnet(*arguments, tmp_path / "cut").stdout
    assert torch.equal(parameters(tmp_path / "cut"), parameters(tmp_path / "whole"))


@pytest.mark.usefixtures("first_pictures_only")
def test_the_seed_decides_the_run_and_the_workers_do_not(folder, tmp_path):
    for name, fields in {"plain": {}, "workers": {"workers": 2}, "seed": {"seed": 1}}.items():
        list(tiny_trainer(folder, tmp_path / name, steps=3, **fields).run())
    assert torch.equal(parameters(tmp_path / "plain"), parameters(tmp_path / "workers"))
    assert not torch.equal(parameters(tmp_path / "plain"), parameters(tmp_path / "seed"))


@pytest.mark.usefixtures("first_pictures_only")
def test_two_processes_train_what_one_does(folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    recipe = write_recipe(tmp_path, **TINY | {"steps": 8})
    arguments = ["train", folder, "--device", "cpu", "--config", recipe, "--out"]
    command = [sys.executable, *torchrun, "--master-addr=127.0.0.1", "-m", "spfnet_ros"]
    done = subprocess.run([*command, *arguments, tmp_path / "two"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Best weights") == 1
    assert load_weights(tmp_path / "two" / "weights.safetensors")[1].processes == 2

    next(tiny_trainer(folder, tmp_path / "start", steps=8).run())
    list(tiny_trainer(folder, tmp_path / "one", steps=8).run())
    start, one, two = (parameters(tmp_path / name) for name in ("start", "one", "two"))
    assert (two - one).norm() < 0.1 * (one - start).norm()


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        ("cpu", "bfloat16"),
        ("cpu", "float16"),
        pytest.param(
            "cuda",
            "auto",
            marks=[
                pytest.mark.gpu,
                pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"),
            ],
        ),
    ],
)
@pytest.mark.usefixtures("first_pictures_only")
def test_mixed_precision_learns(folder, tmp_path, device, precision):
    fields = {"steps": 30, "crop": 32, "learning_rate": 0.01, "precision": precision}
    trainer = tiny_trainer(folder, tmp_path, device, **fields)
    first, last = (record.validation.loss for record in trainer.run() if record)
    assert trainer.dtype != torch.float32
    assert last < 0.97 * first


@pytest.mark.usefixtures("muon_in_float32", "first_pictures_only")
def test_fine_tuning_learns_a_sensors_own_fault(run, tmp_path):
    folder = write_folder(tmp_path / "data", 4, lambda depth: np.roll(coarse(depth), 1, axis=1))
    recipe = write_recipe(tmp_path, batch=4, crop=64, validation_samples=8, generated_share=0)
    out = tmp_path / "run"
    run("train", folder, "--out", out, "--finetune", "--config", recipe, "--steps", 60)
    provenance = load_weights(out / "weights.safetensors")[1]
    assert provenance.started_from == load_weights()[1].model_dump()
    before, after = (
        json.loads(run("eval", folder, "--degrade=real", "--dense", "--json", *more).out)
        for more in ([], ["--weights", out / "weights.safetensors"])
    )
    assert after["mae"] < 0.8 * before["mae"]
    assert "other starting weights" in run("train", folder, "--out", out, status=1).err


def test_another_runs_folder_is_left_alone(tmp_path):
    folder, run = write_folder(tmp_path / "data", sensor=coarse), tmp_path / "run"
    list(tiny_trainer(folder, run, steps=2).run())
    saved = {path: path.read_bytes() for path in run.iterdir()}
    with pytest.raises(InputError, match="another seed"):
        tiny_trainer(folder, run, steps=2, seed=1)
    for role in ("rgb", "depth", "sensor"):
        changed = shutil.copytree(folder, tmp_path / role)
        first, second, _ = sorted((changed / role).iterdir())
        shutil.copy(first, second)
        with pytest.raises(InputError, match="other data"):
            tiny_trainer(changed, run, steps=2)
    assert {path: path.read_bytes() for path in run.iterdir()} == saved

    for contents in (b"", b"steps: 3", saved[run / "checkpoint.pt"][:5000]):
        (run / "checkpoint.pt").write_bytes(contents)
        with pytest.raises(InputError, match="damaged"):
            tiny_trainer(folder, run, steps=2)
    (run / "checkpoint.pt").unlink()
    with pytest.raises(InputError, match="has no checkpoint"):
        tiny_trainer(folder, run, steps=2)


def test_a_run_that_diverges_stops_and_saves_no_weights(folder, tmp_path):
    with pytest.raises(NetworkError, match="lower learning_rate"):
        list(tiny_trainer(folder, tmp_path, steps=5, learning_rate=1e9).run())
    assert not (tmp_path / "weights.safetensors").exists()
    assert tiny_trainer(folder, tmp_path, steps=5).step == 0  # the advice works in the same folder


def test_sparse_truth_is_refused_without_a_sensors_own_readings(folder, tmp_path):
    sparse = box_scene()[1] * (np.random.default_rng(0).random((96, 128)) < 0.3)
    for path in (folder / "depth").iterdir():
        write_depth(path, sparse)
    with pytest.raises(InputError, match="too sparse"):
        tiny_trainer(folder, tmp_path)
    for index in range(3):
        write_depth(folder / "sensor" / f"{index}.png", coarse(box_scene()[1]))
    assert next(tiny_trainer(folder, tmp_path).run()).validation.sensor_mae > 0.5


def test_8_bit_depth_is_refused_for_training(folder, tmp_path):
    cv2.imwrite(str(folder / "depth" / "2.png"), np.ones((96, 128), np.uint8))
    with pytest.raises(InputError, match=r"2\.jpg: its depth has 8 bits"):
        tiny_trainer(folder, tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stpes: 5", "stpes"),
        ("steps:5", "must hold lines such as"),
        ("", "must hold lines such as"),
        ("crop: 100", "multiple of 16"),
        ("architecture: {fine: 8}", "another architecture"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_config(tmp_path / "recipe.yaml", Architecture())


def test_a_fine_tuning_resumes_after_an_upgrade_has_replaced_the_shipped_weights(
    run, folder, tmp_path
):
    shutil.copy(ROOT / "test/stored/format_2/weights.safetensors", tmp_path / "earlier.safetensors")
    fields = {name: TINY[name] for name in TINY if name != "architecture"}
    command = "train", folder, "--out", "run", "--config", write_recipe(tmp_path, **fields, steps=1)
    run(*command, "--weights", "earlier.safetensors")
    assert "from step 1 of 1" in run(*command, "--finetune").out


def test_fine_tuning_takes_large_crops_but_a_run_that_began_on_small_ones_keeps_them(tmp_path):
    recipe, earlier = read_config(None, Architecture()), TrainingConfig(crop=128, batch=16)
    assert (recipe.crop, recipe.batch) == (256, 8)
    resumed = recipe.continuing(earlier)
    assert (resumed.crop, resumed.batch) == (128, 16)
    (tmp_path / "recipe.yaml").write_text("crop: 256")
    assert read_config(tmp_path / "recipe.yaml", Architecture()).continuing(earlier).crop == 256
