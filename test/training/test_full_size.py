"""SPFNet-D with the paper's depth branch, at its least width."""

import json

import numpy as np
import pytest
import torch
from support import ROOT
from support.datasets import box_scene, coarse
from support.networks import as_images
from support.training import needs_muon, write_recipe

from spfnet_ros import Pipeline, Settings
from spfnet_ros.errors import InputError
from spfnet_ros.network.papers.branch import BranchSize, DepthBranch
from spfnet_ros.network.weights import build_network, load_weights
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.training.config import read_config
from spfnet_ros.training.feature_cache import FeatureCache

RECIPE = {
    "steps": 30,
    "batch": 2,
    "crop": 32,
    "learning_rate": 0.001,
    "generated_share": 0,
    "bicubic_share": 1,
    "distillation": 0.02,
    "workers": 0,
    "validation_samples": 8,
    "architecture": {"model": "spfnet_d_full", "width": 4, "scale": 4},
}


def test_the_shipped_recipe_has_spfnets_depth_branch():
    with torch.device("meta"):
        network = build_network(read_config(ROOT / "config" / "train_full.yaml").architecture)
        branch = DepthBranch(BranchSize(width=42, scale=8))
    assert str(network.branch) == str(branch)


@needs_muon
@pytest.mark.slow
def test_it_learns_and_the_pipeline_runs_it_as_it_was_trained(run, folder, tmp_path, monkeypatch):
    def features(_, color):
        return np.tile(color[::8, ::8, :1] / 255, 16).astype(np.float16)

    monkeypatch.setattr(FeatureCache, "features", features)
    run("train", folder, "--out", "run", "--config", write_recipe(tmp_path, **RECIPE))
    first, last = json.loads((tmp_path / "run" / "history.json").read_text())
    assert last["validation"]["bicubic_rmse"] < first["validation"]["bicubic_rmse"]
    weights = tmp_path / "run" / "weights.safetensors"
    trained = load_weights(weights)[0]
    torch.manual_seed(0)
    before = build_network(trained.architecture).state_dict()
    for encoder in ("normal_encoder", "semantic_encoder"):
        name = f"{encoder}.encode.0.weight"
        assert not torch.equal(trained.state_dict()[name], before[name])

    color, truth = box_scene()
    sensor = coarse(truth).astype(np.float32)
    enlarged = torch.from_numpy(resize_nearest(sensor, (128, 96)))
    as_trained = trained.encode(as_images(color, enlarged)).head[:, :1].exp()
    found = Pipeline(Settings(weights=weights, filter=False)).process(color, sensor).depth
    np.testing.assert_allclose(found, as_trained[0, 0].detach(), rtol=1e-4)


def test_the_recipe_defaults_to_the_papers_rate_and_needs_whole_sensor_pixels(tmp_path):
    full = {"model": "spfnet_d_full"}
    assert read_config(write_recipe(tmp_path, architecture=full)).learning_rate == 1e-4
    with pytest.raises(InputError, match=r"spfnet_d\.width: Extra"):
        read_config(write_recipe(tmp_path, architecture={"width": 48}))
    with pytest.raises(InputError, match="crop must be a multiple of the scale, 32"):
        read_config(write_recipe(tmp_path, crop=48, architecture=full | {"scale": 32}))
    with pytest.raises(InputError, match="scale: Input should be 2, 4, 8, 16 or 32"):
        read_config(write_recipe(tmp_path, architecture=full | {"scale": 3}))
