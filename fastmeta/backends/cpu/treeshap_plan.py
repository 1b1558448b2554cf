"""Builds the plan that the TreeSHAP kernels of every back end read."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu import treeshap_layout as layout
from fastmeta.backends.protocol.treeshap import SPLIT, TREE, Pairs, Plan


class PlanBuilder:
    """Outputs from ``n_planned`` on count toward ``means``, but get no trees."""

    def __init__(self, n_columns: int, n_outputs: int, n_planned: int | None = None) -> None:
        self.n_columns = n_columns
        self.n_planned = n_outputs if n_planned is None else n_planned
        self.means = np.zeros(n_outputs)
        """Of each output, by the covers."""
        self.constants = np.zeros(n_outputs)
        """The sum of the trees that the plan leaves out because their leaves are all equal."""
        self._parts: list[tuple[int, NDArray[Any]]] = []
        self._sets, self._n_words = [np.zeros(1, np.uint32)], 1

    def add(
        self,
        left: NDArray[Any],
        right: NDArray[Any],
        cover: NDArray[Any],
        tests: NDArray[Any],
        sets: Mapping[int, NDArray[np.uint32]],
        leaves: Iterable[tuple[int, NDArray[Any]]],
    ) -> None:
        """Add one tree, given as arrays by node, to each output that ``leaves`` has values for.

        ``tests`` are SPLIT records with ``column``, ``threshold`` and ``missing_passes``. Passing
        leads left, and a leaf has ``left < 0``.
        """
        if sets:
            lengths = np.array([len(words) for words in sets.values()])
            tests["set_words"][list(sets)] = lengths
            tests["set_start"][list(sets)] = self._n_words + np.cumsum(lengths) - lengths
            self._sets += sets.values()
            self._n_words += int(lengths.sum())
            if self._n_words >= 2**31:
                raise ValueError("The categorical splits of this model take over 8 GB as sets.")
        left, right, cover = left.astype(np.int32), right.astype(np.int32), cover.astype(np.float64)
        order, size = layout.top_down(left, right), np.empty_like(left)
        for output, given in leaves:
            value = given.astype(np.float64)
            layout.prune(order, left, right, cover, value, size)
            self.means[output] += value[0]
            if not size[0]:
                self.constants[output] += value[0]
            elif output < self.n_planned:
                splits = np.zeros(size[0], SPLIT)
                layout.lay_out(left, right, cover, value, size, tests, splits)
                layout.link_columns(splits)
                self._parts.append((output, splits))

    def finish(self) -> Plan:
        parts = sorted(self._parts, key=lambda part: part[0])
        # Joined as bytes: NumPy copies records field by field, and drops their padding.
        raw = [np.empty(0, np.uint8), *(splits.view(np.uint8) for _, splits in parts)]
        splits = np.concatenate(raw).view(SPLIT)
        sizes = np.array([len(part) for _, part in parts], np.int64)
        trees = np.zeros(len(parts), TREE)
        trees["output"] = [output for output, _ in parts]
        trees["start"] = np.cumsum(sizes) - sizes
        slots = np.maximum.reduceat(splits["slot"], trees["start"]) + 1
        # The integrand's degree is slots - 1, and n points are exact up to degree 2n - 1.
        trees["rule_size"] = (slots + 1) // 2
        rule_sizes, which = np.unique(trees["rule_size"], return_inverse=True)
        trees["rule_start"] = (np.cumsum(rule_sizes) - rule_sizes)[which]
        rules = np.concatenate([np.empty((0, 2)), *map(_gauss_legendre, rule_sizes.tolist())])
        shape = self.n_columns, len(self.means)
        extent = int(splits["level"].max(initial=1)), int(slots.max(initial=1))
        return Plan(splits, trees, np.concatenate(self._sets), rules, *shape, *extent)


def find_pairs(plan: Plan, players: NDArray[np.int32]) -> Pairs:
    """``players`` numbers each column's player, from 0 up and without gaps."""
    columns = np.unique(players, return_index=True)[1].astype(np.int32)
    meet = np.zeros((len(columns), len(columns)), bool)
    layout.mark_pairs(plan.splits, plan.depth, players, meet)
    first, second = np.nonzero(np.triu(meet | meet.T, 1))
    terms = np.full(meet.shape, -1, np.int32)
    terms[first, second] = terms[second, first] = plan.n_columns + np.arange(len(first))
    return Pairs(players, terms, np.column_stack([columns[first], columns[second]]))


@cache
def _gauss_legendre(size: int) -> NDArray[np.float64]:
    from scipy.special import roots_legendre

    points, weights = roots_legendre(size)
    return np.column_stack([(points + 1) / 2, weights / 2])
