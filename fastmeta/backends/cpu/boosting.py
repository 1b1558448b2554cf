"""Boosted trees on the CPU. See ``protocol/boosting.py``."""

from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends.cpu import boosting_losses as losses
from fastmeta.backends.cpu.boosting_splits import (
    BIN_BITS,
    COLUMN,
    KEY,
    MISSING_RIGHT,
    NODE_CELLS,
    Cell,
    find_splits,
)
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.vectors import (
    add_to,
    after,
    as_float,
    data,
    load,
    load_fields,
    look_up,
    store,
    where,
)
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.boosting import (
    MAX_SPLITS,
    ROW_MULTIPLE,
    Rule,
    Schedule,
    Training,
    cell_width,
)

LANES = 8
N_NODES = 2 * MAX_SPLITS
ROUTED_ROWS = 8192  # Their nodes stay in the first-level cache for all splits of a level.


class _Work(NamedTuple):
    nodes: Array
    """uint8: where each row is."""
    pairs: Array
    """int32 (outputs, rows, 2): hessians and gradients."""
    cells: Array
    odds: Array
    histograms: Array
    total: Array
    open: Array
    """The nodes of a level that may yet be split."""
    splits: Array
    leaf_sums: Array
    leaf_values: Array


def add_trees(
    training: Training, schedule: Schedule, rule: Rule, scores: Array
) -> tuple[Array, Array]:
    (n_tasks, n_outputs, n_rows), width = scores.shape, cell_width(scores.shape[1])
    pairs = np.empty((n_outputs, n_rows, 2), np.int32)
    space = np.empty(MAX_SPLITS * NODE_CELLS * width + 16, np.int32)
    work = _Work(
        nodes=np.empty(n_rows, np.uint8),
        pairs=pairs,
        cells=pairs[0] if n_outputs == 1 else np.empty((n_rows, width), np.int32),
        odds=np.empty((n_outputs, LANES), np.float32),
        histograms=space[-space.ctypes.data % 64 // 4 :],  # No cell straddles two cache lines.
        total=np.empty(width, np.int32),
        open=np.empty(N_NODES, np.int64),
        splits=np.empty((MAX_SPLITS, 3), np.int32),
        leaf_sums=np.empty((N_NODES, 2), np.int32),
        leaf_values=np.empty(N_NODES, np.float32),
    )
    splits = np.empty((len(schedule.runs), n_tasks, MAX_SPLITS, 3), np.int32)
    _add_trees(training, schedule, rule, scores, work, splits, (0,) * width)
    return splits[..., COLUMN], (splits[..., KEY] & ~BIN_BITS).view(np.float32)


@kernel
def _add_trees(
    training: Training,
    schedule: Schedule,
    rule: Rule,
    scores: Array,
    work: _Work,
    splits: Array,
    cell: Cell,
) -> None:
    for task in range(len(scores)):
        for tree in range(len(schedule.runs)):
            runs = schedule.runs[tree]
            _set_gradients(training, runs, rule, scores[task], work, cell)
            if len(cell) > 2:
                _set_cells(runs, schedule.fields[tree], work, cell)
            _grow(training, schedule.columns[tree, task], runs, rule, work, cell)
            _add_leaves(runs, rule, scores[task], work)
            grown, kept = data(work.splits), data(splits[tree, task])
            for place in range(work.splits.size):
                kept[place] = grown[place]


@inlined
def _set_gradients(
    training: Training, runs: Array, rule: Rule, scores: Array, work: _Work, cell: Cell
) -> None:
    own, pairs = data(scores), data(work.pairs)
    for run in range(len(runs)):
        for row in range(runs[run, 0] // LANES * LANES, runs[run, 1], LANES):
            target = load(data(training.target), row, LANES)
            weight = load(data(training.weights), row, LANES)
            if len(cell) > 2:
                losses.softmax(own, scores.shape, row, target, weight, pairs, data(work.odds))
            elif rule.is_regression:
                losses.squared(own, row, target, weight, pairs)
            else:
                losses.logistic(own, row, target, weight, pairs)


@inlined
def _set_cells(runs: Array, fields: Array, work: _Work, cell: Cell) -> None:
    cells, width = data(work.cells), len(cell)
    for run in range(len(runs)):
        for place in range(runs[run, 0] * width, runs[run, 1] * width):
            cells[place] = 0
        for output in range(len(fields)):
            field, sign, pairs = fields[output, 0], fields[output, 1], data(work.pairs[output])
            for row in range(runs[run, 0], runs[run, 1]):
                cells[row * width] += pairs[2 * row]
                cells[row * width + 1 + field] += sign * pairs[2 * row + 1]


@inlined
def _grow(
    training: Training, columns: Array, runs: Array, rule: Rule, work: _Work, cell: Cell
) -> None:
    nodes, splits, opened = data(work.nodes), work.splits, data(work.open)
    for row in range(len(work.nodes)):
        nodes[row] = 1
    for node in range(MAX_SPLITS):
        splits[node, COLUMN], splits[node, MISSING_RIGHT], splits[node, KEY] = -1, 0, 0
    opened[0], n_open = 1, 1
    for level in range(len(columns)):
        find_splits(training, columns[level], runs, n_open, work, rule, cell)
        n_open = 0
        for node in range(1 << level, 2 << level):
            if splits[node, COLUMN] >= 0:
                opened[n_open], opened[n_open + 1] = 2 * node, 2 * node + 1
                n_open += 2
        if not n_open:
            return
        for start in range(0, len(work.nodes), ROUTED_ROWS):
            stop = min(start + ROUTED_ROWS, len(work.nodes))
            for place in range(0, n_open, 2):
                _route(
                    training,
                    after(data(splits), 3 * (opened[place] // 2)),
                    opened[place] // 2,
                    nodes,
                    start,
                    stop,
                )


@inlined
def _route(training: Training, split: Any, node: int, nodes: Any, start: int, stop: int) -> None:
    """Comparing every row's node takes less than looking up the split of each."""
    codes = after(data(training.codes), split[COLUMN] * training.codes.shape[1])
    # Less one, the code of a missing value wraps round to 255.
    shift = split[MISSING_RIGHT]
    cut = BIN_BITS - (split[KEY] & BIN_BITS) - shift
    for row in range(start, stop, ROW_MULTIPLE):
        own = load(nodes, row, ROW_MULTIPLE)
        child = where(load(codes, row, ROW_MULTIPLE) - shift > cut, own + own + 1, own + own)
        store(nodes, row, where(own == node, child, own))


@inlined
def _add_leaves(runs: Array, rule: Rule, scores: Array, work: _Work) -> None:
    nodes, sums, values = data(work.nodes), data(work.leaf_sums), data(work.leaf_values)
    for output in range(len(scores)):
        pairs, own = data(work.pairs[output]), data(scores[output])
        for place in range(2 * N_NODES):
            sums[place] = 0
        for run in range(len(runs)):
            for row in range(runs[run, 0], runs[run, 1]):
                add_to(sums, 2 * nodes[row], load(pairs, 2 * row, 2))
        for first in range(0, N_NODES, LANES):
            hessian, gradient = load_fields(sums, 2 * first, LANES, 2)
            store(values, first, as_float(gradient) / (as_float(hessian) + rule.l2) * rule.rate)
        for first in range(0, scores.shape[1], LANES):
            store(own, first, load(own, first, LANES) + look_up(values, nodes, first, LANES))
