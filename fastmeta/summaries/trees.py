"""Decision trees of the design, grown on the host."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu import cart
from fastmeta.backends.cpu.pool import run_all
from fastmeta.data.values import Indices
from fastmeta.engine.block import spans
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.design import Design, design
from fastmeta.summaries.moments import Floats

UNLIMITED = 2**62
VALUES_PER_TASK = 2**17


def tree_seconds(n_rows: int, n_columns: int) -> float:
    return n_rows * n_columns * math.log2(n_rows + 1) * 6e-9


class Grower(NamedTuple):
    """A design whose columns are sorted once, for all its trees."""

    values: Floats
    ascending: NDArray[np.uint32]
    labels: NDArray[np.uint32]

    def column(self, column: int) -> "Grower":
        own = slice(column, column + 1)
        return Grower(self.values[own], self.ascending[own], self.labels)

    def grow(self, trains: NDArray[np.bool_], seed: int, max_depth: int = UNLIMITED) -> Any:
        """The nodes, their thresholds, and each column's share of the impurity removed."""
        nodes, thresholds, gains = cart.grow(*self, trains, max_depth, _first_state(seed))
        gains /= nodes[0, cart.SIZE]
        return nodes, thresholds, gains / (gains.sum() or 1.0)

    def stump(self, trains: NDArray[np.bool_], seed: int) -> Indices:
        """What the best single split predicts for the other rows."""
        nodes, thresholds, _ = cart.grow(*self, trains, 1, _first_state(seed))
        return np.asarray(cart.predict(nodes, thresholds, self.values, np.flatnonzero(~trains)))


@lru_cache(maxsize=16)
def _first_state(seed: int) -> int:
    return int(np.random.RandomState(seed).randint(2**31 - 1))


@summary
def grower(data: Summaries, as_pymfe: bool) -> Plan[Grower]:
    table: Design = yield from need(design.given(as_pymfe=as_pymfe))
    # scikit-learn's trees see single precision.
    values = table.values.astype(np.float32).astype(np.float64) if as_pymfe else table.values
    ascending = np.empty(values.shape, np.uint32)

    def sort(lines: slice) -> None:
        ascending[lines] = np.argsort(values[lines], axis=1)

    run_all(sort, spans(len(values), max(VALUES_PER_TASK // values.shape[1], 1)))
    return Grower(values, ascending, table.labels)


class Tree(NamedTuple):
    """An array has a value for each node, depth first."""

    attribute: Indices
    """That it tests; negative for a leaf."""
    size: Indices
    depth: Indices
    majority: Indices
    importance: Floats
    """Of each attribute."""
    note: str = ""

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        return self.attribute < 0


@summary
def tree(data: Summaries, random_state: int, as_pymfe: bool) -> Plan[Tree]:
    """Of all rows, grown until its leaves are pure."""
    source = yield from need(grower.given(as_pymfe=as_pymfe))
    table = yield from need(design.given(as_pymfe=as_pymfe))
    advance = data.begin_work(tree_seconds(*source.values.T.shape))
    nodes, _, importance = source.grow(np.ones(len(table.labels), bool), random_state)
    advance(1)
    columns = nodes[:, cart.COLUMN]
    return Tree(
        np.where(columns < 0, columns, table.owners[columns]),
        nodes[:, cart.SIZE],
        nodes[:, cart.DEPTH],
        nodes[:, cart.MAJORITY],
        np.bincount(table.owners, importance).astype(np.float64),
        table.note,
    )
