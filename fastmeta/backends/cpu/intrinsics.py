"""Operations that let LLVM vectorise a loop. They can be called from kernels only.

A reduction vectorises only if it may be reordered. These grant that to one operation, where
fastmath would grant it to the whole kernel and undo the centring that precedes the sum.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_float = types.float64

# Stands in for infinity as a neutral value: LLVM makes a branch of min(x, inf), and stays scalar.
LARGEST = sys.float_info.max


def _add_in_any_order(typing: Any, total: Any, term: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc", "nsz"))

    return _float(_float, _float), generate


def _add_product(typing: Any, total: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(*arguments[1:], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("reassoc", "nsz", "contract"))

    return _float(_float, _float, _float), generate


def _extreme(instruction: str) -> Any:
    def choose(typing: Any, best: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            double = ir.DoubleType()
            shape = ir.FunctionType(double, [double, double])
            function = builder.module.declare_intrinsic(instruction, [double], shape)
            return builder.call(function, arguments, fastmath=("nnan", "nsz"))

        return _float(_float, _float), generate

    return choose


def _bits_of(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.int64))

    return types.int64(_float), generate


def _pointer_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), generate


def _prefetch(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, word = context.get_value_type(types.voidptr), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        reading, second_level, data = word(0), word(2), word(1)
        builder.call(
            function, [builder.inttoptr(arguments[0], pointer), reading, second_level, data]
        )

    return types.void(types.int64), generate


def _transpose_quad(typing: Any, rows: Any, first: Any, out: Any, step: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays, column, address, stride = arguments
        stored = ir.VectorType(context.get_value_type(rows.dtype.dtype), 4)
        doubles = ir.VectorType(ir.DoubleType(), 4)

        def load(array: Any) -> Any:
            start = builder.gep(
                context.make_array(rows.dtype)(context, builder, array).data, [column]
            )
            quad = builder.load(builder.bitcast(start, stored.as_pointer()), align=1)
            return quad if stored == doubles else builder.fpext(quad, doubles)

        def pick(left: Any, right: Any, *lanes: int) -> Any:
            return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), 4)(lanes))

        a, b, c, d = (load(builder.extract_value(arrays, k)) for k in range(4))
        even = pick(a, b, 0, 4, 2, 6), pick(c, d, 0, 4, 2, 6)
        odd = pick(a, b, 1, 5, 3, 7), pick(c, d, 1, 5, 3, 7)
        for lanes in (0, 1, 4, 5), (2, 3, 6, 7):
            for pair in even, odd:
                target = builder.inttoptr(address, doubles.as_pointer())
                builder.store(pick(pair[0], pair[1], *lanes), target, align=1)
                address = builder.add(address, stride)

    return types.void(rows, types.int64, types.int64, types.int64), generate


add_in_any_order: Any = intrinsic(_add_in_any_order)
"""``total + term``, for a sum whose order does not matter."""
add_product: Any = intrinsic(_add_product)
"""``total + a * b``, likewise, and fused where the processor can."""
lesser: Any = intrinsic(_extreme("llvm.minnum"))
"""The minimum of two floats, neither of them NaN. To skip a value, pass LARGEST in its place."""
greater: Any = intrinsic(_extreme("llvm.maxnum"))
"""The maximum of two floats, neither of them NaN."""
bits_of: Any = intrinsic(_bits_of)
"""The bits of a float64, as an int64."""
pointer_at: Any = intrinsic(_pointer_at)
"""An address as a pointer, for ``numba.carray``."""
prefetch: Any = intrinsic(_prefetch)
"""Start fetching the cache line at an address, which need not be valid."""
transpose_quad: Any = intrinsic(_transpose_quad)
"""``transpose_quad(four_rows, first, address, step)``: a 4 x 4 transposition in registers.

Values ``first`` to ``first + 3`` of the rows are stored as doubles, each column ``step`` bytes on.
"""
