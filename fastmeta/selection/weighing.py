"""The weights that a caller gives a ranker or a filter."""

from typing import Any

import numpy as np

from fastmeta.data.interchange import collected
from fastmeta.data.roles import ColumnKeys, with_column
from fastmeta.engine.dataset import Dataset, as_dataset, schema_of
from fastmeta.engine.scheduler import Plan, Summaries, summary
from fastmeta.errors import warn
from fastmeta.ops.weights import check_has_column, read_weights, valid_weights
from fastmeta.progress import Progress
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.bins import choose_bins
from fastmeta.summaries.relabelling import only_rows, row_targets
from fastmeta.summaries.weighted.bins import with_binned_target
from fastmeta.summaries.weighted.weights import Weights

LARGE_COUNT = 100


def open_weighted(
    name: str,
    X: Any,
    y: Any,
    sample_weight: Any,
    task: str,
    categorical: ColumnKeys,
    ignore: ColumnKeys,
    progress: Progress = None,
) -> tuple[Dataset, Floats | None]:
    """The typed table, which must have a target, and the weights as they were given."""
    check_has_column(X, sample_weight)
    X, ignore = X if sample_weight is None else collected(X), with_column(ignore, sample_weight)
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)
    require_target(dataset, name)
    return dataset, read_weights(X, sample_weight)


def require_target(dataset: Dataset, name: str) -> None:
    if schema_of(dataset).target.task is None:
        raise ValueError(f"{name} needs classes or a continuous target: pass y.")


def weighed(data: Summaries, given: Floats | None) -> tuple[Summaries, Weights | None]:
    """The table without the rows of weight 0, and the weights unless the others are all alike."""
    if given is None:
        return data, None
    labels = data[row_targets].labels
    weights = Weights.of(valid_weights(given, len(labels), labels))
    data = only_rows(data, weights.values > 0)
    # What is computed with weights is of no use to a later call.
    data = Summaries(data.source, data.backend, dict(data.known), data.report)
    return data, None if (weights.positive == 1).all() else weights


def warn_of_large_counts(weights: Weights | None, most: int, consequence: str) -> None:
    if weights is not None and weights.are_counts and np.median(weights.positive) > most:
        warn(
            f"sample_weight holds whole numbers, which count rows: {consequence}. "
            "If they are survey weights, divide them by their mean."
        )


def n_rows_of(data: Summaries, weights: Weights | None) -> float:
    return data.schema.n_rows if weights is None else weights.n_rows


def binned_by_class(
    data: Summaries, given: Floats | None, bins: int | None
) -> tuple[Summaries, Weights | None, int]:
    """``weighed``, with a continuous target cut into classes; and the number of bins."""
    data, weights = weighed(data, given)
    consequence = f"bins and chance go by {n_rows_of(data, weights):,.0f} of them"
    warn_of_large_counts(weights, LARGE_COUNT, consequence)
    bins = choose_bins(bins, round(n_rows_of(data, weights)))
    by_class = with_binned_target(data, bins, weights)
    if given is None and by_class is not data:
        remembered = data[_of_binned_target.given(bins=bins)]
        remembered.update(by_class.known)
        by_class.known = remembered
    return by_class, weights, bins


@summary
def _of_binned_target(data: Summaries, bins: int) -> Plan[dict[Any, Any]]:
    """Where a prepared table keeps the summaries that go by the target's bins."""
    yield ()
    return {}
