"""Principal component analysis."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from fastmeta.decomposition.axes import SQUARES_HELD, Axes, axes_of_scatter, principal_axes
from fastmeta.decomposition.base import LinearReduction
from fastmeta.decomposition.scatter import Scatter, moments_of, spreads_of
from fastmeta.engine.memory import check_memory
from fastmeta.ops.weights import read_weights, valid_weights
from fastmeta.progress import Progress
from fastmeta.summaries.pooling import WeightedMoments
from fastmeta.summaries.rows.reader import RowReader
from fastmeta.summaries.weighted.weights import Weights

_MAX_COLUMNS_KEPT = 1024  # Beyond, a model would carry megabytes that only partial_fit uses.
_FIRST_GUESS = 32


class PCA(LinearReduction):
    """Exact principal components of a tall, wide or sparse table. NaN is an error.

    Each component's largest loading is positive.

    Parameters
    ----------
    n_components : int, float or None
        A count; or between 0 and 1, the least share of the variance to keep; or all.
    correlation : bool
        Use the correlation matrix: divide each column that varies by its standard deviation.
    whiten : bool
        Give each score unit variance. A component without variance scores 0.

    Attributes
    ----------
    components_ : (components, features), orthonormal
    explained_variance_, explained_variance_ratio_, singular_values_ : a value a component
    mean_, scale_ : a value a feature; the scale is 1 without ``correlation``
    noise_variance_ : the mean variance of the components that were left out
    n_components_ : int
    n_samples_seen_ : the number of rows, or the sum of their weights

    Examples
    --------
    >>> import fastmeta as fm
    >>> pca = fm.decomposition.PCA(1).fit([[0, 0], [3, 4], [6, 8]])
    >>> pca.components_, pca.explained_variance_
    (array([[0.6, 0.8]]), array([25.]))
    """

    _scatter: Scatter | None

    def __init__(
        self,
        n_components: float | None = None,
        *,
        correlation: bool = False,
        whiten: bool = False,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.n_components, self.correlation, self.whiten = n_components, correlation, whiten
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components. A column that ``y`` names is left out.

        ``sample_weight`` may name one too. Whole numbers count rows, and others are relative.
        """
        survey = self._survey(X, y, sample_weight)
        dataset = survey.numbers("PCA")
        self._check_enough_rows(dataset)
        (n_rows, n_columns), weights = dataset.shape, None
        if (given := read_weights(survey.table, sample_weight)) is not None:
            weights = Weights.of(valid_weights(given, n_rows))
            if (n_rows := _n_values(weights)) < 2:
                raise ValueError("PCA needs at least 2 rows, but sample_weight leaves 1 sample.")
        most = min(n_rows, n_columns)
        count, share = self._wanted(most, f"X has {n_rows:,} rows and {n_columns:,} columns")

        def job(reader: RowReader) -> Axes:
            # Where the whole spectrum is dear, a share is sought among ever more components.
            tried = _FIRST_GUESS if share and most > 2 * _MAX_COLUMNS_KEPT else count
            axes = principal_axes(reader, tried, self.correlation, weights)
            while tried < count and axes.squares.sum() < share * axes.total:
                tried = min(4 * tried, count)
                if axes.scatter is None:
                    axes = principal_axes(reader, tried, self.correlation, weights)
                else:
                    axes = axes_of_scatter(reader.backend, axes.scatter, axes.spreads, tried)
            return axes

        axes = self._learn(dataset, job, most)
        self._set_components(axes, share)
        self._scatter = axes.scatter if n_columns <= _MAX_COLUMNS_KEPT else None
        self._remember(survey)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take in more rows. The result is that of one ``fit`` on all rows so far."""
        survey = self._survey(X, y, sample_weight)
        self._check_same_features(survey)
        if (before := getattr(self, "_scatter", None)) is None and hasattr(self, "components_"):
            raise ValueError(
                "fit kept no covariance matrix for so many columns. "
                "Use partial_fit from the first batch on."
            )
        dataset = survey.numbers("PCA")
        (n_rows, n_columns), weights = dataset.shape, None
        if (given := read_weights(survey.table, sample_weight)) is not None:
            if before is not None and len(given) == n_rows and not given.any():
                return self
            weights = Weights.of(valid_weights(given, n_rows))
            n_rows = _n_values(weights)
        count, share = self._wanted(n_columns, f"X has {n_columns:,} columns")
        if self.n_components is None:
            n_seen = 0 if before is None else int(WeightedMoments.of(before.moments).n_values[0])
            count = min(count, n_rows + n_seen)

        def job(reader: RowReader) -> Axes:
            what, size = f"The covariance of {n_columns:,} columns", 8 * SQUARES_HELD * n_columns**2
            check_memory(reader.backend, what, size, "Use fit, or GHA's partial_fit.")
            scatter = Scatter.of(reader, moments_of(reader, weights), weights)
            scatter = scatter if before is None else before.joined(scatter)
            spreads = spreads_of(reader, scatter.moments, self.correlation)
            return axes_of_scatter(reader.backend, scatter, spreads, count)

        axes = self._learn(dataset, job, n_columns)
        self._set_components(axes, share)
        self._scatter = axes.scatter
        if before is None:
            self._remember(survey)
        return self

    def _wanted(self, most: int, reason: str) -> tuple[int, float]:
        """How many components to find, and the share to keep of them or else 0."""
        wanted: Any = self.n_components
        if wanted is None:
            return most, 0.0
        if isinstance(wanted, Integral) and not isinstance(wanted, bool) and int(wanted) >= 1:
            self._check_components(int(wanted), most, reason)
            return int(wanted), 0.0
        if isinstance(wanted, Real) and 0 < float(wanted) < 1:
            return most, float(wanted)
        raise ValueError(
            "n_components must be a whole number from 1 up, a share between 0 and 1, or None; "
            f"got {wanted!r}."
        )

    def _set_components(self, axes: Axes, share: float) -> None:
        moments, count = WeightedMoments.of(axes.moments), len(axes.squares)
        n_rows, ratios = int(moments.n_values[0]), axes.squares / (axes.total or 1.0)
        if share:
            count = min(int(np.searchsorted(ratios.cumsum(), share - 1e-12)) + 1, count)
        squares, freedom = axes.squares[:count], max(float(moments.count[0]) - 1, 0) or 1.0
        self.components_, self.n_components_ = axes.directions[:count].copy(), count
        self.explained_variance_, self.singular_values_ = squares / freedom, np.sqrt(squares)
        self.explained_variance_ratio_ = ratios[:count]
        self.n_samples_seen_ = moments.total_weight[0].item()
        self.mean_, self.scale_ = moments.mean / moments.scale, axes.spreads / moments.scale
        left_out, rest = min(n_rows, len(self.mean_)) - count, axes.left_over(count)
        self.noise_variance_ = rest / freedom / left_out if left_out > 0 else 0.0
        lengths = np.sqrt(self.explained_variance_) if self.whiten else np.ones(count)
        self._forward = (self.components_ / self.scale_).T / np.where(lengths > 0, lengths, np.inf)
        self._backward = self.components_ * self.scale_ * lengths[:, None]


def _n_values(weights: Weights) -> int:
    """The rows that have weight, with the copies that whole numbers stand for."""
    return int(weights.n_rows) if weights.are_counts else len(weights.positive)
