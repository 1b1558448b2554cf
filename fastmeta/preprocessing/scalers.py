"""The scalers that need only extremes and moments."""

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.options import check_number
from fastmeta.preprocessing.base import UNBOUNDED, unscaled, where_seen
from fastmeta.preprocessing.weighted import WeightedScaler
from fastmeta.progress import Progress
from fastmeta.summaries.moments import Moments


class Scaler(WeightedScaler):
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
        low, high = where_seen(moments.minimum, moments), where_seen(moments.maximum, moments)
        shift = low * moments.scale if self.with_mean else None
        self._set_map(
            moments.count, moments.scale, shift, high * moments.scale - low * moments.scale
        )
        self.data_min_, self.data_max_ = low, high

    def _bounds(self) -> tuple[float, float]:
        return (0.0, 1.0) if self.clip and self._shifts else UNBOUNDED


class MaxAbsScaler(WeightedScaler):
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
        self.max_abs_ = where_seen(np.maximum(abs(moments.minimum), abs(moments.maximum)), moments)
        self.scale_ = self._set_map(
            moments.count, moments.scale, None, self.max_abs_ * moments.scale
        )


class Standardizer(WeightedScaler):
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
        self.mean_ = where_seen(moments.mean / moments.scale, moments)
        self.var_ = where_seen(unscaled(unscaled(variance, moments.scale), moments.scale), moments)
