"""`python -m spfnet_ros.compiled` fills the cache of kernels, so that no later start compiles."""

import os
import sys
import threading
from importlib import import_module

from spfnet_ros import kernel_cache


def main() -> None:
    if "--background" in sys.argv:  # started by a node
        threading.Thread(target=_exit_when_input_closes, daemon=True).start()
    if not kernel_cache.is_complete():
        import_module("spfnet_ros.compiled.stages")
    print(f"The CPU kernels are in {kernel_cache.kernel_folder()}")


def _exit_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
