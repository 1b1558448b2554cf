"""The attributes as items, one for each bin or level that occurs, and the pairs that they form."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import host
from fastmeta.backends.cpu.items import pair_with_later
from fastmeta.backends.cpu.pool import ordered_map
from fastmeta.data.source import Schema
from fastmeta.engine.block import spans
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary
from fastmeta.summaries.digest import Digest
from fastmeta.summaries.discrete import ONE_GROUPING, discrete
from fastmeta.summaries.information import Tables, level_tables
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.quantiles.bins import binned, choose_bins

SECONDS_PER_TASK = 0.02
PAIRS_PER_TASK = 2**16


def item_pair_seconds(schema: Schema) -> float:
    sizes = np.array([min(len(own), schema.n_rows) for own in schema.levels], np.float64)
    bins = choose_bins(None, schema.n_rows)
    total = sizes.sum() + bins * schema.n_quantitative
    n_pairs = (total**2 - sizes @ sizes - bins**2 * schema.n_quantitative) / 2
    return float(n_pairs * 2e-9 + math.comb(schema.n_attributes, 2) * (schema.n_rows + 30) * 1e-9)


@summary
def item_tables(data: Summaries, bins: int) -> Plan[Tables]:
    """Each attribute against the class, in the table's order and without empty lines."""
    nominal, numeric = yield from need_all(level_tables, binned.given(bins=bins))
    _, n_lines, n_groups = numeric.tables.shape
    counts = np.concatenate([nominal.counts, numeric.tables.reshape(-1, n_groups)])
    is_qualitative = data.schema.roles.is_qualitative
    owners = np.concatenate(
        [
            np.repeat(np.flatnonzero(is_qualitative), np.diff(nominal.offsets)),
            np.repeat(np.flatnonzero(~is_qualitative), n_lines),
        ]
    )
    lines = np.argsort(owners, kind="stable")
    lines = lines[counts.sum(axis=1)[lines] > 0]
    return Tables(counts[lines], np.searchsorted(owners[lines], np.arange(len(is_qualitative) + 1)))


def concentration(squares: Floats, own_squares: Floats, n_rows: int) -> Floats:
    """Goodman and Kruskal's tau of A given B, and NaN for a constant A.

    ``squares`` sums n(a, b)^2 / n(b), and ``own_squares`` sums n(a)^2.
    """
    unexplained = float(n_rows) ** 2 - own_squares
    explained = np.maximum(n_rows * squares - own_squares, 0.0)
    return explained / np.where(unexplained > 0, unexplained, np.nan)


class ItemPairs(NamedTuple):
    concentrations: Digest
    """Of each attribute given each other."""
    disagreements: Digest
    """For two items of different attributes, the share of rows that hold exactly one."""


@summary
def item_pairs(data: Summaries, bins: int, whole: bool) -> Plan[ItemPairs]:
    """On the host. No table of two attributes is formed, so the memory grows with the items."""
    n_rows, n_columns = data.schema.n_rows, data.schema.n_attributes
    tables = yield from need(item_tables.given(bins=bins))
    offsets, supports = tables.offsets, tables.counts.sum(axis=1)
    n_pairs = np.diff(offsets) * (offsets[-1] - offsets[1:])
    found = ItemPairs(Digest(n_columns**2, whole), Digest(int(n_pairs.sum()), whole))
    items = _items(data, bins, offsets)
    own_squares = np.add.reduceat(supports.astype(np.float64) ** 2, offsets[:-1])
    square = np.empty((n_columns * whole, n_columns * whole))

    def pair(task: slice) -> tuple[Any, ...]:
        histogram = np.zeros(n_rows + 1, np.int64)
        either = np.empty(n_pairs[task].sum() * whole)
        sums = pair_with_later(items, offsets, supports, task.start, task.stop, histogram, either)
        later = np.arange(n_columns) > np.arange(task.start, task.stop)[:, None]
        of_later = concentration(sums[0], own_squares, n_rows)[later]
        of_earlier = concentration(sums[1], own_squares[task, None], n_rows)[later]
        return histogram, either, later, of_later, of_earlier

    seconds = item_pair_seconds(data.schema)
    step = min(int(n_columns * SECONDS_PER_TASK / (seconds + 1e-9)), PAIRS_PER_TASK // n_columns)
    tasks, advance = list(spans(n_columns, max(step, 1))), data.begin_work(seconds)
    total = np.zeros(n_rows + 1, np.int64)
    for task, result in zip(tasks, ordered_map(pair, tasks, 32 * n_rows), strict=True):
        histogram, either, later, of_later, of_earlier = result
        if whole:
            found.disagreements.add(either / n_rows)
            square[task][later], square.T[task][later] = of_earlier, of_later
        else:
            total += histogram
            found.concentrations.add(np.concatenate([of_earlier, of_later]))
        advance(1 - (1 - task.stop / n_columns) ** 2)
    found.disagreements.add(np.flatnonzero(total) / n_rows, total[total > 0])
    found.concentrations.add(square[~np.eye(len(square), dtype=bool)])
    return found


def _items(data: Summaries, bins: int, offsets: NDArray[np.int64]) -> NDArray[np.uint32]:
    shape = data.schema.n_rows, data.schema.n_attributes
    way_out = "Raise the budget, or leave columns out with ignore=."
    what = f"Holding the items of {shape[0]:,} x {shape[1]:,} values"
    check_memory(host, what, 8 * shape[0] * shape[1], way_out)
    items = np.empty(shape, np.uint32)
    for column, codes in enumerate(data.backend.to_host(discrete(data, bins, ONE_GROUPING).codes)):
        items[:, column] = (np.cumsum(np.bincount(codes) > 0) + offsets[column] - 1)[codes]
    return items
