"""Compile kernels in another process, where that holds up neither frames nor Python's threads."""

import subprocess
import sys
import weakref
from pathlib import Path

from spfnet_ros.runtime import kernel_cache
from spfnet_ros.runtime.jit import kernels_in


class BackgroundCompiler:
    def __init__(self, package: str) -> None:
        """Start on the kernels of `package`, unless the cache has them all."""
        self._process: subprocess.Popen[bytes] | None = None
        if not all(kernel_cache.has(each.name) for each in kernels_in(package)):
            # It ends when its input is closed, and so never outlives this process.
            self._process = subprocess.Popen(
                (sys.executable, "-m", "spfnet_ros.compiled", "--background", package),
                cwd=Path(__file__).parents[2],  # not a checkout in the user's folder
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            weakref.finalize(self, self._process.kill)

    @property
    def is_busy(self) -> bool:
        return self._process is not None and self._process.poll() is None
