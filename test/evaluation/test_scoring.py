"""Measures, protocols, baselines and `spfnet eval`."""

import json

import cv2
import numpy as np
import pytest
from support.commands import spfnet
from support.datasets import box_scene, coarse, write_depth, write_folder

from spfnet_ros.datasets.examples import Example, Scene
from spfnet_ros.datasets.layouts import find_entries
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.baselines import baselines
from spfnet_ros.evaluation.metrics import score
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.evaluation.scoring import evaluate


def test_scores_are_as_defined():
    truth = np.full((10, 10), 2, np.float32)
    truth[:, 5:], truth[0] = 3, np.nan
    depth = truth.copy()
    depth[1] = np.nan
    depth[5, 4] = 3  # the wrong side of the edge, but on a surface
    depth[8, 4] = 2.4  # between the two
    depth[8, 0] = 1.1  # near neither
    squares = 100**2 + 40**2 + 90**2
    assert score(depth, truth)._asdict() == pytest.approx(
        {
            "coverage": 80 / 90,
            "rmse": np.sqrt(squares / 80),
            "mae": 230 / 80,
            "mse": squares / 80,
            "rel": (0.5 + 0.2 + 0.45) / 80,
            "delta1": 78 / 80,
            "delta2": 79 / 80,
            "delta3": 1,
            "flying": 2 / 80,
        }
    )


def test_joint_bilateral_follows_colour_and_neither_fills_nor_spreads_a_hole():
    color, truth = box_scene()
    sensor = coarse(truth)
    sensor[2:4, 2:5] = np.nan
    results = baselines(color, sensor)
    for depth in results.values():
        np.testing.assert_array_equal(np.isnan(depth), np.isnan(results["nearest"]))
    unguided = baselines(0 * color, sensor)["joint bilateral"]
    errors = [score(depth, truth).mae for depth in (results["joint bilateral"], unguided)]
    assert errors[0] < 0.5 * errors[1]


def test_the_tof_protocol_is_fixed_and_has_the_stated_faults():
    frame = Example(Scene(*box_scene(size=(640, 480))))
    _, sensor = Degradation.TOF.apply(frame, 4)
    np.testing.assert_array_equal(sensor, Degradation.TOF.apply(frame, 4)[1])
    assert 0.02 < np.isnan(sensor).mean() < 0.04
    wall = np.s_[:20]
    error = (sensor / cv2.resize(frame.scene.depth, (160, 120), interpolation=cv2.INTER_AREA))[wall]
    assert np.nanstd(error) == pytest.approx(0.006, rel=0.15)


def wall_between_extremes():
    """Noise is clipped to the image's range, which the first and last rows widen."""
    color, depth = box_scene(size=(640, 480))
    depth[:], depth[:20], depth[-20:] = 5, 1, 9
    return Scene(color, depth)


@pytest.mark.parametrize("noise", [0.04, 0.16])
def test_dornets_noise_test_blurs_a_real_sensor_and_adds_a_share_of_five_metres(noise):
    scene = wall_between_extremes()
    frame = Example(scene, scene.depth[::2, ::2].copy())
    frame.sensor[100, 100] = np.nan
    _, blurred = Degradation.BLUR_NOISE.apply(frame, 4, noise=0)
    assert blurred[10, 0] == pytest.approx(5 - 4 * 0.0203, abs=1e-3)  # a Gaussian of 0.36
    assert np.isnan(blurred).sum() == 1
    _, noisy = Degradation.BLUR_NOISE.apply(frame, 4, noise=noise)
    assert np.nanstd((noisy - blurred)[20:-20]) == pytest.approx(5 * noise, rel=0.03)


@pytest.mark.parametrize("in_levels", [False, True])
def test_the_noise_test_adds_7_percent_of_the_range(in_levels):
    frame = Example(wall_between_extremes(), in_levels=in_levels)
    _, clean = Degradation.BICUBIC.apply(frame, 4)
    scene, noisy = Degradation.NOISE.apply(frame, 4)
    span = 2.55 if in_levels else np.ptp(clean)
    assert np.std((noisy - clean)[10:-10]) == pytest.approx(0.07 * span, rel=0.03)
    assert (noisy.min(), noisy.max()) == (clean.min(), clean.max())
    np.testing.assert_array_equal(scene.color, frame.scene.color)
    color = Degradation.NOISE_BOTH.apply(frame, 4)[0].color
    assert np.std(color.astype(int) - scene.color) == pytest.approx(0.07 * 255, rel=0.03)


@pytest.mark.parametrize(
    ("degrade", "scale"), [("bicubic", 8), ("nearest", 8), ("noise-both", 4), ("tof", 8)]
)
def test_eval_prints_json_with_the_models_rmse_on_top(run, folder, degrade, scale):
    done = run("eval", folder, "--scale", scale, "--degrade", degrade, "--json")
    report = json.loads(done.out)
    assert (report["images"], report["filter"]) == (3, degrade == "tof")
    assert report["rmse"] == report["methods"]["model"]["rmse"]
    assert report["rmse"] < report["methods"]["bicubic"]["rmse"]
    without_color = ["blind filter", "blank colour"] if degrade == "tof" else []
    assert list(report["on_model_pixels"]) == [
        "nearest",
        "bicubic",
        "joint bilateral",
        *without_color,
    ]


def test_baselines_are_also_scored_on_the_models_pixels(pipeline, folder):
    report = evaluate(pipeline, find_entries(folder, "test"), 8, Degradation.TOF)
    for method in ("nearest", "bicubic", "joint bilateral"):
        shared = report.on_model_pixels[method]
        assert shared.coverage <= report.methods["model"].coverage < 1
        assert shared.mae < report.methods[method].mae  # the model leaves out the hardest pixels


def test_x32_runs(dense_pipeline, folder):
    report = evaluate(dense_pipeline, find_entries(folder, "test"), 32, Degradation.BICUBIC)
    assert report.methods["model"].coverage == 1
    assert report.methods["model"].rmse < report.methods["nearest"].rmse


def test_a_real_sensor_is_scored_as_it_is(run, tmp_path, folder):
    biased = write_folder(tmp_path / "biased", sensor=lambda depth: coarse(depth) * 1.1)
    report = json.loads(run("eval", biased, "--degrade", "real", "--json").out)
    assert report["rel"] == pytest.approx(0.1, abs=0.02)
    assert "needs the sensor's own depth" in run("eval", folder, "--degrade", "real", status=1).err


def test_the_table_shows_every_measure_whole_in_80_columns(folder, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    table = spfnet("eval", folder, "--degrade", "tof").stdout
    for heading in ("RMSE", "MAE", " MSE", "REL", "delta 3", "flying", "coverage"):
        assert table.count(heading) == 2
    assert {"bilateral", "blind", "blank"} <= set(table.split())
    assert "…" not in table


def test_an_image_that_the_model_leaves_empty_counts_against_its_coverage(pipeline, folder):
    out_of_range = np.full((96, 128), 50.0)
    write_depth(folder / "depth" / "0.png", out_of_range)
    report = evaluate(pipeline, find_entries(folder, "test"), 4, Degradation.TOF)
    assert 0.6 < report.methods["model"].coverage < 2 / 3
    with pytest.raises(InputError, match="no pixel to score"):
        evaluate(pipeline, find_entries(folder, "test")[:1], 4, Degradation.TOF)
