"""Each compiled stage gives what torch gives, from the same input."""

import numpy as np
import pytest
import torch
from support.scenes import FEMTO, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings
from spfnet_ros.arrays import size_of
from spfnet_ros.compiled import bands
from spfnet_ros.compiled import stages as compiled
from spfnet_ros.compiled.trunk.trunk import Trunk
from spfnet_ros.network.model import ModelInput
from spfnet_ros.network.spfnet_d.network import Architecture, SpfnetD
from spfnet_ros.simulation.resampling import resize_nearest
from spfnet_ros.simulation.scenes import generate_scene
from spfnet_ros.simulation.tof import TofSensor
from spfnet_ros.stage_choice import Stages
from spfnet_ros.stages.view import Guide, View

CPU = torch.device("cpu")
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
SETTINGS = {"min_range": 0.4, "max_range": 7}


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
    sensor = TofSensor(dropouts=0.06, saturation=0.05, glints=0.1, fraying=0.3, ringing=0.5)
    depth = sensor.measure(scene, rig.depth.size, random)
    height, width = depth.shape
    depth[height // 4 :, width // 3] = depth[height // 2, : width // 2] = 0.9
    depth[:, 2 * width // 3 : 2 * width // 3 + 3] = 1.1
    depth[3 * height // 4 :] *= 1 / (1 + 0.08 * np.arange(height - 3 * height // 4))[:, None]
    for wild in (-np.inf, np.inf, 0.2, 30):
        depth[random.random(depth.shape) < 0.002] = wild
    color = np.ascontiguousarray(resize_nearest(scene.color, rig.color.size))
    return torch.from_numpy(color), torch.from_numpy(depth)


def assert_same(found, expected, tolerance=1e-5, share=1e-4):
    """Rounding may tip a decision at that share of the pixels."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    assert found.shape == expected.shape
    differs = ~np.isclose(found, expected, rtol=0, atol=tolerance, equal_nan=True)
    assert differs.sum() <= np.floor(share * differs.size)


@pytest.mark.parametrize("rig", RIGS)
@pytest.mark.parametrize(
    ("max_hole", "has_color", "keeps_speckles"),
    [(3, True, False), (16, True, True), (0, False, False)],
)
def test_registration(rig, max_hole, has_color, keeps_speckles):
    color, depth = spoilt_frame(RIGS[rig], seed=max_hole)
    found, expected = (
        view(RIGS[rig], Settings(max_hole=max_hole, **SETTINGS), CPU).register(
            depth, Guide(color, torch.tensor(has_color)), keeps_speckles
        )
        for view in (compiled.CompiledView, View)
    )
    assert_same(found.depth, expected.depth)
    assert_same(found.sightlines.source, expected.sightlines.source)
    for planes in zip(found.surfaces, expected.surfaces, strict=True):
        assert_same(*planes)


@pytest.fixture(scope="module", params=["", "bicubic"], ids=["layer head", "step head"])
def engine(request):
    settings = Settings(weights=request.param, device="cpu", engine="torch", precision="full")
    return Pipeline(settings).backend.engine


@torch.inference_mode()
@pytest.mark.parametrize("rig", RIGS)
def test_the_networks_input_and_decoding_and_the_filter(engine, rig):
    color, depth = spoilt_frame(RIGS[rig], seed=1)
    view, reference = View(RIGS[rig], Settings(**SETTINGS), CPU), Stages()
    sensor = view.register(depth, Guide(color, torch.tensor(True)))
    frame = color, sensor.depth, view.scale

    planes, cells = reference.network_input(*frame), compiled.prepare(*frame)
    all_rows = slice(0, cells.cells[0])
    for found, expected in zip(cells.for_trunk(all_rows), planes.for_trunk(), strict=True):
        assert_same(found, expected[0], tolerance=0.02, share=0)  # covariances cancel to 3 digits

    estimate = reference.network(engine, ModelInput(*frame, planes))
    found = compiled.estimate(engine, ModelInput(*frame, cells))
    assert found.is_finite
    assert size_of(found.log_depth) == view.camera.size
    assert_same(found.interpolated, estimate.interpolated)
    assert_same(found.has_contrast, estimate.has_contrast)
    assert_same(found.log_depth, estimate.log_depth, tolerance=1e-3, share=2e-3)
    assert_same(found.confidence, estimate.confidence, tolerance=5e-3, share=2e-3)
    if estimate.presence is not None:
        assert_same(found.presence.sigmoid(), estimate.presence.sigmoid(), tolerance=5e-3)

    # A network that errs at random sends many more pixels through every rule.
    noise = torch.randn(3, *sensor.depth.shape, generator=torch.Generator().manual_seed(0))
    erring = estimate._replace(
        log_depth=estimate.log_depth.roll(round(view.scale[0]) + 1, 1) + 0.01 * noise[0],
        confidence=(2 * noise[1] + 2).sigmoid(),
        presence=None if estimate.presence is None else 2 * noise[2],
    )
    for answer in (estimate, erring):
        arguments = answer, sensor, color, view.scale, Settings(**SETTINGS)
        *found, overruled = compiled.filter_estimate(*arguments)
        *expected, expected_overruled = reference.filter(*arguments)
        for planes in zip(found, expected, strict=True):
            assert_same(*planes)
        assert overruled.item() == pytest.approx(expected_overruled.item(), rel=0.005)


@torch.inference_mode()
@pytest.mark.parametrize("rig", ["odd sizes", "one row"])
@pytest.mark.parametrize(
    "sizes",
    [
        {"head": "layers"},
        {"fine": 5, "middle": 19, "coarse": 7, "prior": 3, "stages": 2, "head": "layers"},
        {"fine": 17, "middle": 8, "prior": 9, "stages": 1},
        {"stages": 1, "app_ope": False},
    ],
    ids=["default", "odd channels", "step head", "no APP or OPE"],
)
def test_the_trunk_of_any_architecture(rig, sizes):
    torch.manual_seed(0)
    network = SpfnetD(Architecture(**sizes))
    for parameter in network.parameters():  # many start at zero, which would hide their layers
        parameter += 0.05 * torch.randn_like(parameter)
    trunk = Trunk(network)
    for seed in range(2):  # the second frame meets what the first left in memory
        color, depth = spoilt_frame(RIGS[rig], seed)
        view = View(RIGS[rig], Settings(), CPU)
        cells = compiled.prepare(color, view.register(depth).depth, view.scale)
        rows = slice(0, cells.cells[0])
        expected = network.head_by_cell(*(torch.tensor(x[None]) for x in cells.for_trunk(rows)))[0]
        trunk.run(cells)
        found = trunk.head(rows)[..., : expected.shape[2]]
        assert_same(found, expected, tolerance=1e-4 * expected.abs().max().item(), share=0)


@pytest.mark.parametrize("rig", ["x4", "raw", "x7, aside"])
def test_a_whole_frame(rig):
    images = [image.numpy() for image in spoilt_frame(RIGS[rig], seed=2)]
    found, expected = (
        Pipeline(Settings(device="cpu", **choice)).process(*images, RIGS[rig])
        for choice in ({}, {"engine": "torch", "compiled_kernels": False})
    )
    assert np.isfinite(expected.depth).mean() > 0.3
    assert_same(np.log(found.depth), np.log(expected.depth), tolerance=1e-3, share=2e-3)
