"""The shipped weights on simulated ToF, with scenes that need no download."""

import numpy as np
import pytest
from support.misses import expect_miss
from support.scenes import enlarged

from spfnet_ros.datasets.examples import Example, Scene
from spfnet_ros.evaluation.color_blind import color_blind
from spfnet_ros.evaluation.demo.scene import load_demo_scene
from spfnet_ros.evaluation.metrics import score
from spfnet_ros.evaluation.protocols import Degradation, crop_to_scale
from spfnet_ros.simulation.tof import TofSensor


@pytest.fixture(scope="module")
def motorcycle():
    demo = load_demo_scene(4)
    return Scene(demo.color, demo.truth)


@pytest.mark.parametrize(("scale", "most"), [(1, 0.6), (2, 0.6), (4, 0.45), (8, 0.45)])
def test_the_error_is_a_fraction_of_the_sensors(pipeline, motorcycle, scale, most):
    scene, sensor = Degradation.TOF.apply(Example(motorcycle), scale)
    output = score(pipeline.process(scene.color, sensor).depth, scene.depth)
    nearest = score(enlarged(sensor, *scene.depth.shape[::-1]), scene.depth)
    assert output.mae < most * nearest.mae
    assert output.coverage > (0.93 if scale <= 4 else 0.82)
    assert output.flying < max(0.2 * nearest.flying, 0.001)
    expect_miss(output.coverage > 0.85, "too much is left out at x8")


def test_a_still_scene_flickers_less_than_the_sensor(pipeline, motorcycle):
    scene, size = crop_to_scale(Scene(*(image[100:340, 200:520] for image in motorcycle)), 4)
    random = np.random.default_rng(0)
    inputs, outputs = [], []
    for _ in range(30):
        sensor = TofSensor().measure(scene, size, random)
        color = np.clip(random.normal(scene.color, 2), 0, 255).astype(np.uint8)
        inputs.append(enlarged(sensor, 320, 240))
        outputs.append(pipeline.process(color, sensor).depth)

    def flicker(frames):
        """Mean change between frames in cm, and the share of pixels that appear or vanish."""
        change = np.abs(np.diff(frames, axis=0))
        return 100 * np.nanmean(change), np.diff(np.isnan(frames), axis=0).mean()

    (change_in, blinks_in), (change_out, blinks_out) = flicker(inputs), flicker(outputs)
    print(f"change {change_out:.2f} cm, from {change_in:.2f}")
    print(f"blinks {blinks_out:.1%}, from {blinks_in:.1%}")
    assert change_out < 0.7 * change_in
    assert blinks_out < blinks_in


def test_a_ringing_sensor_gains_more_than_from_a_plain_filter(pipeline, motorcycle):
    scene, size = crop_to_scale(motorcycle, 8)
    raw = TofSensor(noise=0.01, dropouts=0, blur=0.5, ringing=0.6)
    sensor = raw.measure(scene, size, np.random.default_rng(0))
    ours = score(pipeline.process(scene.color, sensor).depth, scene.depth)
    plain = score(color_blind(sensor, scene.depth.shape[::-1]), scene.depth)
    print(ours, plain, sep="\n")
    assert ours.coverage > 0.47
    assert ours.mae < 0.35 * plain.mae
    assert ours.flying < 0.2 * plain.flying
    expect_miss(ours.coverage > 0.55, "too much of a ringing sensor is left out")
