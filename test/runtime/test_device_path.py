"""The GPU's way through a frame: its logic on the CPU, and itself where there is CUDA."""

import gc
import weakref
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from support.fake_gpu import pretend_to_have_a_gpu
from support.scenes import FEMTO, Panel, capture, transform
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from spfnet_ros import Pipeline, Settings
from spfnet_ros.network import predictor
from spfnet_ros.network.predictor import Predictor
from spfnet_ros.runtime import gpu_runner
from spfnet_ros.runtime.engines import exact_float32
from spfnet_ros.runtime.plans import Plan
from spfnet_ros.view import registration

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
    assert gpu.network.backend.plan.uses_graph
    for number in range(3):
        assert_alike(gpu.process(*frame(number)), cpu.process(*frame(number)))


def test_a_small_change_of_the_transform_keeps_the_tables_and_the_graph(monkeypatch):
    pretend_to_have_a_gpu(monkeypatch)
    pipeline = Pipeline(Settings(engine="torch", precision="full"))
    for number in range(2):
        pipeline.process(*frame(number))
    predictor = pipeline.network.backend.started
    runner = predictor._runner[1]
    look_up = Mock(wraps=registration._look_up)
    monkeypatch.setattr(registration, "_look_up", look_up)
    for shift, degrees, look_ups in ((1e-9, 1e-9, 0), (0.002, 0, 0), (0, 0.3, 1)):
        rig = replace(
            RIG, depth_to_color=transform((shift,) * 3, (0, degrees, 0)) @ RIG.depth_to_color
        )
        look_up.reset_mock()
        found = pipeline.process(*frame(1, rig))
        assert (predictor._runner[1], look_up.call_count) == (runner, look_ups)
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


@pytest.mark.parametrize(("weights", "scale"), [("", 2.5), ("", 1.2), ("bicubic", 2.5)])
def test_the_network_never_waits_for_the_host(weights, scale):
    """Meta tensors have no values, so whatever would read one on the host raises."""
    plan = Plan("torch", META, True, allows_half=not weights)
    predict = Predictor(exact(weights=weights).network.model, plan).predict
    depth, color = torch.empty(650, 900, device=META), torch.empty(650, 900, 3, device=META).byte()
    with torch.no_grad(), NoHostTensors():
        planes = predictor.answer_in_torch(
            predict, {"scale": (scale, scale)}, color=color, sensor=depth
        )
    assert planes["depth"].shape == planes["confidence"].shape == depth.shape
    assert planes["depth"].dtype == torch.float32


@pytest.mark.slow
def test_a_fused_frame_is_one_graph_inside_the_switch_for_tf32(monkeypatch):
    pretend_to_have_a_gpu(monkeypatch)
    monkeypatch.setattr(predictor, "exact_float32", lambda _: exact_float32(torch.device("cuda")))
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    monkeypatch.setattr(gpu_runner, "capture_graph", lambda work, _: work)
    fused = Pipeline(Settings(fuse_on_gpu=True, precision="full"))
    assert (fused.network.backend.plan.is_fused, fused.network.backend.fallback) == (True, "")


@pytest.mark.slow
def test_the_network_in_float16_is_one_graph_on_tensors_without_values():
    predict = Predictor(exact().network.model, Plan("torch", META, True, True)).predict
    answer = partial(predictor.answer_in_torch, predict, {"scale": (2.5, 2.5)})
    depth, color = torch.empty(150, 200, device=META), torch.empty(150, 200, 3, device=META).byte()
    with torch.no_grad():
        fused = torch.compile(answer, fullgraph=True, dynamic=False, backend="aot_eager")
        assert fused(color=color, sensor=depth)["depth"].dtype == torch.float32


def test_a_dropped_graph_is_freed_at_once(monkeypatch):
    pretend_to_have_a_gpu(monkeypatch)
    backend = Pipeline(Settings(precision="full")).network.backend
    runner = weakref.ref(backend.started._runner[1])
    gc.disable()
    try:
        del backend.started
        assert runner() is None
    finally:
        gc.enable()


@pytest.mark.gpu
@pytest.mark.slow
@needs_cuda
def test_a_fused_frame_agrees_with_the_cpu():
    cuda = Pipeline(Settings(device="cuda", fuse_on_gpu=True))
    for number in range(3):
        assert_alike(cuda.process(*frame(number)), exact().process(*frame(number)))
    assert (cuda.network.backend.plan.is_fused, cuda.network.backend.fallback) == (True, "")


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("precision", ["auto", "full"])
@pytest.mark.parametrize("settings", SETTINGS)
def test_cuda_agrees_with_the_cpu_before_and_after_each_capture(settings, precision):
    cpu, cuda = (
        exact(**settings),
        Pipeline(Settings(device="cuda", precision=precision, **settings)),
    )
    assert not cuda.network.backend.fallback
    results = []
    for rig in (RIG, FEMTO, RIG):
        for number in range(4):
            results.append((cuda.process(*frame(number, rig)), cpu.process(*frame(number, rig))))
            assert cuda.network.backend.started._runner[1].is_captured == (number > 0)
    for pair in results:
        assert_alike(*pair)


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("engine", ["onnxruntime", "tensorrt"])
def test_onnx_runtimes_gpu_providers_agree_with_the_cpu(engine):
    runtime = pytest.importorskip("spfnet_ros.runtime.onnx_runtime")
    if not runtime.has_provider(runtime.TENSORRT if engine == "tensorrt" else runtime.CUDA):
        pytest.skip("needs onnxruntime-gpu")
    if engine == "tensorrt":
        pytest.importorskip("tensorrt")  # ONNX Runtime lists the provider without it
    cuda = Pipeline(Settings(device="cuda", engine=engine))
    for number in range(2):
        assert_alike(cuda.process(*frame(number)), exact().process(*frame(number)))
