"""What the searches over binned features share."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.values import Indices
from fastmeta.engine.dataset import compute
from fastmeta.engine.scheduler import Summaries
from fastmeta.progress import Progress, Report, reporter
from fastmeta.selection.base import Selector
from fastmeta.selection.ranking import warn_of_chance
from fastmeta.selection.weighing import binned_by_class, require_target
from fastmeta.summaries.chance import beats_chance
from fastmeta.summaries.contingency import Discrete
from fastmeta.summaries.discrete import ONE_GROUPING, discrete

SECONDS_PER_VALUE = 5e-8  # For the bins, and a few dozen passes over their codes.


class Choice(NamedTuple):
    features: list[int]
    """In the order of choice."""
    attributes: dict[str, Any]
    """The other fitted attributes, by name."""


def beat_chance(table: Discrete, columns: Indices | None = None) -> NDArray[np.bool_]:
    """Whether each of these features alone, or of all, tells more of the class than chance."""
    information = table.with_class[0] if columns is None else table.with_class[0][columns]
    n_rows = table.n_rows if table.weights is None else table.weights.n_rows
    return beats_chance(information, table.chance_with_class(columns), n_rows)


class BinnedSelector(Selector):
    """A subclass defines ``_check`` and ``_search``."""

    _allows_nan = True
    _bytes_per_row = ONE_GROUPING
    bins: int | None
    adjusted: bool
    backend: str | None
    progress: Progress

    def _check(self) -> None:
        """Refuse bad parameters."""
        raise NotImplementedError

    def _search(self, table: Discrete, bins: int, report: Report) -> Choice:
        raise NotImplementedError

    def _owed_to_chance(self, table: Discrete, bins: int, features: Indices) -> Indices:
        """Those of these features that chance may have got chosen."""
        return features[~beat_chance(table, features)]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose among the features of X. ``y`` and ``sample_weight`` may each name a column.

        Weights that are whole numbers count rows, and others are relative.
        """
        self._check()
        name = type(self).__name__
        dataset, given = self._read(X, y, sample_weight)
        require_target(dataset, name)

        def job(data: Summaries) -> tuple[Indices, dict[str, Any], Indices]:
            with reporter(self.progress, name) as report:
                data, weights, bins = binned_by_class(data, given, self.bins)
                table = discrete(data, bins, self._bytes_per_row, weights)
                features, fitted = self._search(table, bins, report)
            order = np.array(features, np.intp)
            doubted = order[:0] if self.adjusted else self._owed_to_chance(table, bins, order)
            return order, fitted, doubted

        cost: dict[str, Any] = {"seconds_per_value": SECONDS_PER_VALUE, "rereads": True}
        order, fitted, doubted = compute(dataset, job, name=name, backend=self.backend, **cost)
        warn_of_chance(dataset, doubted)
        self._keep(dataset, np.isin(np.arange(dataset.shape[1]), order))
        self.__dict__.update(fitted, order_=order)
        return self
