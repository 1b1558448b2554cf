"""Contingency tables and row-wise search. See ``protocol/counting.py``."""

import numpy as np

from fastmeta.backends.cpu.jit import kernel, read_only
from fastmeta.backends.cpu.pool import ordered_map
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.counting import N_SMALL_NUMBERS

FEW_EDGES = 32  # Comparing with each of them vectorises, and a search does not.
TASK_VALUES = 250_000


def search_rows(edges: Array, values: Array) -> Array:
    places = np.zeros(values.shape, np.int32)
    (_compare_rows if edges.shape[1] <= FEW_EDGES else _search_rows)(edges, values, places)
    return places


@kernel
def _compare_rows(edges: Array, values: Array, places: Array) -> None:
    n_edges = edges.shape[1]
    padded = np.full(FEW_EDGES + 8, np.inf)
    for line in range(values.shape[0]):
        own, found = values[line], places[line]
        for k in range(n_edges):
            padded[k] = edges[line, k]
        for first in range(0, n_edges + 1, 8):
            eight = padded[first:]
            a, b, c, d, e, f, g, h = (
                eight[0], eight[1], eight[2], eight[3], eight[4], eight[5], eight[6], eight[7]
            )  # fmt: skip
            for k in range(own.size):
                v = own[k]
                below = (a < v) + (b < v) + (c < v) + (d < v) + (e < v) + (f < v) + (g < v)
                found[k] = found[k] + below + (h < v) if v == v else n_edges + 1


@kernel
def _search_rows(edges: Array, values: Array, places: Array) -> None:
    n_edges = edges.shape[1]
    for line in range(values.shape[0]):
        # All of a line's searches take each step together, so none waits for its last comparison.
        width = n_edges + 1
        while width > 1:
            half = width // 2
            for k in range(values.shape[1]):
                probe = edges[line, np.uint32(places[line, k] + half - 1)]
                places[line, k] += half * (probe < values[line, k])
            width -= half
        for k in range(values.shape[1]):
            if values[line, k] != values[line, k]:
                places[line, k] = n_edges + 1


def code_small_numbers(values: Array) -> tuple[Array, Array]:
    codes = np.empty(len(values), np.int8)

    def code(first: int) -> Array:
        task = slice(first, first + TASK_VALUES)
        own = np.ascontiguousarray(values[task], np.int64 if values.dtype == np.int64 else float)
        return _code_small_numbers(read_only(own), codes[task])

    counts = np.zeros(N_SMALL_NUMBERS + 1, np.int64)
    for own in ordered_map(code, range(0, len(values), TASK_VALUES)):
        counts += own
        if counts[-1]:
            break
    return codes, counts


@kernel
def _code_small_numbers(values: Array, codes: Array) -> Array:
    for row in range(values.size):
        small = np.int32(values[row] if 0 <= values[row] < N_SMALL_NUMBERS else N_SMALL_NUMBERS)
        codes[row] = small if small == values[row] else N_SMALL_NUMBERS
    counts = np.zeros((4, N_SMALL_NUMBERS + 1), np.int64)  # Equal neighbours need not queue.
    for row in range(values.size):
        counts[row & 3, np.uint8(codes[row])] += 1
    return counts[0] + counts[1] + counts[2] + counts[3]


@kernel
def add_codes(codes: Array, starts: Array, offsets: Array, counts: Array) -> None:
    for column in range(codes.shape[0]):
        table = counts[offsets[column] : offsets[column + 1]]
        for label in range(starts.size - 1):
            for code in codes[column, starts[label] : starts[label + 1]]:
                table[np.uint32(code), label] += 1
