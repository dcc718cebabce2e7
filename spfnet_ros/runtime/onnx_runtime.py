"""ONNX Runtime, on the CPU or through its CUDA and TensorRT providers."""

import hashlib
import os
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spfnet_ros.errors import DeviceError
from spfnet_ros.runtime.engines import Engine, Plan
from spfnet_ros.runtime.kernel_cache import cache_home

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its official builds report to Microsoft by default
import onnxruntime

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"


def has_provider(name: str) -> bool:
    return name in onnxruntime.get_available_providers()


def open_session(model: bytes | Path, providers: list[Any]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Its threads would spin on the cores that torch needs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers)


class OnnxRuntimeEngine(Engine):
    def __init__(self, model: bytes, plan: Plan) -> None:
        provider = (TENSORRT if plan.engine == "tensorrt" else CUDA) if plan.uses_gpu else CPU
        gpu, allows_half = plan.device.index or 0, plan.allows_half
        if not has_provider(provider):
            raise DeviceError(f"this ONNX Runtime has no {provider}: install onnxruntime-gpu")
        providers: list[Any] = [CPU]
        if provider != CPU:
            providers.insert(0, (CUDA, {"device_id": gpu, "use_tf32": int(allows_half)}))
        if provider == TENSORRT:
            # A built engine holds its weights, so each model and precision has a folder of its own.
            # It is valid only for the versions that built it.
            versions = [onnxruntime.__version__, *_tensorrt_versions()]
            build = hashlib.sha256(model + f"{allows_half} {versions}".encode()).hexdigest()[:16]
            cache = cache_home() / build
            cache.mkdir(parents=True, exist_ok=True)
            if not allows_half:  # ONNX Runtime has no option for TensorRT's use of TF32
                os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
            # No float16: it would take in APP, whose products of energies can overflow.
            options = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
            providers.insert(0, (TENSORRT, {"device_id": gpu, **options}))
        self._session = open_session(model, providers)
        if provider not in self._session.get_providers():  # it falls back with a mere warning
            raise DeviceError(f"ONNX Runtime could not start {provider}: its message is above")
        self.name = f"onnxruntime {provider.removesuffix('ExecutionProvider')}"

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        inputs = tuple(tensor.contiguous() for tensor in inputs)
        binding, outputs = self._session.io_binding(), []
        for slot, tensor in zip(self._session.get_inputs(), inputs, strict=True):
            binding.bind_input(slot.name, *_place(tensor))
        for slot in self._session.get_outputs():
            outputs.append(torch.empty_like(inputs[1]))
            binding.bind_output(slot.name, *_place(outputs[-1]))
        if inputs[0].is_cuda:  # the session has its own stream
            torch.cuda.current_stream(inputs[0].device).synchronize()
        self._session.run_with_iobinding(binding)
        return outputs


def _tensorrt_versions() -> list[str]:
    """Of the wheels or the system's packages whose name starts so. They differ by CUDA version."""
    return sorted(x.version for x in distributions() if (x.name or "").startswith("tensorrt"))


def _place(tensor: Tensor) -> tuple[Any, ...]:
    device, dtype = tensor.device, np.uint8 if tensor.dtype == torch.uint8 else np.float32
    return device.type, device.index or 0, dtype, tuple(tensor.shape), tensor.data_ptr()
