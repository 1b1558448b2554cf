"""Short vectors of any element type, for kernels that mix bytes, integers and float32.

Unlike ``lanes``, nothing here is fused, so results equal those of plain scalar code. Operators work
lane by lane, and a scalar operand takes the vector's element type. A width is a constant, or a
tuple of that length, by which Numba compiles a kernel once for each width.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Vector({element}, {width})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def _width(kind: Any) -> int:
    return int(kind.count if isinstance(kind, types.UniTuple) else kind.literal_value)


def _pick(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _like(context: Any, builder: Any, value: Any, kind: Any, vector: _Vector) -> Any:
    if isinstance(kind, _Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.element)
    empty = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return _pick(builder, first, first, [0] * vector.width)


def _vector_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _Vector)), None)


def _define(operation: Any, integer: str, real: str, symbol: str | None = None) -> None:
    """The names of the builder's methods; with a ``symbol``, those of a comparison."""

    def result(left: Any, right: Any) -> Any:
        vector = _vector_among(left, right)
        return _Vector(types.boolean, vector.width) if vector and symbol else vector

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vector_among(*signature.args)
        pairs = zip(arguments, signature.args, strict=True)
        operands = [_like(context, builder, *pair, vector) for pair in pairs]
        name = real if vector.element == types.float32 else integer
        name = name.replace("_signed", "_unsigned") if vector.element == types.uint8 else name
        return getattr(builder, name)(*([symbol] if symbol else []), *operands)

    type_callable(operation)(lambda context: result)
    for kinds in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "sdiv", "fdiv")
_define(operator.and_, "and_", "and_")
_define(operator.or_, "or_", "or_")
_define(operator.gt, "icmp_signed", "fcmp_ordered", ">")
_define(operator.ge, "icmp_signed", "fcmp_ordered", ">=")
_define(operator.eq, "icmp_signed", "fcmp_ordered", "==")


def _intrinsic(typed: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(typed)


def _address(builder: Any, arguments: Any, vector: Any) -> Any:
    """Where an intrinsic's first two arguments, a pointer and an offset, lead."""
    return builder.bitcast(builder.gep(arguments[0], [arguments[1]]), vector.as_pointer())


@_intrinsic
def data(typing: Any, array: Any) -> Any:
    """A contiguous array as a pointer, to index with no checks. The caller keeps it alive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@_intrinsic
def after(typing: Any, pointer: Any, offset: Any) -> Any:
    """The pointer so many elements on."""
    return pointer(pointer, types.int64), lambda _, builder, __, a: builder.gep(a[0], [a[1]])


@_intrinsic
def load(typing: Any, pointer: Any, offset: Any, width: Any) -> Any:
    vector = _Vector(pointer.dtype, _width(width))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(builder, arguments, context.get_value_type(vector))
        return builder.load(address, align=1)

    return vector(pointer, types.int64, width), generate


@_intrinsic
def store(typing: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(builder, arguments, arguments[2].type), align=1)

    return types.void(pointer, types.int64, vector), generate


@_intrinsic
def add_to(typing: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    """Adds int32 lanes in memory. The first must neither be negative nor overflow.

    Two lanes can then be added as one 64-bit word, which takes a single instruction.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_word = vector.width == 2 and sys.byteorder == "little"
        value = builder.bitcast(arguments[2], ir.IntType(64)) if is_word else arguments[2]
        address = _address(builder, arguments, value.type)
        builder.store(builder.add(builder.load(address, align=4), value), address, align=4)

    return types.void(pointer, types.int64, vector), generate


@_intrinsic
def load_fields(typing: Any, pointer: Any, offset: Any, width: Any, n_fields: Any) -> Any:
    """From ``width`` records of ``n_fields`` elements, a tuple with a vector for each field."""
    count, size = _width(n_fields), _width(width) * _width(n_fields)
    result = types.UniTuple(_Vector(pointer.dtype, _width(width)), count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(_Vector(pointer.dtype, size))
        whole = builder.load(_address(builder, arguments, kind), align=1)
        fields = [_pick(builder, whole, whole, [*range(k, size, count)]) for k in range(count)]
        return context.make_tuple(builder, result, fields)

    return result(pointer, types.int64, width, n_fields), generate


@_intrinsic
def look_up(typing: Any, table: Any, places: Any, offset: Any, width: Any) -> Any:
    """``table[places[offset + lane]]``, for unsigned places."""
    vector = _Vector(table.dtype, _width(width))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, first = ir.IntType(64), builder.gep(arguments[1], [arguments[2]])
        result = context.get_value_type(vector)(ir.Undefined)
        for lane in map(word, range(vector.width)):
            place = builder.zext(builder.load(builder.gep(first, [lane])), word)
            value = builder.load(builder.gep(arguments[0], [place]))
            result = builder.insert_element(result, value, lane)
        return result

    return vector(table, places, types.int64, width), generate


@_intrinsic
def interleave(typing: Any, first: Any, second: Any) -> Any:
    lanes = [lane + half for lane in range(first.width) for half in (0, first.width)]
    result = _Vector(first.element, len(lanes))
    return result(first, second), lambda _, builder, __, a: _pick(builder, a[0], a[1], lanes)


@_intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    """One of the two may be a scalar."""
    vector = _vector_among(yes, no)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], (yes, no), strict=True)
        return builder.select(arguments[0], *(_like(context, builder, *p, vector) for p in pairs))

    return vector(mask, yes, no), generate


def _conversion(element: Any, emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(typing: Any, vector: Any) -> Any:
        result = _Vector(element, vector.width)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, arguments[0], context.get_value_type(result))

        return result(vector), generate

    return _intrinsic(typed)


def _call(builder: Any, name: str, result: Any, value: Any) -> Any:
    shape = ir.FunctionType(result, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), [value])


def _round(builder: Any, value: Any, kind: Any) -> Any:
    return builder.fptosi(_call(builder, f"llvm.rint.v{kind.count}f32", value.type, value), kind)


as_float = _conversion(types.float32, lambda builder, value, kind: builder.sitofp(value, kind))
bits = _conversion(types.int32, lambda builder, value, kind: builder.bitcast(value, kind))
rounded = _conversion(types.int32, _round)


@_intrinsic
def greatest(typing: Any, vector: Any) -> Any:
    """Of the lanes of an int32 vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.smax.v{vector.width}i32"
        return _call(builder, name, ir.IntType(32), arguments[0])

    return types.int32(vector), generate
