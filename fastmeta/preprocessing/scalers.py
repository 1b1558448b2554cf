"""The scalers that need only extremes and moments."""

from typing import Any, Self

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.ops.weights import read_weights, valid_weights
from fastmeta.options import check_number
from fastmeta.preprocessing.base import SECONDS_PER_VALUE, UNBOUNDED, ColumnScaler, unscaled
from fastmeta.progress import Progress
from fastmeta.summaries.moments import Floats, Moments, empty_state
from fastmeta.summaries.pooling import WeightedMoments, pooled
from fastmeta.summaries.rows.numeric import InputColumns, Mask
from fastmeta.summaries.rows.reader import RowReader
from fastmeta.summaries.sparse import column_moments
from fastmeta.summaries.weighted.columns import weighted_moments
from fastmeta.summaries.weighted.weights import Weights


class MomentScaler(ColumnScaler):
    """Its rows may have weights, and batches can add to them."""

    _moments: Moments

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Measure the numeric columns. NaN is ignored, and so is a column that ``y`` names.

        ``sample_weight`` may name one too. Whole numbers count rows, and others are relative.
        """
        self._check_options()
        survey = self._survey(X, y, sample_weight)
        chosen = self._choose(survey)
        self._add_rows(survey, chosen, sample_weight)
        self.scaled_ = chosen
        self._remember(survey)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take in more rows. The result is that of one ``fit`` on all rows so far."""
        if not hasattr(self, "_moments"):
            return self.fit(X, y, sample_weight)
        self._check_options()
        survey = self._survey(X, y, sample_weight)
        self._check_same_features(survey)
        self._add_rows(survey, self.scaled_, sample_weight, self._moments)
        return self

    def _add_rows(
        self, survey: InputColumns, chosen: Mask, sample_weight: Any, *before: Moments
    ) -> None:
        weights = read_weights(survey.table, sample_weight)

        def measure(reader: RowReader) -> list[Moments]:
            if weights is None:
                return [reader.check(column_moments(reader.data))]
            if before and len(weights) == reader.n_rows and not weights.any():
                return []
            return [weighted_moments(reader, Weights.of(valid_weights(weights, reader.n_rows)))]

        added = [Moments(empty_state(0, 1), np.ones(0))]
        if chosen.any():
            cost = SECONDS_PER_VALUE if weights is None else 2 * SECONDS_PER_VALUE
            added = self._measured(survey, chosen, measure, seconds_per_value=cost)
        self._moments = pooled(*before, *added)
        self._set_statistics(self._moments)
        if isinstance(self._moments, WeightedMoments):
            self.n_samples_seen_ = self._moments.total_weight

    def _set_statistics(self, moments: Moments) -> None:
        raise NotImplementedError


def _where_seen(values: Floats, moments: Moments) -> Floats:
    """NaN for a column that had no value."""
    return np.where(moments.count > 0, values, np.nan)


class Scaler(MomentScaler):
    """``(x - min) / (max - min)`` for each numeric column.

    Parameters
    ----------
    clip : bool
        Whether new data are clipped to [0, 1].
    with_mean : bool
        False leaves out the shift and the clipping, so that a sparse matrix stays sparse. There is
        no mean here, but scikit-learn's checks expect this option of a class named Scaler.
    categorical : names, positions or a mask, optional
        Numeric columns to pass through, as text, booleans and dates are.

    Attributes
    ----------
    scaled_ : mask of the features that are scaled
    data_min_, data_max_, n_samples_seen_ : a value for each of those

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.preprocessing.Scaler().fit([[0], [4]]).transform([[1], [9]])
    array([[0.25],
           [1.  ]])
    """

    def __init__(
        self,
        *,
        clip: bool = True,
        with_mean: bool = True,
        categorical: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.clip, self.with_mean, self.categorical = clip, with_mean, categorical
        self.backend, self.progress = backend, progress

    def _set_statistics(self, moments: Moments) -> None:
        low, high = _where_seen(moments.minimum, moments), _where_seen(moments.maximum, moments)
        shift = low * moments.scale if self.with_mean else None
        self._set_map(
            moments.count, moments.scale, shift, high * moments.scale - low * moments.scale
        )
        self.data_min_, self.data_max_ = low, high

    def _bounds(self) -> tuple[float, float]:
        return (0.0, 1.0) if self.clip and self._shifts else UNBOUNDED


class MaxAbsScaler(MomentScaler):
    """``x / max(abs(x))`` for each numeric column. A sparse matrix stays sparse.

    Parameters
    ----------
    categorical : names, positions or a mask, optional
        Numeric columns to pass through, as text, booleans and dates are.

    Attributes
    ----------
    scaled_ : mask of the features that are scaled
    max_abs_, scale_, n_samples_seen_ : a value for each of those

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.preprocessing.MaxAbsScaler().fit_transform([[1], [-4]])
    array([[ 0.25],
           [-1.  ]])
    """

    def __init__(
        self,
        *,
        categorical: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.categorical, self.backend, self.progress = categorical, backend, progress

    def _set_statistics(self, moments: Moments) -> None:
        self.max_abs_ = _where_seen(np.maximum(abs(moments.minimum), abs(moments.maximum)), moments)
        self.scale_ = self._set_map(
            moments.count, moments.scale, None, self.max_abs_ * moments.scale
        )


class Standardizer(MomentScaler):
    """``(x - mean) / s`` for each numeric column.

    Parameters
    ----------
    ddof : int
        The variance's divisor is n - ddof. With 0, this is scikit-learn's StandardScaler. With
        weights, n is their sum if they are whole numbers, and else ``sum(w)**2 / sum(w**2)``.
    with_mean : bool
        False leaves out the shift, so that a sparse matrix stays sparse.
    categorical : names, positions or a mask, optional
        Numeric columns to pass through, as text, booleans and dates are.

    Attributes
    ----------
    scaled_ : mask of the features that are scaled
    mean_, var_, scale_, n_samples_seen_ : a value for each of those

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.preprocessing.Standardizer().fit_transform({"x": [1, 3, 5], "kind": ["a", "b", "a"]})
    {'x': array([-1.,  0.,  1.]), 'kind': ['a', 'b', 'a']}
    """

    def __init__(
        self,
        *,
        ddof: int = 1,
        with_mean: bool = True,
        categorical: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.ddof, self.with_mean, self.categorical = ddof, with_mean, categorical
        self.backend, self.progress = backend, progress

    def _check_options(self) -> None:
        check_number("ddof", self.ddof, least=0)

    def _set_statistics(self, moments: Moments) -> None:
        freedom = moments.count - self.ddof
        variance = moments.m2 / np.where(freedom > 0, freedom, np.inf)
        shift = moments.mean if self.with_mean else None
        self.scale_ = self._set_map(moments.count, moments.scale, shift, np.sqrt(variance))
        self.mean_ = _where_seen(moments.mean / moments.scale, moments)
        self.var_ = _where_seen(unscaled(unscaled(variance, moments.scale), moments.scale), moments)
