"""Sixteen floats as one value in a kernel, with the usual arithmetic.

Numba vectorises plain loops by itself, but not sums that must stay in registers. LLVM turns each
operation here into one AVX-512 instruction, two of AVX2 or four of Neon.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

Vector = Any  # exists only in kernels
_Build = Callable[..., ir.Value]  # from an `ir.IRBuilder` and the operands to the result

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_MAY_FUSE = ("contract",)  # a product and a sum may become one instruction


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("float32x16")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _operation(build: _Build) -> Any:
    """A function of two operands. One that is a number counts in every lane."""

    def define(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            def as_vector(value: Any, kind: Any) -> Any:
                if kind == _VECTOR:
                    return value
                number = context.cast(builder, value, kind, numba.float32)
                lane = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
                first_lanes = ir.VectorType(ir.IntType(32), LANES)(None)
                return builder.shuffle_vector(lane, lane, first_lanes)

            return build(builder, *map(as_vector, operands, signature.args))

        return _VECTOR(left, right), generate

    return intrinsic(define)


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    apply = _operation(lambda builder, *both: getattr(builder, instruction)(*both, flags=_MAY_FUSE))

    def for_vectors(left: Any, right: Any) -> Any:
        is_ours = _VECTOR in (left, right)
        return (lambda left, right: apply(left, right)) if is_ours else None

    overload(symbol, strict=False, jit_options={"forceinline": True})(for_vectors)


for _symbol, _instruction in (
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define_operator(_symbol, _instruction)


def _choose(comparison: str) -> _Build:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _over_root(builder: Any, dividend: Any, square: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
    return builder.fdiv(dividend, builder.call(root, [square]))


minimum, maximum = _operation(_choose("<")), _operation(_choose(">"))
over_root = _operation(_over_root)  # the first, divided by the square root of the second


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    index = [
        context.cast(builder, value, index_kind, numba.intp)
        for value, index_kind in zip(
            cgutils.unpack_tuple(builder, arguments[1]), index_kinds, strict=True
        )
    ]
    array = context.make_array(kind)(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, _FLOATS.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, index: Any) -> Any:
    """The floats from a tuple `index` on. The last axis must be contiguous, and long enough."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4)

    return _VECTOR(array, index), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The way back."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=4)

    return numba.void(array, index, vector), generate


@intrinsic  # type: ignore[untyped-decorator]
def zeros(_: Any) -> Any:
    return _VECTOR(), lambda *_: _FLOATS(None)
