"""Turn annotated Python functions into machine code, with Numba.

In such a function, `float` means float32. So do literals and module constants,
which Numba would otherwise take as float64, at half the speed. Indices are not checked.
"""

import operator
from collections.abc import Callable
from inspect import signature
from pickle import UnpicklingError
from types import FunctionType
from typing import Annotated, Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

from spfnet_ros.arrays import Array
from spfnet_ros.kernel_cache import kernel_folder

# Arrays are C-contiguous, unless strided. Those without a number are two-dimensional.
Floats1 = Annotated[Array, numba.float32[::1]]
Floats = Annotated[Array, numba.float32[:, ::1]]
Floats3 = Annotated[Array, numba.float32[:, :, ::1]]
Floats4 = Annotated[Array, numba.float32[:, :, :, ::1]]
Strided3 = Annotated[Array, numba.float32[:, :, :]]  # any view
Bytes1 = Annotated[Array, numba.uint8[::1]]
Bytes = Annotated[Array, numba.uint8[:, ::1]]
Bytes3 = Annotated[Array, numba.uint8[:, :, ::1]]
Mask = Annotated[Array, numba.boolean[:, ::1]]
Ints1 = Annotated[Array, numba.int32[::1]]
Ints = Annotated[Array, numba.int32[:, ::1]]
Places = Annotated[Array, numba.intp[::1]]  # row-major numbers of pixels
# Rectangles within planes, to be read through `row_of`.
FloatRows = Annotated[Array, numba.float32[:, :]]
ByteRows = Annotated[Array, numba.uint8[:, :]]
IntRows = Annotated[Array, numba.int32[:, :]]
Pair = Annotated[tuple[int, int], numba.types.UniTuple(numba.int64, 2)]

_SCALARS = {int: numba.int64, float: numba.float32, bool: numba.boolean}
# Of the fast-math flags, only fused multiply-add: NaN and infinity carry meaning here.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile now, or load from the cache. Other types than the annotated ones are refused.

    So nothing is ever compiled in the middle of a frame.
    """
    return _compiled(function)


def kernel_without_arrays(function: _Function) -> _Function:
    """A `kernel` that makes no array. It counts no references, so its views cost nothing."""
    return _compiled(function, _nrt=False)


def _compiled(function: _Function, **options: bool) -> _Function:
    annotations = [each.annotation for each in signature(function).parameters.values()]
    types = tuple(_SCALARS.get(each) or each.__metadata__[0] for each in annotations)
    compiled = numba.njit(no_cfunc_wrapper=True, **options, **_OPTIONS)(_in_float32(function))
    usual_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(kernel_folder())
    try:
        compiled.enable_caching()
    finally:
        numba.config.CACHE_DIR = usual_folder
    try:
        compiled.compile(types)
    except (EOFError, UnpicklingError):  # a power cut has left a part of a cache file
        compiled.recompile()  # empties this kernel's cache
        compiled.compile(types)
    compiled.disable_compile()
    return cast(_Function, compiled)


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


def with_whole_rows(image: Array) -> Array:
    """Keep the promise of `row_of`."""
    return image if image[0].flags.c_contiguous else np.ascontiguousarray(image)


@intrinsic  # type: ignore[untyped-decorator]
def row_of(_: Any, image: Any, y: Any) -> Any:
    """`image[y]`, with the promise that it is contiguous. Only then is a loop on it vectorised."""
    row = image.copy(ndim=1, layout="A")

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.get_function(operator.getitem, row(image, y))(builder, arguments)

    return row.copy(layout="C")(image, y), generate


def _in_float32(function: Callable[..., Any]) -> FunctionType:
    def narrowed(value: object) -> object:
        if type(value) is tuple:
            return tuple(map(narrowed, value))
        return np.float32(value) if type(value) is float else value

    code = function.__code__
    code = code.replace(co_consts=tuple(map(narrowed, code.co_consts)))
    return FunctionType(code, {name: narrowed(x) for name, x in function.__globals__.items()})
