"""Turn annotated Python functions into machine code, with Numba.

In such a function, `float` means float32. So do literals and module constants, which Numba would
otherwise take as float64, at half the speed. Indices are not checked.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import Annotated, Any, TypeVar, cast

import numba
import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.runtime import kernel_cache

# Arrays are C-contiguous and writable. Those without a number are two-dimensional.
Floats1 = Annotated[Array, numba.float32[::1]]
Floats = Annotated[Array, numba.float32[:, ::1]]
Floats3 = Annotated[Array, numba.float32[:, :, ::1]]
Ints1 = Annotated[Array, numba.int32[::1]]
Ints = Annotated[Array, numba.int32[:, ::1]]

COMPILING = "Compiling the CPU kernels, which is done only once and may take half a minute"

_SCALARS = {int: numba.int64, float: numba.float32, bool: numba.boolean}
# Of the fast-math flags, only fused multiply-add: NaN and infinity carry meaning here.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_LOADING = threading.Lock()  # Numba's cache folder is one setting for the whole process
_MAY_LOAD = threading.Event()
_MAY_LOAD.set()

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Kernel:
    """Is compiled, or read from the cache, on first use. It takes the annotated types alone."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}"
        self._function = function
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled or self.load())(*arguments)

    def load(self) -> Callable[..., Any]:
        _MAY_LOAD.wait()
        with _LOADING:
            self._compiled = self._compiled or self._compile()
        return self._compiled

    def _compile(self) -> Callable[..., Any]:
        annotations = [each.annotation for each in signature(self._function).parameters.values()]
        types = tuple(_SCALARS.get(each) or each.__metadata__[0] for each in annotations)
        compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(_in_float32(self._function))
        if not kernel_cache.has(self.name):
            _announce_compiling()
        # With no temporary folder or a full disk, it is compiled all the same, and not kept.
        with suppress(OSError), TemporaryDirectory(prefix="spfnet-") as folder:
            kernel_cache.unpack(self.name, Path(folder))
            usual_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
            try:
                compiled.enable_caching()
            finally:
                numba.config.CACHE_DIR = usual_folder
            compiled.compile(types)
            if compiled.stats.cache_misses:
                kernel_cache.pack(self.name, Path(folder))
        if not compiled.signatures:
            compiled.compile(types)
        compiled.disable_compile()
        return compiled


_KERNELS: list[Kernel] = []


def kernel(function: _Function) -> _Function:
    """A function that Python calls."""
    _KERNELS.append(Kernel(function))
    return cast(_Function, _KERNELS[-1])


def kernels_in(package: str) -> list[Kernel]:
    """Those of the modules that have been imported."""
    return [each for each in _KERNELS if each.name.startswith(package)]


def part(function: _Function) -> _Function:
    """A function that only kernels call. Its types are those that it is called with."""
    return cast(_Function, numba.njit(**_INTERNAL, **_OPTIONS)(_in_float32(function)))


def inline(function: _Function) -> _Function:
    """A `part` that is copied into its caller, so that a loop round it can be vectorised.

    It must neither make nor return an array, for it counts no references: that would take longer
    than its work.
    """
    compile_inline = numba.njit(forceinline=True, _nrt=False, **_INTERNAL, **_OPTIONS)
    return cast(_Function, compile_inline(_in_float32(function)))


def stop_compiling() -> None:
    """Call this before `os._exit`, which would leave a kernel's temporary folder behind.

    It waits about a second for the kernel in hand. Threads that want another then wait for good.
    """
    _MAY_LOAD.clear()  # or a thread could take the lock again at once, kernel after kernel
    _LOADING.acquire()


@cache
def _announce_compiling() -> None:
    logging.getLogger(__name__).warning(COMPILING)


def _in_float32(function: Callable[..., Any]) -> FunctionType:
    def narrowed(value: object) -> object:
        if type(value) is tuple:
            return tuple(map(narrowed, value))
        return np.float32(value) if type(value) is float else value

    code = function.__code__
    code = code.replace(co_consts=tuple(map(narrowed, code.co_consts)))
    return FunctionType(code, {name: narrowed(x) for name, x in function.__globals__.items()})
