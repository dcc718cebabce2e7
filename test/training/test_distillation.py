"""Equation 2, the teachers' cache, and the features' way into a sample."""

import cv2
import numpy as np
import pytest
import torch
from support.datasets import box_scene
from support.scenes import blotchy_color
from support.training import TINY, needs_muon, tiny_trainer
from torch.nn import functional
from torch.utils.data import default_collate

from spfnet_ros.datasets.examples import Example, Scene
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.training import data, faults
from spfnet_ros.training.config import TrainingConfig
from spfnet_ros.training.feature_cache import COMPONENTS, FeatureCache
from spfnet_ros.training.loss import Objective, channel_divergence
from spfnet_ros.training.samples import Samples
from spfnet_ros.training.teachers import Teachers


def patch_teachers(color):
    """Stands in for both teachers: a feature is the pixels of its 8x8 patch."""
    patches = functional.pixel_unshuffle(torch.tensor(color).permute(2, 0, 1) / 255, 8)
    return [patches[:40], patches[100:]]


def test_the_divergence_is_equation_2():
    student, teacher = torch.randn(2, 3, 5, 6, 7, generator=torch.Generator().manual_seed(0))
    student_maps, teacher_maps = (
        functional.instance_norm(x).flatten(2) for x in (student, teacher)
    )
    terms = functional.kl_div(
        student_maps.log_softmax(2), teacher_maps.softmax(2), reduction="none"
    )
    torch.testing.assert_close(channel_divergence(student, teacher), terms.sum(2).mean(1))
    assert channel_divergence(3 * teacher + 1, teacher).abs().max() < 1e-5


def test_features_are_computed_once_and_kept_as_their_main_components(tmp_path):
    colors = [blotchy_color(128, 96, seed) for seed in range(4)]
    cache = FeatureCache(tmp_path, lambda: patch_teachers, colors)
    features = np.array([cache.features(color) for color in colors])
    assert (features.shape, features.dtype) == ((4, 12, 16, 2 * COMPONENTS), np.float16)
    for teacher in np.split(features.reshape(-1, 2 * COMPONENTS).astype(float), 2, axis=1):
        np.testing.assert_allclose(np.cov(teacher.T), np.eye(COMPONENTS), atol=0.01)

    warm = FeatureCache(tmp_path, lambda: pytest.fail("the teachers were loaded"), colors)
    np.testing.assert_array_equal(warm.features(colors[2]), features[2])
    others = [blotchy_color(128, 96, 9)]
    shared = FeatureCache(tmp_path, lambda: patch_teachers, others).features(others[0])
    np.testing.assert_array_equal(shared, cache.features(others[0]))


@pytest.mark.parametrize("has_sensor", [False, True])
def test_features_are_cropped_turned_and_mirrored_in_step_with_the_colour(monkeypatch, has_sensor):
    monkeypatch.setattr(faults, "spoil_color", lambda color, _: color)
    monkeypatch.setattr(faults, "_shifted", lambda color, *_: color)
    rows, columns = np.mgrid[:200, :256]
    color = np.dstack([columns, rows, 0 * rows]).astype(np.uint8)  # each pixel names its place
    places = cv2.resize(color[..., :2].astype(np.float32), (32, 25), interpolation=cv2.INTER_AREA)
    depth = box_scene(size=(256, 200))[1]
    frame = Example(Scene(color, depth), depth[::4, ::4] if has_sensor else None)
    config = TrainingConfig(crop=64, generated_share=0)
    samples = Samples([frame], config, 0, [np.tile(places, COMPONENTS)])
    batch = default_collate([samples[index] for index in range(40)])
    is_taught = batch.teacher.flatten(1).any(1)  # blank and unrelated colour go without
    assert 20 < is_taught.sum() < 40
    seen = functional.avg_pool2d(batch.color[:, :2].float(), 8)
    assert (seen - batch.teacher[:, :2])[is_taught, :, 1:-1, 1:-1].abs().max() < 1  # pixels


@pytest.mark.parametrize("generated_share", [0, 1])
def test_distillation_teaches_the_two_prior_encoders_from_captured_samples(generated_share):
    config = TrainingConfig(**TINY, generated_share=generated_share)
    features = np.random.default_rng(0).normal(size=(12, 16, 2 * COMPONENTS))
    samples = Samples([Example(Scene(*box_scene()))], config, 0, [features])
    network = SpfnetD(config.architecture)  # its head is zero, so depth's loss reaches no encoder
    batch = default_collate([samples[n] for n in range(8)])  # about half have a teacher
    Objective(network, distillation=1)(batch).backward()
    of_each_prior = network.layers.priors.encode[-1].weight.grad.chunk(3)
    taught = [bool(gradient.any()) for gradient in of_each_prior]
    assert taught == [generated_share == 0, generated_share == 0, False]


@needs_muon
@pytest.mark.usefixtures("muon_in_float32", "first_pictures_only")
def test_a_run_with_teachers_learns_their_features(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "Teachers", lambda *_: patch_teachers)
    fields = {"steps": 120, "validate_every": 30, "generated_share": 0, "learning_rate": 0.01}
    trainer = tiny_trainer(folder, tmp_path, distillation=100, **fields)
    losses = [record.training_loss for record in trainer.run() if record]
    assert losses[-1] < 0.75 * losses[1]
    assert len(list((tmp_path / "teachers").iterdir())) == 3  # the basis and two training frames


def test_the_real_teachers_tell_a_thing_from_its_background():
    pytest.importorskip("timm", reason="needs the train extra, and downloads 460 MB")
    color, depth = box_scene(size=(640, 480))
    inside = torch.tensor(cv2.resize(depth, (28, 21), interpolation=cv2.INTER_AREA) < 2).flatten()
    maps = Teachers(torch.device("cpu"), torch.float32)(color)
    assert [features.shape for features in maps] == [(384, 21, 28), (256, 21, 28)]
    for vectors in (features.flatten(1).T for features in maps):
        centres = torch.stack([vectors[~inside].mean(0), vectors[inside].mean(0)])
        assert (torch.cdist(vectors, centres).argmin(1) == inside).float().mean() > 0.9
