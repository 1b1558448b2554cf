"""Gaps filled with one value for each column."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastmeta.data.roles import ColumnKeys
from fastmeta.data.source import Schema
from fastmeta.engine.dataset import compute, schema_of
from fastmeta.engine.scheduler import Summaries
from fastmeta.estimator import Input
from fastmeta.options import check_choice, check_number
from fastmeta.preprocessing.base import sparse_copy
from fastmeta.preprocessing.columns import finite_statistic, level_counts, typed_features
from fastmeta.preprocessing.gaps import BaseImputer, level_fills
from fastmeta.progress import Progress
from fastmeta.summaries.information import level_tables
from fastmeta.summaries.modes import modes
from fastmeta.summaries.moments import Floats, moments
from fastmeta.summaries.quantiles.exact import quantiles
from fastmeta.summaries.rows.reader import RowReader

_STRATEGIES = "median", "mean", "most_frequent", "constant"


class Imputer(BaseImputer):
    """Fills the gaps of each column with one value, in a table with any kinds of column.

    Numbers become floats. Labels and dates keep their type. A column that has no value in ``fit``
    is kept, with a warning, and filled as under "constant".

    Parameters
    ----------
    strategy : "median", "mean", "most_frequent" or "constant"
        Under the first three, a qualitative column gets its most frequent level. Of equally
        frequent values the least wins.
    fill_value : number, optional
        The constant, 0 by default. In a table of nothing but text it may be a text.
    fill_text : str, optional
        Fills the columns of text under any strategy. Their constant is otherwise "missing".
    add_indicator : bool
        Whether to append a column of 0 and 1 for each feature that had a gap in ``fit``.
    categorical : names, positions or a mask, optional
        Numeric columns whose values are levels.

    Attributes
    ----------
    statistics_ : the fill of each feature
    n_missing_ : the gaps of each feature in ``fit``
    qualitative_, indicated_ : masks of the features that hold levels, and that get an indicator

    Examples
    --------
    >>> import fastmeta as fm
    >>> table = {"size": [1, 2, 9, None], "colour": ["red", None, "blue", "red"]}
    >>> fm.preprocessing.Imputer().fit_transform(table)
    {'size': array([1., 2., 9., 2.]), 'colour': array(['red', 'red', 'blue', 'red'], dtype=object)}
    """

    def __init__(
        self,
        strategy: str = "median",
        *,
        fill_value: float | str | None = None,
        fill_text: str | None = None,
        add_indicator: bool = False,
        categorical: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.strategy, self.fill_value, self.fill_text = strategy, fill_value, fill_text
        self.add_indicator, self.categorical = add_indicator, categorical
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the fills. A column that ``y`` names is left out."""
        is_constant = check_choice("strategy", self.strategy, _STRATEGIES) == "constant"
        survey = self._survey(X, y)
        dataset = typed_features(survey, self.categorical, self.progress)
        number, text = self._constants(schema := schema_of(dataset))
        values, n_values, counts = compute(
            dataset,
            self._measure,
            name="Imputer",
            backend=self.backend,
            progress=self.progress,
            rereads=self.strategy == "median",
            uses_blas=False,
        )
        values = np.where((n_values == 0) | is_constant, float(number), values)
        levels = level_fills(survey, schema, counts, constant=is_constant, number=number, text=text)
        self._set_fills(survey, schema, (values, n_values), (levels, counts))
        if not is_constant:
            self._warn_of_empty_features(schema)
        return self

    def _constants(self, schema: Schema) -> tuple[float, str | None]:
        """The number, and the text if there is one."""
        number, text = 0 if self.fill_value is None else self.fill_value, self.fill_text
        if not isinstance(text, str | None):
            raise TypeError(f"fill_text must be a text or None; got {text!r}.")
        if not isinstance(number, str):
            check_number("fill_value", number)
            return number, text
        if self.strategy != "constant" or schema.n_quantitative:
            raise ValueError(
                f'fill_value={number!r} needs strategy="constant" and a table without numbers. '
                f"To fill just the columns of text with it, pass fill_text={number!r}."
            )
        return 0, number if text is None else text

    def _measure(self, data: Summaries) -> tuple[Floats, Any, list[NDArray[np.int64]]]:
        reader = RowReader(data, "Imputer", allow_nan=True)
        if self.strategy in ("mean", "constant"):
            data.compute([moments, level_tables])
            own = reader.check(data[moments])
            return own.mean / own.scale, own.count, level_counts(data)
        wanted: Any = quantiles.given(levels=(0.5,)) if self.strategy == "median" else modes
        values, n_values = finite_statistic(wanted, reader, level_tables)
        return values.ravel(), n_values, level_counts(data)

    def _transform_chunk(self, given: Input) -> Any:
        if (matrix := sparse_copy(given, "Imputer")) is None:
            return super()._transform_chunk(given)
        is_gap, flags = np.isnan(matrix.data), matrix.copy()
        matrix.data[is_gap] = self.statistics_.astype(np.float64)[matrix.indices[is_gap]]
        if self.indicated_.any():
            flags.data[:] = is_gap
            matrix = sparse.hstack([matrix, flags[:, np.flatnonzero(self.indicated_)]], "csr")
        matrix.eliminate_zeros()
        return matrix.asformat(given.table.format)
