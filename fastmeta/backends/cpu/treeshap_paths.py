"""Path-dependent TreeSHAP, in one walk of each tree for 128 rows at a time.

A Shapley value is the integral, over t in [0, 1], of the column's effect when each other column is
known with probability t (Owen, 1972). On a tree that is a polynomial, which a short Gauss-Legendre
rule integrates exactly. At each point t, a row takes a split's first child with probability

    share + lean * t / p,        p = prior * (1 - t) + t,

where ``lean`` is 1 - share if the row's value leads to that child, -share if it leads to the other,
and 0 if an earlier split on the same column already sent it elsewhere. Going down multiplies these
into the ``reach`` of each split; coming up averages the leaves below it into its ``mean``. The
split then credits its column with

    lean * prior / p**2 * reach * (first child's mean - second child's mean).

Everything is a probability or an average, so no depth makes it unstable.
"""

from typing import Any, Final, NamedTuple

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import WIDTH, load, pointer_to, spread, store, where
from fastmeta.backends.cpu.scratch import CACHE_LINE
from fastmeta.backends.cpu.treeshap_pairs import credit_pairs, note_edge, point_above

PANEL: Final = 8 * WIDTH
"""The most rows that share one walk."""
POINTS: Final = WIDTH
"""The most quadrature points that share one walk."""


class Walk(NamedTuple):
    """Pointers to the state of the open splits. "By point" is (lane group, point, lane)."""

    x: Any  # (columns, stride)
    credit: Any  # (terms, stride)
    lean: Any  # (levels, stride)
    pull: Any  # (levels, POINTS): t / p
    gain: Any  # (levels, POINTS): weight * prior / p**2
    reach: Any  # (levels, by point)
    mean: Any  # (levels, first or second child, by point)
    rule: Any  # (points or weights, POINTS)
    stride: int
    n_rows: int
    n_points: int


@inlined
def _find_lean(split: Any, sets: Any, walk: Any) -> None:
    to_first, to_second = 1.0 - split.share, -split.share
    on_pass = to_first if split.pass_is_first else to_second
    on_fail = to_second if split.pass_is_first else to_first
    own, column, threshold = split.level * walk.stride, split.column * walk.stride, split.threshold
    # A row arrives if it leant this way at the earlier split. Level 0 leans no way: all arrive.
    earlier, side = split.earlier * walk.stride, float(split.earlier_side)
    least = 0.0 if split.earlier else -1.0
    if split.set_words:
        for row in range(walk.n_rows):
            code = walk.x[column + row]
            passes = split.missing_passes and np.isnan(code)
            if code < 32.0 * split.set_words:
                passes = sets[split.set_start + (int(code) >> 5)] >> (int(code) & 31) & 1 != 0
            arrives = walk.lean[earlier + row] * side > least
            walk.lean[own + row] = arrives * (on_pass if passes else on_fail)
        return
    missing_passes = split.missing_passes
    for row in range(0, walk.n_rows, WIDTH):
        if missing_passes:
            lean = where(load(walk.x, column + row) > threshold, on_fail, on_pass)
        else:
            lean = where(load(walk.x, column + row) <= threshold, on_pass, on_fail)
        store(walk.lean, own + row, where(load(walk.lean, earlier + row) * side > least, lean, 0.0))


@inlined
def _weigh_points(split: Any, walk: Any) -> None:
    t, weight = load(walk.rule, 0), load(walk.rule, POINTS)
    if split.earlier:
        inverse = 1.0 / (split.prior * (1.0 - t) + t)
        t, weight = t * inverse, weight * split.prior * inverse * inverse
    store(walk.pull, split.level * POINTS, t)
    store(walk.gain, split.level * POINTS, weight)


@inlined
def _enter(split: Any, parent_share: float, walk: Any) -> None:
    """Find the reach of a split that has another below it."""
    level, side, span = split.level, float(split.side), walk.n_points * walk.stride
    share = parent_share if side > 0 else 1.0 - parent_share
    for row in range(0, walk.n_rows, WIDTH):
        lean = load(walk.lean, (level - 1) * walk.stride + row) * side
        at = level * span + row * walk.n_points
        for point in range(walk.n_points):
            chance = share + lean * walk.pull[(level - 1) * POINTS + point]
            store(walk.reach, at, load(walk.reach, at - span) * chance)
            at += WIDTH


@inlined
def _visit_twig(split: Any, parent_share: float, walk: Any, keeps: bool) -> None:
    """Enter and leave a split of two leaves, whose reach need not be kept."""
    level, side, span = split.level, float(split.side), walk.n_points * walk.stride
    share = parent_share if side > 0 else 1.0 - parent_share
    gap = split.first_value - split.second_value
    middle = split.second_value + split.share * gap
    above, result = (level - 1) * span, (2 * level + (side < 0)) * span
    column = split.column * walk.stride
    for row in range(0, walk.n_rows, WIDTH):
        parent_lean = load(walk.lean, (level - 1) * walk.stride + row) * side
        swing = load(walk.lean, level * walk.stride + row) * gap
        total = spread(0.0)
        at = row * walk.n_points
        for point in range(walk.n_points):
            chance = share + parent_lean * walk.pull[(level - 1) * POINTS + point]
            reach = load(walk.reach, above + at) * chance
            total = total + reach * walk.gain[level * POINTS + point]
            if keeps:
                effect = reach * walk.gain[level * POINTS + point] * swing
                store(walk.reach, above + span + at, effect)
            store(walk.mean, result + at, middle + swing * walk.pull[level * POINTS + point])
            at += WIDTH
        store(walk.credit, column + row, load(walk.credit, column + row) + swing * total)


@inlined
def _leave(split: Any, walk: Any, second_is_leaf: bool, keeps: bool) -> None:
    """Average the children's means, and credit the column with their difference.

    ``keeps`` leaves that credit, by point, in the place of the split's reach.
    """
    level, share, leaf = split.level, split.share, split.second_value
    span, column = walk.n_points * walk.stride, split.column * walk.stride
    below, result = (2 * level + 2) * span, (2 * level + (split.side < 0)) * span
    for row in range(0, walk.n_rows, WIDTH):
        lean = load(walk.lean, level * walk.stride + row)
        total = spread(0.0)
        at = row * walk.n_points
        for point in range(walk.n_points):
            second = spread(leaf) if second_is_leaf else load(walk.mean, below + span + at)
            gap = load(walk.mean, below + at) - second
            chance = share + lean * walk.pull[level * POINTS + point]
            store(walk.mean, result + at, second + chance * gap)
            reach = load(walk.reach, level * span + at)
            total = total + reach * gap * walk.gain[level * POINTS + point]
            if keeps:
                effect = reach * gap * walk.gain[level * POINTS + point] * lean
                store(walk.reach, level * span + at, effect)
            at += WIDTH
        store(walk.credit, column + row, load(walk.credit, column + row) + lean * total)


@inlined
def _walk_tree(splits: Any, root: int, sets: Any, walk: Any, pairs: Any) -> None:
    for at in range(0, walk.n_points * walk.stride, WIDTH):
        store(walk.reach, at, 1.0)
    for index in range(root, root + splits[root].size):
        split = splits[index]
        parent_share = splits[index - split.up].share if split.up else 1.0
        _find_lean(split, sets, walk)
        _weigh_points(split, walk)
        if pairs is not None:
            note_edge(split, splits[index - split.up], walk, pairs)
        if split.branches:
            _enter(split, parent_share, walk)
            continue
        _visit_twig(split, parent_share, walk, pairs is not None)
        above = index - split.up
        while True:
            if pairs is not None:
                credit_pairs(split, walk, pairs)
            if not split.up or above + splits[above].size != index + 1:
                break
            split = splits[above]
            if split.branches == 1:
                _leave(split, walk, True, pairs is not None)
            else:
                _leave(split, walk, False, pairs is not None)
            above -= split.up


@kernel
def explain_paths(model: Any, tile: Any, space: Any, bounds: Any, pairs: Any, values: Any) -> None:
    """Fill the (outputs, terms, rows) ``values``, for a plan's splits, trees, sets and rules.

    ``space`` is all 0. The buffers of a Walk lie at ``bounds`` from its first cache line on.
    ``pairs`` is None, or what ``point_above`` takes.
    """
    splits, trees, sets, rules = model
    work = space[-np.int64(space.ctypes.data) % CACHE_LINE // 8 :]
    x, credit, lean, pull, gain, reach, mean, rule = (
        pointer_to(work[bounds[0] :]),
        pointer_to(work[bounds[1] :]),
        pointer_to(work[bounds[2] :]),
        pointer_to(work[bounds[3] :]),
        pointer_to(work[bounds[4] :]),
        pointer_to(work[bounds[5] :]),
        pointer_to(work[bounds[6] :]),
        pointer_to(work[bounds[7] :]),
    )
    (n_columns, n_rows), n_terms = tile.shape, values.shape[1]
    stride = bounds[1] // n_columns
    for start in range(0, n_rows, stride):
        count = min(stride, n_rows - start)
        _copy_rows(pointer_to(tile[0, start:]), n_rows, x, stride, n_columns, count)
        for index in range(len(trees)):
            tree = trees[index]
            for done in range(0, tree.rule_size, POINTS):
                n_points = min(POINTS, tree.rule_size - done)
                for point in range(n_points):
                    rule[point] = rules[tree.rule_start + done + point, 0]
                    rule[POINTS + point] = rules[tree.rule_start + done + point, 1]
                walk = Walk(x, credit, lean, pull, gain, reach, mean, rule, stride, count, n_points)
                if pairs is None:
                    _walk_tree(pointer_to(splits), tree.start, pointer_to(sets), walk, None)
                else:
                    above = point_above(pairs)
                    _walk_tree(pointer_to(splits), tree.start, pointer_to(sets), walk, above)
            if index + 1 == len(trees) or trees[index + 1].output != tree.output:
                out = pointer_to(values[tree.output, 0, start:])
                _copy_rows(credit, stride, out, n_rows, n_terms, count)
                for at in range(0, n_terms * stride, WIDTH):
                    store(credit, at, 0.0)


@inlined
def _copy_rows(source: Any, step: int, out: Any, out_step: int, n_columns: int, count: int) -> None:
    whole = count - count % WIDTH
    for column in range(n_columns):
        for row in range(0, whole, WIDTH):
            store(out, column * out_step + row, load(source, column * step + row))
        for row in range(whole, count):
            out[column * out_step + row] = source[column * step + row]
