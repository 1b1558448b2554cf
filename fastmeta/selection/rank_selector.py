"""Selection by a score of each feature."""

import inspect
import os
from typing import Any, Self

import numpy as np

from fastmeta.backends.devices import to_host
from fastmeta.data.interchange import collected
from fastmeta.data.lazy import is_dask
from fastmeta.data.pieces import in_pieces
from fastmeta.data.roles import ColumnKeys, is_column_key
from fastmeta.engine.dataset import Dataset, compute, schema_of
from fastmeta.engine.scheduler import Summaries
from fastmeta.ops.weights import valid_weights
from fastmeta.options import check_choice
from fastmeta.progress import Progress
from fastmeta.selection.base import Selector
from fastmeta.selection.rankers import information_gain
from fastmeta.selection.ranking import (
    RANKERS,
    Ranker,
    best_first,
    check_limits,
    choose,
    rank_and_choose,
)
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.relabelling import row_targets
from fastmeta.summaries.rows.attributes import labelled_arrays


class RankSelector(Selector):
    """Keep the features that score best.

    Parameters
    ----------
    method : str or callable
        "information_gain", "information_value", "f_regression", "relieff", "signal_noise_ratio" or
        "sum_squares_ratio"; "importance" or "shap", which ask a tree model; or any
        ``function(X, y)`` that gives a score for each feature, or a pair of scores and p-values.
    k : int, optional
        Keep the best k. Of equals the earlier column wins, and NaN ranks last.
    threshold : float, optional
        Keep only those that score at least this. With neither limit, it is the mean score.
    bins : int, optional
        For "information_gain" and "information_value".
    adjusted : bool
        For "information_gain": take off what chance gives a column with that many levels. Without
        it, keeping a column that is no better than chance gives a warning.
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
        adjusted: bool = False,
        model: Any = None,
        random_state: Any = None,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.method, self.k, self.threshold, self.bins = method, k, threshold, bins
        self.adjusted, self.model, self.random_state = adjusted, model, random_state
        self.task, self.categorical, self.ignore = task, categorical, ignore
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Score the features of X. ``y`` and ``sample_weight`` may each name a column.

        Weights that are whole numbers count rows, and others are relative.
        """
        ranker = self._checked_ranker(sample_weight)
        X = collected(X)
        dataset, weights = self._read(X, y, sample_weight)
        if getattr(ranker, "func", ranker) in RANKERS.values():
            names = "bins", "adjusted", "model", "random_state", "backend", "progress"
            options = {name: getattr(self, name) for name in names}
            options |= {"table": X, "sample_weight": weights}
            scores, chosen = rank_and_choose(ranker, dataset, self.k, self.threshold, **options)
        else:
            left_out = is_column_key(y) or is_column_key(sample_weight) or self.ignore is not None
            X, y, weights = self._arrays(X, y, weights, dataset, left_out)
            result = ranker(X, y) if weights is None else ranker(X, y, sample_weight=weights)
            scores = _checked(result, dataset.shape[1])
            chosen = choose(scores, self.k, self.threshold)
        self._keep(dataset, chosen)
        self.scores_, self.ranking_ = scores, np.argsort(best_first(scores)) + 1
        return self

    def _checked_ranker(self, sample_weight: Any) -> Ranker:
        ranker = self.method
        if not callable(ranker):
            ranker = RANKERS[check_choice("method", ranker, RANKERS)]
        check_limits(self.k, self.threshold)
        if self.model is not None and self.method not in ("importance", "shap"):
            raise ValueError('Only the methods "importance" and "shap" take a model.')
        if self.adjusted and getattr(ranker, "func", ranker) is not information_gain:
            raise ValueError('Of the rankers, only "information_gain" takes adjusted=True.')
        if (
            sample_weight is not None
            and "sample_weight" not in inspect.signature(ranker).parameters
        ):
            name = getattr(ranker, "__name__", "The scoring function")
            raise ValueError(
                f"{name} takes no sample_weight. Leave the weights out, or choose a method by name."
            )
        return ranker

    def _arrays(
        self, X: Any, y: Any, weights: Floats | None, dataset: Dataset, left_out: bool
    ) -> tuple[Any, Any, Floats | None]:
        """For a function that knows nothing of files, target columns or missing labels."""
        foreign = isinstance(X, Dataset | str | os.PathLike | dict) or in_pieces(X) or is_dask(y)
        if not (foreign or left_out or schema_of(dataset).target.n_unlabelled):
            return X, y, None if weights is None else valid_weights(weights, dataset.shape[0])

        def job(data: Summaries) -> tuple[Any, Any, Floats | None]:
            way_out = "Raise the budget, or choose a method by name: those stream."
            arrays = data.run(labelled_arrays(data, "the scoring function", way_out))
            if weights is None:
                return *arrays, None
            labels = data[row_targets].labels
            return *arrays, valid_weights(weights, len(labels), labels)[labels >= 0]

        options: dict[str, Any] = {"backend": self.backend, "progress": self.progress}
        return compute(dataset, job, name="RankSelector", seconds_per_value=0, **options)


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
