"""TreeSHAP on the CPU: the buffers and block sizes of its walks and tables."""

import math
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu import treeshap_background as against
from fastmeta.backends.cpu import treeshap_tables as lookup
from fastmeta.backends.cpu.lanes import WIDTH
from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.cpu.scratch import aligned_zeros
from fastmeta.backends.cpu.treeshap_paths import PANEL, POINTS, explain_paths
from fastmeta.backends.protocol.treeshap import SPLIT, Plan, Solver, coalition_weights
from fastmeta.config import get_config

# A step takes one row through one split at one quadrature point, in about 0.35 ns.
_STEPS_PER_LOOKUP = 6
_STEPS_PER_PATTERN = 170
_STEPS_PER_SLAB = 40
_MIN_STEPS_PER_THREAD = 5 * 10**6
_STEPS_PER_BLOCK = 2 * 10**7
_STEPS_TO_INTERRUPT = 2 * 10**9
_BLOCKS_TO_SHARE_OUT = 8
_MAX_ROWS = 4096
# Enough rows to meet each pattern several times, and few enough for their state to stay in cache.
_ROWS_TO_LOOK_UP = 512
_ROWS_AGAINST_BACKGROUND = 1024
_MIN_ROWS_TO_LOOK_UP = 1024
_MAX_TABLE_BYTES = 2**27
_PIECES_AT_ONCE = 32
_CACHED_WALK_BYTES = 2**19


def path_dependent(plan: Plan, n_rows: int) -> Solver:
    steps = 1 + len(plan.splits) * (3 + plan.slots // 2)
    if n_rows >= _MIN_ROWS_TO_LOOK_UP and len((tables := _Tables(plan, n_rows)).trees):
        rows = min(max(_STEPS_PER_BLOCK / steps, _ROWS_TO_LOOK_UP), 4 * _ROWS_TO_LOOK_UP)
        return Solver(tables.explain, _block_rows(rows, rows, n_rows, steps), tables.working_bytes)
    rows = min(max(_STEPS_PER_BLOCK / steps, PANEL), _MAX_ROWS)
    block_rows = _block_rows(2 * WIDTH, rows, n_rows, steps)
    return Solver(partial(_walk, plan), block_rows, partial(_walk_bytes, plan))


@lru_cache(256)
def _walk_bounds(n_columns: int, depth: int, slots: int, n_rows: int) -> tuple[int, ...]:
    """Where each buffer of a Walk starts, and the last one ends."""
    levels, points = depth + 2, min(POINTS, (slots + 1) // 2)
    panel = PANEL if 3 * 8 * levels * points * PANEL <= _CACHED_WALK_BYTES else PANEL // 2
    stride = min(_whole_lanes(n_rows), panel)
    by_column, by_point = n_columns * stride, levels * points * stride
    by_level = levels * stride, levels * POINTS, levels * POINTS, by_point, 2 * by_point
    return 0, *accumulate([by_column, by_column, *by_level, 2 * POINTS])


def _walk_bytes(plan: Plan, n_rows: int) -> int:
    return 8 * _walk_bounds(plan.n_columns, plan.depth, plan.slots, n_rows)[-1]


def _walk(plan: Plan, tile: NDArray[np.float64]) -> NDArray[np.float64]:
    bounds = _walk_bounds(plan.n_columns, plan.depth, plan.slots, tile.shape[1])
    space, values = np.zeros(bounds[-1] + WIDTH), np.zeros((plan.n_outputs, *tile.shape))
    explain_paths(plan.splits, plan.trees, plan.sets, plan.rules, tile, space, bounds, values)
    return values.T


class _Tables:
    """Looks up the trees whose tables repay themselves over ``n_rows``, and walks the others."""

    def __init__(self, plan: Plan, n_rows: int) -> None:
        # The eighth bit doubles a table, and makes no fewer pieces of a full tree of depth 6.
        self.n_bits = lookup.MAX_BITS - (plan.depth <= 6)
        counts = np.zeros(len(plan.trees), np.int64)
        lookup.count_pieces(plan.splits, plan.trees, self.n_bits, counts)
        to_walk = plan.splits["size"][plan.trees["start"]] * (plan.trees["rule_size"] + 1)
        to_tabulate = _STEPS_PER_PATTERN * 2**self.n_bits / n_rows
        counts[counts * (_STEPS_PER_LOOKUP + to_tabulate) >= to_walk] = 0
        room = min(_MAX_TABLE_BYTES, (get_config()["memory"] or math.inf) / 4)
        counts[np.cumsum(counts) * 8 * lookup.MAX_BITS * 2**self.n_bits > room] = 0
        self.trees, self.rest = plan.trees[counts > 0], replace(plan, trees=plan.trees[counts == 0])
        self.tables = self._tabulate(np.repeat(plan.trees, counts))

    def _tabulate(self, owners: NDArray[Any]) -> NDArray[np.float64]:
        """``owners`` has the TREE record of each piece: the tree's rule is exact for it too."""
        plan, n_bits = self.rest, self.n_bits
        pieces = np.zeros((len(owners), n_bits), SPLIT)
        lookup.cut_pieces(plan.splits, self.trees, n_bits, pieces)
        owners["start"] = n_bits * np.arange(len(owners))
        owners["output"] = np.arange(len(owners)) % _PIECES_AT_ONCE
        tables: NDArray[np.float64] = aligned_zeros(len(owners), 2**n_bits, lookup.MAX_BITS)
        patterns = lookup.all_patterns(n_bits)

        def fill(first: int) -> None:
            trees = owners[first : first + _PIECES_AT_ONCE]
            extent = lookup.MAX_BITS, len(trees), n_bits, n_bits
            values = _walk(Plan(pieces.ravel(), trees, plan.sets, plan.rules, *extent), patterns)
            tables[first : first + len(trees)] = values.transpose(2, 0, 1)

        run_all(fill, range(0, len(owners), _PIECES_AT_ONCE))
        return tables

    def explain(self, tile: NDArray[np.float64]) -> NDArray[np.float64]:
        plan, n_rows = self.rest, tile.shape[1]
        # An odd number of cache lines, so that the columns do not compete for the same sets.
        padded = aligned_zeros(plan.n_columns, _whole_lanes(n_rows) + 8)
        padded[:, :n_rows] = tile
        totals = aligned_zeros(plan.n_outputs, *padded.shape)
        lookup.add_looked_up(plan.splits, self.trees, self.n_bits, self.tables, padded, totals)
        values: NDArray[np.float64] = totals[:, :, :n_rows].T
        if len(plan.trees):
            values += _walk(plan, tile)
        return values

    def working_bytes(self, n_rows: int) -> int:
        copies = 8 * self.rest.n_columns * (1 + self.rest.n_outputs) * (n_rows + 2 * WIDTH)
        return copies + _walk_bytes(self.rest, n_rows)


def interventional(plan: Plan, n_rows: int, background: NDArray[np.float64]) -> Solver:
    n_background = background.shape[1]
    weights = coalition_weights(plan.slots) / n_background
    width, n_nodes = _whole_lanes(plan.slots), 2 * (plan.depth + 2)
    entry_words = against.STRAYS + math.ceil(plan.slots / 64)
    by_output = [plan.trees[first:last] for first, last in pairwise(plan.output_starts.tolist())]
    n_patterns = 2 ** min(plan.slots, against.REMEMBERED_SLOTS)

    def explain(tile: NDArray[np.float64]) -> NDArray[np.float64]:
        n_rows = tile.shape[1]
        values = np.zeros((plan.n_outputs, *tile.shape))
        slab = np.zeros((plan.n_columns, against.SLAB))
        work = (
            aligned_zeros(n_rows, width),
            aligned_zeros(against.SLAB, width),
            np.zeros(against.SLAB, np.int64),
            weights,
            np.zeros(n_nodes, against.NODE),
            aligned_zeros(n_nodes, n_rows, entry_words).view(np.int64),
            aligned_zeros(n_patterns, WIDTH),
            np.zeros(n_patterns, np.uint8),
        )
        for start in range(0, n_background, against.SLAB):
            count = min(against.SLAB, n_background - start)
            slab[:, :count] = background[:, start : start + count]
            members = np.packbits(np.arange(against.SLAB) < count, bitorder="little").view("<i8")
            for credit, trees in zip(values, by_output, strict=True):
                against.explain_against(
                    plan.splits, trees, plan.sets, tile, slab, members, (credit, *work)
                )
        return values.T

    def working_bytes(n_rows: int) -> int:
        by_row = n_rows * (width + n_nodes * entry_words)
        return int(8 * (by_row + against.SLAB * (plan.n_columns + width) + n_patterns * WIDTH))

    steps = 1 + _STEPS_PER_SLAB * len(plan.splits) * math.ceil(n_background / against.SLAB)
    fewest = _ROWS_AGAINST_BACKGROUND // (2 if plan.slots <= against.REMEMBERED_SLOTS else 8)
    block_rows = _block_rows(fewest, _ROWS_AGAINST_BACKGROUND, n_rows, steps)
    return Solver(explain, block_rows, working_bytes)


def _whole_lanes(count: int) -> int:
    return math.ceil(count / WIDTH) * WIDTH


def _block_rows(fewest: float, most: float, n_rows: int, steps_per_row: int) -> int:
    """Smaller blocks are less efficient, but let several threads share a few rows."""
    shared_out = max(n_rows / _BLOCKS_TO_SHARE_OUT, fewest, _MIN_STEPS_PER_THREAD / steps_per_row)
    rows = max(min(shared_out, most, _STEPS_TO_INTERRUPT / steps_per_row), WIDTH)
    return 1 << int(math.log2(rows))
