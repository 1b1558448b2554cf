"""The table as models take it: on the host, all numbers, and without gaps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import host
from fastmeta.data.source import Schema
from fastmeta.data.values import Indices
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.moments import Floats, magnitude_scale
from fastmeta.summaries.rows.attributes import collect, targets
from fastmeta.summaries.rows.excerpt import labelled_rows
from fastmeta.summaries.rows.points import WAY_OUT

MAX_INDICATORS = 32  # For one attribute, so that an identifier cannot make N columns.
BYTES_PER_VALUE = 56  # The table, its order, and the copies of two folds.


class Design(NamedTuple):
    values: Floats
    """(columns, rows)."""
    owners: Indices
    """Each column's attribute."""
    labels: NDArray[np.uint32]
    note: str


def design_width(schema: Schema) -> int:
    """At most."""
    return schema.n_quantitative + sum(min(len(own) + 1, MAX_INDICATORS) for own in schema.levels)


def by_first_row(codes: NDArray[np.integer]) -> tuple[Indices, Indices]:
    """The codes numbered as they first occur, so that no coding has a say; and their counts."""
    _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
    codes = np.argsort(np.argsort(firsts))[codes]
    return codes, np.bincount(codes)


@summary
def class_precedence(data: Summaries, as_pymfe: bool) -> Plan[Indices]:
    """The classes in the order that settles ties: by their first rows, or else by their labels."""
    counts = data.schema.target.class_counts
    if as_pymfe or len(set(counts.tolist())) == len(counts):
        return np.arange(len(counts))
    _, labels = yield from labelled_rows(data)
    return np.argsort(np.unique(labels, return_index=True)[1])


@summary
def design(data: Summaries, as_pymfe: bool) -> Plan[Design]:
    """A missing number is its column's median. Levels, missing among them, become indicators."""
    schema = data.schema
    what = f"Fitting models to {schema.n_rows:,} x {schema.n_attributes:,} values"
    check_memory(host, what, BYTES_PER_VALUE * schema.n_rows * design_width(schema), WAY_OUT)
    yield (targets,)  # Begun now, to share the pass.
    table = data.backend.to_host((yield from collect(data, "the models", WAY_OUT)))
    labels = (yield from need(targets)).labels
    if schema.target.n_unlabelled:
        table, labels = table[:, labels >= 0], labels[labels >= 0]
    present, notes = np.isfinite(table), []
    for line in (gappy := np.flatnonzero(~present.all(axis=1))):
        known = table[line, present[line]]
        table[line, ~present[line]] = np.median(known / 2) * 2 if len(known) else 0.0
    if len(gappy):
        notes.append("Missing numbers were taken as their column's median.")
    owners = np.arange(len(table))
    if schema.n_qualitative:
        nominal = schema.roles.is_qualitative
        pieces = [indicators(table[k]) if nominal[k] else table[k, None] for k in owners]
        table, owners = np.vstack(pieces, dtype=np.float64), np.repeat(owners, [*map(len, pieces)])
        if max(map(len, schema.levels)) > MAX_INDICATORS:
            notes.append(f"Only a column's {MAX_INDICATORS} commonest levels were told apart.")
    if (scale := magnitude_scale(np.array([max(table.max(), -table.min())]))[0]) != 1:
        table *= scale
    classes = labels if as_pymfe else by_first_row(labels)[0]
    return Design(np.ascontiguousarray(table), owners, classes.astype(np.uint32), " ".join(notes))


def indicators(codes: Floats) -> NDArray[np.bool_]:
    """(levels, rows), for the commonest levels. Of two levels, one stands for both."""
    levels, counts = by_first_row(codes.astype(np.int64))
    kept = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else MAX_INDICATORS]
    return np.asarray(levels == kept[:, None])
