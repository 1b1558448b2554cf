"""The folds of cross-fitting, and a function of a table's rows and their folds."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.lazy import is_dask, is_stream, like_partition, on_worker, with_whole_rows
from fastmeta.data.pieces import map_stream
from fastmeta.data.source import Schema
from fastmeta.ops.subsets.splits import group_codes, make_splits
from fastmeta.options import as_generator, check_count
from fastmeta.summaries.rows.attributes import Targets

Folds = NDArray[np.int32]


def assign_folds(
    cv: Any, schema: Schema, targets: Targets, groups: Any, random_state: Any
) -> tuple[Folds, int]:
    """Each row's fold, and their number. That number also stands for a row without a label."""
    rows = np.flatnonzero(targets.labels >= 0)
    if not isinstance(cv, Integral):
        splits = make_splits(cv, schema, targets, groups, random_state)
        if not splits.is_partition():
            raise ValueError(
                "cv must test each row once, and train on all the others: a row that is never "
                "tested would get no code. Pass a number of folds, or a splitter such as KFold."
            )
        folds = np.full(len(targets.labels), len(splits), np.int32)
        for fold, tested in enumerate(splits.tests):
            folds[tested] = fold
        return folds, len(splits)
    check_count("cv", cv, least=2)
    random, n_folds = as_generator(random_state), min(int(cv), len(rows))
    folds = np.full(len(targets.labels), n_folds, np.int32)
    if groups is not None:
        codes = np.unique(group_codes(groups, len(folds), rows), return_inverse=True)[1]
        folds[rows] = random.permutation(codes.max() + 1)[codes] % n_folds
        return folds, n_folds
    # Shuffled, and dealt out class by class.
    rows = random.permutation(rows)
    labels = targets.labels[rows].astype(np.min_scalar_type(schema.n_groups))
    folds[rows[np.argsort(labels, kind="stable")]] = np.arange(len(rows)) % n_folds
    return folds, n_folds


def map_with_folds(
    X: Any, function: Callable[[Any, Folds], Any], folds: Folds, source: Any, names: Any
) -> Any:
    """``function`` gives a matrix with a column for each name. ``source`` is the typed X."""
    if is_dask(X):
        pieces = [folds[start:stop] for start, stop in pairwise(source.starts)]
        return _map_partitions(X, function, pieces, [*names])
    if not is_stream(X):
        return function(X, folds)

    def on_batch(batch: Any) -> Any:
        nonlocal folds
        own, folds = np.split(folds, [batch.num_rows])
        return function(batch, own)

    return map_stream(X, on_batch)


def _map_partitions(X: Any, function: Any, folds: list[Folds], names: list[str]) -> Any:
    import dask

    is_frame = hasattr(X, "columns")
    on_partition = on_worker(partial(like_partition, function, names, np.float64))
    # As the source counted them: Dask may join partitions on the way to ``to_delayed``.
    pieces = X.to_delayed() if is_frame else with_whole_rows(X).to_delayed().ravel()
    made = [*map(dask.delayed(on_partition), pieces, folds)]
    if is_frame:
        import dask.dataframe as dd

        divisions = X.divisions if X.known_divisions and len(made) == X.npartitions else None
        return dd.from_delayed(made, on_partition(X._meta, folds[0][:0]), divisions)
    import dask.array as da

    shapes = ((len(own), len(names)) for own in folds)
    return da.concatenate(
        [da.from_delayed(*pair, np.float64) for pair in zip(made, shapes, strict=True)]
    )
