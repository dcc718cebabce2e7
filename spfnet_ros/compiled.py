"""`python -m spfnet_ros.compiled` fills the cache of kernels, so that no later start compiles."""

import argparse
import os
import sys
import threading
from importlib import import_module

from spfnet_ros.runtime.jit import kernels_in
from spfnet_ros.runtime.kernel_cache import kernel_folder


def compile_kernels(package: str = "spfnet_ros") -> None:
    for module in ("pipeline.stream", "sensor.costmap"):  # these import all that have kernels
        import_module(f"spfnet_ros.{module}")
    for kernel in kernels_in(package):
        kernel.load()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--background", metavar="PACKAGE", help=argparse.SUPPRESS)  # for a node
    if package := parser.parse_args().background:
        threading.Thread(target=_exit_when_input_closes, daemon=True).start()
    compile_kernels(package or "spfnet_ros")
    if not os.access(kernel_folder(), os.R_OK):
        sys.exit(f"Cannot write {kernel_folder()}. Set XDG_CACHE_HOME to a folder of your own")
    print(f"The CPU kernels are in {kernel_folder()}")


def _exit_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
