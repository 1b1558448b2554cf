"""Correlation-based feature selection (Hall 1999)."""

import heapq
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.options import check_count
from fastmeta.progress import Progress, Report
from fastmeta.selection.filters import BinnedSelector
from fastmeta.summaries.discrete import Discrete

DIGITS = 12  # Merits that only rounding parts are equal.


class Subset(NamedTuple):
    merit: float
    members: tuple[int, ...]
    relevance: float
    """Summed over the members."""
    redundancy: float
    """Summed over the pairs of members."""


class CFSSelector(BinnedSelector):
    """Keep features that tell much about the class and little about each other.

    A forward best-first search maximises the merit ``sum(r_cf) / sqrt(k + 2 sum(r_ff))`` of k
    features, where each r is a symmetrical uncertainty, with the class or within a pair.

    Parameters
    ----------
    patience : int
        Stop after expanding this many subsets in a row without finding a better one.
    bins : int, optional
        Numbers are cut into this many bins of equal frequency, by default the cube root of the
        rows. Missing is a value of its own.
    task, categorical, backend, progress
        As in ``fastmeta.characterize``.

    Attributes
    ----------
    merit_ : float
    order_ : array of shape (n_kept,)
        The kept features, in the order in which they were added.
    scores_ : array of shape (n_features,)
        Each feature's symmetrical uncertainty with the class.
    support_ : boolean array of shape (n_features,)

    Examples
    --------
    >>> import fastmeta as fm
    >>> from sklearn.datasets import load_iris
    >>> fm.selection.CFSSelector().fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    def __init__(
        self,
        *,
        patience: int = 5,
        bins: int | None = None,
        task: str = "auto",
        categorical: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.patience, self.bins = patience, bins
        self.task, self.categorical = task, categorical
        self.backend, self.progress = backend, progress

    def _check(self) -> None:
        check_count("patience", self.patience)

    def _search(self, table: Discrete, report: Report) -> tuple[list[int], dict[str, Any]]:
        uncertainty = cache(table.symmetrical_uncertainty)
        with_class = uncertainty(None)

        def children(parent: Subset) -> Iterator[Subset]:
            """One feature more, the best first."""
            relevance = parent.relevance + with_class
            redundancy = np.full(table.n_columns, parent.redundancy)
            for member in parent.members:
                redundancy += uncertainty(member)
            merits = (relevance / np.sqrt(len(parent.members) + 1 + 2 * redundancy)).round(DIGITS)
            for k in map(int, np.argsort(-merits, kind="stable")):
                if k not in parent.members:
                    yield Subset(merits[k], (*parent.members, k), relevance[k], redundancy[k])

        # A wide table has too many children to list: each parent has only its best one waiting.
        waiting: list[tuple[float, int, Subset, Iterator[Subset]]] = []
        expanded: set[frozenset[int]] = set()

        def offer(turn: int, siblings: Iterator[Subset]) -> Subset | None:
            if child := next(siblings, None):
                heapq.heappush(waiting, (-child.merit, turn, child, siblings))
            return child

        turns, stale = count(), 0
        best = offer(next(turns), children(Subset(0.0, (), 0.0, 0.0)))
        assert best is not None
        while waiting and stale < self.patience:
            _, turn, parent, siblings = heapq.heappop(waiting)
            offer(turn, siblings)
            if frozenset(parent.members) in expanded:
                continue
            expanded.add(frozenset(parent.members))
            child, stale = offer(next(turns), children(parent)), stale + 1
            if child and child.merit > best.merit:
                best, stale = child, 0
            report(len(expanded), len(expanded) + (self.patience - stale if waiting else 0))
        return list(best.members), {"merit_": float(best.merit), "scores_": with_class}
