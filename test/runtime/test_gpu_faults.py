"""A GPU that misbehaves never gives wrong depth or a blind robot. Each fault is injected."""

import re

import numpy as np
import pytest
import torch
from support.fake_gpu import CPU, pretend_to_have_a_gpu
from support.scenes import Panel, capture, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings
from spfnet_ros.errors import DeviceError, InputError
from spfnet_ros.network import predictor
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.runtime import device, gpu_runner, plans
from spfnet_ros.runtime.engines import exact_float32

RIG = Calibration(pinhole(96, 72), pinhole(48, 36), transform((0.03, 0, 0)))
FRAME = (*capture([Panel(3), Panel(1, x=(-0.2, 0.2), paint=(200, 30, 30))], RIG), RIG)
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nFor debugging"


@pytest.fixture
def is_on_gpu(monkeypatch):
    return pretend_to_have_a_gpu(monkeypatch)


@pytest.fixture
def spoil(monkeypatch, is_on_gpu):
    """Change what a method returns, on the GPU alone."""

    def spoil(owner, name, change):
        real = getattr(owner, name)

        def spoilt(self, *arguments):
            result = real(self, *arguments)
            return change(self, result) if is_on_gpu() else result

        monkeypatch.setattr(owner, name, spoilt)

    return spoil


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def times(factor):
    return lambda _, encoded: encoded._replace(head=factor * encoded.head)


def started(**settings):
    return Pipeline(Settings(engine="torch", **settings))


def assert_sees(pipeline):
    for _ in range(3):
        depth = pipeline.process(*FRAME).depth
        assert depth[36, [10, 48]] == pytest.approx([3, 1], rel=0.005)


def test_a_sound_gpu_is_kept(is_on_gpu):
    backend = started(max_range=0.5, registered=True).network.backend
    assert (backend.plan.uses_graph, backend.plan.allows_half, backend.fallback) == (True, True, "")


def assert_the_cpu_takes_over_at_the_start(cause, **settings):
    pipeline = started(**settings)
    backend = pipeline.network.backend
    assert (backend.plan.uses_gpu, backend.has_lost_gpu) == (False, False)
    assert re.fullmatch(f".*torch on the GPU failed: .*{cause}", backend.fallback)
    assert_sees(pipeline)
    with pytest.raises(DeviceError, match=f"torch on the GPU failed: .*{cause}$"):
        started(device="cuda", **settings)


@pytest.mark.parametrize(
    ("capture_graph", "cause"),
    [
        (raising(RuntimeError("operation not permitted")), "not permitted"),
        (lambda work, _: work() or (lambda: None), "depth differs from the CPU's.*"),
    ],
    ids=["cannot be captured", "ignores its input"],
)
def test_a_bad_graph_gives_way_to_the_cpu(is_on_gpu, monkeypatch, capture_graph, cause):
    monkeypatch.setattr(gpu_runner, "capture_graph", capture_graph)
    assert_the_cpu_takes_over_at_the_start(cause, precision="full")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (raising(RuntimeError(NO_KERNELS)), "on the device"),
        (times(torch.nan), "pixels"),
        (times(0), "pixels"),
    ],
    ids=["no kernels", "NaN", "finite"],
)
def test_a_gpu_that_is_wrong_gives_way_to_the_cpu(spoil, change, cause):
    spoil(SpfnetD, "encode", change)
    assert_the_cpu_takes_over_at_the_start(cause, precision="full")


def test_a_gpu_too_full_for_the_weights_gives_way_to_the_cpu(is_on_gpu, monkeypatch):
    start, full = predictor.start_model, raising(torch.cuda.OutOfMemoryError("out of memory"))
    monkeypatch.setattr(
        predictor, "start_model", lambda m, p: (full if p.uses_gpu else start)(m, p)
    )
    assert_the_cpu_takes_over_at_the_start("out of memory")


@pytest.mark.parametrize(
    ("compiled", "cause"),
    [
        (lambda _: raising(RuntimeError("no C compiler")), "no C compiler"),
        (
            lambda f: lambda color, sensor, **_: f(color=color, sensor=sensor.flip(1)),
            "depth differs.*",
        ),
    ],
)
def test_a_bad_fusion_gives_way_to_the_cpu(is_on_gpu, monkeypatch, compiled, cause):
    monkeypatch.setattr(torch, "compile", lambda function, **_: compiled(function))
    assert_the_cpu_takes_over_at_the_start(cause, fuse_on_gpu=True, precision="full")


@pytest.mark.parametrize("requested", ["auto", "cuda"])
@pytest.mark.parametrize("fault", ["illegal memory access", "not finite", "cannot capture"])
def test_a_fault_in_mid_run_moves_to_the_cpu_and_loses_no_frame(
    spoil, monkeypatch, requested, fault
):
    pipeline = started(device=requested, precision="full")
    backend = pipeline.network.backend
    with pytest.raises(InputError):
        pipeline.process(*FRAME[:2], Calibration(RIG.color, RIG.color, np.eye(4)))
    assert backend.plan.uses_gpu
    if fault == "cannot capture":
        monkeypatch.setattr(gpu_runner, "capture_graph", raising(RuntimeError(fault)))
    elif fault == "not finite":
        spoil(SpfnetD, "encode", times(torch.nan))
    else:
        spoil(SpfnetD, "encode", raising(RuntimeError(f"CUDA error: an {fault}")))
    assert_sees(pipeline)
    assert (backend.plan.uses_gpu, backend.has_lost_gpu) == (False, True)
    assert fault in backend.fallback


def test_cuda_that_cannot_start_leaves_the_cpu_or_stops_with_the_cause(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", raising(RuntimeError("device is busy")))
    assert device.choose_device("auto").device == CPU
    with pytest.raises(DeviceError, match="device is busy"):
        device.choose_device("cuda")


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch 2.9")
def test_tf32_is_turned_off_and_back_on_under_a_programs_own_setting(monkeypatch):
    convolutions = torch.backends.cudnn.conv
    monkeypatch.setattr(convolutions, "fp32_precision", "tf32")
    monkeypatch.setattr(torch.backends.cudnn.rnn, "fp32_precision", "ieee")
    with pytest.raises(RuntimeError):
        _ = torch.backends.cudnn.allow_tf32
    with exact_float32(torch.device("cuda")):
        assert convolutions.fp32_precision == "ieee"
    assert convolutions.fp32_precision == "tf32"


@pytest.mark.parametrize(("allows_half", "override"), [(False, "0"), (True, "unset")])
def test_tensorrt_uses_no_tf32_at_full_precision(monkeypatch, tmp_path, allows_half, override):
    runtime = pytest.importorskip("spfnet_ros.runtime.onnx_runtime")
    environment = {"XDG_CACHE_HOME": str(tmp_path)}
    monkeypatch.setattr("os.environ", environment)
    monkeypatch.setattr(runtime, "has_provider", lambda name: True)
    monkeypatch.setattr(runtime, "open_session", raising(InterruptedError))
    with pytest.raises(InterruptedError):
        runtime.OnnxRuntimeEngine(b"", plans.Plan("tensorrt", CPU, True, allows_half))
    assert environment.get("NVIDIA_TF32_OVERRIDE", "unset") == override


def test_an_error_that_breaks_off_a_capture_is_told_and_not_the_one_that_follows(
    monkeypatch, is_on_gpu
):
    def capture(*_):
        try:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        finally:
            raise RuntimeError(
                "CUDA error: operation failed due to a previous error during capture"
            )

    monkeypatch.setattr(gpu_runner, "capture_graph", capture)
    pipeline = Pipeline()
    assert "illegal memory access" in pipeline.network.backend.fallback
    assert np.isfinite(pipeline.process(*FRAME).depth).mean() > 0.8
