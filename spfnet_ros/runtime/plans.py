"""Turn `device`, `engine` and `precision` into one way to run the network."""

from importlib.util import find_spec
from typing import NamedTuple

import torch

from spfnet_ros.errors import DeviceError
from spfnet_ros.runtime.device import has_fast_bfloat16, has_fast_int8
from spfnet_ros.settings import Settings

CPU = torch.device("cpu")

_PACKAGES = {  # exporting the network for another engine takes onnx
    "torch": (),
    "onnxruntime": ("onnxruntime", "onnx"),
    "tensorrt": ("onnxruntime", "onnx"),
    "openvino": ("openvino", "onnx"),
}
_CPU_ENGINES = "openvino", "onnxruntime", "torch"  # the fastest first


class Plan(NamedTuple):
    engine: str
    device: torch.device  # of the network's input and decoding
    uses_gpu: bool  # ONNX Runtime can reach a GPU that torch cannot
    allows_half: bool  # convolutions may run in 16 bits
    uses_graph: bool = False  # one CUDA graph holds all that the GPU does
    is_fused: bool = False  # by torch.compile
    allows_int8: bool = False  # the wide convolutions may run in 8 bits

    def __str__(self) -> str:
        return f"{'fused ' * self.is_fused}{self.engine} on the {'GPU' if self.uses_gpu else 'CPU'}"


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


def gpu_plan(settings: Settings, device: torch.device, is_exportable: bool) -> Plan | None:
    """`device` is the CPU where torch has no GPU."""
    engine, allows_half = settings.engine, settings.precision == "auto"
    if settings.device == "cpu" or engine == "openvino":
        return None
    if engine == "tensorrt" or (engine == "onnxruntime" and _has_cuda_provider()):
        return Plan(engine, device, True, allows_half)
    if device.type != "cuda":
        return None
    if engine == "onnxruntime" or not is_exportable:
        # The papers' kernels are so long that a graph gains nothing, and would hold gigabytes.
        return Plan(engine.replace("auto", "torch"), device, True, False)
    return Plan("torch", device, True, allows_half, True, settings.fuse_on_gpu)


def cpu_plan(settings: Settings, is_exportable: bool) -> Plan:
    engine: str = settings.engine
    if engine not in _CPU_ENGINES:
        engine = next(n for n in _CPU_ENGINES if not _missing(n)) if is_exportable else "torch"
    may_round = settings.precision == "auto"
    in_int8 = may_round and engine == "openvino" and has_fast_int8()
    return Plan(engine, CPU, False, may_round and has_fast_bfloat16(), allows_int8=in_int8)


def _has_cuda_provider() -> bool:
    from spfnet_ros.runtime import onnx_runtime

    return onnx_runtime.has_provider(onnx_runtime.CUDA)


def _missing(engine: str) -> list[str]:
    return [package for package in _PACKAGES[engine] if find_spec(package) is None]
