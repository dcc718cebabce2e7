"""Choose between the CPU and CUDA, and say why."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

import torch
from llvmlite import binding

from spfnet_ros.errors import DeviceError

# Left by the NVIDIA driver on a desktop, on a Jetson and under WSL.
_DRIVER_FILES = ("/dev/nvidia0", "/etc/nv_tegra_release", "/usr/lib/wsl/lib/libcuda.so")
# torch and OpenVINO both convolve with oneDNN, whose instructions this variable limits.
_LIMIT = "ONEDNN_MAX_CPU_ISA"
_LIMITS_WITHOUT_BFLOAT16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "AVX512_CORE_VNNI")


class DeviceChoice(NamedTuple):
    device: torch.device
    description: str
    warning: str | None = None


def choose_device(request: str) -> DeviceChoice:
    """Resolve `auto`, `cpu`, `cuda` or `cuda:N`."""
    cpu = torch.device("cpu")
    if request == "cpu":
        return DeviceChoice(cpu, "cpu")
    if torch.cuda.is_available():
        index = int(request.partition(":")[2] or 0)
        if index >= (count := torch.cuda.device_count()):
            raise DeviceError(f"device is {request}, but torch sees only {count} CUDA device(s)")
        try:
            name = torch.cuda.get_device_name(index)
        except RuntimeError as error:  # this starts CUDA, which a busy or broken GPU refuses
            if request != "auto":
                raise DeviceError(f"device is {request}, but CUDA cannot start: {error}") from error
            return DeviceChoice(cpu, "cpu (CUDA cannot start)", f"CUDA cannot start: {error}")
        return DeviceChoice(torch.device("cuda", index), f"cuda:{index} ({name})")

    if torch.version.cuda is None:
        cause = f"torch {torch.__version__} is a CPU-only build; install one with CUDA"
    else:
        cause = (
            f"torch {torch.__version__} finds no usable GPU; check nvidia-smi, "
            f"CUDA_VISIBLE_DEVICES, and that the driver supports CUDA {torch.version.cuda}"
        )
    if request != "auto":
        raise DeviceError(f"device is {request}, but {cause}")
    warning = f"This machine has an NVIDIA GPU, but {cause}" if has_nvidia_gpu() else None
    return DeviceChoice(cpu, "cpu (CUDA is not available)", warning)


def has_fast_bfloat16() -> bool:
    """Tell whether the engines can use the CPU's bfloat16. Emulated, it is slower than float32."""
    if os.environ.get(_LIMIT, "").upper() in _LIMITS_WITHOUT_BFLOAT16:
        return False
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)())


def has_fast_int8() -> bool:
    """Arm and old x86 CPUs keep float32."""
    return bool(binding.get_host_cpu_features().get("avx2"))


def has_nvidia_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) or any(Path(name).exists() for name in _DRIVER_FILES)
