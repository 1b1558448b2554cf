from collections.abc import Iterator

import numpy as np

from fastmeta.backends.cpu.treeshap_background import add_leaves
from fastmeta.backends.cpu.treeshap_plan import PlanBuilder, find_pairs
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.treeshap import SPLIT, Plan, ShapKernels

_CATEGORICAL = 3


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    kernels, random = backend.kernels(ShapKernels), np.random.default_rng(0)
    cases = ("shallow", 3, 6, 20), ("bushy", 5, 12, 140), ("deep", 40, 36, 9)
    for name, n_columns, n_splits, n_rows in cases:
        plan = _plan(random, n_columns, n_splits, is_chain=name == "deep")
        table = random.normal(size=(n_columns, n_rows + 70))
        table[_CATEGORICAL : _CATEGORICAL + 1] = random.integers(0, 70, table.shape[1])
        table[random.random(table.shape) < 0.1] = np.nan
        tile, background = backend.xp.asarray(table[:, :n_rows].copy()), table[:, n_rows:].copy()
        # Told of many rows, the CPU looks shallow trees up: so warming up compiles that too.
        by_paths = kernels.path_dependent(plan, n_rows=10**6)
        yield f"path_dependent, {name}", by_paths.explain(tile)
        against = kernels.interventional(plan, n_rows, background)
        yield f"interventional, {name}", against.explain(tile)
        players = np.maximum(np.arange(n_columns, dtype=np.int32) - 1, 0)  # The first two are one.
        pairs = find_pairs(plan, players)
        by_paths = kernels.path_dependent(plan, n_rows, pairs)
        yield f"path_dependent, {name}, pairs", by_paths.explain(tile)
        against = kernels.interventional(plan, n_rows, background, pairs)
        yield f"interventional, {name}, pairs", against.explain(tile)
    against = kernels.interventional(plan, n_rows, background[:, :3], pairs, _weigh)
    yield "interventional, rescaled", against.explain(tile)
    # It runs on the host for every back end, and is here to be compiled by a warm-up.
    totals = np.zeros((background.shape[1], plan.n_outputs))
    add_leaves(plan.splits, plan.trees, plan.sets, background, totals)


def _weigh(values: Array, row: int) -> None:
    values *= row + 1


def _plan(random: np.random.Generator, n_columns: int, n_splits: int, is_chain: bool) -> Plan:
    builder = PlanBuilder(n_columns, n_outputs=2)
    n_nodes = 2 * n_splits + 1
    for output in 0, 1, 0:
        left, leaves = np.full(n_nodes, -1), [0]
        for child in range(1, n_nodes, 2):
            left[leaves.pop(-1 if is_chain else random.integers(len(leaves)))] = child
            leaves += child, child + 1
        tests = np.zeros(n_nodes, SPLIT)
        tests["column"] = random.integers(n_columns, size=n_nodes)
        tests["threshold"] = random.normal(-is_chain, size=n_nodes)
        tests["missing_passes"] = random.random(n_nodes) < 0.5
        by_set = np.flatnonzero(tests["column"] == _CATEGORICAL).tolist()
        sets = {node: random.integers(2**32, size=2, dtype=np.uint32) for node in by_set}
        cover, values = random.uniform(1, 9, n_nodes), random.normal(size=n_nodes)
        builder.add(left, left + 1, cover, tests, sets, [(output, values)])
    return builder.finish()
