"""Sums over contingency tables. See ``protocol/contingency.py``."""

from collections.abc import Callable

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.protocol import Array

TASK_VALUES = 400_000
ABREAST = 4  # Columns counted in turn, so that an addition seldom waits for the one before it.


def _by_columns(
    function: Callable[..., None],
    codes: Array,
    n_codes: int,
    rows: Array,
    *more: Array,
    counter: type = np.int32,
) -> Array:
    sums = np.zeros(len(codes), np.int64)
    step = ABREAST * (TASK_VALUES // max(ABREAST * len(rows), 1) + 1)

    def task(first: int) -> None:
        own = slice(first, first + step)
        scratch: Array = np.zeros((ABREAST, n_codes), counter)
        function(codes[own], rows.view(np.uint32), *more, scratch, sums[own])

    run_all(task, range(0, len(codes), step))
    return sums


def sum_terms(codes: Array, n_codes: int, rows: Array, starts: Array, terms: Array) -> Array:
    return _by_columns(_sum_terms, codes, n_codes, rows, starts, terms)


def sum_majorities(codes: Array, n_codes: int, rows: Array, starts: Array, groups: Array) -> Array:
    return _by_columns(_sum_majorities, codes, n_codes, rows, starts, groups, None)


def sum_weighted_terms(
    codes: Array, n_codes: int, rows: Array, starts: Array, weights: Array, scale: float
) -> Array:
    more = starts, weights[rows], scale
    return _by_columns(_sum_weighted_terms, codes, n_codes, rows, *more, counter=np.int64)


def sum_weighted_majorities(
    codes: Array, n_codes: int, rows: Array, starts: Array, groups: Array, weights: Array
) -> Array:
    more = starts, groups, weights[rows]
    return _by_columns(_sum_majorities, codes, n_codes, rows, *more, counter=np.int64)


@inlined
def _code_at(codes: Array, column: int, rows: Array, place: int) -> Array:
    return np.uint32(codes[np.uint64(column), rows[np.uint64(place)]])


@inlined
def _take_term(counts: Array, code: Array, terms: Array) -> Array:
    term = terms[np.uint32(counts[np.uint32(code)])]
    counts[np.uint32(code)] = 0
    return term


@kernel
def _sum_terms(
    codes: Array, rows: Array, starts: Array, terms: Array, scratch: Array, sums: Array
) -> None:
    in_a, in_b, in_c, in_d = scratch[0], scratch[1], scratch[2], scratch[3]
    for a in range(0, len(codes), ABREAST):
        last = len(codes) - 1  # Spare places count the last column again.
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        of_a, of_b, of_c, of_d = codes[a], codes[b], codes[c], codes[d]
        sum_a = sum_b = sum_c = sum_d = 0
        for run in range(starts.size - 1):
            first, stop = starts[run], starts[run + 1]
            for place in range(first, stop):
                row = rows[np.uint64(place)]
                in_a[np.uint32(of_a[row])] += 1
                in_b[np.uint32(of_b[row])] += 1
                in_c[np.uint32(of_c[row])] += 1
                in_d[np.uint32(of_d[row])] += 1
            # Collect and clear by whichever is shorter: the codes, or the run once more.
            by_code = in_a.size <= stop - first
            for k in range(min(in_a.size, stop - first)):
                row = rows[np.uint64(first + k)]
                sum_a += _take_term(in_a, k if by_code else of_a[row], terms)
                sum_b += _take_term(in_b, k if by_code else of_b[row], terms)
                sum_c += _take_term(in_c, k if by_code else of_c[row], terms)
                sum_d += _take_term(in_d, k if by_code else of_d[row], terms)
        sums[a], sums[b], sums[c], sums[d] = sum_a, sum_b, sum_c, sum_d


@kernel
def _sum_weighted_terms(
    codes: Array,
    rows: Array,
    starts: Array,
    weights: Array,
    scale: float,
    scratch: Array,
    sums: Array,
) -> None:
    counts = scratch[0]
    for column in range(len(codes)):
        for run in range(starts.size - 1):
            first, stop = starts[run], starts[run + 1]
            for place in range(first, stop):
                counts[_code_at(codes, column, rows, place)] += weights[np.uint64(place)]
            by_code = counts.size <= stop - first
            for k in range(min(counts.size, stop - first)):
                code = np.uint32(k) if by_code else _code_at(codes, column, rows, first + k)
                if counts[code]:
                    sums[column] += np.int64(np.rint(counts[code] * np.log2(counts[code]) * scale))
                    counts[code] = 0


@kernel
def _sum_majorities(
    codes: Array,
    rows: Array,
    starts: Array,
    groups: Array,
    weights: Array | None,
    scratch: Array,
    sums: Array,
) -> None:
    counts, greatest = scratch[0], scratch[1]
    for column in range(len(codes)):
        total = 0
        for group in range(groups.size - 1):
            for run in range(groups[group], groups[group + 1]):
                first, stop = starts[run], starts[run + 1]
                for place in range(first, stop):
                    weight = 1 if weights is None else weights[np.uint64(place)]
                    counts[_code_at(codes, column, rows, place)] += weight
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
