"""The rows as points of the unit cube, for work that measures how far apart they are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.data.source import Schema
from fastmeta.engine.block import spans
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, need_all, summary
from fastmeta.summaries.moments import Floats, moments
from fastmeta.summaries.rows.attributes import collect, targets
from fastmeta.summaries.rows.reader import rows_per_step

BOOKKEEPING = 64  # Bytes a row, for labels, orders, keys and the lines being worked on.
SCORES = 200  # Bytes an attribute, for its moments and scores.
WAY_OUT = "Raise the budget, or measure some of the rows: characterize takes sample=."


def unit_table_bytes(schema: Schema) -> int:
    """The table, a rearranged copy, and an eighth more for the work on them."""
    n_rows = schema.n_rows + schema.target.n_unlabelled
    return n_rows * (18 * schema.n_attributes + BOOKKEEPING) + SCORES * schema.n_attributes


def unit_table(
    data: Summaries,
    name: str,
    way_out: str = "Raise the budget, or select on a sample of the rows.",
) -> Plan[Array]:
    """A new float64 (attributes, labelled rows) table, with NaN for what is missing.

    Numbers are scaled from their range to [0, 1], and a constant is 0. Levels are their codes.
    """
    schema, xp = data.schema, data.backend.xp
    size = unit_table_bytes(schema)
    what = f"Holding {schema.n_rows:,} x {schema.n_attributes:,} values for {name}"
    check_memory(data.backend, what, size, way_out)
    stats = yield from need(moments)
    table = yield from collect(data, name, way_out)
    if schema.target.n_unlabelled:
        labels = (yield from need(targets)).labels
        table = xp.take(table, xp.asarray(np.flatnonzero(labels >= 0)), axis=1)
    numeric = ~schema.roles.is_qualitative
    scale, low, span, absent = np.tile([[1.0], [0.0], [1.0], [np.inf]], len(numeric))
    scale[numeric] = stats.scale
    low[numeric] = np.where(stats.count > 0, stats.minimum, 0.0) * stats.scale
    span[numeric] = np.where(stats.varies, stats.maximum * stats.scale - low[numeric], 1.0)
    absent[~numeric] = [len(levels) for levels in schema.levels]
    frame = xp.asarray(np.stack([scale, low, span, absent])[:, :, None])
    table = xp.ascontiguousarray(table)
    for lines in spans(len(table), rows_per_step(data.backend, 4 * schema.n_rows)):
        band, (scale, low, span, absent) = table[lines], frame[:, lines]
        table[lines] = xp.where(abs(band) == absent, np.nan, (band * scale - low) / span)
    return table


def labels_of(data: Summaries) -> Plan[NDArray[np.int32]]:
    """Of the labelled rows, on the host; all 0 without classes."""
    if not data.schema.target.task:
        return np.zeros(data.schema.n_rows, np.int32)
    labels: NDArray[np.int32] = (yield from need_all(targets, moments))[0].labels
    return labels[labels >= 0]


class VaryingTable(NamedTuple):
    """``unit_table`` without the attributes that are constant or empty."""

    values: Array
    """(rows, attributes), on the back end. The rest is on the host."""
    labels: NDArray[np.int32]
    is_qualitative: NDArray[np.bool_]
    proportions: Floats
    """Each attribute's range over the widest. Levels count as the widest."""
    widest: float
    """In the table's own units; 1 if no number varies."""


@summary
def varying_table(data: Summaries) -> Plan[VaryingTable]:
    backend, xp, is_qualitative = data.backend, data.backend.xp, data.schema.roles.is_qualitative
    labels = yield from labels_of(data)
    table = yield from unit_table(data, "the measures of geometry", WAY_OUT)
    stats = yield from need(moments)
    varies, proportions = np.zeros(len(table), bool), np.ones(len(table))
    varies[~is_qualitative] = stats.varies
    if is_qualitative.any():
        codes = table[xp.asarray(np.flatnonzero(is_qualitative))]
        least = xp.where(xp.isnan(codes), np.inf, codes).min(axis=1, keepdims=True)
        varies[is_qualitative] = backend.to_host((codes > least).any(axis=1))
    # Halves, because a whole range may overflow.
    halves = np.where(stats.varies, stats.maximum / 2 - stats.minimum / 2, 0.0)
    half = float(halves.max(initial=0.0)) or 0.5
    proportions[~is_qualitative] = halves / half
    values = xp.ascontiguousarray(table.T[:, xp.asarray(np.flatnonzero(varies))])
    return VaryingTable(values, labels, is_qualitative[varies], proportions[varies], 2 * half)
