"""TreeSHAP on the GPU. See ``protocol/treeshap.py``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cuda.launch import WARP, Module, blocks_for, shared_limit, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.treeshap import Plan, Solver, coalition_weights

_POINTS = 2, 3, 4
_COUNT_BITS = 4, 16
_module = Module("treeshap", POINTS=_POINTS, BITS=_COUNT_BITS)

_THREADS = 128
_THREADS_TO_FILL = 2**17
_SLAB = 64
_BACKGROUND_FIELDS = 4
# Stacks this small leave room for four blocks on each of an H100's multiprocessors.
_MAX_SHARED_BYTES = 56 * 1024
_MAX_SPILL_BYTES = 2**29
_MAX_PARTIAL_VALUES = 2**24
# A step takes one row through one split. This many should take a fraction of a second.
_STEPS_PER_BLOCK = 10**10
_MIN_ROWS = 256


@dataclass(frozen=True)
class _Shape:
    """How the work on one tile is spread over the card. It follows from sizes alone."""

    grid: tuple[int, int]
    threads: int
    n_groups: int
    shared_bytes: int
    spill_bytes: int


class _Walks:
    """A plan on the device, for a kernel whose stack has ``fields`` words a level."""

    def __init__(self, plan: Plan, fields: int) -> None:
        self.plan, self.fields = plan, fields
        self.splits = xp.asarray(plan.splits.view(np.uint8))
        self.trees = xp.asarray(plan.trees.view(np.uint8))
        self.sets = xp.asarray(plan.sets)
        self.output_starts = xp.asarray(plan.output_starts)
        self.most_trees = int(np.diff(plan.output_starts).max())

    def shape(self, n_rows: int) -> _Shape:
        plan, threads = self.plan, min(threads_for(n_rows), _THREADS)
        # Few rows cannot fill a card, so their trees are shared out as well.
        wanted = _THREADS_TO_FILL // max(n_rows, WARP)
        affordable = _MAX_PARTIAL_VALUES // (n_rows * plan.n_columns)
        n_groups = max(min(min(wanted, affordable) // plan.n_outputs, self.most_trees), 1)
        across, down = blocks_for(n_rows, threads), blocks_for(n_groups * plan.n_outputs, 1)
        stack_bytes = 8 * self.fields * plan.depth * threads
        if stack_bytes <= min(shared_limit(), _MAX_SHARED_BYTES):
            return _Shape((across, down), threads, n_groups, stack_bytes, 0)
        blocks = max(min(_MAX_SPILL_BYTES // stack_bytes, 2 * _THREADS_TO_FILL // threads), 1)
        across = min(across, blocks)
        down = min(down, blocks // across)
        return _Shape((across, down), threads, n_groups, 0, across * down * stack_bytes)

    def working_bytes(self, n_rows: int) -> int:
        plan, shape = self.plan, self.shape(n_rows)
        partials = 8 * shape.n_groups * plan.n_outputs * plan.n_columns * n_rows
        return shape.spill_bytes + (partials if shape.n_groups > 1 else 0)

    def empty_credit(self, tile: Array) -> Array:
        return xp.zeros((self.plan.n_outputs, self.shape(tile.shape[1]).n_groups, *tile.shape))

    def launch(self, kernel: str, tile: Array, credit: Array, *own: Any, **template: int) -> None:
        shape, n_outputs = self.shape(tile.shape[1]), self.plan.n_outputs
        model = self.splits, self.trees, self.sets, self.output_starts
        planes = n_outputs * shape.n_groups, shape.n_groups, credit
        stack = xp.empty(shape.spill_bytes // 8), shape.shared_bytes > 0, self.plan.depth
        arguments = tile, *tile.shape, *model, *planes, *stack, *own
        _module.launch(
            kernel, shape.grid, shape.threads, *arguments, shared=shape.shared_bytes, **template
        )


def path_dependent(plan: Plan, n_rows: int) -> Solver:
    longest = (plan.slots + 1) // 2
    n_walks = -(-longest // _POINTS[-1])
    points = next(points for points in _POINTS if points * n_walks >= longest)
    walks, rules = _Walks(plan, 1 + 2 * points), xp.asarray(plan.rules)

    def explain(tile: Array) -> Array:
        credit = walks.empty_credit(tile)
        walks.launch("explain_paths", tile, credit, rules, POINTS=points)
        return _sum_groups(credit)

    return Solver(explain, _block_rows(plan, n_walks), walks.working_bytes)


def interventional(plan: Plan, n_rows: int, background: NDArray[np.float64]) -> Solver:
    walks, n_splits = _Walks(plan, _BACKGROUND_FIELDS), len(plan.splits)
    rows, n_background = xp.asarray(background, order="C"), background.shape[1]
    weights = xp.asarray(coalition_weights(plan.slots) / n_background)
    bits = next(bits for bits in _COUNT_BITS if plan.slots < 2**bits)

    def explain(tile: Array) -> Array:
        credit, followers = walks.empty_credit(tile), xp.empty((n_splits, 2), np.uint64)
        for start in range(0, n_background, _SLAB):
            count = min(_SLAB, n_background - start)
            slab = rows, n_background, start, count
            _module.map(
                "find_followers", n_splits, *slab, walks.splits, n_splits, walks.sets, followers
            )
            own = followers, count, weights, len(weights)
            walks.launch("explain_against", tile, credit, *own, BITS=bits)
        return _sum_groups(credit)

    block_rows = _block_rows(plan, 4 * -(-n_background // _SLAB))
    return Solver(explain, block_rows, lambda n_rows: walks.working_bytes(n_rows) + 16 * n_splits)


def _sum_groups(credit: Array) -> Array:
    return (credit[:, 0] if credit.shape[1] == 1 else credit.sum(axis=1)).T


def _block_rows(plan: Plan, n_walks: int) -> int:
    return max(_STEPS_PER_BLOCK // (1 + n_walks * len(plan.splits)), _MIN_ROWS)
