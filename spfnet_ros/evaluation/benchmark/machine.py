"""What the figures were measured on."""

import platform
import re
import resource
from pathlib import Path

import psutil
import torch

from spfnet_ros.pipeline import Pipeline


def describe_machine(pipeline: Pipeline) -> dict[str, object]:
    listing = Path("/proc/cpuinfo")
    name = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return {
        "cpu": name[1] if name else platform.machine(),  # Arm kernels give no name
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30, 1),
        "model": pipeline.descriptor.name,
        "device": pipeline.backend.device_description,
        "engine": pipeline.backend.engine.description,
        "kernels": pipeline.kernels.state,
        "fused": pipeline.backend.plan.is_fused,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
    }


def peak_memory() -> int:
    """Bytes that this process has held at most."""
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
