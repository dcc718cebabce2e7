"""The compiled twin of the network's input and decoding gives what torch gives."""

import numpy as np
import pytest
import torch
from support.networks import lying_pipeline
from support.scenes import FEMTO, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings
from spfnet_ros.network.inputs import prepare
from spfnet_ros.network.model import Question
from spfnet_ros.network.spfnet_d.compiled.inputs import CellInput
from spfnet_ros.runtime import bands
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.simulation.scenes import generate_scene
from spfnet_ros.simulation.tof import TofSensor

ASIDE = transform((0.04, -0.01, 0.005), (1, -2, 0.5))
RIGS = {
    "x4": Calibration(pinhole(256, 192), pinhole(64, 48), np.eye(4)),
    "odd sizes": Calibration(pinhole(203, 149), pinhole(71, 90), np.eye(4)),
    "raw": Calibration(
        FEMTO.color.resized((240, 180)), FEMTO.depth.resized((200, 180)), FEMTO.depth_to_color
    ),
    "x7, aside": Calibration(pinhole(280, 210), pinhole(40, 30), ASIDE),
    "finer than the output": Calibration(pinhole(70, 52), pinhole(160, 120), ASIDE),
    "zones": Calibration(pinhole(96, 96), pinhole(8, 8), np.eye(4)),
    "one row": Calibration(pinhole(17, 1), pinhole(5, 1), np.eye(4)),
}


@pytest.fixture(autouse=True)
def _three_bands(monkeypatch):
    """Frames are cut into bands however small they are, so that the seams are tested."""
    monkeypatch.setattr(bands, "_LEAST_PIXELS", 1)
    monkeypatch.setattr(bands, "_thread_count", lambda: 3)


def spoilt_frame(rig, seed=0):
    """Colour and readings with thin things, slopes, holes, zigzags, speckles and infinities."""
    random = np.random.default_rng(seed)

    def photo():
        return resize_nearest(random.integers(0, 256, (9, 9, 3), np.uint8), (256, 256))

    scene = generate_scene(256, photo, random)
    ringing = 0.5 * (rig.depth.width < 100)  # it takes several of the scene's pixels in each
    sensor = TofSensor(dropouts=0.06, saturation=0.05, glints=0.1, fraying=0.3, ringing=ringing)
    depth = sensor.measure(scene, rig.depth.size, random)
    height, width = depth.shape
    depth[height // 4 :, width // 3] = depth[height // 2, : width // 2] = 0.9
    depth[:, 2 * width // 3 : 2 * width // 3 + 3] = 1.1
    depth[3 * height // 4 :] *= 1 / (1 + 0.08 * np.arange(height - 3 * height // 4))[:, None]
    for wild in (-np.inf, np.inf, 0.2, 30):
        depth[random.random(depth.shape) < 0.002] = wild
    color = np.ascontiguousarray(resize_nearest(scene.color, rig.color.size))
    return color, depth


def assert_same(found, expected, tolerance=1e-5, share=1e-4):
    """Rounding may tip a decision at that share of the pixels."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    assert found.shape == expected.shape
    differs = ~np.isclose(found, expected, rtol=0, atol=tolerance, equal_nan=True)
    assert differs.sum() <= np.floor(share * differs.size)


@pytest.fixture(scope="module", params=["", "bicubic"], ids=["layer head", "step head"])
def dense(request):
    choice = {"device": "cpu", "engine": "torch", "precision": "full"}
    return Pipeline(Settings(weights=request.param, filter=False, **choice))


@torch.inference_mode()
@pytest.mark.parametrize("rig", RIGS)
def test_the_networks_input_and_decoding(dense, rig):
    color, depth = spoilt_frame(RIGS[rig], seed=1)
    question = Question(color, dense.register(depth, RIGS[rig]).depth, dense._view.scale)

    planes, cells = prepare(*map(torch.from_numpy, question[:2]), question.scale), CellInput()
    cells.fill(*question[:3])
    for found, expected in zip(cells.for_trunk(), planes.for_trunk(), strict=True):
        assert_same(found, expected[0], tolerance=0.02, share=0)  # covariances cancel to 3 digits

    found, expected = (dense.network.backend.started(question, twin) for twin in (True, False))
    assert found.depth.shape == question.sensor.shape
    assert_same(np.log(found.depth), np.log(expected.depth), tolerance=1e-3, share=2e-3)
    assert_same(found.confidence, expected.confidence, tolerance=5e-3, share=2e-3)
    if expected.presence is not None:
        chances = (torch.from_numpy(each.presence).sigmoid() for each in (found, expected))
        assert_same(*chances, tolerance=5e-3)


@pytest.mark.parametrize("rig", RIGS)
@pytest.mark.parametrize("max_hole", [3, 16])
def test_the_sensors_work_and_the_guard_do_not_depend_on_the_threads(monkeypatch, rig, max_hole):
    pipeline = lying_pipeline(lambda planes: planes.near, presence=1, max_hole=max_hole)
    frame = *spoilt_frame(RIGS[rig], seed=max_hole), RIGS[rig]
    in_bands = pipeline.process(*frame)
    monkeypatch.setattr(bands, "_thread_count", lambda: 1)
    assert_same(in_bands.depth, pipeline.process(*frame).depth)


@pytest.mark.parametrize("rig", ["x4", "raw", "x7, aside"])
def test_a_whole_frame(rig):
    images = spoilt_frame(RIGS[rig], seed=2)
    found, expected = (
        Pipeline(Settings(device="cpu", **choice)).process(*images, RIGS[rig])
        for choice in ({}, {"engine": "torch", "compiled_kernels": False})
    )
    assert np.isfinite(expected.depth).mean() > 0.3
    assert_same(np.log(found.depth), np.log(expected.depth), tolerance=1e-3, share=2e-3)
