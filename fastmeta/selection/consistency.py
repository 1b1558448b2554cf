"""Consistency-based subset search, on the inconsistency rate of Liu and Setiono (1996)."""

import math
from collections.abc import Iterator

import numpy as np

from fastmeta.data.roles import ColumnKeys
from fastmeta.data.values import Indices
from fastmeta.options import check_count, check_number
from fastmeta.progress import Progress, Report
from fastmeta.selection.conflicts import Conflicts
from fastmeta.selection.filters import BinnedSelector, Choice, beat_chance
from fastmeta.summaries.contingency import Discrete
from fastmeta.summaries.discrete import NESTED_GROUPINGS

MAX_PASSES, MAX_VALUES = 256, 50_000_000  # What the default depth may cost.
FEW_LEVELS = 10
DIGITS = 11  # Entropies that only rounding parts are equal.


class ConsistencySelector(BinnedSelector):
    """Keep few features that still tell the classes apart as well as all features do.

    A subset's inconsistency is the share of rows that are not of the most frequent class among
    the rows that agree with them on it. The search tries every subset of up to ``depth``
    features, which finds those that matter only together. To the best of these it adds the best
    pair (at depth 1, the best feature) until it is consistent enough, and then drops any that it
    no longer needs.

    Parameters
    ----------
    tolerance : float
        How far the inconsistency may exceed that of all features. At 0, a noisy table keeps
        features until they tell every row apart.
    depth : int, optional
        By default as deep as is quick for a table of this shape: see ``depth_``.
    adjusted : bool
        Leave out the columns that have more levels than ``bins``, and more than 10, and alone are
        no better than chance. Without it, keeping one gives a warning.
    bins, task, categorical, ignore, backend, progress
        As in ``CFSSelector``.

    Attributes
    ----------
    inconsistency_ : float
    depth_ : int
        The depth that was used. A result of no more features than this is the smallest possible.
    order_ : array of shape (n_kept,)
        The kept features, in the order in which they were added.
    scores_ : array of shape (n_features,)
        How far the inconsistency would rise without each kept feature; 0 for the others.
    support_ : boolean array of shape (n_features,)

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> X = np.random.default_rng(0).integers(2, size=(200, 12))
    >>> fm.selection.ConsistencySelector().fit(X, X[:, 3] ^ X[:, 7]).get_support(indices=True)
    array([3, 7])
    """

    _bytes_per_row = NESTED_GROUPINGS

    def __init__(
        self,
        *,
        tolerance: float = 0.0,
        depth: int | None = None,
        bins: int | None = None,
        adjusted: bool = False,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.tolerance, self.depth, self.bins = tolerance, depth, bins
        self.adjusted, self.task = adjusted, task
        self.categorical, self.ignore = categorical, ignore
        self.backend, self.progress = backend, progress

    def _check(self) -> None:
        check_number("tolerance", self.tolerance, least=0, most=1)
        if self.depth is not None:
            check_count("depth", self.depth)

    def _owed_to_chance(self, table: Discrete, bins: int, features: Indices) -> Indices:
        """One with few levels may well tell nothing alone: finding those is this search's point."""
        most = max(bins, FEW_LEVELS) + 1
        if table.n_codes <= most:
            return features[:0]
        features = features[table.margins(features).sum() > most]
        return features[~beat_chance(table, features)] if len(features) else features

    def _search(self, table: Discrete, bins: int, report: Report) -> Choice:
        every = np.arange(table.n_columns)
        unwanted = self._owed_to_chance(table, bins, every) if self.adjusted else every[:0]
        if not 0 < len(unwanted) < len(every):
            return self._search_all(table, report)
        others, scores = np.setdiff1d(every, unwanted), np.zeros(len(every))
        chosen, fitted = self._search_all(table.take(others), report)
        scores[others] = fitted["scores_"]
        return Choice(others[chosen].tolist(), fitted | {"scores_": scores})

    def _search_all(self, table: Discrete, report: Report) -> Choice:
        root = Conflicts.of_no_features(table)
        least = root.split_by(range(table.n_columns)).count()
        goal = least + math.floor(self.tolerance * table.total + 1e-9)
        depth = min(self.depth or _affordable_depth(table), table.n_columns)

        chosen: list[int] = []
        conflicts, to_resolve = root, max(root.count() - goal, 1)
        while not chosen or conflicts.count() > goal:
            step = _best_step(conflicts, min(depth, 2) if chosen else depth, goal)
            chosen, conflicts = chosen + step, conflicts.split_by(step)
            report(to_resolve - max(conflicts.count() - goal, 0), to_resolve)
        chosen = _prune(root, chosen, goal)

        count, scores = root.split_by(chosen).count(), np.zeros(table.n_columns)
        scores[chosen] = [without - count for without in _counts_without_each(root, chosen)]
        rates = {"inconsistency_": count / table.total, "scores_": scores / table.total}
        return Choice(chosen, {**rates, "depth_": depth})


def _affordable_depth(table: Discrete) -> int:
    counts_rows = table.weights is None or table.weights.are_counts
    passes = values = 0
    for size in range(1, table.n_columns + 1):
        passes += math.comb(table.n_columns - 1, size - 1)
        values += math.comb(table.n_columns, size) * (table.total if counts_rows else table.n_rows)
        if size > 1 and (passes > max(MAX_PASSES, table.n_columns) or values > MAX_VALUES):
            return size - 1
    return int(table.n_columns)


def _best_step(conflicts: Conflicts, depth: int, goal: int) -> list[int]:
    """The fewest further features that reach the goal, or else the best ``depth`` or fewer."""
    singles = conflicts.count_with_each()
    count, step = int(singles.min()), [int(singles.argmin())]
    for size in range(2, depth + 1):
        if count > goal and (best := min(_best_completions(conflicts, [], size)))[0] < count:
            count, step = best
    if len(step) == 1 and count > goal and len(tied := np.flatnonzero(singles == count)) > 1:
        # With one large class no single feature may turn a majority, yet some come closer.
        return [int(tied[conflicts.entropy_with_each()[tied].round(DIGITS).argmin()])]
    return step


def _best_completions(
    conflicts: Conflicts, members: list[int], size: int
) -> Iterator[tuple[int, list[int]]]:
    """Counts and subsets of that size which add later columns: the best last column only."""
    first = members[-1] + 1 if members else 0
    if len(members) == size - 1:
        counts = conflicts.count_with_each(first)
        yield int(counts.min()), [*members, first + int(counts.argmin())]
        return
    for column in range(first, conflicts.table.n_columns - (size - len(members) - 1)):
        yield from _best_completions(conflicts.split_by([column]), [*members, column], size)


def _prune(root: Conflicts, chosen: list[int], goal: int) -> list[int]:
    """Drop the features that later ones have made needless, the earliest first."""
    kept: list[int] = []
    for place, column in enumerate(chosen):
        later = chosen[place + 1 :]
        if not (kept or later) or root.split_by(later).count() > goal:
            kept.append(column)
            root = root.split_by([column])
    return kept


def _counts_without_each(conflicts: Conflicts, columns: list[int]) -> list[int]:
    if len(columns) == 1:
        return [conflicts.count()]
    left, right = columns[: len(columns) // 2], columns[len(columns) // 2 :]
    return [
        *_counts_without_each(conflicts.split_by(right), left),
        *_counts_without_each(conflicts.split_by(left), right),
    ]
