"""Every engine and precision against float32 torch, and how one is chosen."""

import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from support.commands import spfnet
from support.misses import expect_miss
from support.networks import as_images

from spfnet_ros import Pipeline, Settings
from spfnet_ros.errors import DeviceError, InputError, NetworkError
from spfnet_ros.evaluation.demo.scene import load_demo_scene
from spfnet_ros.evaluation.metrics import score
from spfnet_ros.network.export import export_graph, export_whole
from spfnet_ros.network.predictor import Predictor
from spfnet_ros.network.spfnet_d.int8 import measure_ranges
from spfnet_ros.network.spfnet_d.network import Architecture, SpfnetD
from spfnet_ros.network.weights import load_weights, save_weights
from spfnet_ros.runtime import plans
from spfnet_ros.runtime.device import has_fast_int8
from spfnet_ros.runtime.kernel_cache import cache_home
from spfnet_ros.simulation.resampling import resize_nearest

SCENE = load_demo_scene(4)


def on_cpu(engine, precision, **more):
    if missing := plans._missing(engine):
        pytest.skip(f"{missing[0]} is not installed")
    return Pipeline(Settings(device="cpu", engine=engine, precision=precision, **more))


def assert_alike(depth, confidence, expected):
    """At a tie between two surfaces, rounding decides."""
    assert np.isclose(depth, expected.depth, rtol=1e-4).mean() > 0.999
    assert np.isclose(confidence, expected.confidence, atol=2e-3).mean() > 0.998


@pytest.fixture(scope="module")
def exact():
    return on_cpu("torch", "full", filter=False)


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
def test_an_engine_at_full_precision_is_torch_at_any_size(exact, engine):
    pipeline, kept = on_cpu(engine, "full", filter=False), []
    for rows, columns in ((30, 41), (7, 5), (101, 103), (30, 41)):
        images = SCENE.color[: 4 * rows, : 4 * columns], SCENE.sensor[:rows, :columns] + len(kept)
        kept.append((pipeline.process(*images), exact.process(*images)))
    for found, expected in kept:  # afterwards, so that a reused buffer would show
        assert_alike(found.depth, found.confidence, expected)


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
def test_an_engine_is_torch_in_large_cells_too(exact, engine):
    size = 750, 430  # an odd number of cells at 1/16 size, once padded
    images = cv2.resize(SCENE.color, size), resize_nearest(SCENE.sensor, (600, 344))
    found = on_cpu(engine, "full", filter=False).process(*images)
    assert_alike(found.depth, found.confidence, exact.process(*images))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_costs_no_accuracy_and_depth_stays_float32(exact, dtype):
    halved = on_cpu("torch", "full", filter=False)
    halved.network.backend.started.predict.__self__.convolve_in(dtype)
    color, sensor = SCENE.color[100:260, 200:440], SCENE.sensor[25:65, 50:110]
    found, expected = (each.process(color, sensor).depth for each in (halved, exact))
    truth = SCENE.truth[100:260, 200:440]
    assert not np.array_equal(found, expected)
    assert len(np.unique(found)) > 0.9 * len(np.unique(expected))
    assert score(found, truth).rmse == pytest.approx(score(expected, truth).rmse, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [4, 16])
@pytest.mark.usefixtures("without_joint_bilateral")
def test_openvino_scores_as_float32_torch_does(run, data, monkeypatch, scale):
    on_cpu("openvino", "full")
    arguments = "eval", data / "lu6", "--scale", scale, "--json"
    expected = json.loads(run(*arguments, "--engine", "torch", "--precision", "full").out)["rmse"]
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA")
    found = json.loads(spfnet(*arguments, "--engine", "openvino").stdout)["rmse"]
    assert 0.95 * expected < found < 1.02 * expected


@pytest.mark.parametrize("limit", ["AVX2", "ALL"])
def test_int8_costs_no_accuracy_and_needs_the_weights_own_ranges(monkeypatch, tmp_path, limit):
    on_cpu("openvino", "full")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)  # for a new process; this one keeps its own
    if not has_fast_int8():
        pytest.skip("this CPU has no AVX2")
    network, provenance = load_weights()
    network.input_ranges = []
    save_weights(network, provenance, without := tmp_path / "without.safetensors")
    assert "int8" not in on_cpu("openvino", "auto", weights=without).network.description

    color, depth, out = (tmp_path / f"{name}.npy" for name in ("color", "depth", "out"))
    np.save(color, SCENE.color)
    np.save(depth, SCENE.sensor)
    assert "int8" in spfnet("image", color, depth, "-o", out, "--device", "cpu").stderr
    exact = on_cpu("openvino", "full").process(SCENE.color, SCENE.sensor).depth
    found, expected = (score(each, SCENE.truth) for each in (np.load(out), exact))
    assert found.mae == pytest.approx(expected.mae, rel=0.02)
    assert found.coverage == pytest.approx(expected.coverage, abs=0.005)
    expect_miss(abs(found.coverage - expected.coverage) < 0.003, "int8 changes the coverage")


def test_an_export_rounds_just_the_convolutions_that_were_measured():
    on_cpu("openvino", "full")
    network = SpfnetD(Architecture(prior=32))  # wide fixed ones too
    images = as_images(torch.zeros(32, 32, 3, dtype=torch.uint8), torch.ones(32, 32))
    network.input_ranges = measure_ranges(network, [(images,)])
    nodes = pytest.importorskip("onnx").load_from_string(export_graph(network, True)).graph.node
    by_channel = [node for node in nodes if node.op_type == "QuantizeLinear" and node.attribute]
    assert len(by_channel) == len(network.input_ranges) > 20


@pytest.mark.parametrize(("limit", "dtype"), [("AVX2", "float32"), ("ALL", "bfloat16")])
def test_bfloat16_is_used_only_where_the_cpus_instructions_are_allowed(monkeypatch, limit, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True, raising=False)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    assert on_cpu("torch", "auto").network.backend.started.description == f"torch, {dtype}"


@pytest.mark.parametrize("engine", ["torch", "openvino", "onnxruntime"])
def test_a_network_that_overflows_gives_an_error_and_no_depth(engine):
    pipeline = on_cpu(engine, "auto")
    pipeline.network.model.head.bias.data[:] = torch.nan
    pipeline.network.backend.started = Predictor(
        pipeline.network.model, pipeline.network.backend.plan
    )
    with pytest.raises(NetworkError, match="not finite"):
        pipeline.process(SCENE.color[:48, :64], SCENE.sensor[:12, :16])


def test_auto_takes_the_fastest_that_is_installed(monkeypatch):
    for engine in ("openvino", "onnxruntime"):
        on_cpu(engine, "full")

    def chosen(*absent, **settings):
        monkeypatch.setattr(plans, "find_spec", lambda name: None if name in absent else name)
        pipeline = Pipeline(Settings(device="cpu", precision="full", **settings))
        return pipeline.network.backend.started.description

    assert chosen() == "openvino, float32"
    assert chosen(compiled_kernels=False) == "torch, float32"
    assert chosen("openvino") == "onnxruntime CPU, float32"
    assert chosen("onnx") == chosen("openvino", "onnxruntime") == "torch, float32"
    with pytest.raises(DeviceError, match="pip install onnxruntime"):
        Pipeline(Settings(engine="onnxruntime"))
    monkeypatch.setitem(sys.modules, "spfnet_ros.runtime.openvino_engine", None)
    with pytest.raises(DeviceError, match="openvino on the CPU failed"):
        chosen()


def test_earlier_weights_run_in_torch_whichever_engine_is_named():
    assert on_cpu("openvino", "auto", weights="bicubic").network.description.endswith(
        "torch, float32"
    )


def test_the_removed_engine_is_named_with_what_to_do():
    with pytest.raises(InputError, match=r"removed\. Leave engine at auto"):
        Settings(engine="numba")


@pytest.mark.parametrize(("engine", "device"), [("openvino", "cuda"), ("tensorrt", "cpu")])
def test_an_engine_on_the_wrong_device_is_refused(engine, device):
    with pytest.raises(DeviceError, match=f"engine is {engine}.*device is {device}"):
        Pipeline(Settings(engine=engine, device=device))


def test_the_engines_keep_their_telemetry_off_and_take_the_thread_count(tmp_path):
    for engine in ("openvino", "onnxruntime"):
        on_cpu(engine, "full")
    code = """if True:
        import gc, os, sys, torch, spfnet_ros as s
        names = "openvino", "onnxruntime"
        pipelines = [s.Pipeline(s.Settings(engine=name, threads=3)) for name in names]
        found = {type(each).__name__: each for each in gc.get_objects()}
        engines = found["OpenVinoEngine"], found["OnnxRuntimeEngine"]
        assert torch.get_num_threads() == engines[0]._build[1] == 3
        assert engines[1]._session.get_session_options().intra_op_num_threads == 3
        assert not any(name.startswith("openvino_telemetry.") for name in sys.modules)
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    """
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    environment["XDG_CACHE_HOME"] = str(cache_home().parent)
    subprocess.run(
        [sys.executable, "-c", code], env=environment | {"HOME": str(tmp_path)}, check=True
    )
    assert not list(tmp_path.iterdir())  # each would leave an identifier here


def test_the_exported_file_gives_the_pipelines_dense_answer(run, tmp_path):
    on_cpu("onnxruntime", "full")
    from spfnet_ros.runtime.onnx_runtime import CPU, open_session

    run("export", "-o", "net.onnx", "--scale", 3, "--zones")  # 70 pixels span the whole view
    session = open_session((tmp_path / "net.onnx").read_bytes(), [CPU])
    color, sensor = SCENE.color[:111, :210].copy(), SCENE.sensor[:37, :70]
    enlarged = np.nan_to_num(resize_nearest(sensor, (210, 111)))
    depth, confidence = session.run(["depth", "confidence"], {"color": color, "sensor": enlarged})
    expected = on_cpu("torch", "full", filter=False).process(color, sensor)
    assert_alike(depth, confidence, expected)
    assert "--force" in run("export", "-o", "net.onnx", status=1).err
    if not plans._missing("openvino"):
        from spfnet_ros.runtime.openvino_engine import openvino

        options = {"INFERENCE_PRECISION_HINT": "f32"}
        model = openvino.Core().compile_model(tmp_path / "net.onnx", "CPU", options)
        assert_alike(*model([color, enlarged]).values(), expected)


@pytest.mark.parametrize("options", [("--weights", "bicubic"), ("--scale", 20)])
def test_earlier_weights_and_coarse_scales_export_too(run, options):
    on_cpu("onnxruntime", "full")
    assert "of torch's" in run("export", *options).out


def test_an_export_that_differs_from_torch_is_not_written(run, monkeypatch, tmp_path):
    on_cpu("onnxruntime", "full")
    monkeypatch.setattr("spfnet_ros.cli.export.export_whole", lambda n, *_: export_whole(n, (2, 2)))
    assert "off torch's depth" in run("export", status=1).err
    assert not list(tmp_path.iterdir())
