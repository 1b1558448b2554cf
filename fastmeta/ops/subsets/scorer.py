"""The fitness of a whole population of feature subsets."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.devices import adopt, device_of, namespace_of, to_host
from fastmeta.config import get_config, parse_backend
from fastmeta.data.interchange import collected
from fastmeta.data.lazy import is_partitioned
from fastmeta.data.roles import ColumnKeys, with_column
from fastmeta.engine.dataset import as_dataset, compute, schema_of
from fastmeta.engine.scheduler import Summaries
from fastmeta.ops.subsets.batching import Places
from fastmeta.ops.subsets.evaluation import evaluate
from fastmeta.ops.subsets.external import Examples, External, own_table
from fastmeta.ops.subsets.fitness import TREES, Fitness, score_name
from fastmeta.ops.subsets.metrics import METRICS
from fastmeta.ops.subsets.preparation import Prepared, prepare
from fastmeta.ops.subsets.refusals import check_values
from fastmeta.ops.subsets.splits import Splits, make_splits, read_groups
from fastmeta.ops.subsets.trees import TreeFitness
from fastmeta.ops.weights import read_weights, valid_weights
from fastmeta.options import as_seed
from fastmeta.progress import Progress
from fastmeta.summaries.information import level_tables
from fastmeta.summaries.moments import Floats, moments
from fastmeta.summaries.rows.attributes import targets

Result = TypeVar("Result")
OnScores: TypeAlias = Callable[[Places, Floats], object]
Score: TypeAlias = Callable[[NDArray[np.bool_], OnScores | None], Floats]
"""``SubsetScorer.score`` of a table of masks on the host."""

# The back end is chosen for a usual search of 2,000 subsets, at about this rate on one core.
SEARCH_SECONDS_PER_PRODUCT = 2000 / 4e10
TREES_TO_PRODUCTS = 1e4  # How much longer trees take, for each value.


class SubsetScorer:
    """The cross-validated score of many subsets of the features at once.

    The folds are fixed, and each is trained, when the scorer is made. ``score`` is then cheap
    enough for any optimiser to call.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path, Dask collection or Dataset
        A qualitative column is one feature: the built-in models see an indicator for each level.
    y : labels, or a column's name or position
    estimator : "lda", "naive_bayes", "knn", "ridge", "trees", or a scikit-learn estimator
        "trees" are 100 boosted trees, which take any target, gaps, levels and score.
        The others equal scikit-learn's ``LinearDiscriminantAnalysis``,
        ``GaussianNB``, ``KNeighborsClassifier`` and ``Ridge``. Where a subset has more columns (s)
        than the training rows have degrees of freedom (d), "lda" moves the covariance
        ``s / (s + d)`` of the way to its diagonal.
    scoring : str or callable, optional
        As in scikit-learn; by default accuracy, or R2. The kernels compute "accuracy",
        "balanced_accuracy", "f1", "f1_macro", "f1_weighted", "matthews_corrcoef", "neg_log_loss",
        "roc_auc", "roc_auc_ovr", "average_precision", "r2",
        "neg_root_mean_squared_error", "neg_mean_squared_error" and "neg_mean_absolute_error".
        With any other, scikit-learn's model is fitted to each subset, unless it is "trees".
    cv : int, float, splitter, or list of (train, test) rows
        A number of folds, or the share of the rows to hold out. Both are stratified for classes,
        and keep ``groups`` together.
    groups : labels, or a column's name or position, optional
    sample_weight : numbers, or a column's name or position, optional
        For fitting and for scoring. The folds are drawn without them. But for "trees", which
        sample the rows, a whole number counts as that many copies of its row in its fold.
    n_neighbors : int
        For "knn".
    alpha : float
        For "ridge".
    n_jobs : int, optional
        joblib's, for a scikit-learn estimator.
    random_state : int or Generator, optional
        For a share held out, and for the trees.
    task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

    Attributes
    ----------
    n_features, n_splits : int

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_iris
    >>> scorer = fm.ops.SubsetScorer(*load_iris(return_X_y=True))
    >>> scorer.score([[True, True, False, False], [False, False, True, True]]).round(3)
    array([0.807, 0.96 ])
    """

    _splits: Splits
    _folds: list[int]
    """Those of ``cv`` that are in the splits: the others have no weight on one side."""
    _weights: Floats | None

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        estimator: Any = "lda",
        scoring: Any = None,
        cv: Any = 5,
        groups: Any = None,
        n_neighbors: int = 5,
        alpha: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
        sample_weight: Any = None,
    ) -> None:
        self._fitness = fitness = Fitness.of(estimator, scoring, n_neighbors, alpha)
        X = collected(X)
        ignore = with_column(with_column(ignore, groups), sample_weight)
        groups, task = read_groups(X, groups), fitness.task(task)
        if (weights := read_weights(X, sample_weight)) is not None:
            fitness.check_takes_weights()
        with fitness.explaining_labels():
            self._dataset = as_dataset(
                X, y, task=task, categorical=categorical, ignore=ignore, progress=progress
            )
        schema = schema_of(self._dataset)
        fitness.check_target(schema)
        by_number = fitness.renames_positive(schema)
        self._asked = get_config()["backend"] if backend is None else parse_backend(backend)
        self._prepared: dict[int | None, Prepared] = {}
        self._external: External | None = None
        outputs = schema.n_rows / 4 if fitness.estimator == "knn" else schema.n_groups
        self._seconds_per_value = SEARCH_SECONDS_PER_PRODUCT * outputs * fitness.is_built_in
        self._trees: TreeFitness | None = None
        if fitness.is_trees:
            self._seconds_per_value *= TREES_TO_PRODUCTS
        folds: list[Splits] = []

        def start(data: Summaries) -> None:
            is_named = bool(fitness.is_built_in or fitness.stands_for) and not fitness.is_trees
            data.compute([targets, level_tables, moments] if is_named else [targets])
            if is_named:
                check_values(data, fitness)
            if not folds:  # A run that falls back to the CPU keeps its folds.
                folds.append(make_splits(cv, schema, data[targets], groups, random_state))
            self._splits, self._folds, self._weights = folds[0], [*range(len(folds[0]))], None
            labels = data[targets].labels
            if weights is not None:
                self._weights = valid_weights(weights, len(labels), labels)
                self._splits, self._folds = folds[0].without(self._weights == 0)
            if fitness.is_trees:
                scoring = fitness.scoring or score_name(TREES, None, schema.target.task)
                seed = as_seed(0 if random_state is None else random_state)
                self._trees = TreeFitness(data, scoring, self._splits, self._weights, seed)
            elif fitness.is_built_in:
                self._prepare(data)
            else:
                own = own_table(X, schema, fitness.stands_for) if categorical is None else None
                known = labels if by_number else data[targets].as_given(schema.target.classes)
                examples = Examples(own, known, self._weights)
                self._external = External.of(data, examples, fitness, self._splits, n_jobs)

        self._compute(start, progress)
        self.n_features, self.n_splits = schema.n_attributes, len(folds[0])

    def __getstate__(self) -> dict[str, Any]:
        # What is on a GPU stays behind, and is prepared again where it is needed.
        on_host = {device: own for device, own in self._prepared.items() if device is None}
        return {**vars(self), "_prepared": on_host}

    def score(
        self, masks: Any, *, per_fold: bool = False, on_scores: OnScores | None = None
    ) -> Array:
        """The mean score over the folds of each subset. Greater is better.

        Parameters
        ----------
        masks : boolean array of shape (n_subsets, n_features)
            An empty subset scores -inf. A single mask gives a single score.
        per_fold : bool
            Give shape (n_subsets, n_splits). A fold in which the score is undefined, such as ROC
            AUC with one class, is NaN here and is left out of the mean.
        on_scores : callable(places, scores), optional
            Hears of some of the masks whenever they are done.
        """
        given = self._checked(masks)
        table = np.atleast_2d(given)
        found = self._search(lambda score: score(table, on_scores), per_fold)
        result = found if given.ndim == 2 else found[0]
        return result if device_of(masks) is None else namespace_of(masks).asarray(np.array(result))

    def _search(self, search: Callable[[Score], Result], per_fold: bool = False) -> Result:
        """Run a search that scores many times, with the back end chosen and awaited once.

        If a GPU fails, ``search`` is called again for the CPU, and may go on from where it was.
        """
        if self._external:
            return search(partial(self._score, self._external.evaluate, per_fold))

        def job(data: Summaries) -> Result:
            evaluator = (
                partial(self._trees.evaluate, data.backend)
                if self._trees
                else partial(evaluate, data, self._prepare(data))
            )
            return search(partial(self._score, evaluator, per_fold))

        return self._compute(job)

    def _score(
        self, evaluator: Any, per_fold: bool, masks: NDArray[np.bool_], on_scores: OnScores | None
    ) -> Floats:
        found = np.full((len(masks), self.n_splits) if per_fold else len(masks), -np.inf)
        if not len(filled := np.flatnonzero(masks.any(axis=1))):
            return found
        found[filled] = np.nan
        with closing(evaluator(masks[filled])) as results:
            for places, by_fold in results:
                means, done = self._mean(by_fold), filled[places]
                if per_fold:
                    found[done[:, None], self._folds] = by_fold
                else:
                    found[done] = means
                if on_scores:
                    on_scores(done, found[done])
        return found

    def _checked(self, masks: Any) -> NDArray[np.bool_]:
        given = to_host(masks if device_of(masks) is None else adopt(masks))
        if given.ndim not in (1, 2) or given.shape[-1] != self.n_features:
            raise ValueError(
                f"masks must have the shape (n_subsets, {self.n_features}), not {given.shape}."
            )
        if given.dtype != bool and not np.isin(given, (0, 1)).all():
            raise ValueError("masks must be boolean, or 0 and 1: a value for each feature.")
        return given.astype(bool, copy=False)

    def _mean(self, by_fold: Floats) -> Floats:
        defined = ~np.isnan(by_fold)
        if not defined.any(axis=1).all():
            fitness = self._fitness
            is_ours = fitness.is_built_in and fitness.scoring in METRICS
            needs = METRICS[fitness.scoring].needs if is_ours else ""
            cause = needs and f": it needs {needs} to test on"
            raise ValueError(
                f"The score is undefined in every fold{cause}. Use larger folds or another scoring."
            )
        means: Floats = np.where(defined, by_fold, 0).sum(axis=1) / defined.sum(axis=1)
        return means

    def _prepare(self, data: Summaries) -> Prepared:
        device = data.backend.device
        if (prepared := self._prepared.get(device)) is None:
            prepared = prepare(data, self._fitness, self._splits, self._weights)
            self._prepared = {device: prepared}
        return prepared

    def _compute(self, job: Callable[[Summaries], Result], progress: Progress = None) -> Result:
        """Under "auto", later calls go where the folds have been prepared."""
        choice, seconds = self._asked, self._seconds_per_value
        prepared = self._trees.boosters if self._trees else self._prepared
        if choice == "auto" and prepared and not is_partitioned(self._dataset._source):
            choice, seconds = ("cpu", 0) if None in prepared else (choice, np.inf)
        return compute(
            self._dataset,
            job,
            name="SubsetScorer",
            backend=choice,
            progress=progress,
            seconds_per_value=seconds,
            rereads=not prepared,
        )
