"""The rows as points of the unit cube, for work that measures how far apart they are."""

import numpy as np

from fastmeta.backends import Array
from fastmeta.summaries.attributes import collect, targets
from fastmeta.summaries.block import spans
from fastmeta.summaries.moments import moments
from fastmeta.summaries.plans import Summaries
from fastmeta.summaries.rows import rows_at_a_time


def unit_table(data: Summaries, name: str) -> Array:
    """A new float64 (attributes, labelled rows) table, with NaN for what is missing.

    Numbers are scaled from their range to [0, 1], and a constant is 0. Levels are their codes.
    """
    schema, xp, found = data.schema, data.backend.xp, data[moments]
    table = data.run(collect(data, name, "Raise the budget, or select on a sample of the rows."))
    if schema.target.n_unlabelled:
        table = table[:, xp.asarray(np.flatnonzero(data[targets].labels >= 0))]
    numeric = ~schema.roles.is_qualitative
    scale, low, span, absent = np.tile([[1.0], [0.0], [1.0], [np.inf]], len(numeric))
    scale[numeric] = found.scale
    low[numeric] = np.where(found.count > 0, found.minimum, 0.0) * found.scale
    span[numeric] = np.where(found.varies, found.maximum * found.scale - low[numeric], 1.0)
    absent[~numeric] = [len(levels) for levels in schema.levels]
    frame = xp.asarray(np.stack([scale, low, span, absent])[:, :, None])
    table = xp.ascontiguousarray(table)
    for lines in spans(len(table), rows_at_a_time(data.backend, 4 * schema.n_rows)):
        band, (scale, low, span, absent) = table[lines], frame[:, lines]
        table[lines] = xp.where(abs(band) == absent, np.nan, (band * scale - low) / span)
    return table
