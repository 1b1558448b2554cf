"""How large each attribute's levels are, and the information that chance would give them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Backend
from fastmeta.backends.protocol.chance import ChanceKernels
from fastmeta.data.values import Indices
from fastmeta.engine.scheduler import Plan, Summaries, need_all, summary
from fastmeta.summaries.information import level_tables
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.bins import SparseBinned, binned

DEVIATIONS = 3


@dataclass(frozen=True)
class Margins:
    """A line for each bin or level that occurs, in any order. Missing counts as one."""

    n_columns: int
    columns: Indices
    sizes: NDArray[Any]
    in_first_class: NDArray[Any]

    @classmethod
    def of(cls, n_columns: int, *parts: tuple[Any, Any, Any]) -> "Margins":
        columns, sizes, in_first_class = map(np.concatenate, zip(*parts, strict=True))
        occurs = sizes > 0
        return cls(n_columns, columns[occurs], sizes[occurs], in_first_class[occurs])

    def sum(self, by_line: Any = None) -> Floats:
        return np.asarray(np.bincount(self.columns, by_line, self.n_columns), np.float64)

    @cached_property
    def _distinct(self) -> tuple[Floats, Indices]:
        """N rows have under sqrt(2 N) different sizes, and bins of equal frequency have few."""
        return np.unique(self.sizes.astype(np.float64), return_inverse=True)

    def chance(self, backend: Backend, others: NDArray[Any]) -> Floats:
        """Each column's mean information, in bits, over all shuffles of one with these sizes."""
        (sizes, places), n_rows = self._distinct, float(others.sum())
        others, repeats = np.unique(others[others > 0], return_counts=True)
        a, b, n = (backend.xp.asarray(own.astype(np.float64)) for own in (sizes, others, repeats))
        terms = backend.to_host(backend.kernels(ChanceKernels).expected_terms(a, b, n, n_rows))
        return np.asarray(self.sum(terms[places]) / (n_rows * np.log(2)))


def beats_chance(information: Floats, chance: Floats, n_rows: float) -> NDArray[np.bool_]:
    """By chance, 2 N I in nats is about chi-squared, whose variance is twice its mean."""
    statistic, freedom = 2 * n_rows * np.log(2) * np.array([information, chance])
    return np.asarray(statistic > freedom + DEVIATIONS * np.sqrt(2 * np.maximum(freedom, 1)))


@summary
def margins(data: Summaries, bins: int) -> Plan[Margins]:
    nominal, numeric = yield from need_all(level_tables, binned.given(bins=bins))
    is_qualitative = data.schema.roles.is_qualitative
    of_levels = np.repeat(np.flatnonzero(is_qualitative), np.diff(nominal.offsets))
    if isinstance(numeric, SparseBinned):
        places, counts, (_, n_codes, n_groups) = numeric.cells
        lines, labels = np.divmod(places, n_groups)
        firsts = np.flatnonzero(np.diff(lines, prepend=-1))
        sizes, first = (np.add.reduceat(own, firsts) for own in (counts, counts * (labels == 0)))
        lines = lines[firsts]
    else:
        sizes, first = numeric.tables.sum(axis=2).ravel(), numeric.tables[..., 0].ravel()
        lines, n_codes = np.arange(len(sizes)), numeric.tables.shape[1]
    return Margins.of(
        len(is_qualitative),
        (of_levels, nominal.counts.sum(axis=1), nominal.counts[:, 0]),
        (np.flatnonzero(~is_qualitative)[lines // n_codes], sizes, first),
    )
