"""The Python interface."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.scenes import Panel, blotchy_color, capture, flat_color, pinhole, render, transform

from spfnet_ros import Calibration, Pipeline, Settings
from spfnet_ros.errors import InputError


@pytest.mark.parametrize(
    ("color_size", "depth_size"),
    [
        ((320, 240), (320, 240)),
        ((321, 243), (97, 73)),
        ((320, 240), (20, 15)),
        ((333, 111), (56, 43)),
        ((100, 75), (640, 480)),
        ((17, 5), (3, 2)),
    ],
)
def test_any_two_sizes_work(color_size, depth_size):
    pipeline = Pipeline(Settings(registered=True))  # some of these differ in shape
    result = pipeline.process(flat_color(*color_size), np.full(depth_size[::-1], 1500, np.uint16))
    assert result.depth.shape == result.confidence.shape == color_size[::-1]
    assert result.depth.dtype == result.confidence.dtype == np.float32
    assert np.abs(result.depth - 1.5).max() < 0.005
    assert result.camera is None


def test_the_output_is_at_most_1280_wide_by_default(pipeline):
    result = pipeline.process(flat_color(1920, 300), np.ones((30, 192), np.float32))
    assert result.color.shape == (200, 1280, 3)


@pytest.mark.parametrize("scale", [1.5, 3, 4, 7.3, 16])
def test_the_edge_follows_the_colour_image(dense_pipeline, scale):
    camera = pinhole(320, 256)
    scene = [Panel(3), Panel(2, x=(-0.53, 0.41), y=(-0.47, 0.36), paint=(230, 200, 40))]
    color, truth = render(scene, camera)
    size = round(320 / scale), round(256 / scale)
    sensor = cv2.resize(truth, size, interpolation=cv2.INTER_AREA)
    error = np.abs(dense_pipeline.process(color, sensor).depth - truth).mean()
    assert error < 0.5 * np.abs(cv2.resize(sensor, (320, 256)) - truth).mean()


def test_millimetres_and_metres_agree_and_inputs_are_left_alone(pipeline):
    color = blotchy_color(160, 120)[:, ::-1]
    millimetres = np.random.default_rng(0).integers(1990, 2010, (30, 40)).astype(">u2")
    millimetres[5, 5] = 0
    metres = millimetres.astype(np.float32) / 1000
    for image in (color, millimetres, metres):
        image.flags.writeable = False
    result = pipeline.process(color, millimetres)
    np.testing.assert_array_equal(result.depth, pipeline.process(color, metres).depth)
    np.testing.assert_array_equal(result.color, color)
    assert not np.shares_memory(result.color, color)


def test_without_the_filter_every_pixel_has_depth(dense_pipeline):
    sensor = np.full((30, 40), 2, np.float32)
    sensor[5:25, 5:30] = np.nan
    assert np.isfinite(dense_pipeline.process(flat_color(160, 120), sensor).depth).all()


@pytest.mark.parametrize(
    ("color", "depth", "cause"),
    [
        (np.zeros((8, 8), np.uint8), np.ones((4, 4), np.float32), "HxWx3"),
        (np.zeros((8, 8, 3), np.float32), np.ones((4, 4), np.float32), "uint8"),
        (flat_color(8, 8), np.ones((4, 4), np.uint8), "not uint8"),
        (flat_color(8, 8), np.ones((4, 4, 3), np.uint16), "HxW"),
        (flat_color(8, 8), np.ones((0, 4), np.uint16), "non-empty"),
    ],
)
def test_unusable_images_are_refused(pipeline, color, depth, cause):
    with pytest.raises(InputError, match=cause):
        pipeline.process(color, depth)


def test_importing_the_package_does_not_import_ros():
    pytest.importorskip("typer")
    code = "import sys, spfnet_ros, spfnet_ros.cli.evaluate; sys.exit('rclpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("shift", [0.001, 0.08, -0.03])
@pytest.mark.parametrize("degrees", [0, 0.01, 5])
def test_a_result_does_not_depend_on_the_transform_before_it(pipeline, shift, degrees):
    before = Calibration(pinhole(96, 72), pinhole(48, 36), transform((0.03, 0, 0)))
    rig = replace(before, depth_to_color=transform((0.03 + shift, 0, 0), (degrees, 0, 0)))
    images = capture([Panel(3, slope=(0.2, 0.1)), Panel(0.5, x=(-0.1, 0.1))], rig)
    pipeline.process(*images)  # other cameras, so that the next frame starts afresh
    expected = pipeline.process(*images, rig).depth
    pipeline.process(*images, before)
    np.testing.assert_array_equal(pipeline.process(*images, rig).depth, expected)
