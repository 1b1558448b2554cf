"""Graphs of near rows. See ``protocol/graphs.py``."""

import numpy as np

from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.cpu.lanes import (
    WIDTH,
    count_bits,
    from_bits,
    load,
    lowest_bit,
    pointer_to,
    spread,
    store,
    where,
)
from fastmeta.backends.protocol import Array

SELECTED_AT_ONCE = 2**16  # Distances, so that their copy stays in cache.
STRETCH = 128


def kth_key(distances: Array, queries: Array, k: int) -> Array:
    keys, step = np.empty(len(queries), np.int64), max(SELECTED_AT_ONCE // distances.shape[1], 1)
    for start in range(0, len(queries), step):
        some = slice(start, start + step)
        singles = distances[some].astype(np.float32)
        singles[np.arange(len(singles)), queries[some]] = np.inf
        singles.view(np.int32).partition(k - 1)
        _find_rows(distances[some], queries[some], singles, k, keys[some])
    return keys


@kernel
def _find_rows(distances: Array, queries: Array, parted: Array, k: int, keys: Array) -> None:
    for place in range(queries.size):
        line, query, bar, n_tied = distances[place], queries[place], parted[place, k - 1], 0
        for slot in range(k):
            n_tied += parted[place, slot] == bar
        row = 0
        while row < line.size:  # Whole stretches first, as counting vectorises.
            stretch, n_here = line[row : row + STRETCH], 0
            for slot in range(stretch.size):
                n_here += (np.float32(stretch[slot]) == bar) & (row + slot != query)
            if n_here >= n_tied:
                break
            row, n_tied = row + STRETCH, n_tied - n_here
        while n_tied:
            row, n_tied = row + 1, n_tied - ((np.float32(line[row]) == bar) & (row != query))
        keys[place] = np.int64(np.float32(bar).view(np.int32)) << 32 | (row - 1)


def mark_edges(distances: Array, queries: Array, limits: Array) -> Array:
    joined = np.zeros((len(queries), len(limits) + -len(limits) % 64), np.bool_)
    _mark_edges(distances, queries, limits, joined)
    return np.packbits(joined, axis=1, bitorder="little").view(np.uint64)


@kernel
def _mark_edges(distances: Array, queries: Array, limits: Array, joined: Array) -> None:
    for place in range(queries.size):
        line, out, query = distances[place], joined[place], queries[place]
        own = limits[query]
        for row in range(limits.size):
            key = np.int64(np.float32(line[row]).view(np.int32)) << 32
            out[row] = ((key | row) <= own) | ((key | query) <= limits[row])
        out[query] = False


def count_triangles(edges: Array, start: int, stop: int) -> Array:
    return _count_triangles(edges.view(np.int64), start, stop)


@kernel
def _count_triangles(edges: Array, start: int, stop: int) -> Array:
    counts, n_words, words = np.zeros(stop - start, np.int64), edges.shape[1], pointer_to(edges)
    # Middle rows by the word, so that their 64 lines stay in cache for all last rows.
    for word in range((stop + 63) >> 6):
        for last in range(max(start, word << 6), stop):
            own, total = last * n_words, 0
            rest = words[own + word]
            if word == last >> 6:
                rest &= (1 << (last & 63)) - 1
            while rest:
                middle = ((word << 6) + lowest_bit(rest)) * n_words
                rest &= rest - 1
                total += count_bits(rest & words[middle + word])
                for earlier in range(word):
                    total += count_bits(words[own + earlier] & words[middle + earlier])
            counts[last - start] += total
    return counts


def sum_neighbours(edges: Array, values: Array) -> Array:
    lanes = np.empty((len(edges), WIDTH))
    _sum_neighbours(edges.view(np.uint16), values, lanes)
    return lanes.sum(axis=1)


@kernel
def _sum_neighbours(edges: Array, values: Array, lanes: Array) -> None:
    masks, terms, out, n_masks = (
        pointer_to(edges),
        pointer_to(values),
        pointer_to(lanes),
        edges.shape[1],
    )
    for row in range(len(edges)):
        even = odd = spread(0.0)
        for mask in range(0, n_masks, 2):
            at, first = row * n_masks + mask, mask * WIDTH
            even = where(from_bits(masks[at]), even + load(terms, first), even)
            odd = where(from_bits(masks[at + 1]), odd + load(terms, first + WIDTH), odd)
        store(out, row * WIDTH, even + odd)
