"""Many small positive definite systems. See ``solve`` in ``protocol/subsets.py``.

A system is stored as panels of WIDTH columns, and factorised a panel at a time, which stays in the
first cache. The right sides follow the last column, where factorising does their forward
substitution too. Lines go in pairs, so that each load feeds two products.
"""

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import WIDTH, load, pointer_to, store
from fastmeta.backends.cpu.scratch import aligned_zeros
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import Subsets


def solve(matrices: Array, subsets: Subsets, ridge: Array, floors: Array, right: Array) -> Array:
    _, width, n_outputs = right.shape
    solutions, n_lines = np.zeros(right.shape), width + 1
    panels = aligned_zeros(-(-(width + n_outputs) // WIDTH), n_lines, WIDTH)
    work = panels, aligned_zeros(n_lines, WIDTH), np.empty(n_lines)
    _solve(matrices, *subsets, ridge, floors, right, *work, solutions)
    return solutions


@kernel
def _solve(
    matrices: Array,
    columns: Array,
    sizes: Array,
    ridge: Array,
    floors: Array,
    right: Array,
    panels: Array,
    sides: Array,
    inverses: Array,
    solutions: Array,
) -> None:
    n_outputs, factor, step = right.shape[2], pointer_to(panels), panels[0].size
    pivots, unknowns = pointer_to(inverses), pointer_to(sides)
    for subset in range(sizes.size):
        matrix, size = matrices[subset * len(matrices) // sizes.size], sizes[subset]
        for i in range(size):
            pivots[i] = floors[subset, i]
        pivots[size] = 1.0  # For the empty line that completes the last pair.
        for first in range(0, size + n_outputs, WIDTH):
            panel = panels[first // WIDTH]
            _fill(panel, first, matrix, columns[subset, :size], ridge[subset], right[subset])
            _factorise(factor, step, first, size, pivots)
        for first in range(0, n_outputs, WIDTH):
            outputs = range(first, min(first + WIDTH, n_outputs))
            for i in range(size + 1):
                store(unknowns, i * WIDTH, 0.0)
            for output in outputs:
                column = _top_of(size + output, step)
                for i in range(size):
                    unknowns[i * WIDTH + output - first] = factor[column + i * WIDTH]
            _substitute_back(factor, step, size, pivots, unknowns)
            for i in range(size):
                for output in outputs:
                    pointer_to(solutions[subset, i])[output] = unknowns[i * WIDTH + output - first]


@inlined
def _top_of(column: int, step: int) -> int:
    """Where a column starts, with panels ``step`` apart. Its entries are WIDTH apart."""
    return column // WIDTH * step + column % WIDTH


@inlined
def _fill(panel: Array, first: int, matrix: Array, own: Array, ridge: Array, right: Array) -> None:
    """The system's columns from ``first`` on, down to the diagonal."""
    size, n_outputs, side = own.size, right.shape[1], matrix.shape[1]
    entries, chosen, given = pointer_to(matrix), pointer_to(own), pointer_to(right)
    out, stop = pointer_to(panel), min(first + WIDTH, size)
    for i in range(stop):
        line, source = i * WIDTH - first, chosen[i] * side
        store(out, i * WIDTH, 0.0)
        for j in range(first, stop):
            out[line + j] = entries[source + chosen[j]]
        for j in range(max(first, size), min(first + WIDTH, size + n_outputs)):
            out[line + j] = given[i * n_outputs + j - size]
    store(out, stop * WIDTH, 0.0)
    for i in range(first, stop):
        out[i * WIDTH + i - first] += ridge[i]


@inlined
def _factorise(factor: Array, step: int, first: int, size: int, pivots: Array) -> None:
    """Turn the panel at column ``first`` into its part of the upper factor.

    Each of its ``pivots`` goes in as a floor, and comes out as the inverse of the diagonal.
    """
    panel = _top_of(first, step)
    for i in range(0, min(first + WIDTH, size), 2):
        column, at = _top_of(i, step), panel + i * WIDTH
        a, b = load(factor, at), load(factor, at + WIDTH)
        for line in range(0, i * WIDTH, WIDTH):
            known = load(factor, panel + line)
            a = a - known * factor[column + line]
            b = b - known * factor[column + line + 1]
        a = _finish_line(factor, at, a, i, first, pivots)
        b = b - a * factor[column + i * WIDTH + 1]
        _finish_line(factor, at + WIDTH, b, i + 1, first, pivots)


@inlined
def _finish_line(factor: Array, at: int, rest: Array, i: int, first: int, pivots: Array) -> Array:
    if i >= first:
        store(factor, at, rest)
        pivots[i] = 1 / np.sqrt(max(factor[at + i - first], pivots[i]))
    line = rest * pivots[i]  # Lanes left of the diagonal ride along, and are never read.
    store(factor, at, line)
    return line


@inlined
def _substitute_back(factor: Array, step: int, size: int, pivots: Array, unknowns: Array) -> None:
    for i in range((size - 1) // 2 * 2, -1, -2):
        a, b = load(unknowns, i * WIDTH), load(unknowns, (i + 1) * WIDTH)
        for j in range(size - 1, i + 1, -1):
            known, at = load(unknowns, j * WIDTH), _top_of(j, step) + i * WIDTH
            a = a - known * factor[at]
            b = b - known * factor[at + WIDTH]
        b = b * pivots[i + 1]
        store(unknowns, (i + 1) * WIDTH, b)
        a = a - b * factor[_top_of(i + 1, step) + i * WIDTH]
        store(unknowns, i * WIDTH, a * pivots[i])
