"""A selector that sees only some of the columns."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import as_dataset, compute, schema_of
from fastmeta.options import check_count
from fastmeta.progress import Progress
from fastmeta.selection.base import Selector
from fastmeta.selection.rankers import information_gain
from fastmeta.selection.ranking import best_first, run_ranker
from fastmeta.summaries.rows.attributes import labelled_arrays


class RestrictedSelector(Selector):
    """Fit ``selector`` on a ``shortlist`` of that many features, the best by information gain.

    With no selector, all of the shortlist is kept. A recommendation gives one of these when the
    table is wide, or is best kept whole. The other parameters are those of the selectors.

    Attributes
    ----------
    selector_ : the fitted one, whose features are the shortlist, the best first
    scores_ : each feature's information gain
    support_ : boolean array of shape (n_features,)

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_wine
    >>> selector = fm.metalearning.RestrictedSelector(fm.selection.MRMRSelector(2), shortlist=5)
    >>> selector.fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    _allows_nan = True

    def __init__(
        self,
        selector: Any = None,
        *,
        shortlist: int | None = None,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.selector, self.shortlist = selector, shortlist
        self.task, self.categorical, self.ignore = task, categorical, ignore
        self.backend, self.progress = backend, progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose among the features of X. ``y`` is labels, or a column's name or position."""
        if self.shortlist is not None:
            check_count("shortlist", self.shortlist)
        dataset, _ = self._read(X, y)
        seen, columns = dataset, np.arange(dataset.shape[1])
        scores = run_ranker(information_gain, dataset, backend=self.backend)
        if self.shortlist and self.shortlist < len(columns):
            columns = best_first(scores)[: self.shortlist]
            values, labels = compute(
                dataset,
                lambda data: data.run(labelled_arrays(data, "the shortlist", "Raise the budget.")),
                name=type(self).__name__,
                backend=self.backend,
                seconds_per_value=0,
            )
            nominal = np.flatnonzero(schema_of(dataset).roles.is_qualitative[columns]).tolist()
            task = str(schema_of(dataset).target.task)
            seen = as_dataset(values[:, columns], labels, task=task, categorical=nominal)
        fitted = None
        if self.selector is not None:
            fitted = clone(self.selector).set_params(backend=self.backend, progress=self.progress)
            fitted.fit(seen)
            columns = columns[fitted.get_support()]
        self._keep(dataset, np.isin(np.arange(dataset.shape[1]), columns))
        self.selector_, self.scores_ = fitted, scores
        return self
