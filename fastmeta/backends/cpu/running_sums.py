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


def _add_multiples(typing: Any, sums: Any, values: Any, offset: Any, factors: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        totals, first_factor, scales = arguments[0], builder.gep(arguments[3], [arguments[4]]), []
        for k in range(len(sums)):
            factor = builder.load(builder.gep(first_factor, [_WORD(k)]))
            lone = builder.insert_element(_QUAD(ir.Undefined), factor, _WORD(0))
            scales.append(builder.shuffle_vector(lone, lone, ir.VectorType(_WORD, 4)(None)))
        for quad in range(_SUM.count):
            loaded = builder.load(_quad_at(builder, arguments[1], arguments[2], quad), align=8)
            for k, scale in enumerate(scales):
                product = builder.fmul(loaded, scale, flags=("contract",))
                total = builder.extract_value(totals, [k, quad])
                total = builder.fadd(total, product, flags=("contract",))
                totals = builder.insert_value(totals, total, [k, quad])
        return totals

    return sums(sums, values, types.int64, factors, types.int64), generate


def _add_to(typing: Any, pointer: Any, offset: Any, sums: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for number in range(len(sums) * _SUM.count):
            target = _quad_at(builder, arguments[0], arguments[1], number)
            total = builder.extract_value(arguments[2], divmod(number, _SUM.count))
            builder.store(builder.fadd(builder.load(target, align=8), total), target, align=8)

    return types.void(pointer, types.int64, sums), generate


empty_sum: Any = intrinsic(_empty_sum)
"""Zero in every lane. The others take a tuple of sums."""
add_multiples: Any = intrinsic(_add_multiples)
"""``add_multiples(sums, values, offset, factors, at)``, of two pointers.

Gives each ``sums[k] + load(values, offset) * factors[at + k]``.
"""
add_to: Any = intrinsic(_add_to)
"""``add_to(pointer, offset, sums)``: add them to the lanes there, one sum after another."""
