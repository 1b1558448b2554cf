"""Chosen rows of any source, as a table of their own on the host."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Backend, host
from fastmeta.backends.devices import to_host
from fastmeta.data.source import Chunk, MemorySource, Schema
from fastmeta.data.values import Indices, Matrix
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, tally_of
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import load_attributes, responses_of, targets


class Excerpt(NamedTuple):
    schema: Schema
    """Of the whole table."""
    values: Floats
    """(rows, attributes), with levels as their codes."""
    labels: NDArray[np.int32]
    responses: Floats

    def take(self, rows: Indices) -> "Excerpt":
        return Excerpt(self.schema, self.values[rows], self.labels[rows], self.responses[rows])

    def as_source(self) -> MemorySource:
        """With only the levels and classes that occur in these rows."""
        schema, whole = self.schema, self.schema.target
        labelled = self.labels >= 0
        if not labelled.any():
            raise ValueError("Every label is missing. Choose another target, or give none.")
        values, labels = self.values[labelled], self.labels[labelled]
        notes = list(schema.notes[: -1 if whole.n_unlabelled else None])
        if dropped := len(labelled) - len(labels):
            notes.append(f"Rows without a label were dropped: {dropped:,}.")
        target = replace(whole, n_unlabelled=0)
        if whole.classes:
            kept, counts = np.unique(labels, return_counts=True)
            labels = np.searchsorted(kept, labels).astype(np.int32)
            classes = [whole.classes[label] for label in kept.tolist()]
            target = replace(target, classes=classes, class_counts=counts)
        nominal, levels = np.flatnonzero(schema.roles.is_qualitative), []
        for column, own in zip(nominal, schema.levels, strict=True):
            codes, values[:, column] = np.unique(values[:, column], return_inverse=True)
            levels.append([own[int(code)] for code in codes if code < len(own)])
        chunk = Chunk(
            len(values),
            Matrix(values, np.flatnonzero(~schema.roles.is_qualitative)),
            Matrix(values, nominal),
            labels if whole.task else None,
            self.responses[labelled] if whole.task == "regression" else None,
        )
        schema = replace(schema, levels=levels, n_rows=len(values), target=target, notes=notes)
        return MemorySource(schema, chunk, None)


class _PickTally(Tally):
    def __init__(self, backend: Backend, is_qualitative: NDArray[np.bool_], rows: Indices) -> None:
        super().__init__(backend)
        self.is_qualitative, self.rows = map(backend.to_host, (is_qualitative, rows))
        self.pieces: list[tuple[slice, Floats, NDArray[np.int32] | int, Floats | int]] = []

    def end_block(self, block: Block) -> None:
        first, chunk = block.first_row, block.chunk
        size = block.rows.stop - block.rows.start
        places = slice(*np.searchsorted(self.rows, [first, first + size]))
        if len(own := (self.rows[places] - first).astype(np.int32)):
            tile = load_attributes(block, self.is_qualitative, self.backend.xp.asarray(own))
            labels = 0 if chunk.labels is None else to_host(chunk.labels[block.rows])[own]
            responses = 0 if chunk.responses is None else responses_of(block)[own]
            self.pieces.append((places, self.backend.to_host(tile).T, labels, responses))

    def merge(self, later: Self) -> None:
        self.pieces += later.pieces


def excerpt_bytes(schema: Schema, n_rows: int) -> int:
    return 24 * n_rows * (schema.n_attributes + 2)


def excerpt(data: Summaries, rows: Indices, way_out: str) -> Plan[Excerpt]:
    """``rows`` ascend, and count the unlabelled too. The values of those mean nothing."""
    schema, shape = data.schema, (len(rows), data.schema.n_attributes)
    what = f"Holding {shape[0]:,} x {shape[1]:,} values"
    check_memory(host, what, excerpt_bytes(schema, len(rows)), way_out)
    pieces = (yield from tally_of(_PickTally, schema.roles.is_qualitative, rows)).pieces
    found = Excerpt(schema, np.zeros(shape), np.full(len(rows), -1, np.int32), np.zeros(len(rows)))
    while pieces:
        places, found.values[places], found.labels[places], found.responses[places] = pieces.pop()
    return found


def labelled_rows(data: Summaries) -> Plan[tuple[Indices, NDArray[np.int32]]]:
    """The places of the rows that count, and their labels."""
    if not data.schema.target.task:
        return np.arange(data.schema.n_rows), np.zeros(data.schema.n_rows, np.int32)
    labels = (yield from need(targets)).labels
    return np.flatnonzero(labels >= 0), labels[labels >= 0]


def stratified_sample(data: Summaries, size: int, seed: int) -> Plan[MemorySource]:
    """In the table's order. Every class gets a row before any gets two."""
    rows, labels = yield from labelled_rows(data)
    shuffled = np.random.default_rng(seed).permutation(len(rows))
    labels, counts = labels[shuffled], np.bincount(labels)
    ranks = np.empty(len(rows))
    starts = np.repeat(np.cumsum(counts) - counts, counts)
    ranks[np.argsort(labels, kind="stable")] = np.arange(len(rows)) - starts
    chosen = shuffled[np.argsort(ranks / counts[labels], kind="stable")[:size]]
    way_out = "Raise the budget, or pass a smaller sample=."
    return (yield from excerpt(data, rows[np.sort(chosen)], way_out)).as_source()
