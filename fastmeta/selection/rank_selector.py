"""Selection by a score of each feature."""

import os
from typing import Any, Self

import numpy as np

from fastmeta.backends.devices import to_host
from fastmeta.data.lazy import is_dask
from fastmeta.data.pieces import in_pieces
from fastmeta.data.roles import ColumnKeys, is_column_key
from fastmeta.engine.dataset import Dataset, compute, schema_of
from fastmeta.progress import Progress
from fastmeta.selection.base import Selector
from fastmeta.selection.ranking import (
    Ranker,
    best_first,
    check_limits,
    choose,
    find_ranker,
    is_ours,
    run_ranker,
)
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import labelled_arrays


class RankSelector(Selector):
    """Keep the features that score best.

    Parameters
    ----------
    method : str or callable
        "information_gain", "relieff", "signal_noise_ratio" or "sum_squares_ratio"; "importance" or
        "shap", which ask a tree model; or any ``function(X, y)`` that gives a score for each
        feature, or a pair of scores and p-values.
    k : int, optional
        Keep the best k. Of equals the earlier column wins, and NaN ranks last.
    threshold : float, optional
        Keep only those that score at least this. With neither limit, it is the mean score.
    bins : int, optional
        For "information_gain".
    model : tree model, optional
        For "importance" and "shap". A fitted one is used as it is; of an unfitted one, a copy is
        fitted. By default, a random forest of 100 trees with up to 256 leaves.
    random_state : int or Generator, optional
        For fitting that model.
    task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

    Attributes
    ----------
    scores_ : array of shape (n_features,)
    ranking_ : array of shape (n_features,)
        1 for the best feature.
    support_ : boolean array of shape (n_features,)

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> selector = fm.selection.RankSelector("sum_squares_ratio", k=2).fit(X, y)
    >>> selector.get_support(indices=True), selector.transform(X).shape
    (array([2, 3]), (150, 2))
    """

    _allows_nan = True

    def __init__(
        self,
        method: str | Ranker = "information_gain",
        *,
        k: int | None = None,
        threshold: float | None = None,
        bins: int | None = None,
        model: Any = None,
        random_state: Any = None,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.method, self.k, self.threshold, self.bins = method, k, threshold, bins
        self.model, self.random_state = model, random_state
        self.task, self.categorical, self.ignore = task, categorical, ignore
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score the features of X. ``y`` is labels, or a column's name or position."""
        ranker = find_ranker(self.method)
        check_limits(self.k, self.threshold)
        if self.model is not None and self.method not in ("importance", "shap"):
            raise ValueError('Only the methods "importance" and "shap" take a model.')
        dataset = self._open(
            X,
            y,
            task=self.task,
            categorical=self.categorical,
            ignore=self.ignore,
            progress=self.progress,
        )
        if is_ours(ranker):
            options: dict[str, Any] = {
                "bins": self.bins,
                "backend": self.backend,
                "progress": self.progress,
            }
            options |= {"model": self.model, "table": X, "random_state": self.random_state}
            scores = run_ranker(ranker, dataset, **options)
        else:
            scores = _checked(ranker(*self._arrays(X, y, dataset)), dataset.shape[1])
        self._keep(dataset, choose(scores, self.k, self.threshold))
        self.scores_, self.ranking_ = scores, np.argsort(best_first(scores)) + 1
        return self

    def _arrays(self, X: Any, y: Any, dataset: Dataset) -> tuple[Any, Any]:
        """For a function that knows nothing of files, target columns or missing labels."""
        foreign = isinstance(X, Dataset | str | os.PathLike | dict) or in_pieces(X) or is_dask(y)
        left_out = is_column_key(y) or self.ignore is not None
        if not (foreign or left_out or schema_of(dataset).target.n_unlabelled):
            return X, y
        way_out = "Raise the budget, or choose a method by name: those stream."
        return compute(
            dataset,
            lambda data: data.run(labelled_arrays(data, "the scoring function", way_out)),
            name="RankSelector",
            backend=self.backend,
            progress=self.progress,
            seconds_per_value=0,
        )


def _checked(result: Any, n_features: int) -> Floats:
    with_p_values = (
        isinstance(result, tuple | list) and len(result) == 2 and np.ndim(result[0]) == 1
    )
    scores = to_host(result[0] if with_p_values else result).astype(np.float64)
    if scores.shape != (n_features,):
        raise ValueError(
            f"method must give a score for each of the {n_features:,} features, "
            f"but gave the shape {scores.shape}."
        )
    return scores
