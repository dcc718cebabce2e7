"""The GPU's way through a frame: its logic on the CPU, and itself where there is CUDA."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from support.fake_gpu import pretend_to_have_a_gpu
from support.scenes import FEMTO, Panel, blotchy_color, capture, pinhole, transform
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from spfnet_ros import Pipeline, Settings
from spfnet_ros.arrays import to_readings
from spfnet_ros.network.engines.torch_engine import TorchEngine
from spfnet_ros.pipeline import Enhancement, Stages
from spfnet_ros.stages import registration
from spfnet_ros.stages.kernels import masks
from spfnet_ros.stages.rectification import ColorRectifier
from spfnet_ros.stages.view import View

CPU, META = torch.device("cpu"), torch.device("meta")
RIG = replace(FEMTO, color=FEMTO.color.resized((320, 240)), depth=FEMTO.depth.resized((160, 144)))
SETTINGS = [{"complete": True}, {}, {"filter": False}, {"max_width": 200}, {"max_width": 40}]

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def frame(number, rig=RIG):
    box = Panel(0.5 + number / 10, slope=(0.3, 0), x=(-0.1, 0.1), paint=(200, 40, 40))
    return *capture([Panel(3, slope=(0.2, 0.1)), box], rig), rig


def exact(**settings):
    return Pipeline(Settings(device="cpu", engine="torch", precision="full", **settings))


def assert_alike(found, expected):
    assert np.isclose(found.depth, expected.depth, rtol=0.002, equal_nan=True).mean() > 0.995
    assert np.isclose(found.confidence, expected.confidence, atol=0.05).mean() > 0.99
    assert np.isclose(found.color.astype(int), expected.color, atol=3).mean() > 0.995
    assert found.overruled == pytest.approx(expected.overruled, rel=0.1, abs=10)


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_gpus_operations_and_graph_give_the_cpus_result(monkeypatch, settings):
    pretend_to_have_a_gpu(monkeypatch)
    cpu, gpu = exact(**settings), Pipeline(Settings(engine="torch", precision="full", **settings))
    assert gpu.backend.plan.uses_graph
    for number in range(3):
        assert_alike(gpu.process(*frame(number)), cpu.process(*frame(number)))


def test_a_small_change_of_the_transform_keeps_the_tables_and_the_graph(monkeypatch):
    pretend_to_have_a_gpu(monkeypatch)
    pipeline = Pipeline(Settings(engine="torch", precision="full"))
    for number in range(2):
        pipeline.process(*frame(number))
    enhancement, runner = pipeline._prepared
    look_up = Mock(wraps=registration._look_up)
    monkeypatch.setattr(registration, "_look_up", look_up)
    for shift, degrees, look_ups in ((1e-9, 1e-9, 0), (0.002, 0, 0), (0, 0.3, 1)):
        rig = replace(
            RIG, depth_to_color=transform((shift,) * 3, (0, degrees, 0)) @ RIG.depth_to_color
        )
        look_up.reset_mock()
        found = pipeline.process(*frame(1, rig))
        assert (pipeline._prepared, look_up.call_count) == ((enhancement, runner), look_ups)
        assert runner.is_captured
        assert_alike(found, exact().process(*frame(1, rig)))


def test_a_failed_change_of_view_leaves_nothing_of_the_old_one(monkeypatch):
    pipeline = exact()
    pipeline.process(*frame(0))
    moved = replace(RIG, depth_to_color=transform((0.05, 0, 0), (3, 0, 0)))
    with monkeypatch.context() as patch:
        patch.setattr(registration, "_look_up", Mock(side_effect=MemoryError))
        with pytest.raises(MemoryError):
            pipeline.process(*frame(0, moved))
    assert_alike(pipeline.process(*frame(0, moved)), exact().process(*frame(0, moved)))


class NoHostTensors(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        assert "lift_fresh" not in str(operation), "a tensor is made from host values"
        for value in tree_leaves((arguments, options)):
            assert not (torch.is_tensor(value) and value.is_cpu and value.dim()), operation
        return operation(*arguments, **options or {})


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_frame_never_waits_for_the_host(settings):
    """Meta tensors have no values, so whatever would read one on the host raises."""
    pipeline = exact(**settings)
    view = View(RIG, pipeline.settings, META)
    engine = TorchEngine(pipeline.model, META, torch.float16)
    enhance = Enhancement(view, engine, pipeline.descriptor, pipeline.settings, Stages(), print)
    depth, color = torch.empty(144, 160, device=META), torch.empty(240, 320, 3, device=META).byte()
    has_color = torch.empty((), dtype=torch.bool, device=META)
    with torch.no_grad(), NoHostTensors():
        planes = enhance(color=color, has_color=has_color, depth=depth)
    depth, confidence, color = planes["depth"], planes["confidence"], planes["color"]
    assert depth.shape == confidence.shape == color.shape[:2] == view.camera.size[::-1]
    assert depth.dtype == torch.float32


@pytest.mark.slow
@pytest.mark.parametrize("settings", SETTINGS)
def test_a_frame_is_one_graph_for_torch_compile(monkeypatch, settings):
    monkeypatch.setattr(masks, "_is_queued", lambda tensor: True)
    pipeline, (color, depth, _) = exact(**settings), frame(0)
    view = View(RIG, pipeline.settings, CPU)
    view.rectifier._on_device = view.rectifier.torch_version(CPU)
    parts = view, pipeline.backend.engine, pipeline.descriptor, pipeline.settings, Stages()
    enhance = Enhancement(*parts, lambda stage: None)
    inputs = {"color": torch.tensor(color), "depth": torch.tensor(to_readings(depth))}
    inputs |= {"has_color": torch.tensor(True), "warp": torch.eye(3)}
    with torch.inference_mode():
        traced = torch.compile(enhance, fullgraph=True, dynamic=False, backend="aot_eager")
        torch.testing.assert_close(traced(**inputs), enhance(**inputs), equal_nan=True)


@pytest.mark.gpu
@pytest.mark.slow
@needs_cuda
def test_a_fused_frame_agrees_with_the_cpu():
    cuda = Pipeline(Settings(device="cuda", fuse_on_gpu=True))
    for number in range(3):
        assert_alike(cuda.process(*frame(number)), exact().process(*frame(number)))
    assert (cuda.backend.plan.is_fused, cuda.backend.fallbacks) == (True, [])


@pytest.mark.parametrize("size", [(320, 240), (160, 120), (213, 160), (43, 32)])
@pytest.mark.parametrize("camera", [RIG.color, pinhole(320, 240)], ids=["distorted", "pinhole"])
def test_rectifying_a_tensor_is_opencvs(camera, size):
    rectifier, color = ColorRectifier(camera, size, CPU), blotchy_color(320, 240)
    found = rectifier.torch_version(CPU)(torch.from_numpy(color)).numpy()
    gaps = np.abs(found.astype(int) - rectifier.rectify(color))
    assert gaps.mean() < 0.3
    assert gaps.max() <= 1


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("precision", ["auto", "full"])
@pytest.mark.parametrize("settings", SETTINGS)
def test_cuda_agrees_with_the_cpu_before_and_after_each_capture(settings, precision):
    cpu, cuda = (
        exact(**settings),
        Pipeline(Settings(device="cuda", precision=precision, **settings)),
    )
    assert not cuda.backend.fallbacks
    results = []
    for rig in (RIG, FEMTO, RIG):
        for number in range(4):
            results.append((cuda.process(*frame(number, rig)), cpu.process(*frame(number, rig))))
            assert cuda._prepared[1].is_captured == (number > 0)
    for pair in results:
        assert_alike(*pair)


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("engine", ["onnxruntime", "tensorrt"])
def test_onnx_runtimes_gpu_providers_agree_with_the_cpu(engine):
    runtime = pytest.importorskip("spfnet_ros.network.engines.onnx_runtime")
    if not runtime.has_provider(runtime.TENSORRT if engine == "tensorrt" else runtime.CUDA):
        pytest.skip("needs onnxruntime-gpu")
    cuda = Pipeline(Settings(device="cuda", engine=engine))
    for number in range(2):
        assert_alike(cuda.process(*frame(number)), exact().process(*frame(number)))
