"""The same table with another target, or with some of its rows left out. Nothing is copied."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.devices import to_host
from fastmeta.data.lazy import is_partitioned
from fastmeta.data.levels import Coder, Labels
from fastmeta.data.source import Chunk, MemorySource, Schema, Source
from fastmeta.data.target import Target
from fastmeta.data.values import as_floats
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import Targets, targets


@summary
def row_targets(data: Summaries) -> Plan[Targets]:
    """``targets``, without a pass where the table is in memory. Without a target, labels of 0."""
    if data.schema.target.task is None:
        return Targets(np.zeros(data.schema.n_rows, np.int32), None)
    if not isinstance(data.source, MemorySource):
        return (yield from need(targets))
    labels, responses = to_host(data.source.chunk.labels), data.source.chunk.responses
    if responses is None:
        return Targets(labels, None)
    return Targets(labels, to_host(as_floats(responses[:])).astype(np.float64, copy=False))


def with_classes(data: Summaries, labels: NDArray[Any], classes: Any) -> Summaries:
    """A label of -1 leaves its row out, and a class without rows is dropped."""
    counts = np.bincount(labels + 1, minlength=len(classes) + 1)
    occurring = np.flatnonzero(counts[1:])
    if len(occurring) < len(classes):
        labels = np.append(np.cumsum(counts[1:] > 0) - 1, -1)[labels]
    kept = [classes[k] for k in occurring.tolist()]
    target = Target("classification", kept, counts[1:][occurring], int(counts[0]))
    return _relabelled(data, target, Targets(labels.astype(np.int32, copy=False), None))


def with_responses(data: Summaries, responses: Floats) -> Summaries:
    """NaN leaves its row out."""
    labels = np.isfinite(responses).astype(np.int32) - 1
    target = Target("regression", n_unlabelled=-int(labels.sum()))
    return _relabelled(data, target, Targets(labels, responses))


def only_rows(data: Summaries, kept: NDArray[np.bool_]) -> Summaries:
    """The others become unlabelled, so that every summary skips them."""
    if kept.sum() == data.schema.n_rows:
        return data
    labels, responses = data[row_targets]
    if responses is not None:
        return with_responses(data, np.where(kept, responses, np.nan))
    return with_classes(data, np.where(kept, labels, -1), data.schema.target.classes or [0])


def _relabelled(data: Summaries, target: Target, rows: Targets) -> Summaries:
    n_rows, roles = len(rows.labels) - target.n_unlabelled, replace(data.schema.roles, target=None)
    schema, labels = replace(data.schema, n_rows=n_rows, target=target, roles=roles), Labels(*rows)
    source: Any = data.source
    if isinstance(source, MemorySource):
        own = rows.labels if source.device is None else data.backend.xp.asarray(rows.labels)
        chunk = replace(source.chunk, labels=own, responses=rows.responses)
        source = replace(source, schema=schema, chunk=chunk)
    elif is_partitioned(source):
        from fastmeta.data.graphs import constant

        source = copy(source)
        source.schema, source.coder = schema, Coder.of(schema)
        source.targets = [constant(labels.rows(*span)) for span in pairwise(source.starts)]
    else:
        source = _Relabelled(source, schema, labels, source.device)
    return Summaries(source, data.backend, {targets: rows, row_targets: rows}, data.report)


@dataclass(frozen=True)
class _Relabelled:
    source: Source
    schema: Schema
    labels: Labels
    device: int | None

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for chunk in self.source.chunks():
            own = self.labels.rows(start, start + chunk.n_rows)
            yield replace(chunk, labels=own.labels, responses=own.responses)
            start += chunk.n_rows
