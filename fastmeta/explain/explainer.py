"""Exact SHAP values of tree models."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend, dispatch, host
from fastmeta.backends.reductions import reduce_columns
from fastmeta.config import parse_backend
from fastmeta.errors import warn
from fastmeta.explain.explanation import explanation, model_cells, source_cells
from fastmeta.explain.forest import Forest
from fastmeta.explain.game import Game, check_fit
from fastmeta.explain.links import LINKS, predictions
from fastmeta.explain.pipeline import transformed, unwrap
from fastmeta.explain.plan import make_plan, used_features
from fastmeta.explain.table import Table
from fastmeta.explain.terms import Terms
from fastmeta.options import check_choice
from fastmeta.progress import Progress, Report, reporter
from fastmeta.stored import Content, Stored


def _add_links_and_steps(old: Content) -> Content:
    added: Content = {"output": "raw", "by_source": False, "_link": "identity", "_margins": None}
    return old | added | {"_steps": [], "_sources": None, "_n_features": old["_inputs"].n_features}


class TreeExplainer(Stored):
    """Exact SHAP values of a tree model, and their interactions, at any depth, on the CPU or a GPU.

    The values of a row and ``expected_value`` add up to the model's output.

    Parameters
    ----------
    model : fitted model
        A scikit-learn decision tree, random forest, extra trees, bagged trees, gradient boosting or
        histogram gradient boosting model; an XGBoost, LightGBM or CatBoost model; or a Pipeline
        that ends in one. A Pipeline is given its own input, and explains its last step's columns.
    background : table, optional
        With it, the values are interventional: an unknown feature takes its values from these
        rows, all of which are used. Without it, they are path-dependent: an unknown feature
        follows both branches of a split, as the training rows did.
    output : "raw" or "prediction"
        "raw" is the sum of the trees: predictions or probabilities for scikit-learn's trees and
        forests, and margins for boosting. "prediction" is what ``predict_proba`` or, for
        regression, ``predict`` gives. Where that is not linear in the margin, as a probability is
        not, the margin's exact values are rescaled to add up to it.
    by_source : bool
        For a Pipeline, give a value for each of its input columns: the sum over the columns that
        were made from it, such as one-hot columns.
    backend : "auto", "cpu", "cuda" or "cuda:N", optional
        For the calls that name none.

    Attributes
    ----------
    expected_value : float, or ndarray of shape (n_outputs,)
        The mean output over the background. Without one, the output for the mean of the leaves,
        weighted as the model recorded: by rows, by sample weights or, for XGBoost, by hessians.
    feature_names, output_names : list of str, or None
        The columns that get values, and the classes, if the model recorded them.
    output, by_source, backend
        As they were given.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> explainer = TreeExplainer(DecisionTreeRegressor().fit(X, [0, 0, 0, 8]))
    >>> explainer.expected_value
    2.0
    >>> explainer.shap_values([[1, 1], [0, 1]])
    array([[ 3.,  3.],
           [-3.,  1.]])
    >>> explainer.shap_interaction_values([[1, 1]])
    array([[[2., 1.],
            [1., 2.]]])
    """

    _migrations = (_add_links_and_steps,)

    def __init__(
        self,
        model: Any,
        background: Any = None,
        *,
        output: str = "raw",
        by_source: bool = False,
        backend: str | None = None,
    ) -> None:
        self.backend = None if backend is None else parse_backend(backend)
        self.output = check_choice("output", output, ("raw", "prediction"))
        forest, steps, self._n_features, self.feature_names, self._sources = unwrap(
            model, by_source
        )
        _check_exact(type(model).__name__, forest, background is not None, output)
        self.by_source, self._steps = by_source, copy.deepcopy(steps)
        self._link, scale = forest.link if output == "prediction" else ("identity", 1.0)
        self._inputs, self._constant_sum = forest.inputs, forest.constant_sum
        self._used = used_features(forest)
        self._background = None if background is None else self._read_background(background)
        self._plan, margins = make_plan(forest, self._used, self._background, scale)
        self._margins = None if self._link == "identity" else margins
        means = predictions(self._link, margins).mean(axis=1)
        self.expected_value = float(means[0]) if len(means) == 1 else means
        self.output_names = None if forest.output_names is None else list(forest.output_names)

    def shap_values(
        self, X: Any, *, backend: str | None = None, progress: Progress = None
    ) -> Array:
        """The float64 values: (rows, features), or (rows, features, outputs) for several outputs.

        ``X`` has the model's columns: an array on the host or a GPU, where the values then are
        too; a pandas, Polars or Arrow table; a sparse matrix; a path; or a Dask collection.
        """
        return self._dispatch(self._values, "shap_values", False, X, backend, progress)

    def mean_abs(self, X: Any, *, backend: str | None = None, progress: Progress = None) -> Array:
        """``abs(shap_values(X)).mean(axis=0)``, holding the values of a few rows at a time."""
        return self._dispatch(self._means, "mean_abs", False, X, backend, progress)

    def shap_interaction_values(
        self, X: Any, *, backend: str | None = None, progress: Progress = None
    ) -> Array:
        """(rows, features, features), with a last axis for several outputs.

        A row's matrix is symmetric: each of a pair's two cells holds half its Shapley interaction
        index. The diagonal holds the main effects, so that each line sums to a SHAP value.
        """
        return self._dispatch(self._values, "shap_interaction_values", True, X, backend, progress)

    def mean_abs_interactions(
        self, X: Any, *, backend: str | None = None, progress: Progress = None
    ) -> Array:
        """``abs(shap_interaction_values(X)).mean(axis=0)``, for any number of rows.

        It holds a few rows at a time, and of those only the pairs that share a path in some tree.
        """
        return self._dispatch(self._means, "mean_abs_interactions", True, X, backend, progress)

    def __call__(self, X: Any, *, backend: str | None = None, progress: Progress = None) -> Any:
        """The values as a ``shap.Explanation`` in host memory, for the plots of shap."""
        values = partial(self.shap_values, backend=backend, progress=progress)
        cells = partial(model_cells, self._steps, self._inputs, self.feature_names)
        if self.by_source:
            cells = partial(source_cells, self._n_features, self.feature_names)
        return explanation(X, values, cells, self.expected_value, self.output_names)

    @property
    def _game(self) -> Game:
        return Game(self._plan, self._background, self._constant_sum, self._link, self._margins)

    def _table(self, X: Any, role: str = "X") -> Table:
        prepare = partial(transformed, self._steps) if self._steps else None
        return Table(X, self._inputs, self._used, role, prepare)

    def _dispatch(
        self,
        job: Callable[[Backend, Table, bool, Report], Array],
        method: str,
        paired: bool,
        X: Any,
        backend: str | None,
        progress: Progress,
    ) -> Array:
        table, plan = self._table(X), self._plan
        most_pairs = min(plan.n_columns**2 // 2, len(plan.splits) * plan.slots // 2)
        row_bytes = 8 * (plan.n_columns + paired * most_pairs) * plan.n_outputs
        with reporter(progress, "Explaining rows") as report:
            result = dispatch(
                lambda chosen: job(chosen, table, paired, report),
                uses_blas=False,
                name=f"TreeExplainer.{method}",
                backend=self.backend if backend is None else backend,
                work=self._game.seconds(table.n_rows, paired),
                device=table.device,
                upload=8 * table.n_rows * plan.n_columns,
                download=row_bytes * (table.n_rows if job == self._values else 1),
                adaptive=True,
            )
        return result[..., 0] if plan.n_outputs == 1 else result

    def _values(self, backend: Backend, table: Table, paired: bool, report: Report) -> Array:
        means = "mean_abs_interactions" if paired else "mean_abs"
        way_out = f"Explain fewer rows at a time, or use {means}."
        xp, shape = self._plan_result(backend, table, (table.n_rows,), paired, way_out)
        terms = self._terms()
        pairs, result = terms.find_pairs(self._plan) if paired else None, xp.zeros(shape)

        def keep(start: int, values: Array) -> None:
            values = terms.merged(backend.xp, values)
            if table.device is None and backend.device is not None:
                values = backend.to_host(backend.xp.ascontiguousarray(values))
            terms.write(xp, values, result[start : start + len(values)])

        for _ in self._game.blocks(backend, table, pairs, keep, report):
            pass
        return result

    def _means(self, backend: Backend, table: Table, paired: bool, report: Report) -> Array:
        way_out = "Fit the model on fewer columns, or raise the budget with set_config(memory=...)."
        xp, shape = self._plan_result(backend, table, (), paired, way_out)
        terms = self._terms()
        pairs = terms.find_pairs(self._plan) if paired else None

        def add_up(_: int, values: Array) -> Array:
            by_output = terms.merged(backend.xp, values).T
            sizes = backend.xp.abs(by_output, out=by_output).reshape(-1, len(values))
            return reduce_columns(sizes.T).reshape(by_output.shape[:2])

        parts = self._game.blocks(backend, table, pairs, add_up, report)
        if (totals := next(parts, None)) is None:
            return xp.zeros(shape)
        for part in parts:
            totals += part
        del pairs  # Their table is up to half as large as the result.
        totals /= table.n_rows
        totals = backend.to_host(totals) if table.device is None else totals
        terms.write(xp, totals.T[None], (result := xp.zeros(shape))[None])
        return result

    def _plan_result(
        self, backend: Backend, table: Table, rows: tuple[int, ...], paired: bool, way_out: str
    ) -> tuple[Any, tuple[int, ...]]:
        """The result's namespace and shape, if it fits where the table is."""
        shape = *rows, *(self._n_features,) * (1 + paired), self._plan.n_outputs
        xp, memory = (np, host) if table.device is None else (backend.xp, backend)
        what = f"The result, {' x '.join(f'{size:,}' for size in shape)} values,"
        check_fit(what, 8 * math.prod(shape), memory.memory_budget, way_out)
        return xp, shape

    def _terms(self) -> Terms:
        features = self._used if self._sources is None else self._sources[self._used]
        return Terms(features, self._n_features, self.by_source)

    def _read_background(self, background: Any) -> NDArray[np.float64]:
        table = self._table(background, "the background")
        check_fit(
            f"A background of {table.n_rows:,} rows",
            8 * len(self._used) * table.n_rows,
            host.memory_budget,
            "Pass a sample of it: 100 to 1,000 rows are usual.",
        )

        def job(chosen: Backend) -> NDArray[np.float64]:
            blocks = table.blocks(chosen.block_rows)
            tiles = [chosen.to_host(block.tile(chosen)) for block in blocks]
            return np.ascontiguousarray(np.hstack(tiles), np.float64)

        where = "cpu" if table.device is None else "auto"
        return dispatch(job, name="TreeExplainer", backend=where, work=0, device=table.device)


def _check_exact(name: str, forest: Forest, has_background: bool, output: str) -> None:
    obstacle = forest.obstacle
    if not has_background and any((tree.cover < 0).any() for tree in forest.trees):
        obstacle = obstacle or "it was fitted with negative weights. Pass a background."
    if not has_background and not forest.has_covers:
        obstacle = obstacle or "it does not record the weights of its leaves. Pass a background."
    if obstacle:
        raise ValueError(f"This {name} cannot be explained exactly: {obstacle}")
    if output == "prediction" and forest.link.name not in LINKS:
        raise ValueError(
            f"The predictions of this {name} cannot be explained: no rescaling is known for its "
            f'objective, {forest.link.name!r}. Pass output="raw".'
        )
    if output == "raw" and forest.caveat:
        warn(forest.caveat)
