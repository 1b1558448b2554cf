"""TreeSHAP on the CPU: the buffers and block sizes of its two walks."""

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu import treeshap_background as against
from fastmeta.backends.cpu.lanes import WIDTH
from fastmeta.backends.cpu.treeshap_paths import PANEL, POINTS, explain_paths
from fastmeta.backends.protocol.treeshap import Plan, Solver, coalition_weights

# A step takes one row through one split at one quadrature point, in about 0.4 ns.
_STEPS_OF_A_BLOCK = 2 * 10**7
_STEPS_TO_INTERRUPT = 2 * 10**9
_STEPS_OF_A_SLAB = 40
_MOST_ROWS = 4096
# Enough rows to repeat each other's patterns, and few enough for their lists to stay in cache.
_ROWS_AGAINST_BACKGROUND = 1024


def path_dependent(plan: Plan) -> Solver:
    levels, points = plan.depth + 2, min(POINTS, (plan.slots + 1) // 2)

    def sizes(n_rows: int) -> list[int]:
        """Of the buffers of a Walk."""
        stride = min(_whole_lanes(n_rows), PANEL)
        by_column, by_point = plan.n_columns * stride, levels * points * stride
        by_level = levels * stride, levels * POINTS, levels * POINTS, by_point, 2 * by_point
        return [by_column, by_column, *by_level, 2 * POINTS]

    def explain(tile: NDArray[np.float64]) -> NDArray[np.float64]:
        bounds = [0, *accumulate(sizes(tile.shape[1]))]
        memory = _aligned_zeros(bounds[-1])
        work = tuple(memory[start:stop] for start, stop in pairwise(bounds))
        values = np.zeros((plan.n_outputs, *tile.shape))
        explain_paths(plan.splits, plan.trees, plan.sets, plan.rules, tile, work, values)
        return values.T

    steps = 1 + len(plan.splits) * (3 + plan.slots // 2)
    rows = min(max(_STEPS_OF_A_BLOCK / steps, PANEL), _MOST_ROWS)
    return Solver(explain, _block_rows(rows, steps), lambda n_rows: 8 * sum(sizes(n_rows)))


def interventional(plan: Plan, background: NDArray[np.float64]) -> Solver:
    n_background = background.shape[1]
    weights = coalition_weights(plan.slots) / n_background
    width, n_nodes = _whole_lanes(plan.slots), 2 * (plan.depth + 2)
    entry_words = against.STRAYS + math.ceil(plan.slots / 64)
    by_output = [plan.trees[first:last] for first, last in pairwise(plan.output_starts)]
    n_patterns = 2 ** min(plan.slots, against.REMEMBERED_SLOTS)

    def explain(tile: NDArray[np.float64]) -> NDArray[np.float64]:
        n_rows = tile.shape[1]
        values = np.zeros((plan.n_outputs, *tile.shape))
        slab = np.zeros((plan.n_columns, against.SLAB))
        work = (
            _aligned_zeros(n_rows, width),
            _aligned_zeros(against.SLAB, width),
            np.zeros(against.SLAB, np.int64),
            weights,
            np.zeros(n_nodes, against.NODE),
            _aligned_zeros(n_nodes, n_rows, entry_words).view(np.int64),
            _aligned_zeros(n_patterns, WIDTH),
            np.zeros(n_patterns, np.uint8),
        )
        for start in range(0, n_background, against.SLAB):
            count = min(against.SLAB, n_background - start)
            slab[:, :count] = background[:, start : start + count]
            members = np.packbits(np.arange(against.SLAB) < count, bitorder="little").view("<i8")
            for credit, trees in zip(values, by_output, strict=True):
                against.explain_against(
                    plan.splits, trees, plan.sets, tile, slab, members, (credit, *work)
                )
        return values.T

    def working_bytes(n_rows: int) -> int:
        by_row = n_rows * (width + n_nodes * entry_words)
        return int(8 * (by_row + against.SLAB * (plan.n_columns + width) + n_patterns * WIDTH))

    steps = 1 + _STEPS_OF_A_SLAB * len(plan.splits) * math.ceil(n_background / against.SLAB)
    return Solver(explain, _block_rows(_ROWS_AGAINST_BACKGROUND, steps), working_bytes)


def _whole_lanes(count: int) -> int:
    return math.ceil(count / WIDTH) * WIDTH


def _block_rows(wanted: float, steps_a_row: int) -> int:
    rows = max(min(wanted, _STEPS_TO_INTERRUPT / steps_a_row), WIDTH)
    return 1 << int(math.log2(rows))


def _aligned_zeros(*shape: int) -> NDArray[Any]:
    """Starting on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(shape)
