"""Contingency tables and row-wise search. See ``protocol/counting.py``."""

import numpy as np

from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.protocol import Array


def search_rows(edges: Array, values: Array) -> Array:
    places = np.zeros(values.shape, np.int32)
    _search_rows(edges, values, places)
    return places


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


@kernel
def add_codes(codes: Array, starts: Array, offsets: Array, counts: Array) -> None:
    for column in range(codes.shape[0]):
        table = counts[offsets[column] : offsets[column + 1]]
        for label in range(starts.size - 1):
            for code in codes[column, starts[label] : starts[label + 1]]:
                table[np.uint32(code), label] += 1
