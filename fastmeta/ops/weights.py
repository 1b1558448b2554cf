"""The weights of the rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.devices import to_host
from fastmeta.data.column import as_column
from fastmeta.data.roles import is_column_key
from fastmeta.data.values import as_floats
from fastmeta.engine.dataset import Dataset, as_dataset, compute, schema_of
from fastmeta.errors import NotAQuantity
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import targets

LIGHTEST = 2.0**-100  # Of the heaviest. A lighter row is raised to it, which no sum can tell.


def check_has_column(X: Any, sample_weight: Any) -> None:
    if is_column_key(sample_weight) and isinstance(X, Dataset):
        raise ValueError("A prepared Dataset has no column of weights. Pass them themselves.")


def read_weights(X: Any, sample_weight: Any) -> Floats | None:
    """On the host: the weights as given, or the values of the column of X that they name."""
    if sample_weight is None:
        return None
    if is_column_key(sample_weight):
        check_has_column(X, sample_weight)
        try:
            weighed = as_dataset(X, sample_weight, task="regression")
        except NotAQuantity:
            weighed = as_dataset(X, sample_weight, task="classification")
        found = compute(weighed, lambda data: data[targets], name="Reading weights", backend=None)
        if found.responses is None:
            return _of_booleans(found.labels, schema_of(weighed).target.classes)
        return found.responses
    given = sample_weight.compute() if hasattr(sample_weight, "compute") else sample_weight
    if (column := as_column(given, "sample_weight")).qualitative:
        coded = column.codes()
        return _of_booleans(coded.codes, coded.levels)
    return to_host(as_floats(column.numbers()[:])).astype(np.float64)


def _of_booleans(codes: Any, levels: Sequence[Any]) -> Floats:
    if not all(isinstance(level, bool | np.bool_) for level in levels):
        raise ValueError("sample_weight must hold numbers, or True and False.")
    return np.array([*levels, np.nan], np.float64).take(to_host(codes))


def valid_weights(weights: Floats, n_rows: int, labels: NDArray[np.int32] | None = None) -> Floats:
    """The caller's weights for all ``n_rows``, as they are. Unlabelled rows get 0."""
    if len(weights) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but sample_weight has {len(weights):,}.")
    if labels is not None:
        weights = np.where(labels >= 0, weights, 0)
    if (is_wrong := ~np.isfinite(weights) | (weights < 0)).any():
        row = int(is_wrong.argmax())
        raise ValueError(
            f"sample_weight must be finite and not negative, but row {row:,} has {weights[row]:g}."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give some rows a weight above zero.")
    return weights


class ScaledWeights(NamedTuple):
    """For the built-in models: from 1 up, as counts are, and never so large as to overflow."""

    values: Floats
    unit: float
    """What they were divided by: a power of two, so that no digit is lost."""

    @classmethod
    def of(cls, weights: Floats) -> "ScaledWeights":
        raised = np.where(weights > 0, np.maximum(weights, LIGHTEST * weights.max()), 0)
        unit = math.ldexp(0.5, math.frexp(raised[raised > 0].min())[1])
        return cls(raised / unit, unit)

    def copies(self, rows: Any) -> Floats:
        """How many rows each of these counts for: its weight if all are whole, or 1 on average."""
        own = self.values[rows]
        given = own * self.unit
        is_whole = given.max() < 2**53 and (given == np.rint(given)).all()
        return np.asarray(given if is_whole else own / own.mean())
