"""List the ways to run a model that `device`, `engine` and `precision` allow, and start one."""

from importlib.util import find_spec
from typing import NamedTuple

import torch

from spfnet_ros.errors import DeviceError
from spfnet_ros.network.device import has_fast_bfloat16, has_nvidia_gpu
from spfnet_ros.network.engines.numba_engine import NumbaEngine
from spfnet_ros.network.engines.paper_engine import PaperEngine
from spfnet_ros.network.engines.torch_engine import TorchEngine
from spfnet_ros.network.model import Descriptor, Engine, Model
from spfnet_ros.network.spfnet_d.network import SpfnetD
from spfnet_ros.settings import Settings

CPU = torch.device("cpu")
CPU_ENGINES = "numba", "openvino"  # those that run nowhere else

_PACKAGES = {  # exporting the network for another engine takes onnx
    "torch": (),
    "numba": ("numba",),
    "onnxruntime": ("onnxruntime", "onnx"),
    "tensorrt": ("onnxruntime", "onnx"),
    "openvino": ("openvino", "onnx"),
}


class Plan(NamedTuple):
    """One way to run frames."""

    engine: str
    device: torch.device  # of everything but the engine
    uses_gpu: bool  # ONNX Runtime can reach a GPU that torch cannot
    allows_half: bool  # convolutions may run in 16 bits
    uses_graph: bool = False  # one CUDA graph holds the whole frame
    is_fused: bool = False  # by torch.compile

    @property
    def takes_any_size(self) -> bool:
        """The others compile or record a frame for one size."""
        return self.engine in ("numba", "torch") and not self.uses_gpu


def check_request(descriptor: Descriptor, settings: Settings) -> None:
    engine, device = settings.engine, settings.device
    if engine not in ("auto", "torch") and not descriptor.is_exportable:
        raise DeviceError(f"engine is {engine}, but {descriptor.name} runs in torch alone")
    if engine in CPU_ENGINES and device.startswith("cuda"):
        raise DeviceError(f"engine is {engine}, which runs on the CPU, but device is {device}")
    if engine == "numba" and not settings.compiled_kernels:
        raise DeviceError("engine is numba, which is compiled, but compiled_kernels is false")
    if engine == "tensorrt" and device == "cpu":
        raise DeviceError("engine is tensorrt, which runs on a GPU, but device is cpu")
    if engine != "auto" and (missing := _missing(engine)):
        raise DeviceError(f"engine is {engine}, which needs: pip install {' '.join(missing)}")


def gpu_plans(descriptor: Descriptor, settings: Settings, device: torch.device) -> list[Plan]:
    """Fastest first. `device` is the CPU where torch has no GPU."""
    engine, allows_half = settings.engine, settings.precision == "auto"
    if settings.device == "cpu" or engine in CPU_ENGINES:
        return []
    if engine == "tensorrt":
        return [Plan(engine, device, True, allows_half)]
    plans = []
    if device.type == "cuda" and engine in ("auto", "torch"):
        if not descriptor.is_exportable:
            # The papers' kernels are so long that a graph gains nothing, and would hold gigabytes.
            return [Plan("torch", device, True, False)]
        if settings.fuse_on_gpu:
            plans.append(Plan("torch", device, True, allows_half, True, is_fused=True))
        plans += [
            Plan("torch", device, True, half, graph)
            for half in _precisions(allows_half)
            for graph in (True, False)
        ]
    if engine == "onnxruntime" and device.type == "cuda":
        plans.append(Plan(engine, device, True, allows_half))
    if engine != "torch" and descriptor.is_exportable and _has_gpu_provider():
        # pip gives a Jetson a torch without CUDA, and old GPUs lack torch's kernels.
        plans.append(Plan("onnxruntime", CPU, True, allows_half))
    return plans


def cpu_plans(descriptor: Descriptor, settings: Settings) -> list[Plan]:
    """Fastest first, as the manual's page on performance measures them."""
    engines: list[str] = [settings.engine]
    if settings.engine in ("auto", "tensorrt"):
        engines = [
            name
            for name in CPU_ENGINES
            if descriptor.is_exportable
            and not _missing(name)
            and (settings.compiled_kernels or name != "numba")
        ] + ["torch"]
    allows_half = settings.precision == "auto" and has_fast_bfloat16()
    return [
        Plan(name, CPU, False, half)
        for name in engines
        for half in _precisions(allows_half and name != "numba")
    ]


def start_engine(model: Model, plan: Plan) -> Engine:
    if not isinstance(model, SpfnetD):
        return PaperEngine(model, plan.device)
    if plan.engine == "torch":
        half = torch.float16 if plan.uses_gpu else torch.bfloat16
        return TorchEngine(model, plan.device, half if plan.allows_half else torch.float32)
    if plan.engine == "numba":
        return NumbaEngine(model)
    if plan.engine == "openvino":
        from spfnet_ros.network.engines.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(model, plan.allows_half)
    from spfnet_ros.network.engines import onnx_runtime

    provider = onnx_runtime.CPU
    if plan.uses_gpu:
        provider = onnx_runtime.TENSORRT if plan.engine == "tensorrt" else onnx_runtime.CUDA
    return onnx_runtime.OnnxRuntimeEngine(model, provider, plan.device.index or 0, plan.allows_half)


def _precisions(allows_half: bool) -> tuple[bool, ...]:
    return (True, False) if allows_half else (False,)


def _has_gpu_provider() -> bool:
    if _missing("onnxruntime") or not has_nvidia_gpu():
        return False
    try:
        from spfnet_ros.network.engines import onnx_runtime
    except ImportError:  # a broken extra must not keep a robot from seeing
        return False
    return onnx_runtime.has_provider(onnx_runtime.CUDA)


def _missing(engine: str) -> list[str]:
    return [package for package in _PACKAGES[engine] if find_spec(package) is None]
