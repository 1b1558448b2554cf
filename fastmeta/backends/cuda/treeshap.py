"""TreeSHAP on the GPU. See ``protocol/treeshap.py``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cuda.launch import WARP, Module, blocks_for, shared_limit, threads_for
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.treeshap import (
    Pairs,
    Plan,
    Rescale,
    Solver,
    coalition_weights,
    count_terms,
)

_POINTS = 2, 3, 4
_COUNT_BITS = 4, 16
_paths = Module("treeshap", POINTS=_POINTS)
_against = Module("treeshap_background", BITS=_COUNT_BITS)

_THREADS = 128
_THREADS_TO_FILL = 2**17
_SLAB = 64
_BACKGROUND_FIELDS = 4
_STEP_BYTES, _STEP_BYTES_PER_POINT = 112, 16  # Pairs double the second.
# Stacks this small leave room for four blocks on each of an H100's multiprocessors.
_MAX_SHARED_BYTES = 56 * 1024
_MAX_SPILL_BYTES = 2**29
_MAX_PARTIAL_VALUES = 2**24
# A visit takes one row through one split. This many should take a fraction of a second.
_VISITS_PER_BLOCK = 10**10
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
    """A plan on the device, for a kernel whose threads each have a stack of so many words."""

    def __init__(self, plan: Plan, pairs: Pairs | None, stack_words: int) -> None:
        self.plan, self.stack_words = plan, stack_words
        self.n_terms, self.has_pairs = count_terms(plan, pairs), pairs is not None
        arrays = map(xp.asarray, pairs) if pairs else [xp.empty(0, np.int32)] * 3
        self.players, self.terms, self.members = arrays
        self.splits = xp.asarray(plan.splits.view(np.uint8))
        self.trees = xp.asarray(plan.trees.view(np.uint8))
        self.sets = xp.asarray(plan.sets)
        self.output_starts = xp.asarray(plan.output_starts)
        self.most_trees = int(np.diff(plan.output_starts).max())

    def shape(self, n_rows: int) -> _Shape:
        plan, threads = self.plan, min(threads_for(n_rows), _THREADS)
        # Few rows cannot fill a card, so their trees are shared out as well.
        wanted = _THREADS_TO_FILL // max(n_rows, WARP)
        affordable = _MAX_PARTIAL_VALUES // (n_rows * self.n_terms)
        n_groups = max(min(min(wanted, affordable) // plan.n_outputs, self.most_trees), 1)
        across, down = blocks_for(n_rows, threads), blocks_for(n_groups * plan.n_outputs, 1)
        stack_bytes = 8 * self.stack_words * threads
        if stack_bytes <= min(shared_limit(), _MAX_SHARED_BYTES):
            return _Shape((across, down), threads, n_groups, stack_bytes, 0)
        blocks = max(min(_MAX_SPILL_BYTES // stack_bytes, 2 * _THREADS_TO_FILL // threads), 1)
        across = min(across, blocks)
        down = min(down, blocks // across)
        return _Shape((across, down), threads, n_groups, 0, across * down * stack_bytes)

    def working_bytes(self, n_rows: int) -> int:
        plan, shape = self.plan, self.shape(n_rows)
        partials = 8 * shape.n_groups * plan.n_outputs * self.n_terms * n_rows
        return shape.spill_bytes + (partials if shape.n_groups > 1 else 0)

    def empty_credit(self, n_rows: int) -> Array:
        return xp.zeros((self.plan.n_outputs, self.shape(n_rows).n_groups, self.n_terms, n_rows))

    def launch(
        self, module: Module, kernel: str, tile: Array, credit: Array, *own: Any, **template: Any
    ) -> None:
        shape, n_outputs = self.shape(tile.shape[1]), self.plan.n_outputs
        model = self.trees, self.sets, self.output_starts
        planes = n_outputs * shape.n_groups, shape.n_groups, credit
        stack, pairs = (xp.empty(shape.spill_bytes // 8), self.stack_words), self.terms
        arguments = tile, *credit.shape[2:], *model, *planes, *stack, pairs, len(pairs), *own
        template |= {"SHARED": shape.shared_bytes > 0, "PAIRS": self.has_pairs}
        module.launch(
            kernel, shape.grid, shape.threads, *arguments, shared=shape.shared_bytes, **template
        )

    def finished(self, credit: Array) -> Array:
        values = credit[:, 0] if credit.shape[1] == 1 else credit.sum(axis=1)
        if n_pairs := len(self.members):
            values, n_threads = xp.ascontiguousarray(values), len(values) * values.shape[2]
            _paths.map("subtract_pairs", n_threads, self.members, n_pairs, *values.shape, values)
        return values.T

    def block_rows(self, n_walks: int) -> int:
        visits = n_walks * len(self.plan.splits) * (1 + self.has_pairs * self.plan.depth // 2)
        return max(_VISITS_PER_BLOCK // (1 + visits), _MIN_ROWS)


def path_dependent(plan: Plan, n_rows: int, pairs: Pairs | None = None) -> Solver:
    longest = (plan.slots + 1) // 2
    n_walks = -(-longest // _POINTS[-1])
    points = next(points for points in _POINTS if points * n_walks >= longest)
    # A split of two leaves needs no frame.
    walks = _Walks(plan, pairs, (1 + 2 * points) * max(plan.depth - 1, 1))
    model = walks.splits, walks.trees, len(plan.trees), xp.asarray(plan.rules)
    step_bytes = _STEP_BYTES + _STEP_BYTES_PER_POINT * points * (1 + walks.has_pairs)
    n_bytes, launch = step_bytes * len(plan.splits), (blocks_for(len(plan.trees), 1), _THREADS)

    def explain(tile: Array) -> Array:
        credit, steps = walks.empty_credit(tile.shape[1]), xp.empty(n_bytes, np.uint8)
        for done in range(0, longest, points):
            own = done, tile.shape[1], walks.players, steps
            _paths.launch("make_steps", *launch, *model, *own, POINTS=points, PAIRS=walks.has_pairs)
            walks.launch(_paths, "explain_paths", tile, credit, steps, done, POINTS=points)
        return walks.finished(credit)

    return Solver(explain, walks.block_rows(n_walks), lambda n: walks.working_bytes(n) + n_bytes)


def interventional(
    plan: Plan,
    n_rows: int,
    background: NDArray[np.float64],
    pairs: Pairs | None = None,
    rescale: Rescale | None = None,
) -> Solver:
    walks = _Walks(plan, pairs, (_BACKGROUND_FIELDS + (pairs is not None)) * plan.depth)
    rows, n_background = xp.asarray(background, order="C"), background.shape[1]
    weights = xp.asarray(coalition_weights(plan.slots) / (1 if rescale else n_background))
    bits, n_splits = next(bits for bits in _COUNT_BITS if plan.slots < 2**bits), len(plan.splits)

    def against(tile: Array, first: int, stop: int) -> Array:
        credit, followers = walks.empty_credit(tile.shape[1]), xp.empty((n_splits, 2), np.uint64)
        for start in range(first, stop, _SLAB):
            count = min(_SLAB, stop - start)
            slab = rows, n_background, start, count
            _against.map(
                "find_followers", n_splits, *slab, walks.splits, n_splits, walks.sets, followers
            )
            own = walks.players, walks.splits, followers, count, weights, len(weights)
            walks.launch(_against, "explain_against", tile, credit, *own, BITS=bits)
        return walks.finished(credit)

    def explain(tile: Array) -> Array:
        if rescale is None:
            return against(tile, 0, n_background)
        totals = xp.zeros((plan.n_outputs, walks.n_terms, tile.shape[1])).T
        for row in range(n_background):
            rescale(values := against(tile, row, row + 1), row)
            totals += values
        totals /= n_background
        return totals

    def working_bytes(n_rows: int) -> int:
        copies = 16 * n_rows * walks.n_terms * plan.n_outputs if rescale else 0
        return walks.working_bytes(n_rows) + 16 * n_splits + copies

    n_walks = n_background if rescale else 4 * -(-n_background // _SLAB)
    return Solver(explain, walks.block_rows(n_walks), working_bytes)
