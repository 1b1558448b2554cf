"""Gaps filled from the nearest rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend, dispatch
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.block import spans
from fastmeta.engine.dataset import compute, schema_of
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries
from fastmeta.options import check_choice, check_count
from fastmeta.preprocessing.columns import as_levels, level_counts, typed_features
from fastmeta.preprocessing.gaps import MISSING, BaseImputer, level_fills
from fastmeta.progress import Progress, reporter
from fastmeta.summaries.distances import SECONDS_PER_DIFFERENCE
from fastmeta.summaries.donors import Donors
from fastmeta.summaries.information import level_tables
from fastmeta.summaries.moments import Floats, Moments, moments
from fastmeta.summaries.rows.attributes import collect
from fastmeta.summaries.rows.reader import RowReader, rows_per_step

_WAY_OUT = "Fit on a sample of the rows, which can then fill any number. Or use Imputer."


class KNNImputer(BaseImputer):
    """Fills each gap from the nearest rows of ``fit`` that have a value there.

    A number is their mean, and a level their vote. The distance is Euclidean, over the columns that
    both rows have and scaled up to all of them; levels differ by 0 or 1, and dates in standard
    deviations. Of equally near rows the earlier wins. A gap for which no row can be compared gets
    the column's mean or most frequent level. The result has the form of ``Imputer``'s.

    Parameters
    ----------
    n_neighbors : int
    weights : "uniform" or "distance"
        Whether the neighbours count equally, or by the inverse of their distance.
    standardize : bool
        Whether numbers differ in standard deviations. The result keeps their own units.
    add_indicator : bool
        Whether to append a column of 0 and 1 for each feature that had a gap in ``fit``.
    categorical : names, positions or a mask, optional
        Numeric columns whose values are levels.

    Attributes
    ----------
    statistics_ : each feature's fill where there is no neighbour
    n_missing_ : the gaps of each feature in ``fit``
    qualitative_, indicated_ : masks of the features that hold levels, and that get an indicator

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.preprocessing.KNNImputer(2).fit_transform([[1, 10], [2, None], [3, 30], [9, 90]])[1]
    array([ 2., 20.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        standardize: bool = False,
        add_indicator: bool = False,
        categorical: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.n_neighbors, self.weights, self.standardize = n_neighbors, weights, standardize
        self.add_indicator, self.categorical = add_indicator, categorical
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of the rows. A column that ``y`` names is left out."""
        self._check_options()
        survey = self._survey(X, y)
        dataset = typed_features(survey, self.categorical, self.progress)
        table, numbers, counts = compute(
            dataset,
            _measure,
            name="KNNImputer",
            backend=self.backend,
            progress=self.progress,
            seconds_per_value=0,  # The rows are wanted on the host.
            uses_blas=False,
        )
        schema = schema_of(dataset)
        levels = level_fills(survey, schema, counts)
        self._set_fills(
            survey, schema, (numbers.mean / numbers.scale, numbers.count), (levels, counts)
        )
        for place, line in enumerate(np.flatnonzero(self.qualitative_)):
            self._levels[place] = as_levels([levels[place], *(own := schema.levels[place])])
            table[line] = np.where(table[line] < len(own), table[line] + 1, np.nan)
        # The kernel takes the numbers first.
        order = np.argsort(self.qualitative_, kind="stable")
        order = order[~self._empty[order]]
        self._table = table if np.array_equal(order, np.arange(len(table))) else table[order]
        self._scales = self._find_scales(numbers)[order]
        self._warn_of_empty_features(schema)
        return self

    def _check_options(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_choice("weights", self.weights, ("uniform", "distance"))

    def _find_scales(self, numbers: Moments) -> Floats:
        """For each feature, what its differences are multiplied by."""
        is_numeric = ~self.qualitative_
        scales, reach = np.ones((2, len(is_numeric)))
        in_deviations = np.isin(np.flatnonzero(is_numeric), [*self._origins]) | bool(
            self.standardize
        )
        # A column that never varied tells nothing about which row is nearest.
        inverse = numbers.varies * numbers.scale / np.where(numbers.std > 0, numbers.std, 1)
        scales[is_numeric] = np.where(in_deviations, inverse, 1)
        reach[is_numeric] = np.where(numbers.varies, numbers.maximum / 2 - numbers.minimum / 2, 0)
        # A common power of two changes no order, and keeps the squares within a double's range.
        return np.ldexp(scales, -max(np.frexp((scales * reach).max())[1], -1000))

    def _fill_from_rows(self, backend: Backend, numbers: Array, codes: Array) -> None:
        self._check_options()
        xp, is_used = backend.xp, ~self._empty
        numeric = xp.asarray(np.flatnonzero(is_used[~self.qualitative_]))
        nominal = xp.asarray(np.flatnonzero(is_used[self.qualitative_]))
        is_gap = xp.concatenate(
            [xp.isnan(numbers)[:, numeric], (codes == MISSING)[:, nominal]], axis=1
        )
        if not (counts := backend.to_host(is_gap.sum(axis=1))).any():
            return
        receivers = xp.asarray(counts.nonzero()[0])
        starts = np.append(0, counts[counts > 0].cumsum())
        gaps = xp.flatnonzero(is_gap[receivers])

        def queries_of(task: slice) -> tuple[Array, Array, slice]:
            """With the places of their gaps, and the span of those among all gaps."""
            rows, span = receivers[task, None], slice(starts[task.start], starts[task.stop])
            own = codes[rows, nominal]
            parts = numbers[rows, numeric], xp.where(own == MISSING, np.nan, own)
            queries = xp.ascontiguousarray(xp.concatenate(parts, axis=1), np.float64)
            return queries, gaps[span] - task.start * queries.shape[1], span

        k = min(self.n_neighbors, self._table.shape[1])
        donors = Donors(self._table, self._scales, len(numeric), k, self.weights == "distance")

        def search(chosen: Backend) -> Array:
            if chosen.device is not None:
                check_memory(chosen, "Holding the rows of KNNImputer", self._table.nbytes, _WAY_OUT)
            own, upload, values = donors.on(chosen), chosen.xp.asarray, chosen.xp.empty(len(gaps))

            def run(task: slice) -> int:
                queries, places, span = queries_of(task)
                values[span] = own.values_for(chosen, upload(queries), upload(places))
                return int(task.stop)

            tasks = spans(len(receivers), own.queries_per_task(chosen, len(receivers)))
            with reporter(self.progress, "KNNImputer") as report:
                for done in chosen.map(run, tasks):
                    report(done, len(receivers))
            return chosen.to_host(values) if backend.device is None else values

        values = dispatch(
            search,
            name="KNNImputer",
            backend=self.backend,
            work=len(receivers) * self._table.size * SECONDS_PER_DIFFERENCE,
            device=backend.device,
            upload=self._table.nbytes,
            uses_blas=False,
        )
        for task in spans(len(receivers), rows_per_step(backend, len(self._table))):
            (filled, places, span), rows = queries_of(task), receivers[task, None]
            filled.reshape(-1)[places] = values[span]
            numbers[rows, numeric], levels = filled[:, : len(numeric)], filled[:, len(numeric) :]
            codes[rows, nominal] = xp.where(xp.isnan(levels), MISSING, levels).astype(np.int32)


def _measure(data: Summaries) -> tuple[Floats, Moments, list[NDArray[np.int64]]]:
    def in_one_pass() -> Plan[Array]:
        yield moments, level_tables
        return (yield from collect(data, "KNNImputer", _WAY_OUT))

    table = data.backend.to_host(data.run(in_one_pass()))
    numbers = RowReader(data, "KNNImputer", allow_nan=True).check(data[moments])
    return table, numbers, level_counts(data)
