"""Exact SHAP values of tree models."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend, dispatch, host
from fastmeta.backends.protocol.treeshap import ShapKernels, Solver
from fastmeta.config import get_config, parse_backend
from fastmeta.errors import check_budget, warn
from fastmeta.explain.explanation import explanation
from fastmeta.explain.plan import make_plan, used_features
from fastmeta.explain.readers import read_model
from fastmeta.explain.table import RowBatch, Table
from fastmeta.progress import Progress, Report, reporter
from fastmeta.stored import Stored

Result = TypeVar("Result")

_SECONDS_PER_SPLIT = 4e-9
_BACKGROUND_ROWS_THAT_COST_AS_MUCH = 25
_BLOCKS_PER_BUDGET = 8
_ALWAYS_FITS, _FITS_WHAT_IS_FREE = 2**16, 2**24


class TreeExplainer(Stored):
    """Exact SHAP values of a tree model, at any depth, on the CPU or a GPU.

    The values of a row and ``expected_value`` add up to the model's raw output: predictions or
    probabilities for scikit-learn's trees and forests, and margins for boosting.

    Parameters
    ----------
    model : fitted model
        A scikit-learn decision tree, random forest, extra trees, gradient boosting or histogram
        gradient boosting model; or an XGBoost or LightGBM booster or estimator.
    background : table, optional
        With it, the values are interventional: an unknown feature takes its values from these
        rows, all of which are used. Without it, they are path-dependent: an unknown feature
        follows both branches of a split, as the training rows did.
    backend : "auto", "cpu", "cuda" or "cuda:N", optional
        For the calls that name none.

    Attributes
    ----------
    expected_value : float, or ndarray of shape (n_outputs,)
        The mean raw output over the background. Without one, the mean of the leaves, weighted as
        the model recorded: by rows, by sample weights or, for XGBoost, by hessians.
    feature_names, output_names : list of str, or None
        The columns and classes that the model was fitted on, if it recorded them.
    backend : str or None
        As it was given.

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
    """

    def __init__(self, model: Any, background: Any = None, *, backend: str | None = None) -> None:
        self.backend = None if backend is None else parse_backend(backend)
        forest = read_model(model)
        obstacle = forest.obstacle
        if background is None and any((tree.cover < 0).any() for tree in forest.trees):
            obstacle = obstacle or "it was fitted with negative weights. Pass a background."
        if obstacle:
            raise ValueError(f"This {type(model).__name__} cannot be explained exactly: {obstacle}")
        if forest.caveat:
            warn(forest.caveat)
        self._inputs, self._constant_sum = forest.inputs, forest.constant_sum
        self._used = used_features(forest)
        self._background = None if background is None else self._read_background(background)
        self._plan, means = make_plan(forest, self._used, self._background)
        self.expected_value = float(means[0]) if len(means) == 1 else means
        self.feature_names = None if forest.inputs.names is None else list(forest.inputs.names)
        self.output_names = None if forest.output_names is None else list(forest.output_names)

    def shap_values(
        self, X: Any, *, backend: str | None = None, progress: Progress = None
    ) -> Array:
        """The float64 values: (rows, features), or (rows, features, outputs) for several outputs.

        ``X`` has the model's columns: an array on the host or a GPU, where the values then are
        too; a pandas, Polars or Arrow table; a sparse matrix; a path; or a Dask collection.
        """
        table = Table(X, self._inputs, self._used)
        shape = table.n_rows, self._inputs.n_features, self._plan.n_outputs

        def job(chosen: Backend, report: Report) -> Array:
            stays = table.device is not None
            _check_fit(
                f"The result, {shape[0]:,} x {shape[1]:,} x {shape[2]:,} values,",
                8 * shape[0] * shape[1] * shape[2],
                chosen.memory_budget if stays else host.memory_budget,
                "Explain fewer rows at a time, or use mean_abs.",
            )
            xp = chosen.xp if stays else np
            result = xp.zeros(shape)
            columns = slice(None) if len(self._used) == shape[1] else xp.asarray(self._used)

            def keep(start: int, values: Array) -> None:
                if not stays and chosen.device is not None:
                    values = chosen.to_host(chosen.xp.ascontiguousarray(values))
                result[start : start + len(values), columns] = values

            for _ in self._blocks(chosen, table, keep, report):
                pass
            return result[:, :, 0] if shape[2] == 1 else result

        return self._dispatch(job, "shap_values", table, backend, progress)

    def mean_abs(self, X: Any, *, backend: str | None = None, progress: Progress = None) -> Array:
        """``abs(shap_values(X)).mean(axis=0)``, holding the values of a few rows at a time."""
        table = Table(X, self._inputs, self._used)

        def job(chosen: Backend, report: Report) -> Array:
            xp = chosen.xp
            totals = xp.zeros((len(self._used), self._plan.n_outputs))
            for part in self._blocks(chosen, table, lambda _, v: xp.abs(v).sum(axis=0), report):
                totals += part
            means = xp.zeros((self._inputs.n_features, self._plan.n_outputs))
            means[xp.asarray(self._used)] = totals / table.n_rows
            means = means[:, 0] if self._plan.n_outputs == 1 else means
            return chosen.to_host(means) if table.device is None else means

        return self._dispatch(job, "mean_abs", table, backend, progress)

    def __call__(self, X: Any, *, backend: str | None = None, progress: Progress = None) -> Any:
        """The values as a ``shap.Explanation`` in host memory, for the plots of shap."""
        values = partial(self.shap_values, backend=backend, progress=progress)
        names = self.feature_names, self.output_names
        return explanation(X, values, self._inputs, self.expected_value, *names)

    def _dispatch(
        self,
        job: Callable[[Backend, Report], Array],
        method: str,
        table: Table,
        backend: str | None,
        progress: Progress,
    ) -> Array:
        work = _SECONDS_PER_SPLIT * len(self._plan.splits) * table.n_rows
        if self._background is not None:
            work *= 1 + self._background.shape[1] / _BACKGROUND_ROWS_THAT_COST_AS_MUCH
        with reporter(progress, "Explaining rows") as report:
            return dispatch(
                lambda chosen: job(chosen, report),
                uses_blas=False,
                name=f"TreeExplainer.{method}",
                backend=self.backend if backend is None else backend,
                work=work,
                device=table.device,
                upload=8 * table.n_rows * len(self._used) * (1 + self._plan.n_outputs),
            )

    def _blocks(
        self, backend: Backend, table: Table, use: Callable[[int, Array], Result], report: Report
    ) -> Iterator[Result]:
        """``use(first row, values)`` for each block of rows, in order."""
        if not len(self._plan.splits):
            report(table.n_rows, table.n_rows)
            return
        kernels = backend.kernels(ShapKernels)
        if self._background is None:
            solver = kernels.path_dependent(self._plan, table.n_rows)
        else:
            what = f"A path of {self._plan.slots:,} features"
            _check_fit(what, 40 * self._plan.slots**2, host.memory_budget, "Give no background.")
            solver = kernels.interventional(self._plan, table.n_rows, self._background)
        size = self._block_rows(backend, solver, table.n_rows)

        def explain(block: RowBatch) -> tuple[int, Result]:
            values = solver.explain(block.tile(backend))
            if self._constant_sum:
                values[:, :, -1] = 0 - values[:, :, :-1].sum(axis=2)
            return block.first + len(values), use(block.first, values)

        for done, result in backend.map(explain, table.blocks(size)):
            report(done, table.n_rows)
            yield result

    def _block_rows(self, backend: Backend, solver: Solver, n_rows: int) -> int:
        """Follows from the shapes and the settings, so that sums do not depend on the machine."""
        row_values = self._plan.n_columns * (1 + self._plan.n_outputs)

        def needed(size: int) -> int:
            return 2 * 8 * row_values * size + solver.working_bytes(size)

        size = min(solver.block_rows, max(backend.tile_values // row_values, 64), n_rows)
        if size > 1 and (budget := get_config()["memory"]):
            while size > 1 and _BLOCKS_PER_BUDGET * needed(size) > budget:
                size //= 2
        way_out = "Raise the budget with set_config(memory=...)."
        _check_fit("Explaining a block of rows", needed(size), backend.memory_budget, way_out)
        return size

    def _read_background(self, background: Any) -> NDArray[np.float64]:
        table = Table(background, self._inputs, self._used, "the background")
        _check_fit(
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


def _check_fit(what: str, needed: int, budget: Callable[[], int], way_out: str) -> None:
    # Finding out how much is free takes longer than explaining one row.
    if needed > _FITS_WHAT_IS_FREE or (needed > _ALWAYS_FITS and get_config()["memory"]):
        check_budget(what, needed, budget(), way_out)
