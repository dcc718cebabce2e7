"""Training on rendered rooms, with no data."""

import cv2
import numpy as np
import pytest
import torch
import yaml
from support import ROOT
from support.training import TINY, needs_muon, write_recipe

from spfnet_ros import Pipeline, Settings
from spfnet_ros.network.weights import build_network
from spfnet_ros.training import data
from spfnet_ros.training.config import TrainingConfig, read_config
from spfnet_ros.training.processes import Process
from spfnet_ros.training.samples import Samples


@pytest.fixture(autouse=True)
def _few_pictures(monkeypatch):
    monkeypatch.setattr(data, "_PAINTED", 6)


@needs_muon
@pytest.mark.parametrize(("name", "size"), [("train_large", 3.9e6), ("train_bicubic_large", 4.6e6)])
def test_a_recipe_for_a_gpu_needs_no_data_and_resumes(run, tmp_path, monkeypatch, name, size):
    monkeypatch.setattr("spfnet_ros.training.loop.draw_curves", lambda *_: None)
    monkeypatch.setattr("spfnet_ros.training.loop.draw_samples", lambda *_: None)
    file = ROOT / "config" / f"{name}.yaml"
    parameters = build_network(read_config(file).architecture).parameters()
    assert sum(each.numel() for each in parameters) == pytest.approx(size, rel=0.05)

    recipe = yaml.safe_load(file.read_text())
    narrow = {name: TINY["architecture"][name] for name in ("fine", "middle", "coarse", "prior")}
    small = TINY | {"architecture": recipe["architecture"] | narrow}
    recipe = write_recipe(tmp_path, **recipe | small | {"steps": 2, "compile": False})
    assert "from step 0 of 2" in run("train", "--config", recipe, "--out", "run").out
    assert "from step 2 of 2" in run("train", "--config", recipe, "--out", "run").out
    pipeline = Pipeline(Settings(weights=tmp_path / "run" / "weights.safetensors", engine="torch"))
    assert np.nanmedian(pipeline.process(None, np.full((24, 32), 2.0)).depth) == pytest.approx(
        2, abs=0.02
    )


def test_a_recipe_that_needs_data_says_so(run):
    assert "name a folder of data" in run("train", "--out", "run", status=1).err


def test_photos_texture_the_generated_scenes(tmp_path):
    config = TrainingConfig(generated_share=1, room_share=0, crop=64)
    folders = data.Folders(None, tmp_path, tmp_path, photos=tmp_path)
    means, digests = [], set()
    for level in (0, 255):
        cv2.imwrite(str(tmp_path / "photo.png"), np.full((40, 50, 3), level, np.uint8))
        loaded = data.load_data(folders, config, Process(torch.device("cpu")), torch.float32, None)
        means.append(np.mean([loaded.training[n].color.numpy() for n in range(12)]))
        digests.add(loaded.digest)
    assert means[1] > means[0] + 50
    assert len(digests) == 2  # so a run does not resume with other photos


@needs_muon
def test_a_folder_without_photos_is_named(run, tmp_path):
    recipe = write_recipe(tmp_path, **TINY, generated_share=1)
    result = run("train", "--config", recipe, "--photos", "holiday", "--out", "run", status=1)
    assert "holiday is not a folder with images" in result.err


def test_a_room_sample_depends_on_its_number_alone_and_teaches_where_things_end():
    config = TrainingConfig(generated_share=1, room_share=1, teachers="rooms", rough_share=0)
    first, second = (Samples(data._painted_frames(), config, stream=0) for _ in range(2))
    samples = [first[number] for number in (2000, *range(8))]
    torch.testing.assert_close(second[2000].truth, samples[0].truth, equal_nan=True)
    for sample in samples:
        steps = torch.diff(sample.truth.nan_to_num(torch.nan)).abs() > 0.2
        rows, columns = (steps[0].nonzero() // 8).T
        assert not sample.teacher.any() or (sample.teacher[-1, rows, columns] > 0).all()
    assert sum(bool(sample.teacher[-1].any()) for sample in samples) > 4
