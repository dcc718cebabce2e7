"""Where compiled kernels are kept between runs. This module does not import Numba."""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent
# The kernels, and all that they take constants from.
_SOURCES = "jit.py", "compiled/**/*.py", "stages/**/*.py", "network/**/*.py", "formats/rvl.py"


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spfnet_ros")


@cache
def kernel_folder() -> Path:
    """Each version of the sources has a folder of its own.

    Numba looks at a kernel's own file alone, and would miss a constant that changed in another.
    """
    digest = hashlib.sha256(f"{_PACKAGE} {sys.version} {version('numba')}".encode())
    for path in sorted(path for pattern in _SOURCES for path in _PACKAGE.glob(pattern)):
        digest.update(path.read_bytes())
    return cache_home() / f"kernels-{digest.hexdigest()[:16]}"


def is_complete() -> bool:
    return os.path.exists(kernel_folder() / "complete")


def mark_complete() -> None:
    with suppress(OSError):
        (kernel_folder() / "complete").touch()
