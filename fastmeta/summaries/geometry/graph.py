"""The graph that joins each row to those of its nearest rows that are of its class.

One sweep finds how far each row reaches. No edge leaves a class, so each class is then swept alone.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.graphs import GraphKernels
from fastmeta.engine.block import spans
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary
from fastmeta.summaries.distances import Points, points
from fastmeta.summaries.geometry.classes import members_of
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.points import WAY_OUT

RADIUS_FRAC = 0.15
SECONDS_PER_TRIPLE = 4e-13  # Of rows of one class, of which few are joined, at 64 to a word.
TASK_SECONDS = 0.2
MIN_PARALLEL_ROWS = 500  # Of a class. Smaller ones are mostly Python.
STEPS_PER_LOOK = 4
MAX_LANCZOS_STEPS = 75 * STEPS_PER_LOOK
SAME_EIGENVALUE = 1e-9


class _Class(NamedTuple):
    members: NDArray[np.intp]
    rows: Points
    limits: NDArray[np.int64]


@summary
def _classes(data: Summaries, radius_frac: float) -> Plan[list[_Class]]:
    """``radius_frac`` is the share of all rows that each reaches, or from 1 on their number."""
    if not radius_frac > 0:
        raise ValueError(f"radius_frac must be above 0; got {radius_frac!r}.")
    rows, n_rows = (yield from need(points)), data.schema.n_rows
    k = round(radius_frac * n_rows) if radius_frac < 1 else int(radius_frac)
    kth_key = data.backend.kernels(GraphKernels).kth_key
    keys = yield from rows.all_pairs.collect(kth_key, min(max(k, 1), n_rows - 1))
    classes = []
    for members in members_of(rows.labels):
        own = rows.like(rows.values[data.backend.xp.asarray(members)], rows.labels[members])
        last = np.searchsorted(members, keys[members] & 0xFFFFFFFF, "right") - 1
        classes.append(_Class(members, own, (keys[members] >> 32 << 32) + last))
    return classes


@summary
def degrees(data: Summaries, radius_frac: float = RADIUS_FRAC) -> Plan[Floats]:
    kernels, counts = data.backend.kernels(GraphKernels), np.empty(data.schema.n_rows)

    def count(distances: Array, queries: Array, limits: Array, ones: Array) -> Array:
        return kernels.sum_neighbours(kernels.mark_edges(distances, queries, limits), ones)

    for members, rows, limits in (yield from need(_classes.given(radius_frac=radius_frac))):
        counts[members] = yield from rows.all_pairs.collect(
            count, limits, np.ones(len(limits) + 63)
        )
    return counts


@summary
def _edges(data: Summaries, radius_frac: float) -> Plan[list[tuple[NDArray[np.intp], Array]]]:
    """Each class's members, and a bit for each pair of them."""
    squares = data.schema.target.class_counts.astype(float) ** 2
    size = int(squares.sum() + squares.max()) // 8
    check_memory(data.backend, "The graph for cls_coef and hubs", size, WAY_OUT)
    mark_edges, graphs = data.backend.kernels(GraphKernels).mark_edges, []
    for members, rows, limits in (yield from need(_classes.given(radius_frac=radius_frac))):
        pieces = yield from rows.all_pairs.map(mark_edges, limits)
        graphs.append((members, data.backend.xp.concatenate(pieces)))
    return graphs


@summary
def triangles(data: Summaries, radius_frac: float = RADIUS_FRAC) -> Plan[int]:
    backend, total = data.backend, 0
    for members, edges in (yield from need(_edges.given(radius_frac=radius_frac))):
        seconds = len(members) ** 3 * SECONDS_PER_TRIPLE
        size = int(len(members) / max(3 * seconds / TASK_SECONDS, 1))
        tasks = list(spans(len(members), max(size, 64) if backend.threaded else max(size, 2**14)))
        advance = data.begin_work(seconds)
        counts = backend.map(partial(_count_triangles, backend, edges), tasks)
        for task, own in zip(tasks, counts, strict=True):
            total += int(own.sum())
            advance((task.stop / len(members)) ** 3)
    return total


def _count_triangles(backend: Backend, edges: Array, task: slice) -> Array:
    return backend.kernels(GraphKernels).count_triangles(edges, task.start, task.stop)


def _leading(backend: Backend, edges: Array) -> tuple[float, Floats]:
    """The largest eigenvalue, and the part of a vector of ones in its eigenspace, by Lanczos."""
    multiply, n_rows = backend.kernels(GraphKernels).sum_neighbours, len(edges)
    n_steps = min(MAX_LANCZOS_STEPS, n_rows + -n_rows % STEPS_PER_LOOK)
    basis, padded = np.empty((n_steps + 1, n_rows)), np.zeros(64 * edges.shape[1])
    basis[0], projected = n_rows**-0.5, np.zeros((n_steps, n_steps))
    for size in range(1, n_steps + 1):
        known, padded[:n_rows] = basis[:size], basis[size - 1]
        new = backend.to_host(multiply(edges, backend.xp.asarray(padded)))
        projected[size - 1, :size] = known @ new
        new = new - projected[size - 1, :size] @ known
        new -= known @ new @ known  # Once more, for what rounding left.
        length = math.sqrt(new @ new)
        # Looking takes longer than a step, but must not be put off when the space runs out.
        if size % STEPS_PER_LOOK == 0 or length <= 1e-3 * projected[0, 0]:
            values, vectors = np.linalg.eigh(projected[:size, :size])
            if length * abs(vectors[-1, -1]) <= 1e-11 * values[-1]:
                break
        basis[size] = new / length
    vector = vectors[:, -1] @ known
    return float(values[-1]), np.maximum(vector * vector.sum(), 0)


@summary
def hub_scores(data: Summaries, radius_frac: float = RADIUS_FRAC) -> Plan[Floats]:
    """Kleinberg's, up to a factor; all 0 without edges. Components that tie share them."""
    graphs = yield from need(_edges.given(radius_frac=radius_frac))
    run = data.backend.map if data.schema.target.class_counts.max() >= MIN_PARALLEL_ROWS else map
    found = list(run(lambda graph: _leading(data.backend, graph[1]), graphs))
    scores, largest = np.zeros(data.schema.n_rows), max(value for value, _ in found)
    for (members, _), (value, vector) in zip(graphs, found, strict=True):
        if value > largest * (1 - SAME_EIGENVALUE):
            scores[members] = vector
    return scores
