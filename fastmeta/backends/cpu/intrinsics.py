"""Operations that let LLVM vectorise a loop. They can be called from kernels only.

A reduction vectorises only if it may be reordered. These grant that to one operation, where
fastmath would grant it to the whole kernel and undo the centring that precedes the sum.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

_float = types.float64


def _add_in_any_order(typing: Any, total: Any, term: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc", "nsz"))

    return _float(_float, _float), generate


def _extreme(comparison: str) -> Any:
    def choose(typing: Any, best: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            flags = ("nnan", "nsz")
            keep = builder.fcmp_ordered(comparison, *arguments, flags=flags)
            return builder.select(keep, *arguments, flags=flags)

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


add_in_any_order: Any = intrinsic(_add_in_any_order)
"""``total + term``, for a sum whose order does not matter."""
lesser: Any = intrinsic(_extreme("<"))
"""The minimum of two floats, neither of them NaN."""
greater: Any = intrinsic(_extreme(">"))
"""The maximum of two floats, neither of them NaN."""
bits_of: Any = intrinsic(_bits_of)
"""The bits of a float64, as an int64."""
pointer_at: Any = intrinsic(_pointer_at)
"""An address as a pointer, for ``numba.carray``."""
