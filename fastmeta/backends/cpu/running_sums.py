"""Up to three sums of WIDTH lanes each, which share their loads and stay in registers.

Three sums and their factors leave one of the sixteen registers of AVX2. The operators of ``lanes``
load a whole operand first, which takes four, and so would spill. These take a quarter at a time.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from fastmeta.backends.cpu.lanes import WIDTH

_QUAD = ir.VectorType(ir.DoubleType(), 4)
_SUM = ir.ArrayType(_QUAD, WIDTH // 4)
_WORD = ir.IntType(32)
_FUSABLE = ("contract",)


class _Sum(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("RunningSum")


@register_model(_Sum)
class _SumModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _SUM)


def _quad_at(builder: Any, pointer: Any, offset: Any, number: int) -> Any:
    first = builder.bitcast(builder.gep(pointer, [offset]), _QUAD.as_pointer())
    return builder.gep(first, [_WORD(number)])


def _empty_sum(typing: Any) -> Any:
    return _Sum()(), lambda *_: _SUM(None)


def _spread_each(builder: Any, pointer: Any, offset: Any, count: int) -> list[Any]:
    first, quads = builder.gep(pointer, [offset]), []
    for k in range(count):
        value = builder.load(builder.gep(first, [_WORD(k)]))
        lone = builder.insert_element(_QUAD(ir.Undefined), value, _WORD(0))
        quads.append(builder.shuffle_vector(lone, lone, ir.VectorType(_WORD, 4)(None)))
    return quads


def _add_terms(
    typing: Any, sums: Any, values: Any, offset: Any, weights: Any, shifts: Any, at: Any
) -> Any:
    is_linear = shifts == types.none

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        totals, table, start, weight_table, shift_table, place = arguments
        factors = _spread_each(builder, weight_table, place, len(sums))
        addends = [] if is_linear else _spread_each(builder, shift_table, place, len(sums))
        for quad in range(_SUM.count):
            loaded = builder.load(_quad_at(builder, table, start, quad), align=8)
            for k, factor in enumerate(factors):
                total = builder.extract_value(totals, [k, quad])
                term = builder.fmul(loaded, factor, flags=_FUSABLE)
                if is_linear:
                    total = builder.fadd(total, term, flags=_FUSABLE)
                else:
                    distance = builder.fadd(term, addends[k], flags=_FUSABLE)
                    square = builder.fmul(distance, distance, flags=_FUSABLE)
                    total = builder.fsub(total, square, flags=_FUSABLE)
                totals = builder.insert_value(totals, total, [k, quad])
        return totals

    return sums(sums, values, types.int64, weights, shifts, types.int64), generate


def _add_to(typing: Any, pointer: Any, offset: Any, sums: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for number in range(len(sums) * _SUM.count):
            target = _quad_at(builder, arguments[0], arguments[1], number)
            total = builder.extract_value(arguments[2], divmod(number, _SUM.count))
            builder.store(builder.fadd(builder.load(target, align=8), total), target, align=8)

    return types.void(pointer, types.int64, sums), generate


empty_sum: Any = intrinsic(_empty_sum)
"""Zero in every lane. The others take a tuple of sums."""
add_terms: Any = intrinsic(_add_terms)
"""``add_terms(sums, values, offset, weights, shifts, at)``, of pointers; ``shifts`` may be None.

With ``x = load(values, offset) * weights[at + k]``, it gives each ``sums[k] + x``, or else each
``sums[k] - (x + shifts[at + k]) ** 2``. Shifts take registers too, and leave room for two sums.
"""
add_to: Any = intrinsic(_add_to)
"""``add_to(pointer, offset, sums)``: add them to the lanes there, one sum after another."""
