"""Correlation-based feature selection (Hall 1999)."""

import heapq
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.memory import allowance
from fastmeta.options import check_count
from fastmeta.progress import Progress, Report
from fastmeta.selection.filters import BinnedSelector, Choice
from fastmeta.summaries.contingency import Discrete
from fastmeta.summaries.moments import Floats

DIGITS = 12  # Merits that only rounding parts are equal.
FIRST_CHILDREN = 8  # Listed at once. Few parents are asked for more.
REMEMBERED = 64  # The most lines of each kind, with a number for every feature.


class Subset(NamedTuple):
    merit: float
    members: tuple[int, ...]
    relevance: float
    """Summed over the members."""
    redundancy: float
    """Summed over the pairs of members."""


class _Expander:
    """Lists a subset's children, in memory that does not grow with the search."""

    def __init__(self, table: Discrete, adjusted: bool) -> None:
        line = 8 * table.n_columns
        self.room = max(allowance(table.backend, REMEMBERED * line, 1 / 16) // line, 1)
        uncertainty = partial(table.symmetrical_uncertainty, adjusted=adjusted)
        self.uncertainty, self.with_class = lru_cache(self.room)(uncertainty), uncertainty(None)
        self.recent: dict[tuple[int, ...], Floats] = {}

    def _with_members(self, members: tuple[int, ...]) -> Floats:
        """Each feature's uncertainties with these, summed. A recent sum gives a start."""
        known = members
        while known and known not in self.recent:
            known = known[:-1]
        total = self.recent[known] if known else np.zeros(len(self.with_class))
        for member in members[len(known) :]:
            total = total + self.uncertainty(member)
        self.recent[members] = total
        if len(self.recent) > self.room:
            del self.recent[next(iter(self.recent))]
        return total

    def _best(self, parent: Subset, size: int) -> list[Subset]:
        relevance = parent.relevance + self.with_class
        redundancy = parent.redundancy + self._with_members(parent.members)
        merits = (relevance / np.sqrt(len(parent.members) + 1 + 2 * redundancy)).round(DIGITS)
        merits[list(parent.members)] = -np.inf
        near = np.flatnonzero(merits >= np.partition(merits, -size)[-size])
        best = near[np.argsort(-merits[near], kind="stable")[:size]].tolist()
        return [Subset(merits[k], (*parent.members, k), relevance[k], redundancy[k]) for k in best]

    def children(self, parent: Subset) -> Iterator[Subset]:
        """One feature more, the best first."""
        done, n_children = 0, len(self.with_class) - len(parent.members)
        while done < n_children:
            size = min(max(2 * done, FIRST_CHILDREN), n_children)
            yield from self._best(parent, size)[done:]
            done = size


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
        rows. Missing is a value of its own. A continuous target is cut likewise, into at most 32.
    adjusted : bool
        Take off the information that chance gives columns with so many levels: r becomes the
        adjusted mutual information, or 0 if that is negative. Without it, keeping a column that is
        no better than chance gives a warning.
    task, categorical, ignore, backend, progress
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
        adjusted: bool = False,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.patience, self.bins = patience, bins
        self.adjusted, self.task = adjusted, task
        self.categorical, self.ignore = categorical, ignore
        self.backend, self.progress = backend, progress

    def _check(self) -> None:
        check_count("patience", self.patience)

    def _search(self, table: Discrete, bins: int, report: Report) -> Choice:
        expand = _Expander(table, self.adjusted)

        # A wide table has too many children to list: each parent has only its best one waiting.
        waiting: list[tuple[float, int, Subset, Iterator[Subset]]] = []
        expanded: set[frozenset[int]] = set()

        def offer(turn: int, siblings: Iterator[Subset]) -> Subset | None:
            if child := next(siblings, None):
                heapq.heappush(waiting, (-child.merit, turn, child, siblings))
            return child

        turns, stale = count(), 0
        best = offer(next(turns), expand.children(Subset(0.0, (), 0.0, 0.0)))
        assert best is not None
        while waiting and stale < self.patience:
            _, turn, parent, siblings = heapq.heappop(waiting)
            offer(turn, siblings)
            if frozenset(parent.members) in expanded:
                continue
            expanded.add(frozenset(parent.members))
            child, stale = offer(next(turns), expand.children(parent)), stale + 1
            if child and child.merit > best.merit:
                best, stale = child, 0
            report(len(expanded), len(expanded) + (self.patience - stale if waiting else 0))
        fitted = {"merit_": float(best.merit), "scores_": expand.with_class}
        return Choice(list(best.members), fitted)
