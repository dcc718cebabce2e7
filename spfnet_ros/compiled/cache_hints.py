"""Bring memory into the cache before it is needed.

A CPU does that by itself only for loops over a few arrays. A long loop over many waits for each
cache line in turn, which takes as long as its arithmetic.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from spfnet_ros.arrays import Array
from spfnet_ros.compiled.jit import inline

_LINE = 64  # bytes
_ROWS_AHEAD = 2


def _address(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
    array = context.make_array(kinds.args[0])(context, builder, arguments[0])
    pointer = cgutils.get_item_pointer(context, builder, kinds.args[0], array, arguments[1:])
    return builder.bitcast(pointer, cgutils.voidptr_t)


@intrinsic  # type: ignore[untyped-decorator]
def _hint(_: Any, image: Any, y: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, kinds: Any, arguments: Any) -> None:
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, to_keep, as_data = number(0), number(3), number(1)
        address = _address(context, builder, kinds, arguments)
        builder.call(prefetch, [address, to_read, to_keep, as_data])

    return numba.void(image, numba.intp, numba.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _touch(_: Any, row: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, kinds: Any, arguments: Any) -> None:
        # LLVM would remove a plain load whose value is not used.
        builder.load_atomic(_address(context, builder, kinds, arguments), "monotonic", 1)

    return numba.void(row, numba.intp), generate


@inline
def prefetch_rows(image: Array, first: int, count: int) -> None:
    """For a few short rows, which may lie outside the image. The CPU drops hints that pile up."""
    for y in range(first, first + count):
        for x in range(0, image.shape[1], _LINE // image.itemsize):
            _hint(image, y, x)


@inline
def fetch_rows(image: Array, first: int, count: int) -> None:
    """For many or long rows. This waits for them, but for all at once."""
    for y in range(max(first, 0), min(first + count, len(image))):
        for x in range(0, image.shape[1], _LINE // image.itemsize):
            _touch(image[y], x)


@inline
def fetch_sources(plane: Array, source: Array, y: int) -> None:
    """What a row a little below row `y` of `source` will take from the flat `plane`."""
    ahead = source[min(y + _ROWS_AHEAD, len(source) - 1)]
    for x in range(0, len(ahead), _LINE // plane.itemsize):
        _touch(plane, min(ahead[x], len(plane) - 1))
