"""`python -m spfnet_ros.compiled` fills the cache of kernels, so that no later start compiles."""

import argparse
import os
import sys
from importlib import import_module

from spfnet_ros.runtime.jit import kernels_in
from spfnet_ros.runtime.kernel_cache import kernel_folder


def compile_kernels() -> None:
    # These import all that have kernels.
    for module in ("pipeline.stream", "pipeline.points", "sensor.costmap"):
        import_module(f"spfnet_ros.{module}")
    for kernel in kernels_in("spfnet_ros"):
        kernel.load()


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    compile_kernels()
    if not os.access(kernel_folder(), os.R_OK):
        sys.exit(f"Cannot write {kernel_folder()}. Set XDG_CACHE_HOME to a folder of your own")
    print(f"The CPU kernels are in {kernel_folder()}")


if __name__ == "__main__":
    main()
