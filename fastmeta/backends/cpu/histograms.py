"""Bookkeeping between the passes of a sift. It runs on the host under every back end."""

import numpy as np

from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.protocol import Array


@kernel
def occupancy(counts: Array) -> tuple[Array, Array]:
    """For each line of a histogram, without its last count: the sum, and how many are not 0."""
    totals, n_used = np.zeros(len(counts), np.int64), np.zeros(len(counts), np.int64)
    for line in range(len(counts)):
        own, total, used = counts[line], 0, 0
        for place in range(own.size - 1):
            total, used = total + own[place], used + (own[place] != 0)
        totals[line], n_used[line] = total, used
    return totals, n_used


@kernel
def buckets_of_ranks(counts: Array, ranks: Array) -> Array:
    """The bucket that holds each rank, or the nearest. Ranks ascend along a line."""
    buckets, last = np.empty(ranks.shape, np.int64), counts.shape[1] - 2
    for line in range(len(counts)):
        own, bucket, before = counts[line], np.uint64(0), 0
        for k in range(ranks.shape[1]):
            while bucket < np.uint64(last) and before + own[bucket] <= ranks[line, k]:
                before, bucket = before + own[bucket], bucket + np.uint64(1)
            buckets[line, k] = bucket
    return buckets


@kernel
def add_counted_cells(counts: Array, kept: Array, cell_bins: Array, tables: Array) -> None:
    """Add the counts of the cells that were not kept to the (columns, classes, bins) tables."""
    for column in range(counts.shape[0]):
        for label in range(counts.shape[1]):
            for cell in range(counts.shape[2]):
                if cell == kept.shape[1] or not kept[column, cell]:
                    tables[column, label, cell_bins[column, cell]] += counts[column, label, cell]
