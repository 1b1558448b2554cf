"""TreeSHAP on the CPU: the buffers and block sizes of the two walks."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu.lanes import WIDTH
from fastmeta.backends.protocol.treeshap import Explain, Plan, coalition_weights

# Steps of one row through one split at one point: about 20 ms of work.
_BLOCK_STEPS = 50_000_000
_MOST_ROWS = 4096
# Enough rows to repeat each other's patterns, and few enough for their lists to stay in cache.
_BACKGROUND_ROWS = 1024


def path_dependent(plan: Plan) -> Explain:
    from fastmeta.backends.cpu.treeshap_paths import PANEL, POINTS, explain_paths

    levels = plan.depth + 2
    by_point = levels * PANEL * min(POINTS, (plan.slots + 1) // 2)
    by_level = levels * PANEL, levels * POINTS, levels * POINTS, by_point, 2 * by_point

    def explain(tile: NDArray[np.float64]) -> NDArray[np.float64]:
        n_columns, n_rows = tile.shape
        sizes = n_columns * PANEL, n_columns * PANEL, *by_level, 2 * POINTS
        bounds = np.cumsum([0, *sizes]).tolist()
        memory = _aligned_zeros(bounds[-1])
        work = tuple(memory[start:stop] for start, stop in pairwise(bounds))
        values = np.zeros((n_rows, n_columns, plan.n_outputs))
        path = np.zeros(levels, np.int64)
        explain_paths(plan.splits, plan.trees, plan.sets, plan.rules, tile, work, path, values)
        return values

    return explain


def interventional(plan: Plan, background: NDArray[np.float64]) -> Explain:
    from fastmeta.backends.cpu import treeshap_background as walk

    n_columns, n_background = background.shape
    weights = coalition_weights(plan.slots) / n_background
    width, levels = math.ceil(plan.slots / WIDTH) * WIDTH, plan.depth + 2
    entry_words = walk.STRAYS + math.ceil(plan.slots / 64)
    bounds = np.searchsorted(plan.trees["output"], range(plan.n_outputs + 1))

    def explain(tile: NDArray[np.float64]) -> NDArray[np.float64]:
        n_rows = tile.shape[1]
        credit = np.zeros((plan.n_outputs, n_columns, n_rows))
        slab = np.zeros((n_columns, walk.SLAB))
        work = (
            _aligned_zeros(n_rows, width),
            _aligned_zeros(walk.SLAB, width),
            np.zeros(walk.SLAB, np.int64),
            weights,
            np.zeros(2 * levels, walk.SIDE),
            _aligned_zeros(2 * levels, n_rows, entry_words).view(np.int64),
            _aligned_zeros(2**walk.REMEMBERED_SLOTS, WIDTH),
            np.zeros(2**walk.REMEMBERED_SLOTS, np.uint8),
        )
        for start in range(0, n_background, walk.SLAB):
            count = min(walk.SLAB, n_background - start)
            slab[:, :count] = background[:, start : start + count]
            members = np.packbits(np.arange(walk.SLAB) < count, bitorder="little").view("<i8")
            for totals, (first, last) in zip(credit, pairwise(bounds), strict=True):
                trees = plan.trees[first:last]
                walk.explain_against(
                    plan.splits, trees, plan.sets, tile, slab, members, (totals, *work)
                )
        return credit.T

    return explain


def block_rows(plan: Plan, n_background: int) -> int:
    if n_background:
        # A row costs about 10 steps a split and slab; blocks this small lose little.
        steps = 10 * len(plan.splits) * math.ceil(n_background / 128)
        return _power_of_two(20 * _BLOCK_STEPS / (steps + 1), WIDTH, _BACKGROUND_ROWS)
    steps = len(plan.splits) * (3 + plan.slots // 2)
    least = 64 if steps < _BLOCK_STEPS else WIDTH
    return _power_of_two(_BLOCK_STEPS / (steps + 1), least, _MOST_ROWS)


def working_bytes(plan: Plan, n_columns: int) -> int:
    return 0


def _power_of_two(about: float, least: int, most: int) -> int:
    return 1 << int(math.log2(min(max(about, least), most)))


def _aligned_zeros(*shape: int) -> NDArray[Any]:
    """Starting on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(shape)
