"""Minimum redundancy, maximum relevance (Peng, Long and Ding 2005)."""

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.options import check_choice
from fastmeta.progress import Progress, Report
from fastmeta.selection.filters import BinnedSelector, Choice, beat_chance
from fastmeta.selection.ranking import check_limits, usual_k, warn_of_large_k
from fastmeta.summaries.contingency import Discrete

SCHEMES = ("difference", "quotient")
LEAST_REDUNDANCY = 1e-4  # Bits added to the divisor, so that relevance ranks independent features.
DIGITS = 11  # Scores that only rounding parts are equal.


class MRMRSelector(BinnedSelector):
    """Add, one at a time, the feature with most relevance for its redundancy.

    Relevance is the mutual information with the class, and redundancy is the mean mutual
    information with the features that are already chosen. Constant features come last.

    Parameters
    ----------
    k : int, optional
        How many to keep. By default half, and at most twice the square root of their number.
    scheme : "difference" or "quotient"
        Maximise ``relevance - redundancy``, or ``relevance / (redundancy + 1e-4)``.
    adjusted : bool
        Take off, from relevance and redundancy, what chance gives columns with so many levels.
        Features that are no better than chance then come after the others. Without it, keeping one
        gives a warning.
    bins, task, categorical, ignore, backend, progress
        As in ``CFSSelector``.

    Attributes
    ----------
    order_ : array of shape (k,)
        The kept features, in the order in which they were chosen.
    scores_ : array of shape (n_features,)
        Each feature's relevance, in bits.
    support_ : boolean array of shape (n_features,)

    Examples
    --------
    >>> import fastmeta as fm
    >>> X = {"a": [0, 0, 1, 1] * 9, "copy of a": [0, 0, 1, 1] * 9, "b": [0, 1, 0, 1] * 9}
    >>> fm.selection.MRMRSelector(k=2).fit(X, list("wxyz") * 9).get_feature_names_out()
    array(['a', 'b'], dtype=object)
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        scheme: str = "difference",
        bins: int | None = None,
        adjusted: bool = False,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.k, self.scheme, self.bins = k, scheme, bins
        self.adjusted, self.task = adjusted, task
        self.categorical, self.ignore = categorical, ignore
        self.backend, self.progress = backend, progress

    def _check(self) -> None:
        check_limits(self.k)
        check_choice("scheme", self.scheme, SCHEMES)

    def _search(self, table: Discrete, bins: int, report: Report) -> Choice:
        size = min(self.k or usual_k(table.n_columns), table.n_columns)
        warn_of_large_k(self.k, table.n_columns)
        relevance = scores = table.information(None, self.adjusted)
        # Noise is redundant with nothing, so it would pass the useful features that are.
        ahead = beat_chance(table) if self.adjusted else table.entropy > 0
        shared, left = np.zeros(table.n_columns), np.arange(table.n_columns)
        chosen: list[int] = []
        while True:
            eligible = ahead[left] if ahead[left].any() else table.entropy[left] > 0
            ranked = np.where(eligible, scores[left].round(DIGITS), -np.inf)
            chosen.append(int(left[ranked.argmax()]))
            report(len(chosen), size)
            if len(chosen) == size:
                return Choice(chosen, {"scores_": relevance})
            left = left[left != chosen[-1]]
            shared += table.information(chosen[-1], self.adjusted)
            redundancy = shared / len(chosen)
            if self.scheme == "difference":
                scores = relevance - redundancy
            else:
                scores = relevance / (redundancy + LEAST_REDUNDANCY)
