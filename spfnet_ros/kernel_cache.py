"""Where compiled kernels are kept between runs. This module does not import Numba."""

import hashlib
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent
# The kernels, and all that they take constants from.
_SOURCES = "compiled/**/*.py", "stages/**/*.py", "network/**/*.py"


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "spfnet_ros")


@cache
def kernel_folder() -> Path:
    """A folder that can be written, since Numba reads no other."""
    folder = cache_home().absolute() / f"kernels-{_digest()}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # as in a container with a read-only home, which may hold the kernels
        stand_in = Path(tempfile.mkdtemp(), "spfnet_ros", folder.name)
        stand_in.mkdir(parents=True)
        with suppress(OSError):
            shutil.copytree(folder, stand_in, dirs_exist_ok=True)
        return stand_in
    return folder


def environment() -> dict[str, str]:
    """For another process, so that it uses the same folder even where that is a stand-in."""
    return os.environ | {"XDG_CACHE_HOME": str(kernel_folder().parent.parent)}


def _digest() -> str:
    """Stands for all that the machine code depends on.

    Numba looks at a kernel's own file alone, and would miss a constant that changed in another.
    """
    from llvmlite import binding

    cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    digest = hashlib.sha256(f"{_PACKAGE} {sys.version} {version('numba')} {cpu}".encode())
    for path in sorted(path for pattern in _SOURCES for path in _PACKAGE.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def is_complete() -> bool:
    return os.path.exists(kernel_folder() / "complete")


def mark_complete() -> None:
    (kernel_folder() / "complete").touch()
