"""Each fault of the ToF simulator, alone, and the generated scenes."""

from dataclasses import replace

import numpy as np
import pytest
from support.scenes import blotchy_color, flat_color

from spfnet_ros.datasets.examples import Scene
from spfnet_ros.simulation.parallax import measure_from_aside
from spfnet_ros.simulation.scenes import generate_scene
from spfnet_ros.simulation.tof import TofSensor

PERFECT = TofSensor(noise=0, dropouts=0)


def halves(depths=(2, 2), levels=(128, 128), at=160):
    color, depth = flat_color(320, 240, levels[0]), np.full((240, 320), depths[0], np.float32)
    color[:, at:], depth[:, at:] = levels[1], depths[1]
    return Scene(color, depth)


def measure(scene, **faults):
    return replace(PERFECT, **faults).measure(scene, (80, 60), np.random.default_rng(0))


def test_a_mixed_pixel_leans_toward_the_stronger_return():
    near_weight, far_weight = 1 / 1**2, 1 / 3**2
    expected = (1 * near_weight + 3 * far_weight) / (near_weight + far_weight)
    assert measure(halves((1, 3), at=162))[:, 40] == pytest.approx(expected, rel=1e-4)
    assert (measure(halves((1, 3), (0, 255), at=162))[:, 40] > expected + 0.3).all()


@pytest.mark.parametrize("scene", [halves(depths=(2, 4)), halves(levels=(255, 20))])
def test_noise_and_dropouts_grow_with_range_and_darkness(scene):
    error = measure(scene, noise=0.006, dropouts=0.05) / measure(scene)
    strong, weak = error[:, :40], error[:, 40:]
    assert np.nanstd(weak) > 1.6 * np.nanstd(strong)
    assert np.isnan(weak).mean() > 2 * np.isnan(strong).mean()


def test_unknown_truth_takes_no_share_of_the_faults():
    reading = measure(halves((2, np.nan), at=120), noise=0.006, dropouts=0.1)
    assert np.isnan(reading[:, :30]).mean() == pytest.approx(0.1, rel=0.2)
    assert np.nanstd(reading / 2) == pytest.approx(0.006, rel=0.1)


def test_dropouts_favour_edges():
    holes = np.isnan(measure(halves((2, 2.5), at=162), dropouts=0.05, edge_dropouts=10))
    assert holes[:, 40].mean() > 4 * holes.mean()


def test_saturation_takes_the_near_and_bright():
    holes = np.isnan(measure(halves((0.5, 3)), saturation=0.1))
    assert holes[:, :40].mean() == pytest.approx(0.2, abs=0.01)
    assert not holes[:, 40:].any()


def test_blur_widens_an_edge():
    def ramp_width(blur):
        return (np.abs(measure(halves((2, 3)), blur=blur)[30] - 2.5) < 0.48).sum()

    assert ramp_width(0) == 0
    assert ramp_width(0.7) >= 2


def test_multipath_is_a_smooth_bias():
    bias = measure(halves(), multipath=0.01) / 2 - 1
    assert 0.002 < bias.std() < 0.02
    assert np.abs(np.diff(bias)).max() < 0.2 * bias.std()


@pytest.mark.parametrize("error", [0, 2])
def test_parallax_shadows_one_side_and_calibration_error_shifts_the_edges(error):
    scene = halves((4, 4))
    scene.depth[:, 120:200] = 1
    row = measure_from_aside(
        scene,
        PERFECT,
        (320, 240),
        np.random.default_rng(0),
        parallax=(16, 0),
        calibration_error=(error, 0),
    )[120]
    assert np.flatnonzero(row < 1.01).tolist() == list(range(120 - error, 200 - error))
    shadow = 20 + np.flatnonzero(np.isnan(row[20:-20]))  # 16 pixels at 1 m, less 4 at 4 m
    assert shadow.tolist() == list(range(108 - error, 120 - error))


def test_generated_scenes_have_sharp_edges_thin_things_and_paint_on_flat_ground():
    def scenes(soft):
        return [
            generate_scene(96, lambda: flat_color(96, 96), np.random.default_rng(seed), soft=soft)[
                0
            ]
            for seed in range(60)
        ]

    def steps(scenes):
        return np.diff(np.log([scene.depth for scene in scenes]))

    def ramps(rise):
        return ((rise[..., 1:] > 0.1) & (rise[..., :-1] > 0.1)).sum()

    hard = scenes(soft=False)
    rise = steps(hard)
    assert ramps(rise) < 0.05 * (rise > 0.1).sum()
    assert ramps(steps(scenes(soft=True))) > 3 * ramps(rise)
    assert ((rise[..., :-2] < -0.1) & (rise[..., 2:] > 0.1)).sum() > 100  # two pixels wide
    color_edges = np.abs(np.diff([scene.color[..., 1].astype(int) for scene in hard])) > 25
    flat_rows = np.abs(rise).max(axis=2, keepdims=True) < 0.01
    assert (color_edges & flat_rows).sum() > 100


def test_a_generated_scene_depends_on_its_seed_alone():
    first, again, other = (
        generate_scene(64, lambda: blotchy_color(64, 64), np.random.default_rng(seed))[0].depth
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
