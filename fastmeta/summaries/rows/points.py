"""The rows as points of the unit cube, for work that measures how far apart they are."""

import numpy as np

from fastmeta.backends import Array
from fastmeta.data.source import Schema
from fastmeta.engine.block import spans
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need
from fastmeta.summaries.moments import moments
from fastmeta.summaries.rows.attributes import collect, targets
from fastmeta.summaries.rows.reader import rows_per_step

BOOKKEEPING = 64  # Bytes a row, for labels, orders, keys and the lines being worked on.
SCORES = 200  # Bytes an attribute, for its moments and scores.


def unit_table_bytes(schema: Schema) -> int:
    """The table, a rearranged copy, and an eighth more for the work on them."""
    n_rows = schema.n_rows + schema.target.n_unlabelled
    return n_rows * (18 * schema.n_attributes + BOOKKEEPING) + SCORES * schema.n_attributes


def unit_table(data: Summaries, name: str) -> Plan[Array]:
    """A new float64 (attributes, labelled rows) table, with NaN for what is missing.

    Numbers are scaled from their range to [0, 1], and a constant is 0. Levels are their codes.
    """
    schema, xp = data.schema, data.backend.xp
    way_out = "Raise the budget, or select on a sample of the rows."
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
