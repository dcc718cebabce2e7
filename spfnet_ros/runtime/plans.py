"""Turn `device`, `engine` and `precision` into one way to run the network."""

from importlib.util import find_spec

import torch

from spfnet_ros.errors import DeviceError
from spfnet_ros.runtime.device import has_fast_bfloat16, has_fast_int8
from spfnet_ros.runtime.engines import Engine, Plan
from spfnet_ros.settings import Settings

CPU = torch.device("cpu")

_PACKAGES = {  # exporting the network for another engine takes onnx
    "torch": (),
    "onnxruntime": ("onnxruntime", "onnx"),
    "tensorrt": ("onnxruntime", "onnx"),
    "openvino": ("openvino", "onnx"),
}
_CPU_ENGINES = "openvino", "onnxruntime", "torch"  # the fastest first


def check_request(settings: Settings, model: str, is_exportable: bool) -> None:
    engine, device = settings.engine, settings.device
    if engine not in ("auto", "torch") and not is_exportable:
        raise DeviceError(f"engine is {engine}, but {model} runs in torch alone")
    if engine == "openvino" and device.startswith("cuda"):
        raise DeviceError(f"engine is {engine}, which runs on the CPU, but device is {device}")
    if engine == "tensorrt" and device == "cpu":
        raise DeviceError("engine is tensorrt, which runs on a GPU, but device is cpu")
    if engine != "auto" and (missing := _missing(engine)):
        raise DeviceError(f"engine is {engine}, which needs: pip install {' '.join(missing)}")


def gpu_plan(settings: Settings, device: torch.device, runs_on_engines: bool) -> Plan | None:
    """`device` is the CPU where torch has no GPU."""
    engine, allows_half = settings.engine, settings.precision == "auto"
    if settings.device == "cpu" or engine == "openvino":
        return None
    if not runs_on_engines:
        # The papers' models carry depth itself through every layer, so they need float32. Their
        # kernels are so long that a CUDA graph gains nothing, and would hold gigabytes.
        return Plan("torch", device, True, False) if device.type == "cuda" else None
    if engine == "tensorrt" or (engine == "onnxruntime" and _has_cuda_provider()):
        return Plan(engine, device, True, allows_half)
    if device.type != "cuda":
        return None
    if engine == "onnxruntime":
        return Plan(engine, device, True, False)
    return Plan("torch", device, True, allows_half, True, settings.fuse_on_gpu)


def cpu_plan(settings: Settings, runs_on_engines: bool) -> Plan:
    if not runs_on_engines:
        return Plan("torch", CPU, False, False)
    engine: str = settings.engine
    if engine not in _CPU_ENGINES:
        installed = (name for name in _CPU_ENGINES if not _missing(name))
        engine = next(installed) if settings.compiled_kernels else "torch"
    may_round = settings.precision == "auto"
    in_int8 = may_round and engine == "openvino" and has_fast_int8()
    return Plan(engine, CPU, False, may_round and has_fast_bfloat16(), allows_int8=in_int8)


def start_onnx_engine(model: bytes, plan: Plan) -> Engine:
    """The libraries are optional, and slow to import."""
    if plan.engine == "openvino":
        from spfnet_ros.runtime.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(model)
    from spfnet_ros.runtime.onnx_runtime import OnnxRuntimeEngine

    return OnnxRuntimeEngine(model, plan)


def _has_cuda_provider() -> bool:
    from spfnet_ros.runtime import onnx_runtime

    return onnx_runtime.has_provider(onnx_runtime.CUDA)


def _missing(engine: str) -> list[str]:
    return [package for package in _PACKAGES[engine] if find_spec(package) is None]
