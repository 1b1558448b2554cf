"""Boosted trees on the GPU. See ``protocol/boosting.py``."""

import numpy as np

from fastmeta.backends.cuda.launch import WIDEST_BLOCK, Module, blocks_for, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.boosting import MAX_SPLITS, Rule, Schedule, Training, cell_width

_module = Module("boosting", WIDTH=(2, 4, 8))

_ROWS_PER_THREAD = 8
_ROWS_PER_SLICE = 2**14
_BLOCKS_PER_CARD = 128


def add_trees(
    training: Training, schedule: Schedule, rule: Rule, scores: Array
) -> tuple[Array, Array]:
    (n_tasks, n_outputs, n_rows), width = scores.shape, cell_width(scores.shape[1])
    n_trees, _, depth, n_places = schedule.columns.shape
    nodes = xp.empty((n_tasks, n_rows), np.uint8)
    pairs = xp.empty((n_tasks, n_outputs, n_rows, 2), np.int32)
    cells = pairs if n_outputs == 1 else xp.empty((n_tasks, n_rows, width), np.int32)
    shape = n_trees, n_tasks, MAX_SPLITS
    best, gains = xp.zeros(shape, np.uint64), xp.zeros(shape, np.float32)
    split_columns = xp.full(shape, -1, np.int32)

    tasks, block = blocks_for(n_tasks, 1), threads_for(n_rows // _ROWS_PER_THREAD, WIDEST_BLOCK)
    by_row = (blocks_for(n_rows), tasks), threads_for(n_rows)
    by_column = (blocks_for(n_places, 1), tasks), block
    n_slices = max(min(n_rows // _ROWS_PER_SLICE, _BLOCKS_PER_CARD // (n_tasks * n_outputs)), 1)
    by_output = (blocks_for(n_outputs * n_slices, 1), tasks), block
    for tree in range(n_trees):
        runs = schedule.runs[tree], schedule.runs.shape[1]
        tried = schedule.columns[tree], n_tasks, depth, n_places
        splits, written = best[tree], (split_columns[tree], gains[tree])
        _module.launch(
            "set_gradients",
            *by_row,
            *(scores, *scores.shape, training.target, training.weights, *runs),
            *(schedule.fields[tree], rule.is_regression, width, nodes, pairs, cells),
        )
        for level in range(depth):
            _module.launch(
                "find_splits",
                *by_column,
                *(training.codes, training.n_bins, n_rows, *tried, level, *runs),
                *(nodes, cells, rule.l2, rule.min_hessian, splits),
                WIDTH=width,
            )
            _module.launch(
                "route",
                *by_row,
                *(training.codes, n_rows, *tried, level, splits, nodes, *written),
            )
        arguments = nodes, pairs, *scores.shape, *runs, rule.l2, rule.rate, n_slices, scores
        _module.launch("add_leaves", *by_output, *arguments)
    return split_columns, gains
