"""The sum of a sparse table's correlations, in time that follows its stored values."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmeta.data.values import Indices
from fastmeta.summaries.correlation.pearson import TRUSTED_SHARE
from fastmeta.summaries.entries.table import Entries
from fastmeta.summaries.moments import Floats, Moments

PAIRS_PER_STEP = 2**17

Sum = tuple[float, int]
"""Of some correlations, and how many of them are defined."""


class SparseCorrelations:
    """Of the columns that vary, each over its deviation. Only those without zeros are centred."""

    def __init__(self, table: Entries, moments: Moments) -> None:
        kept = moments.varies[table.columns]
        self.rows, self.columns = table.rows[kept], table.columns[kept]
        self.present, self.shape = table.present[kept], (table.n_rows, table.n_columns)
        self.varies, self.n_gaps = moments.varies, (table.n_rows - moments.count).astype(np.int64)
        self.raw = table.values[kept] * moments.scale[self.columns]
        shift = np.where(table.n_zeros.any(axis=1), 0.0, moments.mean)
        values = (self.raw - shift[self.columns]) / moments.std[self.columns]
        self.values = np.where(self.present, values, 0.0)
        self.n_stored, self.sums, self.squares = (
            np.bincount(self.columns, weights, table.n_columns)
            for weights in (self.present, self.values, self.values**2)
        )

    def squared_row_sums(self, chosen: Any) -> float:
        """Of these complete columns, standardised."""
        sums = np.bincount(self.rows, self.values * chosen[self.columns], self.shape[0])
        return float(((sums - sums.mean()) ** 2).sum())

    def with_gaps(self) -> Iterator[Sum]:
        """Parts that add up to the sum over the pairs in which a column has gaps.

        Most pairs never store a value in the same row. All are first taken to be such, and then
        the others are put right.
        """
        yield self._all_apart()
        stored = self._matrix(np.ones(len(self.rows)))
        sides = [self._matrix(own) for own in (~self.present, self.present, self.values)]
        sides += [self._matrix(self.values**2), stored]
        by_column = [side.T.tocsr() for side in sides]
        gappy, raw = np.flatnonzero(self.varies & (self.n_gaps > 0)), self._matrix(self.raw).tocsc()
        most = np.minimum(by_column[-1] @ np.diff(stored.indptr), self.shape[1])[gappy]
        steps = np.cumsum(most) // PAIRS_PER_STEP
        for some in np.split(gappy, np.flatnonzero(np.diff(steps)) + 1):
            yield from self._put_right(some, [side[some] for side in by_column], sides, raw)

    def _matrix(self, values: Any) -> Any:
        from scipy import sparse

        kept = values != 0
        places = self.rows[kept], self.columns[kept]
        return sparse.csr_array((values[kept].astype(np.float64), places), self.shape)

    def _apart(self, columns: Indices, n_shared: Any) -> tuple[Floats, Any]:
        """A pair that is never stored together has ``r = -a b``: a column's factor, if defined."""
        defined, n = n_shared > self.n_stored[columns], np.maximum(n_shared, 1)
        spread = np.where(defined, n * self.squares[columns] - self.sums[columns] ** 2, np.inf)
        return self.sums[columns] / np.sqrt(spread), defined

    def _all_apart(self) -> Sum:
        """The factors depend on the other column's number of gaps alone, so they add up by that."""
        columns = np.flatnonzero(self.varies)
        gaps, groups = np.unique(self.n_gaps[columns], return_inverse=True)
        sums, own = np.empty((2, len(gaps), len(gaps))), np.empty((2, len(gaps)))
        for group, n_gaps in enumerate(gaps):
            n_shared = self.shape[0] - n_gaps - self.n_gaps[columns]
            for k, terms in enumerate(self._apart(columns, n_shared)):
                sums[k, group] = np.bincount(groups, terms)
                own[k, group] = (terms[groups == group] ** 2).sum()
        pairs = sums * sums.transpose(0, 2, 1)
        pairs[:, np.arange(len(gaps)), np.arange(len(gaps))] -= own
        pairs[:, 0, 0] *= gaps[0] > 0
        return -float(pairs[0].sum()) / 2, int(pairs[1].sum()) // 2

    def _put_right(
        self, some: Indices, left: list[Any], right: list[Any], raw: Any
    ) -> Iterator[Sum]:
        gap, present, value, square, stored = range(5)
        places, j = (left[stored] @ right[stored]).nonzero()
        once = (self.n_gaps[j] == 0) | (some[places] < j)
        if not once.any():
            return
        places, i, j = places[once], some[places[once]], j[once]

        def shared(ours: int, theirs: int) -> Any:
            return (left[ours] @ right[theirs]).sorted_indices()[places, j]

        n = self.shape[0] - self.n_gaps[i] - self.n_gaps[j]
        (a, a_defined), (b, b_defined) = self._apart(i, n), self._apart(j, n)
        yield float((a * b).sum()), -int((a_defined & b_defined).sum())

        n = n + shared(gap, gap)
        defined = (n > 1) & (self.n_stored[i] > shared(present, gap))
        defined &= self.n_stored[j] > shared(gap, present)
        n = np.maximum(n, 1)
        sum_x, sum_y = self.sums[i] - shared(value, gap), self.sums[j] - shared(gap, value)
        spread_x = self.squares[i] - shared(square, gap) - sum_x * sum_x / n
        spread_y = self.squares[j] - shared(gap, square) - sum_y * sum_y / n
        trusted = defined & (spread_x > TRUSTED_SHARE * self.squares[i])
        trusted &= spread_y > TRUSTED_SHARE * self.squares[j]
        products = shared(value, value) - sum_x * sum_y / n
        r = products[trusted] / np.sqrt((spread_x * spread_y)[trusted])
        yield float(r.sum()), len(r)
        for pair in np.c_[i, j][defined & ~trusted]:
            yield _carefully(raw[:, pair].toarray())


def _carefully(pair: Floats) -> Sum:
    pair = pair[np.isfinite(pair).all(axis=1)]
    if not np.ptp(pair, axis=0).all():
        return 0.0, 0
    x, y = ((pair - pair.mean(axis=0)) / np.ptp(pair, axis=0)).T
    return float((x * y).sum()) / math.sqrt((x * x).sum() * (y * y).sum()), 1
