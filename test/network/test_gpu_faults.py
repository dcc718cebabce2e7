"""A GPU that misbehaves never gives wrong depth or a blind robot. Each fault is injected."""

import numpy as np
import pytest
import torch
from support.fake_gpu import CPU, pretend_to_have_a_gpu
from support.scenes import Panel, capture, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings
from spfnet_ros.errors import DeviceError, InputError
from spfnet_ros.network import device, runners
from spfnet_ros.network.engines import choice
from spfnet_ros.network.engines.torch_engine import TorchEngine, exact_float32
from spfnet_ros.network.model import Descriptor
from spfnet_ros.stages.rectification import ColorRectifier
from spfnet_ros.stages.registration import Registration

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
    def fail(*_):
        raise error

    return fail


def in_float16(change):
    return lambda engine, head: change(head) if "float16" in engine.description else head


def started(**settings):
    return Pipeline(Settings(engine="torch", **settings))


def way_of(pipeline):
    plan = pipeline.backend.plan
    return plan.uses_gpu, plan.allows_half, plan.uses_graph


def assert_sees(pipeline):
    for _ in range(3):
        depth = pipeline.process(*FRAME).depth
        assert depth[36, [10, 48]] == pytest.approx([3, 1], rel=0.005)


def test_a_sound_gpu_keeps_its_fastest_way(is_on_gpu):
    pipeline = started(max_range=0.5, registered=True)
    assert (way_of(pipeline), pipeline.backend.fallbacks) == ((True, True, True), [])


@pytest.mark.parametrize(
    ("capture_graph", "cause"),
    [
        (raising(runners.CaptureError("operation not permitted")), "not permitted"),
        (lambda work, _: work() or (lambda: None), "depth differs from the CPU's"),
    ],
    ids=["cannot be captured", "ignores its input"],
)
def test_a_bad_graph_is_given_up(is_on_gpu, monkeypatch, capture_graph, cause):
    monkeypatch.setattr(runners, "capture_graph", capture_graph)
    pipeline = started()
    assert way_of(pipeline) == (True, True, False)
    (fallback,) = pipeline.backend.fallbacks
    assert "with a CUDA graph failed" in fallback
    assert cause in fallback
    assert_sees(pipeline)


@pytest.mark.parametrize(
    "change", [lambda head: head * torch.nan, lambda head: 0 * head], ids=["NaN", "finite"]
)
def test_a_network_that_is_wrong_in_float16_runs_in_float32(spoil, change):
    spoil(TorchEngine, "head", in_float16(change))
    pipeline = started()
    assert way_of(pipeline) == (True, False, True)
    assert_sees(pipeline)


@pytest.mark.parametrize(
    ("owner", "name", "change", "cause"),
    [
        (TorchEngine, "head", raising(RuntimeError(NO_KERNELS)), "on the device"),
        (Registration, "_splat", lambda _, found: [x.roll(4, 1) for x in found], "pixels"),
        (ColorRectifier, "rectify_tensor", lambda _, color: color.flip(2), "pixels"),
    ],
    ids=["no kernels", "wrong splat", "wrong colour"],
)
def test_a_gpu_that_is_wrong_in_every_way_gives_way_to_the_cpu(spoil, owner, name, change, cause):
    spoil(owner, name, change)
    pipeline = started(precision="full")
    assert way_of(pipeline) == (False, False, False)
    assert pipeline.backend.fallbacks[-1].endswith(cause)
    assert not pipeline.backend.gpu_failure
    assert_sees(pipeline)
    with pytest.raises(DeviceError, match=f"torch on the GPU failed: .*{cause}$"):
        started(device="cuda", precision="full")


def test_a_gpu_too_full_for_the_weights_gives_way_to_the_cpu(is_on_gpu, monkeypatch):
    start, full = choice.start_engine, raising(torch.cuda.OutOfMemoryError("CUDA out of memory"))
    monkeypatch.setattr(choice, "start_engine", lambda m, p: (full if p.uses_gpu else start)(m, p))
    pipeline = started()
    assert "out of memory" in pipeline.backend.fallbacks[-1]
    assert_sees(pipeline)


def test_the_next_engine_comes_before_the_cpu(monkeypatch):
    monkeypatch.setattr(choice, "_has_gpu_provider", lambda: True)
    plans = choice.gpu_plans(Descriptor("", is_exportable=True), Settings(), torch.device("cuda"))
    assert [plan.engine for plan in plans] == [*["torch"] * 4, "onnxruntime"]
    assert (plans[-1].device, plans[-1].uses_gpu) == (CPU, True)


@pytest.mark.parametrize("requested", ["auto", "cuda"])
def test_a_fatal_error_in_mid_run_moves_to_the_cpu_and_loses_no_frame(spoil, requested):
    pipeline = started(device=requested, precision="full")
    with pytest.raises(InputError):
        pipeline.process(*FRAME[:2], Calibration(RIG.color, RIG.color, np.eye(4)))
    assert pipeline.backend.plan.uses_gpu
    spoil(TorchEngine, "head", raising(RuntimeError("CUDA error: an illegal memory access")))
    assert_sees(pipeline)
    assert way_of(pipeline) == (False, False, False)
    assert "illegal memory access" in pipeline.backend.gpu_failure


def test_an_overflow_or_a_failed_capture_in_mid_run_keeps_the_gpu(spoil, monkeypatch):
    pipeline = started()
    spoil(TorchEngine, "head", in_float16(lambda head: head * torch.nan))
    monkeypatch.setattr(runners, "capture_graph", raising(runners.CaptureError("no room")))
    assert_sees(pipeline)
    assert (way_of(pipeline), pipeline.backend.gpu_failure) == ((True, False, False), "")
    assert len(pipeline.backend.fallbacks) == 2


def test_a_cpu_engine_that_fails_at_its_first_frame_gives_way_to_the_next(monkeypatch):
    engines = pytest.importorskip("spfnet_ros.network.engines.openvino_engine")
    monkeypatch.setattr("spfnet_ros.compiled.trunk.trunk.Trunk.run", raising(RuntimeError("odd")))
    monkeypatch.setattr(engines.OpenVinoEngine, "head", raising(RuntimeError("cannot compile")))
    pipeline = Pipeline(Settings(device="cpu"))
    assert_sees(pipeline)
    assert pipeline.backend.fallbacks == [
        "numba on the CPU failed: odd",
        "openvino on the CPU failed: cannot compile",
    ]


def no_compiler(function, **_):
    def run(**_):
        raise torch._dynamo.exc.TorchDynamoException("no C compiler")

    return run


def miscompiled(function, **_):
    return lambda **tensors: function(**tensors | {"depth": tensors["depth"].flip(1)})


@pytest.mark.parametrize(
    ("compiler", "cause"), [(no_compiler, "no C compiler"), (miscompiled, "depth differs")]
)
def test_a_fusion_that_fails_or_is_wrong_is_given_up(is_on_gpu, monkeypatch, compiler, cause):
    monkeypatch.setattr(torch, "compile", compiler)
    pipeline = started(fuse_on_gpu=True, precision="full")
    (fallback,) = pipeline.backend.fallbacks
    assert fallback.startswith("fused torch on the GPU")
    assert cause in fallback
    assert way_of(pipeline) == (True, False, True)


def test_a_fusion_that_fails_for_the_real_camera_keeps_the_gpu(is_on_gpu, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    pipeline = started(fuse_on_gpu=True, precision="full")
    assert pipeline.backend.plan.is_fused
    monkeypatch.setattr(torch, "compile", no_compiler)
    assert_sees(pipeline)
    assert not pipeline.backend.plan.is_fused
    assert (way_of(pipeline), pipeline.backend.gpu_failure) == ((True, False, True), "")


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
def test_tensorrt_uses_no_tf32_at_full_precision(
    pipeline, monkeypatch, tmp_path, allows_half, override
):
    runtime = pytest.importorskip("spfnet_ros.network.engines.onnx_runtime")
    environment = {"XDG_CACHE_HOME": str(tmp_path)}
    monkeypatch.setattr("os.environ", environment)
    monkeypatch.setattr(runtime, "has_provider", lambda name: True)
    monkeypatch.setattr(runtime, "open_session", raising(InterruptedError))
    with pytest.raises(InterruptedError):
        runtime.OnnxRuntimeEngine(pipeline.model, runtime.TENSORRT, 0, allows_half)
    assert environment.get("NVIDIA_TF32_OVERRIDE", "unset") == override
