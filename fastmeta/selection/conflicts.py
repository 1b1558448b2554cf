"""The rows that a subset of the features cannot tell apart, though their classes differ."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.protocol.tiles import TileKernels
from fastmeta.summaries.contingency import ROUNDING, Discrete


def _changes(xp: Any, values: Array) -> Array:
    """Marks the first of each run of equal values."""
    marks = xp.ones(len(values), bool)
    marks[1:] = values[1:] != values[:-1]
    return marks


def _bounds(xp: Any, marks: Array) -> Array:
    return xp.flatnonzero(xp.concatenate([marks, xp.ones(1, bool)])).astype(np.int64)


@dataclass(frozen=True)
class Conflicts:
    """Groups of rows that agree on a subset and hold several classes, each class in one run.

    A group of one class stays so under any further feature, and is forgotten.
    """

    table: Discrete
    rows: Array
    group_of: Array
    """For each of ``rows``."""
    runs: Array
    """Bounds the runs among the rows."""
    groups: Array
    """Bounds the groups among the runs."""

    @classmethod
    def of_no_features(cls, table: Discrete) -> "Conflicts":
        rows, _ = table.backend.kernels(TileKernels).group_by_class(table.labels, table.n_classes)
        return cls._among(table, rows, table.backend.xp.zeros(len(rows), np.int64))

    @classmethod
    def _among(cls, table: Discrete, rows: Array, keys: Array) -> "Conflicts":
        """From rows in order of key, and then of class."""
        xp, labels = table.backend.xp, table.labels[rows]
        opens_group = _changes(xp, keys)
        ends = _bounds(xp, opens_group)
        group_of = xp.cumsum(opens_group, dtype=np.int64) - 1
        mixed = xp.flatnonzero((labels[ends[:-1]] != labels[ends[1:] - 1])[group_of])
        opens_group = opens_group[mixed]
        runs = _bounds(xp, opens_group | _changes(xp, labels[mixed]))
        return cls(table, rows[mixed], group_of[mixed], runs, _bounds(xp, opens_group[runs[:-1]]))

    def split_by(self, columns: Iterable[int]) -> "Conflicts":
        """With these features added to the subset."""
        table, xp = self.table, self.table.backend.xp
        for column in columns:
            if not len(self.rows):
                break
            codes = table.codes[column][self.rows]
            # The groups need not stay in order, and a stable sort of bytes is a radix sort.
            order = xp.argsort(codes, kind="stable")
            keys = self.group_of * table.n_codes + codes
            self = self._among(table, self.rows[order], keys[order])
        return self

    def count(self) -> int:
        """The rows that are not of their group's most frequent class."""
        sizes = self.table.sizes(self.rows, self.runs)
        groups = self.table.backend.to_host(self.groups)
        return int(sizes.sum() - np.maximum.reduceat(sizes, groups[:-1]).sum())

    def count_with_each(self, first: int = 0) -> NDArray[np.int64]:
        """``count`` with one feature more, for each feature from ``first`` on."""
        majorities = self.table.sum_majorities(first, self.rows, self.runs, self.groups)
        return np.asarray(self.table.size(self.rows) - majorities)

    def entropy_with_each(self) -> NDArray[np.float64]:
        """The class's entropy given one feature more; infinite for one that splits no group."""
        table, starts = self.table, self.runs[self.groups]
        by_group, by_run = (table.sum_terms(self.rows, bounds) for bounds in (starts, self.runs))
        split = (table.terms[table.sizes(self.rows, starts)].sum() - by_group) / table.bit
        return np.where(split > ROUNDING, (by_group - by_run) / table.bit, np.inf)
