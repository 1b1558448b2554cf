"""A table in memory as a source."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmeta.backends.devices import device_of, namespace_of, to_host
from fastmeta.data.frames import Frame
from fastmeta.data.roles import ColumnKeys, assign_roles
from fastmeta.data.source import Chunk, MemorySource, Schema
from fastmeta.data.target import Target, read_target, target_column
from fastmeta.data.values import Columns, Indices, Matrix, Values


def memory_source(
    frame: Frame, y: Any, task: str, categorical: ColumnKeys, ignore: ColumnKeys
) -> MemorySource:
    roles = assign_roles(frame, y, categorical, ignore)
    target, labels, responses = Target(), None, None
    if y is not None and frame.n_rows:
        column = (
            target_column(y, frame.n_rows) if roles.target is None else frame.column(roles.target)
        )
        if roles.target_is_categorical and task == "auto":
            task = "classification"
        target, labels = read_target(column, task)
        if device_of(labels) not in (None, frame.device):
            labels = to_host(labels)
        responses = column.numbers() if target.task == "regression" else None
        if device_of(responses) not in (None, frame.device):
            responses = to_host(responses)
    codes, levels = _qualitative(frame, roles.qualitative)
    schema = Schema.of(frame, roles, levels, frame.n_rows, target)
    chunk = Chunk(frame.n_rows, frame.values(roles.quantitative), codes, labels, responses)
    return MemorySource(schema, chunk, frame.device)


def _qualitative(frame: Frame, indices: Indices) -> tuple[Values, list[Sequence[Any]]]:
    if flags := frame.flags(indices):
        return flags, [(False, True)] * len(indices)
    coded = [frame.column(index).codes() for index in indices.tolist()]
    arrays, levels = [column.codes for column in coded], [column.levels for column in coded]
    if frame.device is None or not coded:
        return Columns.of(arrays), levels
    return Matrix(namespace_of(arrays[0]).stack(arrays).T, np.arange(len(arrays))), levels
