"""The rows as plain numbers on the host, for centres, directions and linear models.

Unlike the landmarkers' design it lies in the unit cube, has no constant column and needs no target.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import host
from fastmeta.data.source import Schema
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.design import MAX_INDICATORS, indicators
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.points import WAY_OUT, varying_table

WORKING_COPIES = 5


class LinearTable(NamedTuple):
    values: Floats
    """(rows, columns) in [0, 1], all of which vary. A gap is its column's mean."""
    labels: NDArray[np.int32]
    proportions: Floats
    """Factors for the columns, which give the distances of ``VaryingTable.proportions``."""
    n_constant: int
    """The attributes that were left out."""


def linear_width(schema: Schema) -> int:
    """At most."""
    widths = (min(len(own), MAX_INDICATORS) if len(own) > 2 else 1 for own in schema.levels)
    return schema.n_quantitative + sum(widths)


def factoring_seconds(n_rows: float, n_columns: int) -> float:
    """To form the smaller product of a table with itself, and take it apart."""
    side = min(n_rows, n_columns)
    return n_rows * n_columns * (side * 4e-11 + 1e-8) + side**3 * 2e-10 + 1e-4


def _with_gaps(codes: Floats) -> Floats:
    present = ~np.isnan(codes)
    marks = indicators(codes[present]).T
    block = np.full((len(codes), marks.shape[1]), np.nan)
    block[present] = marks
    return block


@summary
def linear_table(data: Summaries) -> Plan[LinearTable]:
    schema, width = data.schema, linear_width(data.schema)
    what = f"Holding {schema.n_rows:,} x {width:,} values for the linear measures"
    check_memory(host, what, WORKING_COPIES * 8 * schema.n_rows * width, WAY_OUT)
    table = yield from need(varying_table)
    cells, is_number = data.backend.to_host(table.values), ~table.is_qualitative
    blocks = [_with_gaps(codes) for codes in cells.T[table.is_qualitative]]
    values = np.ascontiguousarray(np.hstack([cells[:, is_number], *blocks]))
    if (gaps := np.isnan(values)).any():
        np.copyto(values, np.nanmean(values, axis=0), where=gaps)
    # Two levels differ in two indicators, unless one stands for both.
    factors = [np.full(own.shape[1], min(own.shape[1], 2) ** -0.5) for own in blocks]
    proportions = np.concatenate([table.proportions[is_number], *factors])
    return LinearTable(values, table.labels, proportions, schema.n_attributes - cells.shape[1])


def centred(rows: Floats) -> tuple[Floats, Floats]:
    """The deviations, which are exactly 0 in a constant column, and the mean."""
    deviations = rows - rows[0]
    shift = deviations.mean(axis=0)
    deviations -= shift
    return deviations, rows[0] + shift


def smaller_product(table: Floats) -> Floats:
    """Either has the same eigenvalues, but for zeros."""
    return table @ table.T if len(table) < table.shape[1] else table.T @ table
