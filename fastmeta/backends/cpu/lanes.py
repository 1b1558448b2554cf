"""Sixteen float64 values that a kernel treats as one number, held in vector registers.

LLVM's own vectoriser will not keep a running sum of several vectors in registers across a short
inner loop, which is all that a tree walk consists of. ``Lanes`` take ``+ - * /`` and comparisons,
with each other or with a scalar, and compile to whatever vector width the processor has.
"""

import operator
from typing import Any, Final

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, overload, register_model

WIDTH: Final = 16

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_MASK = ir.VectorType(ir.IntType(1), WIDTH)


class _Register(types.Type):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__(name)


_lanes, _mask = _Register("Lanes"), _Register("LaneMask")


@register_model(_Register)
class _RegisterModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR if kind == _lanes else _MASK)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(operation: Any, result: Any, emit: Any) -> None:
    def typed(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

        return result(left, right), generate

    apply = intrinsic(typed)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures.
        return (lambda left, right: apply(left, right)) if _lanes in (left, right) else None

    overload(operation, inline="always")(choose)


_FUSABLE = ("contract",)
_define(operator.add, _lanes, lambda builder, a, b: builder.fadd(a, b, flags=_FUSABLE))
_define(operator.sub, _lanes, lambda builder, a, b: builder.fsub(a, b, flags=_FUSABLE))
_define(operator.mul, _lanes, lambda builder, a, b: builder.fmul(a, b, flags=_FUSABLE))
_define(operator.truediv, _lanes, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.le, _mask, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_define(operator.gt, _mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))


def _keep_loops_rolled(builder: Any) -> None:
    """Loops over lanes are short and unrolled already: more only costs compile time."""
    builder.function.attributes.add("optsize")


def _vector_at(builder: Any, pointer: Any, offset: Any) -> Any:
    _keep_loops_rolled(builder)
    return builder.bitcast(builder.gep(pointer, [offset]), _VECTOR.as_pointer())


class _RecordPointer(types.CPointer):  # type: ignore[misc]
    """Numba's own pointer would copy a record, where its fields need the address."""


def _record_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    _keep_loops_rolled(builder)
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.gep(arguments[0], [index])


register_model(_RecordPointer)(models.PointerModel)
lower_builtin(operator.getitem, _RecordPointer, types.Integer)(_record_at)


def _pointer_to(typing: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _keep_loops_rolled(builder)
        return context.make_array(array)(context, builder, arguments[0]).data

    if array == types.none:
        return array(array), lambda context, *_: context.get_dummy_value()
    pointer = _RecordPointer if isinstance(array.dtype, types.Record) else types.CPointer
    return pointer(array.dtype)(array), generate


def _load(typing: Any, pointer: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_vector_at(builder, *arguments), align=8)

    return _lanes(pointer, types.int64), generate


def _load_floats(typing: Any, address: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def read(kind: Any) -> Any:
            return builder.load(builder.inttoptr(arguments[0], kind.as_pointer()), align=1)

        result = cgutils.alloca_once(builder, _VECTOR)
        is_double = builder.icmp_signed("==", arguments[1], arguments[1].type(8))
        with builder.if_else(is_double) as (doubles, singles):
            with doubles:
                builder.store(read(_VECTOR), result)
            with singles:
                builder.store(
                    builder.fpext(read(ir.VectorType(ir.FloatType(), WIDTH)), _VECTOR), result
                )
        return builder.load(result)

    return _lanes(types.int64, types.int64), generate


def _store(typing: Any, pointer: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _as_vector(context, builder, arguments[2], value)
        builder.store(vector, _vector_at(builder, *arguments[:2]), align=8)

    return types.void(pointer, types.int64, value), generate


def _spread(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], value)

    return _lanes(value), generate


def _where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = _as_vector(context, builder, arguments[1], yes)
        return builder.select(arguments[0], chosen, _as_vector(context, builder, arguments[2], no))

    return _lanes(mask, yes, no), generate


def _magnitude(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), WIDTH)
        unsigned = builder.and_(builder.bitcast(arguments[0], words), words([2**63 - 1] * WIDTH))
        return builder.bitcast(unsigned, _VECTOR)

    return _lanes(_lanes), generate


def _to_bits(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(mask), generate


def _from_bits(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.trunc(arguments[0], ir.IntType(WIDTH)), _MASK)

    return _mask(types.int64), generate


def _count_bits(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


def _lowest_bit(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


pointer_to: Any = intrinsic(_pointer_to)
"""A contiguous array's data, to index with no reference counting. The caller keeps it alive.

None stays None.
"""
load: Any = intrinsic(_load)
"""``load(pointer, offset)``: the lanes that start there."""
load_floats: Any = intrinsic(_load_floats)
"""``load_floats(address, itemsize)``: lanes from float32 or float64 values."""
store: Any = intrinsic(_store)
"""``store(pointer, offset, lanes or scalar)``."""
spread: Any = intrinsic(_spread)
"""A scalar in every lane."""
where: Any = intrinsic(_where)
"""``where(comparison, yes, no)``, lane by lane."""
magnitude: Any = intrinsic(_magnitude)
"""``abs``, lane by lane."""
to_bits: Any = intrinsic(_to_bits)
"""A comparison as an integer, lane 0 in the lowest bit."""
from_bits: Any = intrinsic(_from_bits)
"""The lowest bits of an integer, as the result of a comparison."""
count_bits: Any = intrinsic(_count_bits)
"""The number of set bits of an int64."""
lowest_bit: Any = intrinsic(_lowest_bit)
"""The position of the lowest set bit of an int64 that is not 0."""
