"""Rank correlations and associations of all pairs of attributes, a panel against a panel."""

from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.data.values import Indices
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Plan, Summaries
from fastmeta.summaries.correlation.nominal import FEW_LEVELS, Grouping, cramers_vs_by_products
from fastmeta.summaries.correlation.pearson import MAX_PANEL_WIDTH, Consumer
from fastmeta.summaries.correlation.spearman import correlate_ranks
from fastmeta.summaries.correlation.whole import (
    MAX_RANKED_ROWS,
    RANK_BYTES,
    all_rows,
    numbers_first,
    places_in_kind,
    ranks_of,
    whole_lines,
)
from fastmeta.summaries.moments import Floats, magnitude_scale

BYTES_PER_VALUE = 16  # A value, its rank or code, and a temporary.
BYTES_PER_ENTRY = 32


class _Held(NamedTuple):
    """A panel's quantitative attributes, and then its qualitative ones, fewest levels first."""

    order: Indices
    """For each of them, its place in the panel."""
    ranks: Array
    values: Array
    """None if nothing will ask for them."""
    scale: Floats
    codes: Array
    n_levels: Indices

    @property
    def n_few(self) -> int:
        return int(np.count_nonzero(self.n_levels <= FEW_LEVELS))

    def few_codes(self, xp: Any) -> Array:
        """Those of the attributes with few levels, with the same code for all gaps."""
        codes = self.codes[: self.n_few].astype(np.int8)
        codes[codes == xp.asarray(self.n_levels[: self.n_few, None])] = FEW_LEVELS
        return codes


def _hold(data: Summaries, attributes: Indices, keep_values: bool) -> Plan[_Held]:
    backend, schema, xp = data.backend, data.schema, data.backend.xp
    lines = yield from whole_lines(data, attributes)
    nominal = places_in_kind(schema)[attributes[schema.roles.is_qualitative[attributes]]]
    n_levels = np.array([len(schema.levels[k]) for k in nominal.tolist()], np.intp)
    values = lines[: len(lines) - len(nominal)]
    codes = xp.empty((len(nominal), lines.shape[1]), np.int32)
    by_levels = np.argsort(n_levels, kind="stable")
    for place, k in enumerate(by_levels.tolist()):
        codes[place] = xp.fmin(lines[len(values) + k], int(n_levels[k]))
    scale = np.ones(len(values))
    if keep_values and len(values):
        greatest = [xp.where(xp.isfinite(line), abs(line), 0.0).max() for line in values]
        scale = magnitude_scale(backend.to_host(xp.stack(greatest)))
    order, ranks = numbers_first(schema, attributes), ranks_of(backend, values)
    order[len(values) :] = order[len(values) + by_levels]
    return _Held(order, ranks, values if keep_values else None, scale, codes, n_levels[by_levels])


def _associate(backend: Backend, left: _Held, right: _Held) -> Array:
    xp, n_left, n_right = backend.xp, len(left.ranks), len(right.ranks)
    r = xp.zeros((len(left.order), len(right.order)))
    if n_left and n_right:
        r[:n_left, :n_right] = xp.nan_to_num(abs(correlate_ranks(backend, left.ranks, right.ranks)))
    if left.n_few and right.n_few:
        ours = left.few_codes(xp)
        theirs = ours if left is right else right.few_codes(xp)
        width = int(max(left.n_levels[len(ours) - 1], right.n_levels[len(theirs) - 1], 1))
        vs = cramers_vs_by_products(backend, ours, theirs, width)
        r[n_left:, n_right:][: len(ours), : len(theirs)] = xp.triu(vs) if left is right else vs
        del ours, theirs, vs

    def fill_row(k: int) -> None:
        grouping, row = Grouping(backend, left.codes[k], int(left.n_levels[k])), r[n_left + k]
        if n_right:
            row[:n_right] = xp.asarray(grouping.correlation_ratios(right.values, right.scale))
        later = slice(
            max(k + 1 if left is right else 0, right.n_few if k < left.n_few else 0), None
        )
        row[n_right:][later] = xp.asarray(
            grouping.cramers_vs(right.codes[later], right.n_levels[later])
        )

    def fill_column(k: int) -> None:
        grouping = Grouping(backend, right.codes[k], int(right.n_levels[k]))
        r[:n_left, n_right + k] = xp.asarray(grouping.correlation_ratios(left.values, left.scale))

    scratch = RANK_BYTES * left.codes.shape[1]
    list(backend.map(fill_row, range(len(left.codes)), scratch))
    if left is right:
        r = xp.maximum(r, r.T)
        xp.fill_diagonal(r, 1.0)
    elif n_left:
        list(backend.map(fill_column, range(len(right.codes)), scratch))
    return r[xp.asarray(np.argsort(left.order))][:, xp.asarray(np.argsort(right.order))]


def _correlate(backend: Backend, left: _Held, right: _Held) -> Array:
    r = correlate_ranks(backend, left.ranks, right.ranks)
    if left is right:
        backend.xp.fill_diagonal(r, backend.xp.rint(r.diagonal()))
    return r


def _panel_width(data: Summaries, n_columns: int) -> int:
    backend, n_rows = data.backend, all_rows(data.schema)
    if n_rows > MAX_RANKED_ROWS:
        raise ValueError(f"At most {MAX_RANKED_ROWS:,} rows can be ranked. Pass a sample of them.")
    way_out = "Raise the budget, or pass a sample of the rows."
    needed = (2 * BYTES_PER_VALUE + RANK_BYTES) * n_rows
    check_memory(backend, f"Ranking two columns of {n_rows:,} rows", needed, way_out)
    entries = allowance(backend, BYTES_PER_ENTRY * min(n_columns, MAX_PANEL_WIDTH) ** 2, 1 / 4)
    width = int((entries // BYTES_PER_ENTRY) ** 0.5)
    held = allowance(backend, 2 * BYTES_PER_VALUE * n_rows * width, 1 / 2)
    held //= BYTES_PER_VALUE * n_rows
    return n_columns if min(width, held) >= n_columns else max(min(width, held // 2), 1)


def associate_panels(
    data: Summaries, consume: Consumer, *, signed: bool = False, attributes: Indices | None = None
) -> Plan[None]:
    """Like ``correlate_panels``, for the associations of all attributes or of some ascending ones.

    ``signed`` gives Spearman's correlations, of quantitative attributes. Ranks need whole columns,
    so as many are held at a time as the budget allows, and the table is read for each such panel.
    """
    chosen = np.arange(data.schema.n_attributes) if attributes is None else attributes
    panels = list(spans(len(chosen), _panel_width(data, len(chosen))))
    compare = _correlate if signed else _associate
    is_mixed = bool(data.schema.roles.is_qualitative[chosen].any())
    for number, rows in enumerate(panels):
        left = yield from _hold(data, chosen[rows], is_mixed)
        consume(rows, rows, compare(data.backend, left, left))
        for columns in panels[number + 1 :]:
            right = yield from _hold(data, chosen[columns], is_mixed)
            consume(rows, columns, compare(data.backend, left, right))
            del right
        del left
