"""The rows of each class, and work on every pair of classes."""

from collections.abc import Callable
from itertools import combinations, islice
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Summaries
from fastmeta.summaries.moments import Floats

TASK_SECONDS = 0.01  # Small pairs go in batches, for a task costs more than one of them.
MIN_PAIR_SECONDS = 1e-4


def members_of(labels: NDArray[np.int32]) -> list[NDArray[np.intp]]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def empty_for_pairs(data: Summaries, *shape: int) -> Floats:
    """Room for a result for each pair of classes."""
    n_classes = data.schema.n_groups
    size = 8 * comb(n_classes, 2) * int(np.prod(shape))
    way_out = 'Leave out f1v, f2 to f4 and l1 to l3, or pass task="regression" for a quantity.'
    check_memory(data.backend, f"Comparing {n_classes:,} classes in pairs", size, way_out)
    return np.empty((comb(n_classes, 2), *shape))


def for_each_pair(
    data: Summaries, function: Callable[[int, int], Any], seconds: float, *shape: int
) -> Floats:
    """``function(a, b)``, of that shape, for the classes (0, 1), (0, 2) and so on."""
    results, advance, done = empty_for_pairs(data, *shape), data.begin_work(seconds), 0
    pairs = combinations(range(data.schema.n_groups), 2)
    size = max(int(TASK_SECONDS / max(seconds / max(len(results), 1), MIN_PAIR_SECONDS)), 1)
    tasks = iter(lambda: list(islice(pairs, size)), [])
    for piece in data.backend.map(lambda task: [function(*pair) for pair in task], tasks):
        results[done : done + len(piece)] = piece
        done += len(piece)
        advance(done / len(results))
    return results
