"""What the figures were measured on."""

import platform
import re
import resource
from pathlib import Path

import psutil
import torch

from spfnet_ros.pipeline.pipeline import Pipeline


def describe_machine(pipeline: Pipeline) -> dict[str, object]:
    listing = Path("/proc/cpuinfo")
    name = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return {
        "cpu": name[1] if name else platform.machine(),  # Arm kernels give no name
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30, 1),
        "model": pipeline.network.descriptor.name,
        "device": pipeline.network.backend.device_description,
        "engine": pipeline.network.backend.started.description,
        "kernels": pipeline.network.kernels,
        "fused": pipeline.network.backend.plan.is_fused,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
    }


def peak_memory() -> int:
    """Bytes that this process has held at most."""
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
