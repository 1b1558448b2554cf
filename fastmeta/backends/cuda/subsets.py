"""Models for many subsets of the columns on the GPU. See ``protocol/subsets.py``."""

from typing import Any

from fastmeta.backends.cuda.launch import (
    WIDEST_BLOCK,
    Module,
    blocks_for,
    shared_limit,
    threads_for,
)
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import (
    JITTER,
    LEAST_CHANCE,
    GaussianModels,
    HeldOut,
    LinearModels,
    Loss,
    Subsets,
    Terms,
)

_module = Module("subsets")

_WORK_VALUES = 2**27  # Bounds the factors in progress at 1 GiB, unless one alone is larger.
_SLICE_ROWS = 1024
_MAX_SLICES = 64


def rows_by_subsets(n_rows: int, n_subsets: int) -> tuple[tuple[int, int], int]:
    """A grid and block with a thread for each row (x) of each subset (y)."""
    return (blocks_for(n_rows), blocks_for(n_subsets, 1)), threads_for(n_rows)


def solve(matrices: Array, subsets: Subsets, ridge: Array, floors: Array, right: Array) -> Array:
    solutions = xp.empty(right.shape)
    _launch_on_systems("solve", matrices, subsets, solutions, ridge, floors, right)
    return solutions


def fit_linear(scatters: Array, models: LinearModels, subsets: Subsets) -> Terms:
    (n_subsets, width), (n_folds, n_outputs) = subsets.columns.shape, models.intercepts.shape
    weights = xp.empty((n_folds * n_subsets, width, models.right.shape[2]))
    bias = xp.empty((len(weights), n_outputs))
    _launch_on_systems("fit_linear", scatters, subsets, weights, *models, JITTER, n_outputs, bias)
    return Terms(*subsets, weights, None, bias)


def _launch_on_systems(
    kernel: str, matrices: Array, subsets: Subsets, solutions: Array, *more: Any
) -> None:
    n_systems, width, n_sides = solutions.shape
    size = width * (width + n_sides)
    in_shared = 8 * size <= shared_limit()
    blocks = blocks_for(n_systems if in_shared else min(n_systems, _WORK_VALUES // size or 1), 1)
    _module.launch(
        kernel,
        blocks,
        threads_for(width + n_sides, WIDEST_BLOCK),
        *(matrices, *matrices.shape[:2], *subsets, *subsets.columns.shape, n_sides),
        *(xp.empty(0 if in_shared else blocks * size), solutions, *more),
        shared=8 * size * in_shared,
        IN_SHARED=in_shared,
    )


def fit_gaussian(models: GaussianModels, subsets: Subsets) -> Terms:
    (n_subsets, width), (n_folds, side, n_classes) = subsets.columns.shape, models.means.shape
    shape = n_folds * n_subsets, width, n_classes
    slopes, shifts, bias = xp.empty(shape), xp.empty(shape), xp.empty((shape[0], n_classes))
    given = *models, n_folds, side, n_classes, *subsets, n_subsets, width
    _module.map("fit_gaussian", bias.size, *given, slopes, shifts, bias)
    return Terms(*subsets, slopes, shifts, bias)


def pack(tile: Array) -> Array:
    return tile


def scores(packed: Array, n_rows: int, terms: Terms) -> Array:
    found = xp.empty((*terms.bias.shape, n_rows))
    _launch_on_rows("score_rows", *rows_by_subsets(n_rows, len(found)), packed, terms, found)
    return found


def count_choices(rows: HeldOut, terms: Terms) -> Array:
    return _sum_over_rows("count_choices", rows, terms, (2, terms.bias.shape[1]), rows.truth)


def sum_losses(rows: HeldOut, terms: Terms, loss: Loss) -> Array:
    if loss is Loss.LOG:
        return _sum_over_rows("sum_log_losses", rows, terms, (), rows.truth, LEAST_CHANCE)
    return _sum_over_rows("sum_errors", rows, terms, (), rows.truth, loss is Loss.SQUARED)


def _sum_over_rows(
    kernel: str, rows: HeldOut, terms: Terms, shape: tuple[int, ...], *more: Any
) -> Array:
    """A block for each task (x) and slice (y). Slices follow the rows alone, as the bits do."""
    n_tasks, per_fold = len(terms.bias), len(rows.truth) // (len(rows.starts) - 1)
    n_slices = min(-(-per_fold // _SLICE_ROWS), _MAX_SLICES)
    sums, is_weighted = xp.empty((n_tasks, n_slices, *shape)), rows.weights is not None
    held = rows.starts, n_tasks, is_weighted, rows.weights if is_weighted else rows.packed
    grid, block = (blocks_for(n_tasks, 1), n_slices), threads_for(per_fold)
    _launch_on_rows(kernel, grid, block, rows.packed, terms, *held, *more, sums)
    return sums[:, 0] if n_slices == 1 else sums.sum(axis=1)


def _launch_on_rows(
    kernel: str, grid: tuple[int, int], block: int, tile: Array, terms: Terms, *more: Any
) -> None:
    columns, sizes, weights, shifts, bias = terms
    _module.launch(
        kernel,
        grid,
        block,
        *(tile, tile.shape[1], columns, sizes, *columns.shape),
        *(weights, weights if shifts is None else shifts, weights.shape[2], bias, bias.shape[1]),
        *more,
        GAUSSIAN=shifts is not None,
    )
