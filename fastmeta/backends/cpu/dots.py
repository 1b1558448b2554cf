"""Dot products between a few long lines, which BLAS spends longer packing than multiplying."""

import numpy as np

from fastmeta.backends.cpu.intrinsics import add_product
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.protocol import Array

Quad = tuple[float, float, float, float]

MAX_LINES = 96
SHORTEST_LINE = 2000  # A small table is not worth compiling for.
STRETCH = 488  # Of each line at a time: all stay in cache, and no two share their cache sets.


def is_narrow(n_lines: int, length: int) -> bool:
    return n_lines <= MAX_LINES and length >= SHORTEST_LINE


def empty_sums(n_left: int, n_right: int) -> Array:
    """With a margin, so that the kernel needs no case for the last few lines."""
    return np.zeros((n_left + 1, n_right + 3))


def products_in(sums: Array, upper_only: bool) -> Array:
    products = sums[:-1, :-3]
    return (
        np.where(np.tri(len(products), dtype=bool), products.T, products)
        if upper_only
        else products
    )


@inlined
def _line(lines: Array, number: int, first: int) -> Array:
    """Past the end it repeats the last line, whose products land in the margin."""
    return lines[min(number, len(lines) - 1), first : first + STRETCH]


@inlined
def _add_multiples(sums: Quad, factor: float, values: Quad) -> Quad:
    return (
        add_product(sums[0], factor, values[0]),
        add_product(sums[1], factor, values[1]),
        add_product(sums[2], factor, values[2]),
        add_product(sums[3], factor, values[3]),
    )


@kernel
def add_dot_products(left: Array, right: Array, upper_only: bool, out: Array) -> None:
    """Two lines against four at a time: eight running sums are what the registers hold."""
    for first in range(0, left.shape[1], STRETCH):
        for j in range(0, len(right), 4):
            p, q = _line(right, j, first), _line(right, j + 1, first)
            r, s = _line(right, j + 2, first), _line(right, j + 3, first)
            for i in range(0, min(j + 4, len(left)) if upper_only else len(left), 2):
                a, b = _line(left, i, first), _line(left, i + 1, first)
                with_a = with_b = 0.0, 0.0, 0.0, 0.0
                for row in range(a.size):
                    values = p[row], q[row], r[row], s[row]
                    with_a = _add_multiples(with_a, a[row], values)
                    with_b = _add_multiples(with_b, b[row], values)
                for k in range(4):
                    out[i, j + k] += with_a[k]
                    out[i + 1, j + k] += with_b[k]
