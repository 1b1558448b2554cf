"""What the searches over binned features share."""

from typing import Any, Self

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import compute, require_classes
from fastmeta.engine.scheduler import Summaries
from fastmeta.progress import Progress, Report, reporter
from fastmeta.selection.base import Selector
from fastmeta.summaries.discrete import ONE_GROUPING, Discrete, discrete
from fastmeta.summaries.quantiles.bins import choose_bins

SECONDS_PER_VALUE = 5e-8  # For the bins, and a few dozen passes over their codes.


class BinnedSelector(Selector):
    """A subclass defines ``_check`` and ``_search``."""

    _allows_nan = True
    _bytes_per_row = ONE_GROUPING
    bins: int | None
    task: str
    categorical: ColumnKeys
    ignore: ColumnKeys
    backend: str | None
    progress: Progress

    def _check(self) -> None:
        """Refuse bad parameters."""
        raise NotImplementedError

    def _search(self, table: Discrete, report: Report) -> tuple[list[int], dict[str, Any]]:
        """The chosen features in order, and the other fitted attributes by name."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose among the features of X. ``y`` is labels, or a column's name or position."""
        self._check()
        name = type(self).__name__
        dataset = self._open(X, y, task=self.task, categorical=self.categorical, ignore=self.ignore)
        require_classes(dataset, name)
        bins = choose_bins(self.bins, dataset.shape[0])

        def job(data: Summaries) -> tuple[list[int], dict[str, Any]]:
            with reporter(self.progress, name) as report:
                return self._search(discrete(data, bins, self._bytes_per_row), report)

        options: dict[str, Any] = {"seconds_per_value": SECONDS_PER_VALUE, "rereads": True}
        chosen, fitted = compute(dataset, job, name=name, backend=self.backend, **options)
        self._keep(dataset, np.isin(np.arange(dataset.shape[1]), chosen))
        self.__dict__.update(fitted, order_=np.array(chosen, np.intp))
        return self
