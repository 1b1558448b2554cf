"""Fractal dimension reduction, after Traina, Traina, Wu and Faloutsos (2000)."""

from typing import Any, Self

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import compute
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import TooFewRowsWarning, warn
from fastmeta.options import check_number
from fastmeta.progress import Progress, Report, reporter
from fastmeta.selection.base import Selector
from fastmeta.selection.dimensions import Dimensions
from fastmeta.selection.ranking import check_limits, warn_of_large_k
from fastmeta.summaries.moments import Floats

SECONDS_PER_KEY = 3e-8  # At a few levels.
DIGITS = 11  # Changes that only rounding parts are equal.
GROWTH = 8
NOISE = 1  # No part has more dimensions than the whole, but its estimate may have this many more.
_TOO_FEW_ROWS = (
    "FractalSelector has too few rows to measure this table's dimension, which came out far under "
    "that of some of its features, so too few are kept. Pass k: dimensions_.argmax() + 1 features "
    "show the most."
)


class FractalSelector(Selector):
    """Drop, one at a time, the feature whose removal changes the fractal dimension least.

    That is a feature which the others determine, linearly or not. The target is not used, so
    noise is kept. Of equal features the later is dropped. The dimension is ``ops.box_count``'s;
    a level, or a missing value, is a cell of its own.

    Parameters
    ----------
    k : int, optional
        How many to keep. By default, the fewest that keep the dimension.
    tolerance : float
        Without ``k``: how far under the whole table's dimension the kept features' may lie.
    categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.

    Attributes
    ----------
    dimension_ : float
        Of all features.
    dimensions_ : array of shape (n_features,)
        Of the best 1, 2, 3, ... features.
    ranking_ : array of shape (n_features,)
        1 for the feature that is dropped last.
    scores_ : array of shape (n_features,)
        How far the dimension fell when each feature was dropped.
    support_ : boolean array of shape (n_features,)

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> a, b = np.random.default_rng(0).random((2, 5000))
    >>> selector = fm.selection.FractalSelector().fit(np.c_[a, b, a, 2 * b])
    >>> selector.get_support(indices=True), round(selector.dimension_)
    (array([0, 1]), 2)
    """

    _allows_nan = True

    def __init__(
        self,
        k: int | None = None,
        *,
        tolerance: float = 0.5,
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.k, self.tolerance = k, tolerance
        self.categorical, self.ignore = categorical, ignore
        self.backend, self.progress = backend, progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def fit(self, X: Any, y: Any = None, **refused: Any) -> Self:
        """Choose among the features of X. Labels are ignored, and so is a column that y names."""
        # scikit-learn would take a parameter named sample_weight to mean that weights count.
        for name in (name for name, value in refused.items() if value is not None):
            raise TypeError(
                f"FractalSelector takes no {name}: it counts each row once. Leave it out, or "
                "choose another selector."
            )
        check_limits(self.k)
        check_number("tolerance", self.tolerance, least=0)
        dataset = self._open_unlabelled(X, y, categorical=self.categorical, ignore=self.ignore)
        name, n_features = type(self).__name__, dataset.shape[1]
        warn_of_large_k(self.k, n_features)

        def job(data: Summaries) -> tuple[list[int], Floats]:
            with reporter(self.progress, name) as report:
                return _eliminate(Dimensions(data, name), report)

        cost = SECONDS_PER_KEY * min(n_features, 100) / 2
        order, dimensions = compute(
            dataset, job, name=name, backend=self.backend, seconds_per_value=cost
        )
        size = self.k or 1 + int(np.argmax(dimensions >= dimensions[-1] - self.tolerance))
        if not self.k and dimensions.max() > dimensions[-1] + self.tolerance + NOISE:
            warn(_TOO_FEW_ROWS, TooFewRowsWarning)
        places = np.argsort(order)
        self._keep(dataset, places < size)
        self.dimension_, self.dimensions_ = float(dimensions[-1]), dimensions
        self.ranking_, self.scores_ = places + 1, np.diff(dimensions, prepend=0.0)[places]
        return self


def _eliminate(space: Dimensions, report: Report) -> tuple[list[int], Floats]:
    """The features from the last to be dropped, and the dimension of each start of that list."""
    n_features, dimensions = len(space.columns), [space.of_all()]
    dropped: list[int] = []
    while len(space.columns) > 1:
        column, dimension = _least_missed(space, dimensions[-1])
        space.remove(column)
        dropped.append(column)
        dimensions.append(dimension)
        report(len(dropped), n_features - 1)
    return [int(space.columns[0]), *dropped[::-1]], np.array(dimensions[::-1])


def _least_missed(space: Dimensions, dimension: float) -> tuple[int, float]:
    """Tries ever more columns from the end: in a wide table the last often changes nothing."""
    columns, found = space.columns[::-1], np.empty(0)
    while True:
        more = columns[len(found) : GROWTH * len(found) + 1]
        found = np.concatenate([found, space.without_each(more)])
        changes = abs(found - dimension).round(DIGITS)
        if changes.min() == 0 or len(found) == len(columns):
            return int(columns[changes.argmin()]), float(found[changes.argmin()])
