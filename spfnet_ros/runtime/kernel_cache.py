"""Where compiled kernels and exported networks are kept between runs: a zip archive each.

Numba trusts its own cache files, and crashes on a damaged one. It also ignores a folder that it
cannot write to. So it only ever sees a private copy, unpacked from an archive that has checksums.
"""

import hashlib
import os
import shutil
import sys
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from llvmlite import binding

_PACKAGE = Path(__file__).parent.parent
_SOURCES = (
    "runtime",
    "sensor",
    "view",
    "pipeline",
    "network",
    "simulation",
)  # those with kernels or graphs


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "spfnet_ros")


def kernel_folder() -> Path:
    return cache_home().absolute() / f"kernels-{_digest()}"


def has(name: str) -> bool:
    return os.path.exists(_archive(name))


def unpack(name: str, folder: Path) -> None:
    """Fill the empty `folder` from an archive. It stays empty if that is missing or bad."""
    try:
        with zipfile.ZipFile(_archive(name)) as archive:
            archive.extractall(folder)
    except Exception:  # damage raises anything from BadZipFile to NotImplementedError
        shutil.rmtree(folder)
        folder.mkdir()


def pack(name: str, folder: Path) -> None:
    files = (file for file in folder.rglob("*") if file.is_file())
    _keep(name, {str(file.relative_to(folder)): file.read_bytes() for file in files})


def kept_bytes(name: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gave in an earlier run, or else what it gives now."""
    with suppress(Exception), zipfile.ZipFile(_archive(name)) as archive:
        return archive.read(name)
    _keep(name, {name: (data := make())})
    return data


def _keep(name: str, files: dict[str, bytes]) -> None:
    """Write an archive, if the cache can be written. Other processes never see half of one."""
    draft = _archive(f"{name}.{os.getpid()}")
    with suppress(OSError):
        kernel_folder().mkdir(parents=True, exist_ok=True)
        try:
            with zipfile.ZipFile(draft, "w") as archive:
                for path, data in files.items():
                    archive.writestr(path, data)
            draft.replace(_archive(name))
        finally:
            draft.unlink(missing_ok=True)


def _archive(name: str) -> Path:
    return kernel_folder() / f"{name}.zip"


@cache
def _digest() -> str:
    """Stands for all that the machine code depends on.

    Numba looks at a kernel's own file alone, and would miss a constant that changed in another.
    """
    cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    digest = hashlib.sha256(f"{_PACKAGE} {sys.version} {version('numba')} {cpu}".encode())
    for path in sorted(path for name in _SOURCES for path in (_PACKAGE / name).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
