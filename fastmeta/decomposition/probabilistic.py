"""Probabilistic PCA."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from fastmeta.backends import Array
from fastmeta.data.lazy import is_dask, map_rows
from fastmeta.decomposition.axes import principal_axes
from fastmeta.decomposition.base import LinearReduction, RowMap
from fastmeta.decomposition.eigen import signs_of
from fastmeta.decomposition.latent import ExpectationTally, Model, Posterior, room_for
from fastmeta.engine.scheduler import tally_of
from fastmeta.errors import warn
from fastmeta.estimator import Input
from fastmeta.options import check_count, check_number
from fastmeta.progress import Progress, silent
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.reader import RowReader, affine_map

_LEAST_NOISE = 1e-12  # A table of low rank must keep a finite likelihood.


class ProbabilisticPCA(LinearReduction):
    """The maximum-likelihood fit of ``x = W z + mean + noise``, with z standard normal.

    A complete table has a closed form; one with NaN is fitted by EM. ``transform`` gives the
    posterior mean of z, so ``inverse_transform(transform(X))`` fills the gaps.

    Parameters
    ----------
    n_components : int
        Fewer than the columns.
    max_iter, tol
        EM stops after so many passes, or when the log-likelihood of a value gains less than this.

    Attributes
    ----------
    loadings_ : W, (features, components)
    components_ : its columns as unit rows, each with its largest entry positive
    explained_variance_, explained_variance_ratio_ : along those, with the divisor N
    mean_, noise_variance_, n_iter_

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> X = [[0, 0], [1, 2], [2, 4], [3, np.nan], [4, 8]]
    >>> model = fm.decomposition.ProbabilisticPCA(1).fit(X)
    >>> model.inverse_transform(model.transform(X))[3].round(3)
    array([3., 6.])
    """

    _allows_nan = True

    def __init__(
        self,
        n_components: int = 2,
        *,
        max_iter: int = 500,
        tol: float = 1e-8,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.n_components, self.max_iter, self.tol = n_components, max_iter, tol
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model. A column that ``y`` names is left out."""
        check_count("n_components", self.n_components)
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol, least=0)
        survey = self._survey(X, y)
        dataset = survey.numbers("ProbabilisticPCA")
        self._check_enough_rows(dataset)
        n_rows, n_columns = dataset.shape
        reason = f"X has {n_rows:,} rows and {n_columns:,} feature(s), and the noise needs one"
        self._check_components(self.n_components, min(n_rows, n_columns - 1), reason)
        model, directions, self.n_iter_ = self._learn(dataset, self._fitted, min(dataset.shape))
        self.loadings_, self.mean_, self.noise_variance_ = model
        self.components_, self.n_components_ = directions, int(self.n_components)
        signal = (model.loadings**2).sum(axis=0)
        self.explained_variance_ = signal + model.noise
        total = signal.sum() + n_columns * model.noise
        self.explained_variance_ratio_ = self.explained_variance_ / total
        self._forward, self._backward = model.loadings / self.explained_variance_, model.loadings.T
        self._remember(survey)
        return self

    def score_samples(self, X: Any) -> Any:
        """The log-likelihood of the values that each row has."""
        check_is_fitted(self)
        if not is_dask(X):
            return self._apply("_likelihood_chunk", X)[:, 0]
        scores = map_rows(X, lambda rows: self.score_samples(rows)[:, None], ["score"], np.float64)
        return getattr(scores, "iloc", scores)[:, 0]

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of the rows."""
        mean = self.score_samples(X).astype(np.float64).mean()
        return float(mean.compute() if hasattr(mean, "compute") else mean)

    def get_covariance(self) -> Floats:
        """The model's covariance matrix, ``W W' + noise I``."""
        check_is_fitted(self)
        noise = self.noise_variance_ * np.eye(self.n_features_in_)
        return np.asarray(self.loadings_ @ self.loadings_.T + noise)

    def _fitted(self, reader: RowReader) -> tuple[Model, Floats, int]:
        axes = principal_axes(reader, self.n_components, correlation=False)
        moments, n_rows, n_columns = axes.moments, reader.n_rows, reader.n_columns
        if not moments.count.all():
            empty = reader.schema.list_quantitative(moments.count == 0)
            raise ValueError(f"Column {empty} has no value at all. Leave it out.")
        if not axes.total:
            raise ValueError("Every column is constant, so there is no likelihood to maximise.")
        rest = axes.left_over(self.n_components) / (n_columns - self.n_components)
        # Of the weakest part of the table: one large column may make nearly all the total.
        parts = np.r_[axes.total / n_columns, axes.squares, rest]
        least = _LEAST_NOISE * float(parts[parts > 0].min()) / n_rows
        noise = max(rest / n_rows, least)
        lengths = np.sqrt(np.maximum(axes.squares / n_rows - noise, 0))
        model = Model(axes.directions.T * lengths, moments.mean / moments.scale, noise)
        if (moments.count == n_rows).all():
            return model, axes.directions, 1
        model, n_passes = self._improved(reader, model, least, moments.count.sum())
        # The likelihood leaves W free to turn: take the turn that makes its columns orthogonal.
        directions, lengths, _ = np.linalg.svd(model.loadings, full_matrices=False)
        directions = directions * signs_of(directions.T)
        return model._replace(loadings=directions * lengths), directions.T, n_passes

    def _improved(
        self, reader: RowReader, model: Model, least_noise: float, n_values: float
    ) -> tuple[Model, int]:
        data, upload, best = reader.data, reader.backend.xp.asarray, -np.inf
        report, data.report = data.report, silent
        for n_passes in range(1, self.max_iter + 1):
            arguments = upload(model.loadings), upload(model.mean), model.noise
            tally = data.run(tally_of(ExpectationTally, *arguments))
            model, reached = tally.maximised(least_noise), tally.log_likelihood() / n_values
            report(n_passes, self.max_iter)
            if reached - best <= self.tol:
                break
            best = reached
        else:
            message = f"EM had not converged after {self.max_iter} passes. Raise max_iter or tol."
            warn(message, ConvergenceWarning)
        return model, n_passes

    def _project(self, given: Input) -> Array:
        return self._of_posterior(given, self.n_components_, lambda found: found.means)

    def _likelihood_chunk(self, given: Input) -> Array:
        return self._of_posterior(given, 1, lambda found: found.log_likelihood()[:, None])

    def _of_posterior(self, given: Input, width: int, take: Callable[[Posterior], Array]) -> Array:
        def start(reader: RowReader) -> RowMap:
            backend, noise = reader.backend, self.noise_variance_
            centring = affine_map(len(self.mean_), self.mean_)
            affine, loadings = map(backend.xp.asarray, (centring, self.loadings_))
            return lambda rows: take(Posterior(backend, reader.read(rows, affine), loadings, noise))

        return self._map_rows(given, width, start, room_for(*self.loadings_.shape))
