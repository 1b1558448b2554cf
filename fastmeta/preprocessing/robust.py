"""The scalers that rest on quantiles. Those are exact, so batches cannot add to them."""

from functools import partial
from typing import Any, Self

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.options import check_number
from fastmeta.preprocessing.base import ColumnScaler
from fastmeta.preprocessing.columns import finite_statistic
from fastmeta.progress import Progress
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.exact import quantiles


class _QuantileScaler(ColumnScaler):
    # Scikit-learn would route weights to a fit that names them.
    def fit(self, X: Any, y: Any = None, **refused: Any) -> Self:
        """Measure the numeric columns. NaN is ignored, and so is a column that ``y`` names."""
        name = type(self).__name__
        if refused.pop("sample_weight", None) is not None:
            raise TypeError(
                f"{name} cannot take sample_weight: its quantiles count every row once. Leave the "
                "weights out for this step, or use Scaler, MaxAbsScaler or Standardizer."
            )
        if refused:
            raise TypeError(f"{name}.fit() got an unexpected keyword argument {min(refused)!r}")
        self._check_options()
        survey = self._survey(X, y)
        chosen, levels = self._choose(survey), self._levels()
        values, counts = np.empty((0, len(levels))), np.zeros(0)
        if chosen.any():
            measure = partial(finite_statistic, quantiles.given(levels=levels))
            values, counts = self._measured(survey, chosen, measure, rereads=True)
        # Halved, even the largest doubles have a finite difference.
        scale = np.where(abs(values).max(axis=1) > 1e300, 0.5, 1.0)
        self._set_statistics(values.T.copy(), counts, scale)
        self.scaled_ = chosen
        self._remember(survey)
        return self

    def _levels(self) -> tuple[float, ...]:
        raise NotImplementedError

    def _set_statistics(self, values: Floats, counts: Any, scale: Floats) -> None:
        raise NotImplementedError


class WinsorScaler(_QuantileScaler):
    """``(x - q_lower) / (q_upper - q_lower)`` for each numeric column, clipped to [0, 1].

    Parameters
    ----------
    lower, upper : float
        The levels of the two quantiles, from 0 to 1.
    categorical : names, positions or a mask, optional
        Numeric columns to pass through, as text, booleans and dates are.

    Attributes
    ----------
    scaled_ : mask of the features that are scaled
    lower_, upper_, n_samples_seen_ : a value for each of those

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.preprocessing.WinsorScaler(0.25, 0.75).fit_transform([[0], [1], [2], [3], [99]]).ravel()
    array([0. , 0. , 0.5, 1. , 1. ])
    """

    def __init__(
        self,
        lower: float = 0.05,
        upper: float = 0.95,
        *,
        categorical: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.lower, self.upper, self.categorical = lower, upper, categorical
        self.backend, self.progress = backend, progress

    def _check_options(self) -> None:
        check_number("lower", self.lower)
        check_number("upper", self.upper)
        if not 0 <= self.lower < self.upper <= 1:
            raise ValueError(
                "lower and upper are shares with 0 <= lower < upper <= 1, such as 0.05 and 0.95; "
                f"got {self.lower} and {self.upper}."
            )

    def _levels(self) -> tuple[float, ...]:
        return float(self.lower), float(self.upper)

    def _set_statistics(self, values: Floats, counts: Any, scale: Floats) -> None:
        self.lower_, self.upper_ = values
        low, high = values * scale
        self._set_map(counts, scale, low, high - low)

    def _bounds(self) -> tuple[float, float]:
        return 0.0, 1.0


class RobustStandardizer(_QuantileScaler):
    """``(x - median) / IQR`` for each numeric column.

    Parameters
    ----------
    categorical : names, positions or a mask, optional
        Numeric columns to pass through, as text, booleans and dates are.

    Attributes
    ----------
    scaled_ : mask of the features that are scaled
    center_, scale_, n_samples_seen_ : a value for each of those

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.preprocessing.RobustStandardizer().fit_transform([[0], [1], [2], [3], [99]]).ravel()
    array([-1. , -0.5,  0. ,  0.5, 48.5])
    """

    def __init__(
        self,
        *,
        categorical: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.categorical, self.backend, self.progress = categorical, backend, progress

    def _levels(self) -> tuple[float, ...]:
        return 0.25, 0.5, 0.75

    def _set_statistics(self, values: Floats, counts: Any, scale: Floats) -> None:
        low, median, high = values * scale
        self.center_, self.scale_ = values[1], self._set_map(counts, scale, median, high - low)
