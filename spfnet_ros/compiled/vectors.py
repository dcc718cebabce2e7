"""Sixteen floats as one value in a kernel, with the usual operators.

Numba vectorises plain loops by itself, but not sums that must stay in registers. LLVM turns each
operation here into one AVX-512 instruction, two of AVX2 or four of Neon. Where an operand is a
number, it counts in every lane.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from inspect import signature
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

Vector = Any  # exists only in kernels

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
_MAY_FUSE = ("contract",)  # a product and a sum may become one instruction


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("float32x16")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _shuffled(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Those lanes of `first`, followed by `second`."""
    order = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(order))(order))


def _operation(build: Callable[..., Any], result: Any = _VECTOR) -> Any:
    """Make `build(builder, *vectors)`, which writes LLVM's code, a function for kernels."""

    def generate(context: Any, builder: Any, kinds: Any, operands: Any) -> Any:
        def as_vector(value: Any, kind: Any) -> Any:
            if kind == _VECTOR:
                return value
            number = context.cast(builder, value, kind, numba.float32)
            lane = builder.insert_element(_FLOATS(ir.Undefined), number, _INT(0))
            return _shuffled(builder, lane, lane, [0] * LANES)

        return build(builder, *map(as_vector, operands, kinds.args))

    def define(_: Any, *kinds: Any) -> Any:
        return result(*kinds), generate

    define.__signature__ = signature(build)  # type: ignore[attr-defined]
    return intrinsic(define)


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    apply = _operation(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_MAY_FUSE))

    def for_vectors(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None

    overload(symbol, strict=False, jit_options={"forceinline": True})(for_vectors)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def constant(values: Iterable[float]) -> Any:
    """A function that gives a kernel these values."""
    lanes = list(values)
    return _operation(lambda _: _FLOATS(lanes))


def _call(builder: Any, name: str, value: Any) -> Any:
    kind, name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.{name}.v{LANES}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


def _if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return _if_less(builder, a, b, a, b)


def _if_any_bit(builder: Any, number: Any, bits: Any, then: Any, otherwise: Any) -> Any:
    shared = builder.and_(builder.fptosi(number, _INTS), builder.fptosi(bits, _INTS))
    return builder.select(builder.icmp_signed("!=", shared, _INTS(None)), then, otherwise)


def _reduced(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while half := value.type.count // 2:
        parts = (_shuffled(builder, value, value, range(n, n + half)) for n in (0, half))
        value = combine(*parts)
    return builder.extract_element(value, _INT(0))


def _least(builder: Any, value: Any) -> Any:
    return _reduced(builder, value, partial(_lesser, builder))


def _power_of_two(builder: Any, rounded: Any) -> Any:
    exponent = builder.add(builder.bitcast(rounded, _INTS), _INTS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, _INTS([23] * LANES)), _FLOATS)


zeros = constant([0.0] * LANES)
absolute = _operation(lambda builder, value: _call(builder, "fabs", value))
sqrt = _operation(lambda builder, value: _call(builder, "sqrt", value))
if_any_bit = _operation(_if_any_bit)
total = _operation(lambda builder, value: _reduced(builder, value, builder.fadd), numba.float32)
least = _operation(_least, numba.float32)
# A comparison with NaN is false, so these three then give their last operand.
if_less = _operation(_if_less)
minimum = _operation(_lesser)
maximum = _operation(lambda builder, a, b: _if_less(builder, b, a, a, b))
# Two to the power of the integer in the lowest bits of each float.
power_of_two = _operation(_power_of_two)
# The first half of one vector, and the second half of another.
halves = _operation(lambda builder, a, b: _shuffled(builder, a, b, [*range(8), *range(24, 32)]))


def _pointers(context: Any, builder: Any, kinds: Any, arguments: Any, rows: int) -> list[Any]:
    """To equal parts of a vector, in `rows` rows of an array from an index on."""
    kind, index_kinds = kinds.args[:2]
    numbers = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kinds, strict=True)
    index = [context.cast(builder, *number, numba.intp) for number in numbers]
    array = context.make_array(kind)(context, builder, arguments[0])
    part = ir.VectorType(context.get_data_type(kind.dtype), LANES // rows).as_pointer()
    pointers = []
    for row in range(rows):
        if row:
            index[-2] = builder.add(index[-2], index[-2].type(1))
        first = cgutils.get_item_pointer(context, builder, kind, array, index)
        pointers.append(builder.bitcast(first, part))
    return pointers


def _loader(rows: int) -> Any:
    def generate(context: Any, builder: Any, kinds: Any, arguments: Any) -> Any:
        pointers = _pointers(context, builder, kinds, arguments, rows)
        parts = [builder.load(pointer, align=1) for pointer in pointers]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [_shuffled(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
        return parts[0] if parts[0].type == _FLOATS else builder.uitofp(parts[0], _FLOATS)

    return intrinsic(lambda _, array, index: (_VECTOR(array, index), generate))


def _storer(rows: int) -> Any:
    def generate(context: Any, builder: Any, kinds: Any, arguments: Any) -> None:
        for row, pointer in enumerate(_pointers(context, builder, kinds, arguments, rows)):
            lanes = range(row * LANES // rows, (row + 1) * LANES // rows)
            part = _shuffled(builder, arguments[2], arguments[2], lanes)
            if kinds.args[0].dtype != numba.float32:
                part = builder.fptoui(part, ir.VectorType(ir.IntType(8), len(lanes)))
            builder.store(part, pointer, align=1)

    return intrinsic(lambda _, array, index, vector: (numba.void(array, index, vector), generate))


# `load(array, index)` and `store(array, index, vector)`, for float32 or uint8 from a tuple `index`
# on. The last axis must be contiguous. Nothing checks that it is long enough, not even Numba's
# bounds checking.
load, store = _loader(1), _storer(1)
load_square, store_square = _loader(4), _storer(4)  # 4x4 values of the last two axes


def whole_vectors(count: int) -> int:
    return count + -count % LANES
