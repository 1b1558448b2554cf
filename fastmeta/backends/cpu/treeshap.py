"""TreeSHAP on the CPU: the buffers and block sizes of its walks and tables."""

import math
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu import treeshap_background as against
from fastmeta.backends.cpu import treeshap_pairs
from fastmeta.backends.cpu import treeshap_tables as lookup
from fastmeta.backends.cpu.lanes import WIDTH
from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.cpu.scratch import aligned_zeros
from fastmeta.backends.cpu.treeshap_leaves import REMEMBERED_SLOTS, SLAB, STRAYS
from fastmeta.backends.cpu.treeshap_paths import PANEL, POINTS, explain_paths
from fastmeta.backends.protocol.treeshap import (
    SPLIT,
    Pairs,
    Plan,
    Rescale,
    Solver,
    coalition_weights,
    count_terms,
)
from fastmeta.config import get_config

# A step takes one row through one split at one quadrature point.
_SECONDS_PER_STEP = 0.35e-9
_STEPS_PER_TABULATED_SPLIT = 2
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
_MAX_BLOCK_VALUES = 2**18


def path_dependent(plan: Plan, n_rows: int, pairs: Pairs | None = None) -> Solver:
    steps, n_terms = _walk_steps(plan, pairs is not None), count_terms(plan, pairs)
    may_look_up = pairs is None and n_rows >= _MIN_ROWS_TO_LOOK_UP
    if may_look_up and len((tables := _Tables(plan, n_rows)).trees):
        rows = min(max(_STEPS_PER_BLOCK / steps, _ROWS_TO_LOOK_UP), 4 * _ROWS_TO_LOOK_UP)
        return Solver(tables.explain, _block_rows(rows, rows, n_rows, steps), tables.working_bytes)
    rows = min(max(_STEPS_PER_BLOCK / steps, PANEL), _MAX_ROWS)
    if pairs is not None:
        rows = min(rows, _MAX_BLOCK_VALUES / (n_terms * plan.n_outputs))
    block_rows = _block_rows(2 * WIDTH, rows, n_rows, steps)
    return Solver(partial(_walk, plan, pairs), block_rows, partial(_walk_bytes, plan, n_terms))


def estimate_seconds(
    plan: Plan, n_rows: int, n_background: int, with_pairs: bool, one_by_one: bool
) -> float:
    """Roughly, on one core."""
    if n_background:
        steps = _background_steps(plan, n_background, with_pairs, one_by_one)
    elif not with_pairs and plan.depth <= lookup.MAX_BITS and n_rows >= _MIN_ROWS_TO_LOOK_UP:
        steps = _STEPS_PER_TABULATED_SPLIT * len(plan.splits)
    else:
        steps = _walk_steps(plan, with_pairs)
    return _SECONDS_PER_STEP * steps * n_rows


def _walk_steps(plan: Plan, with_pairs: bool) -> int:
    return 1 + len(plan.splits) * (3 + plan.slots // 2) * (1 + with_pairs * (1 + plan.slots // 8))


@lru_cache(256)
def _walk_bounds(
    n_columns: int, n_terms: int, depth: int, slots: int, n_rows: int
) -> tuple[int, ...]:
    """Where each buffer of a Walk starts, and the last one ends."""
    levels, points = depth + 2, min(POINTS, (slots + 1) // 2)
    row_bytes = 8 * (3 * levels * points + n_terms - n_columns)
    panel = PANEL if row_bytes * PANEL <= _CACHED_WALK_BYTES else PANEL // 2
    stride = min(_whole_lanes(n_rows), panel)
    by_point = levels * points * stride
    by_level = levels * stride, levels * POINTS, levels * POINTS, by_point, 2 * by_point
    return 0, *accumulate([n_columns * stride, n_terms * stride, *by_level, 2 * POINTS])


def _walk_bytes(plan: Plan, n_terms: int, n_rows: int) -> int:
    return 8 * _walk_bounds(plan.n_columns, n_terms, plan.depth, plan.slots, n_rows)[-1]


def _walk(plan: Plan, pairs: Pairs | None, tile: NDArray[np.float64]) -> NDArray[np.float64]:
    n_terms, n_rows = count_terms(plan, pairs), tile.shape[1]
    bounds = _walk_bounds(plan.n_columns, n_terms, plan.depth, plan.slots, n_rows)
    space, values = np.zeros(bounds[-1] + WIDTH), np.zeros((plan.n_outputs, n_terms, n_rows))
    model = plan.splits, plan.trees, plan.sets, plan.rules
    above = pairs and (pairs.players, pairs.terms, *treeshap_pairs.buffers(plan.depth, PANEL))
    explain_paths(model, tile, space, bounds, above, values)
    return _finished(values, pairs)


def _finished(values: NDArray[np.float64], pairs: Pairs | None) -> NDArray[np.float64]:
    if pairs is not None:
        treeshap_pairs.subtract_pairs(pairs.members, values)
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
            some = Plan(pieces.ravel(), trees, plan.sets, plan.rules, *extent)
            tables[first : first + len(trees)] = _walk(some, None, patterns).transpose(2, 0, 1)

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
            values += _walk(plan, None, tile)
        return values

    def working_bytes(self, n_rows: int) -> int:
        copies = 8 * self.rest.n_columns * (1 + self.rest.n_outputs) * (n_rows + 2 * WIDTH)
        return copies + _walk_bytes(self.rest, self.rest.n_columns, n_rows)


def interventional(
    plan: Plan,
    n_rows: int,
    background: NDArray[np.float64],
    pairs: Pairs | None = None,
    rescale: Rescale | None = None,
) -> Solver:
    walks = _BackgroundWalks(plan, background, pairs, rescale)
    steps = _background_steps(plan, background.shape[1], pairs is not None, rescale is not None)
    fewest = _ROWS_AGAINST_BACKGROUND // (2 if plan.slots <= REMEMBERED_SLOTS else 8)
    most: float = _ROWS_AGAINST_BACKGROUND
    if pairs is not None:
        most = min(most / 4, 4 * _MAX_BLOCK_VALUES / (walks.n_terms * plan.n_outputs))
    return Solver(walks.explain, _block_rows(fewest, most, n_rows, steps), walks.working_bytes)


def _background_steps(plan: Plan, n_background: int, with_pairs: bool, one_by_one: bool) -> int:
    slabs = n_background / 6 if one_by_one else math.ceil(n_background / SLAB)
    return int(1 + _STEPS_PER_SLAB * len(plan.splits) * slabs * (1 + with_pairs * plan.slots / 2))


class _BackgroundWalks:
    def __init__(
        self,
        plan: Plan,
        background: NDArray[np.float64],
        pairs: Pairs | None,
        rescale: Rescale | None,
    ) -> None:
        self.plan, self.background, self.pairs, self.rescale = plan, background, pairs, rescale
        self.weights = coalition_weights(plan.slots) / (1 if rescale else background.shape[1])
        self.n_terms, self.width = count_terms(plan, pairs), _whole_lanes(plan.slots)
        self.n_nodes, self.entry_words = 2 * (plan.depth + 2), STRAYS + math.ceil(plan.slots / 64)
        self.n_patterns = 2 ** min(plan.slots, REMEMBERED_SLOTS)
        ranges = pairwise(plan.output_starts.tolist())
        self.models = [(plan.splits, plan.trees[first:last], plan.sets) for first, last in ranges]

    def explain(self, tile: NDArray[np.float64]) -> NDArray[np.float64]:
        n_rows, n_background = tile.shape[1], self.background.shape[1]
        slab, (work, pair_work) = np.zeros((len(tile), SLAB)), self._buffers(n_rows)

        def add(rows: NDArray[np.float64], values: NDArray[np.float64]) -> None:
            slab[:, : rows.shape[1]] = rows
            members = np.packbits(np.arange(SLAB) < rows.shape[1], bitorder="little").view("<i8")
            for credit, model in zip(values, self.models, strict=True):
                against.explain_against(model, tile, slab, members, (credit, *work), pair_work)

        values = np.zeros((self.plan.n_outputs, self.n_terms, n_rows))
        if self.rescale is None:
            for start in range(0, n_background, SLAB):
                add(self.background[:, start : start + SLAB], values)
            return _finished(values, self.pairs)
        for row in range(n_background):
            add(self.background[:, row : row + 1], single := np.zeros_like(values))
            self.rescale(_finished(single, self.pairs), row)
            values += single
        values /= n_background
        return values.T

    def _buffers(self, n_rows: int) -> tuple[tuple[Any, ...], tuple[Any, ...] | None]:
        work = (
            aligned_zeros(n_rows, self.width),
            aligned_zeros(SLAB, self.width),
            np.zeros(SLAB, np.int64),
            self.weights,
            np.zeros(self.n_nodes, against.NODE),
            aligned_zeros(self.n_nodes, n_rows, self.entry_words).view(np.int64),
            aligned_zeros(self.n_patterns, WIDTH),
            np.zeros(self.n_patterns, np.uint8),
        )
        if self.pairs is None:
            return work, None
        return work, (
            self.pairs.players,
            self.pairs.terms,
            np.zeros(self.plan.slots, np.int64),
            np.zeros((self.plan.slots, 2), np.int64),
            aligned_zeros(n_rows, self.plan.slots, self.width),
            aligned_zeros(self.n_patterns, REMEMBERED_SLOTS, WIDTH),
        )

    def working_bytes(self, n_rows: int) -> int:
        plan, has_pairs = self.plan, self.pairs is not None
        by_row = self.width * (1 + has_pairs * plan.slots) + self.n_nodes * self.entry_words
        by_row += 2 * self.n_terms * plan.n_outputs if self.rescale else 0
        shares = self.n_patterns * WIDTH * (1 + has_pairs * REMEMBERED_SLOTS)
        return int(8 * (n_rows * by_row + SLAB * (plan.n_columns + self.width) + shares))


def _whole_lanes(count: int) -> int:
    return math.ceil(count / WIDTH) * WIDTH


def _block_rows(fewest: float, most: float, n_rows: int, steps_per_row: int) -> int:
    """Smaller blocks are less efficient, but let several threads share a few rows."""
    shared_out = max(n_rows / _BLOCKS_TO_SHARE_OUT, fewest, _MIN_STEPS_PER_THREAD / steps_per_row)
    rows = max(min(shared_out, most, _STEPS_TO_INTERRUPT / steps_per_row), WIDTH)
    return 1 << int(math.log2(rows))
