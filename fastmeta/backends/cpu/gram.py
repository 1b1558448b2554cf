"""A BLAS product, and then the formula while each row is in cache. See ``protocol/gram.py``."""

import math
from typing import Any

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from fastmeta.backends.cpu.intrinsics import (
    add_in_any_order,
    add_product,
    bits_of,
    pointer_at,
)
from fastmeta.backends.cpu.jit import inlined, kernel, read_only
from fastmeta.backends.cpu.scratch import empty
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.gram import GAUSSIAN, MATERN, POWER, TANH, TRUSTED_SHARE, Formula

_LOG2_E = 1 / math.log(2)
_LN2_HIGH = 11_629_080 / 2**24  # So short that its product with an exponent is exact.
_LN2_LOW = -1.904654299957768e-09
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest whole number in the lowest bits.
_UNDERFLOW = 700.0
_MAX_FUSED_VECTORS = 12
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13))


def fill(left: Array, right: Array, formula: Formula, out: Array, mirror: Array | None) -> None:
    tile = out if out.flags.c_contiguous else _scratch(out)
    with np.errstate(over="ignore", invalid="ignore"):
        np.matmul(left, right.T, out=tile)
    kind, a, b, degree = formula
    if kind < POWER:
        share = TRUSTED_SHARE[tile.itemsize]
        _of_distances(read_only(left), read_only(right), kind, a, b, share, tile)
    elif (a, b, degree) != (1, 0, 1):
        _of_products(a, b, degree, tile)
    if kind == TANH:
        np.tanh(tile, out=tile)
    if tile is not out:
        out[...] = tile
    if mirror is not None:
        _transpose(tile, _lines(mirror))


def _scratch(like: Array) -> Array:
    space = empty((len(like), -(-like.shape[1] * like.itemsize // 8)))
    return space.ravel().view(like.dtype)[: like.size].reshape(like.shape)


def _fused(typing: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(*arguments[:2], flags=("contract",))
        return builder.fadd(product, arguments[2], flags=("contract",))

    return types.float64(*[types.float64] * 3), generate


_multiply_add: Any = intrinsic(_fused)  # Unlike add_product, it keeps the order of operations.


@inlined
def _decay(x: float) -> float:
    """exp(-x) for x >= 0, to an ulp or two. Unlike the C library's, it vectorises."""
    rounded = _multiply_add(x, -_LOG2_E, _ROUNDER)
    exponent = rounded - _ROUNDER
    r = _multiply_add(exponent, -_LN2_LOW, _multiply_add(exponent, -_LN2_HIGH, -x))
    # Three short chains of operations run side by side, where Horner's one would wait on itself.
    c, r3 = _TAYLOR, r * r * r
    first, second, third = _multiply_add(c[12], r3, c[9]), c[10], c[11]
    first = _multiply_add(_multiply_add(first, r3, c[6]), r3, c[3])
    second = _multiply_add(_multiply_add(_multiply_add(second, r3, c[7]), r3, c[4]), r3, c[1])
    third = _multiply_add(_multiply_add(_multiply_add(third, r3, c[8]), r3, c[5]), r3, c[2])
    series = _multiply_add(_multiply_add(_multiply_add(first, r, third), r, second), r, 1.0)
    power_of_two = np.int64((bits_of(rounded) + 1023) << 52).view(np.float64)
    return series * power_of_two if x < _UNDERFLOW else 0.0


@inlined
def _squared_norms(points: Array) -> Array:
    norms = np.empty(len(points))
    for row in range(len(points)):
        total = 0.0
        for axis in range(points.shape[1]):
            total = add_in_any_order(total, np.float64(points[row, axis]) ** 2)
        norms[row] = total
    return norms


@inlined
def _squared_distance(left: Array, i: int, right: Array, j: int) -> float:
    total = 0.0
    for axis in range(left.shape[1]):
        total = add_in_any_order(total, (np.float64(left[i, axis]) - right[j, axis]) ** 2)
    return total


@kernel
def _of_distances(
    left: Array, right: Array, kind: int, a: float, b: float, share: float, tile: Array
) -> None:
    left_norms, right_norms = _squared_norms(left), _squared_norms(right)
    squares = np.empty(len(right))
    for i in range(len(left)):
        row, norm, n_doubtful = tile[i], left_norms[i], 0
        for j in range(row.size):
            both = norm + right_norms[j]
            squares[j] = both - 2.0 * row[j]
            n_doubtful += not squares[j] > share * both
        for j in range(row.size if n_doubtful else 0):
            if not squares[j] > share * (norm + right_norms[j]):
                squares[j] = _squared_distance(left, i, right, j)
        if kind == GAUSSIAN:
            for j in range(row.size):
                row[j] = _decay(squares[j])
        elif kind == MATERN:
            for j in range(row.size):
                d = math.sqrt(squares[j])
                d = d if d < _UNDERFLOW else _UNDERFLOW
                row[j] = (1.0 + d * (a + b * d)) * _decay(d)
        else:
            for j in range(row.size):
                row[j] = squares[j]


@kernel
def _of_products(a: float, b: float, degree: int, tile: Array) -> None:
    bases = np.empty(tile.shape[1])
    for i in range(len(tile)):
        row = tile[i]
        for j in range(row.size):
            row[j] = bases[j] = a * row[j] + b
        for _ in range(degree - 1):
            for j in range(row.size):
                row[j] *= bases[j]


@kernel
def _transpose(tile: Array, mirror: Any) -> None:
    """Four columns at a time: one alone would use an eighth of each cache line that it fetches."""
    height, width = tile.shape
    for left in range(0, width, 4):
        j1, j2, j3 = min(left + 1, width - 1), min(left + 2, width - 1), min(left + 3, width - 1)
        a, b = _line(mirror, left, height, tile.dtype), _line(mirror, j1, height, tile.dtype)
        c, d = _line(mirror, j2, height, tile.dtype), _line(mirror, j3, height, tile.dtype)
        for i in range(height):
            a[i], b[i], c[i], d[i] = tile[i, left], tile[i, j1], tile[i, j2], tile[i, j3]


def add_both_ways(
    tile: Array, upper: Array, lower: Array, to_upper: Array, to_lower: Array
) -> None:
    if len(upper) > _MAX_FUSED_VECTORS:
        to_upper += lower @ tile.T
        to_lower += upper @ tile
    else:
        _add_both_ways(tile, _lines(upper), _lines(lower), _lines(to_upper), _lines(to_lower))


def _lines(matrix: Array) -> tuple[int, int, int]:
    """Where its rows are: a kernel that knows them to be contiguous can vectorise."""
    return matrix.ctypes.data, matrix.strides[0], len(matrix)


@inlined
def _line(lines: tuple[int, int, int], number: int, size: int, dtype: Any) -> Array:
    return carray(pointer_at(lines[0] + number * lines[1]), size, dtype)


@kernel
def _add_both_ways(tile: Array, upper: Any, lower: Any, to_upper: Any, to_lower: Any) -> None:
    """Four rows at a time, so that memory is read once, where BLAS would copy the tile twice."""
    height, width = tile.shape
    blank = np.zeros(width)
    for top in range(0, height, 4):
        t0 = tile[top]
        t1 = tile[top + 1] if top + 1 < height else blank
        t2 = tile[top + 2] if top + 2 < height else blank
        t3 = tile[top + 3] if top + 3 < height else blank
        for k in range(upper[2]):
            u, to_u = _line(upper, k, height, np.float64), _line(to_upper, k, height, np.float64)
            v, to_v = _line(lower, k, width, np.float64), _line(to_lower, k, width, np.float64)
            last = height - 1
            u0, u1, u2, u3 = (
                u[top],
                u[min(top + 1, last)],
                u[min(top + 2, last)],
                u[min(top + 3, last)],
            )
            s0 = s1 = s2 = s3 = 0.0
            for j in range(width):
                a, b, c, d = t0[j], t1[j], t2[j], t3[j]
                s0, s1 = add_product(s0, a, v[j]), add_product(s1, b, v[j])
                s2, s3 = add_product(s2, c, v[j]), add_product(s3, d, v[j])
                half = _multiply_add(b, u1, _multiply_add(a, u0, to_v[j]))
                to_v[j] = _multiply_add(d, u3, _multiply_add(c, u2, half))
            for row, total in enumerate((s0, s1, s2, s3)):
                if top + row < height:
                    to_u[top + row] += total
