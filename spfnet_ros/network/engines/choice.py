"""Turn the settings `device`, `engine` and `precision` into a device and an engine."""

from importlib.util import find_spec

import torch

from spfnet_ros.errors import DeviceError
from spfnet_ros.network.device import DeviceChoice, choose_device, has_fast_bfloat16, has_nvidia_gpu
from spfnet_ros.network.engines.base import Engine
from spfnet_ros.network.engines.paper_engine import PaperEngine
from spfnet_ros.network.engines.torch_engine import TorchEngine
from spfnet_ros.network.papers.base import PaperModel
from spfnet_ros.network.spfnet_d.network import SpfnetD

_PACKAGES = {  # exporting the network for another engine takes onnx
    "torch": (),
    "onnxruntime": ("onnxruntime", "onnx"),
    "tensorrt": ("onnxruntime", "onnx"),
    "openvino": ("openvino", "onnx"),
}


def choose_engine(
    network: SpfnetD | PaperModel, device: str, engine: str, precision: str
) -> tuple[DeviceChoice, Engine | PaperEngine]:
    if isinstance(network, PaperModel):
        if engine not in ("auto", "torch"):
            raise DeviceError(f"engine is {engine}, but {network.name} runs in torch alone")
        choice = choose_device(device)
        return choice, PaperEngine(network, choice.device)
    if engine == "openvino" and device.startswith("cuda"):
        raise DeviceError(f"engine is openvino, which runs on the CPU, but device is {device}")
    if engine == "tensorrt" and device == "cpu":
        raise DeviceError("engine is tensorrt, which runs on a GPU, but device is cpu")
    choice = choose_device("cpu" if engine == "openvino" else device)
    allows_half, may_use_gpu = precision == "auto", device != "cpu"
    if engine != "auto":
        if missing := _missing(engine):
            raise DeviceError(f"engine is {engine}, which needs: pip install {' '.join(missing)}")
        return choice, _start(engine, network, choice.device, allows_half, may_use_gpu)

    for name in _fastest_first(choice.device, may_use_gpu):
        try:
            return choice, _start(name, network, choice.device, allows_half, may_use_gpu)
        except Exception as error:  # a broken extra must not keep a robot from seeing
            choice = choice._replace(warning=f"{name} is installed, but did not start: {error}")
    return choice, _start("torch", network, choice.device, allows_half, may_use_gpu)


def _fastest_first(device: torch.device, may_use_gpu: bool) -> list[str]:
    """The installed engines that beat torch. docs/performance.md has the measurements."""
    if device.type == "cuda":
        return []  # only torch lets one CUDA graph hold the whole frame
    names = ["openvino"]
    # pip gives a Jetson a torch without CUDA, and ONNX Runtime may still reach the GPU.
    if may_use_gpu and not _missing("onnxruntime") and _has_gpu_provider():
        names.insert(0, "onnxruntime")
    return [name for name in names if not _missing(name)]


def _start(
    name: str, network: SpfnetD, device: torch.device, allows_half: bool, may_use_gpu: bool
) -> Engine:
    if name == "openvino":
        from spfnet_ros.network.engines.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(network, allows_half)
    if name == "torch":
        return TorchEngine(
            network, device, _fastest_dtype(device) if allows_half else torch.float32
        )
    from spfnet_ros.network.engines import onnx_runtime

    provider = onnx_runtime.TENSORRT if name == "tensorrt" else onnx_runtime.CPU
    if name == "onnxruntime" and (device.type == "cuda" or (may_use_gpu and _has_gpu_provider())):
        provider = onnx_runtime.CUDA
    return onnx_runtime.OnnxRuntimeEngine(network, provider, device.index or 0, allows_half)


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if has_fast_bfloat16() else torch.float32


def _has_gpu_provider() -> bool:
    if not has_nvidia_gpu():
        return False
    from spfnet_ros.network.engines import onnx_runtime

    return onnx_runtime.has_provider(onnx_runtime.CUDA)


def _missing(engine: str) -> list[str]:
    return [package for package in _PACKAGES[engine] if find_spec(package) is None]
