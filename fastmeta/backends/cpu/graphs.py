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


def kth_key(distances: Array, queries: Array, k: int) -> Array:
    singles = distances.astype(np.float32).view(np.int32)
    singles[np.arange(len(queries)), queries] = np.iinfo(np.int32).max
    return _kth_key(singles, np.partition(singles, k - 1), k)


@kernel
def _kth_key(singles: Array, parted: Array, k: int) -> Array:
    keys = np.empty(len(singles), np.int64)
    for place in range(len(singles)):
        line, bar, n_tied = singles[place], parted[place, k - 1], 0
        for slot in range(k):
            n_tied += parted[place, slot] == bar
        row = 0
        while row < line.size:  # Whole stretches first, as counting vectorises.
            stretch, n_here = line[row : row + 128], 0
            for slot in range(stretch.size):
                n_here += stretch[slot] == bar
            if n_here >= n_tied:
                break
            row, n_tied = row + 128, n_tied - n_here
        while n_tied:
            row, n_tied = row + 1, n_tied - (line[row] == bar)
        keys[place] = np.int64(bar) << 32 | (row - 1)
    return keys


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
