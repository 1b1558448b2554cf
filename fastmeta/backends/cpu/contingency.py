"""Sums over contingency tables. See ``protocol/contingency.py``."""

from collections.abc import Callable

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.protocol import Array

TASK_VALUES = 400_000


def _by_columns(
    function: Callable[..., None], codes: Array, n_codes: int, rows: Array, *more: Array
) -> Array:
    sums, step = np.zeros(len(codes), np.int64), TASK_VALUES // max(len(rows), 1) + 1

    def task(first: int) -> None:
        own, scratch = slice(first, first + step), np.zeros((2, n_codes), np.int32)
        function(codes[own], rows.view(np.uint32), *more, scratch, sums[own])

    run_all(task, range(0, len(codes), step))
    return sums


def sum_terms(codes: Array, n_codes: int, rows: Array, starts: Array, terms: Array) -> Array:
    return _by_columns(_sum_terms, codes, n_codes, rows, starts, terms)


def sum_majorities(codes: Array, n_codes: int, rows: Array, starts: Array, groups: Array) -> Array:
    return _by_columns(_sum_majorities, codes, n_codes, rows, starts, groups)


@inlined
def _code_at(codes: Array, column: int, rows: Array, place: int) -> Array:
    return np.uint32(codes[np.uint64(column), rows[np.uint64(place)]])


@kernel
def _sum_terms(
    codes: Array, rows: Array, starts: Array, terms: Array, scratch: Array, sums: Array
) -> None:
    counts = scratch[0]
    for column in range(len(codes)):
        total = 0
        for run in range(starts.size - 1):
            first, stop = starts[run], starts[run + 1]
            for place in range(first, stop):
                counts[_code_at(codes, column, rows, place)] += 1
            # Collect and clear by whichever is shorter: the codes, or the run once more.
            by_code = counts.size <= stop - first
            for k in range(min(counts.size, stop - first)):
                code = np.uint32(k) if by_code else _code_at(codes, column, rows, first + k)
                total += terms[np.uint32(counts[code])]
                counts[code] = 0
        sums[column] = total


@kernel
def _sum_majorities(
    codes: Array, rows: Array, starts: Array, groups: Array, scratch: Array, sums: Array
) -> None:
    counts, greatest = scratch[0], scratch[1]
    for column in range(len(codes)):
        total = 0
        for group in range(groups.size - 1):
            for run in range(groups[group], groups[group + 1]):
                first, stop = starts[run], starts[run + 1]
                for place in range(first, stop):
                    counts[_code_at(codes, column, rows, place)] += 1
                by_code = counts.size <= stop - first
                for k in range(min(counts.size, stop - first)):
                    code = np.uint32(k) if by_code else _code_at(codes, column, rows, first + k)
                    greatest[code] = max(greatest[code], counts[code])
                    counts[code] = 0
            first, stop = starts[groups[group]], starts[groups[group + 1]]
            by_code = counts.size <= stop - first
            for k in range(min(counts.size, stop - first)):
                code = np.uint32(k) if by_code else _code_at(codes, column, rows, first + k)
                total += greatest[code]
                greatest[code] = 0
        sums[column] = total
