"""The rankers that ask a tree model. scikit-learn is imported only when one runs."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from fastmeta.backends import host
from fastmeta.backends.devices import to_host
from fastmeta.backends.host import thread_count
from fastmeta.data.source import MemorySource
from fastmeta.data.values import SparseMatrix
from fastmeta.engine.block import spans
from fastmeta.engine.dataset import Dataset, compute, require_classes, schema_of
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Summaries
from fastmeta.ops.boosting.levels import order_levels
from fastmeta.ops.boosting.target import Outcome
from fastmeta.options import as_generator
from fastmeta.progress import Progress, reporter
from fastmeta.selection.weighing import require_target, weighed
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import labelled_arrays, targets

N_TREES = 100
# Full trees grow with the rows, and explaining all rows would then take quadratic time.
MAX_LEAVES = 256
# With so many levels or more, a row's code comes from the targets of other rows.
MANY_LEVELS = 16
EXPLAINED_BYTES = 2**26


def tree_importance(
    dataset: Dataset,
    *,
    model: Any = None,
    sample_weight: Floats | None = None,
    random_state: Any = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Floats:
    from fastmeta.explain import importance
    from fastmeta.explain.readers import read_model
    from fastmeta.explain.rows import check_columns

    if not _is_fitted(model, sample_weight):
        return importance(_fit(dataset, model, sample_weight, random_state, backend, progress)[0])
    names = None if schema_of(dataset).input_names is None else dataset.feature_names
    check_columns(read_model(model).inputs, names, dataset.shape[1], "X")
    return importance(model)


def tree_shap(
    dataset: Dataset,
    *,
    model: Any = None,
    table: Any = None,
    sample_weight: Floats | None = None,
    random_state: Any = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Floats:
    """A fitted model reads ``table``, which the dataset was made from, by rules of its own."""
    from fastmeta.explain import TreeExplainer
    from fastmeta.explain.table import SomeColumns

    weights = None
    if not _is_fitted(model, sample_weight):
        model, rows, weights = _fit(dataset, model, sample_weight, random_state, backend, progress)
    elif table is None or isinstance(table, Dataset):
        raise TypeError("A fitted model cannot read a Dataset. Pass the table it was made from.")
    else:
        rows = SomeColumns(table, schema_of(dataset).roles.attributes)
    explainer = TreeExplainer(model)
    if weights is None:
        means = to_host(explainer.mean_abs(rows, backend=backend, progress=progress))
    else:
        means = _weighted_mean_abs(explainer, rows, weights, backend, progress)
    scores: Floats = means.reshape(len(means), -1).mean(axis=1)
    return scores


def _weighted_mean_abs(
    explainer: Any, X: Any, weights: Floats, backend: str | None, progress: Progress
) -> Any:
    total: Any = 0.0
    width = X.shape[1] * np.size(explainer.expected_value)
    step = max(allowance(host, EXPLAINED_BYTES, 1 / 8) // (8 * width), 1)
    with reporter(progress, "explaining") as report:
        for rows in spans(len(weights), step):
            values = explainer.shap_values(X[rows], backend=backend)
            total += np.tensordot(weights[rows], abs(values), 1)
            report(rows.stop, len(weights))
    return total / weights.sum()


def _is_fitted(model: Any, sample_weight: Floats | None) -> bool:
    from sklearn.exceptions import NotFittedError

    from fastmeta.explain.readers import read_model

    if model is None:
        return False
    try:
        read_model(model)  # What is no tree model is refused here, before a long fit.
    except NotFittedError:
        if not hasattr(model, "fit"):
            raise
        return False
    if sample_weight is not None:
        raise ValueError(
            "A model that is fitted already cannot take sample_weight. Pass an unfitted one, or "
            "give the weights to its own fit."
        )
    return True


def _fit(
    dataset: Dataset,
    model: Any,
    given: Floats | None,
    random_state: Any,
    backend: str | None,
    progress: Progress,
) -> tuple[Any, Any, Floats | None]:
    """A fitted copy of the model, or a forest if there is none; and its rows and their weights."""
    from sklearn.base import clone, is_classifier

    require_target(dataset, "Fitting trees")
    has_classes = schema_of(dataset).target.task != "regression"
    if wants_classes := has_classes if model is None else is_classifier(model):
        require_classes(dataset, "A classifier")
    seed: Any = random_state
    if not isinstance(seed, Integral):
        seed = int(as_generator(random_state).integers(2**31))
    job = partial(_training_rows, given, seed)
    X, y, weights = compute(
        dataset, job, name="reading", backend=backend, progress=progress, seconds_per_value=0
    )
    # XGBoost takes no other labels than 0, 1, ...; but weights by class need the caller's own.
    if wants_classes and not isinstance(getattr(model, "class_weight", None), dict):
        y = np.unique(y, return_inverse=True)[1]
    if model is None:
        X = _as_ranks(X) if isinstance(X, np.ndarray) else X
        return _grow_forest(X, y, weights, has_classes, seed, progress), X, weights
    model = clone(model)
    if model.get_params().get("random_state", 0) is None:
        model.set_params(random_state=seed)
    weighted = {} if weights is None else {"sample_weight": weights}
    return model.fit(X, y, **weighted), X, weights


def _training_rows(given: Floats | None, seed: int, data: Summaries) -> tuple[Any, Any, Any]:
    data, weights = weighed(data, given)
    (X, y), schema = _arrays(data), data.schema
    own = None if weights is None else weights.positive * weights.unit
    columns = np.flatnonzero(schema.roles.is_qualitative)
    columns = columns[[len(levels) > 2 for levels in schema.levels]] if len(columns) else columns
    if len(columns):
        # Trees cut by size, and a level's code has none: so order the levels by their targets.
        labels = data[targets].labels
        order = np.random.default_rng(seed).permutation(schema.n_rows)
        outcome = Outcome.of(data[targets], schema.n_groups, None).take(labels >= 0)
        outcome = replace(outcome, weights=own).take(order)
        for column in columns:
            levels = np.nan_to_num(X[order, column] + 1).astype(np.int32)
            X[order, column] = order_levels(levels, outcome, MANY_LEVELS)
    return X, y, own


def _arrays(data: Summaries) -> tuple[Any, Any]:
    values = data.source.chunk.values if isinstance(data.source, MemorySource) else None
    # scikit-learn's trees take no sparse matrix with missing values.
    if (
        isinstance(values, SparseMatrix)
        and not data.schema.n_qualitative
        and np.isfinite(values.array.data).all()
    ):
        found = data[targets]
        rows = found.labels >= 0
        X = values.array[rows][:, values.columns].astype(np.float32)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return X, found.as_given(data.schema.target.classes)[rows]
    way_out = "Raise the budget, pass a fitted model, or choose information_gain, which streams."
    return data.run(labelled_arrays(data, "fitting a forest", way_out))


def _as_ranks(X: Floats) -> Any:
    """scikit-learn's trees round to float32, and see no difference below 1e-7. Ranks keep all."""
    ranks = np.empty(X.shape, np.float32, order="F")
    for column, out in zip(X.T, ranks.T, strict=True):
        out[:] = np.where(np.isnan(column), np.nan, np.unique(column, return_inverse=True)[1])
    return ranks


def _grow_forest(
    X: Any, y: Any, weights: Floats | None, has_classes: bool, seed: Any, progress: Progress
) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = (RandomForestClassifier if has_classes else RandomForestRegressor)(
        max_features="sqrt" if has_classes else 1 / 3,
        max_leaf_nodes=MAX_LEAVES,
        random_state=seed,
        n_jobs=thread_count(),
        warm_start=True,
    )
    # Growing in steps gives the same trees, and something to report.
    step = max(10, 2 * thread_count()) if progress else N_TREES
    with reporter(progress, "fitting a forest") as report:
        for done in *range(step, N_TREES, step), N_TREES:
            forest.set_params(n_estimators=done).fit(X, y, sample_weight=weights)
            report(done, N_TREES)
    return forest
