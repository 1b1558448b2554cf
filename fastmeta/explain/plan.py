"""From a forest to the plan that the kernels read."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu import treeshap_layout as layout
from fastmeta.backends.protocol.treeshap import SPLIT, TREE, Plan
from fastmeta.explain.forest import Forest, Tree


def used_features(forest: Forest) -> NDArray[np.intp]:
    """The features that some tree splits on, in order: the columns of the kernels' tiles."""
    used = np.zeros(forest.inputs.n_features, bool)
    for tree in forest.trees:
        used[tree.feature[tree.left >= 0]] = True
    return np.flatnonzero(used)


def make_plan(forest: Forest, used: NDArray[np.intp]) -> tuple[Plan, NDArray[np.float64]]:
    """The plan, and each output's mean over the training data as the covers record it.

    The last of outputs with a constant sum gets no trees: its values follow from the others'.
    """
    n_planned = len(forest.base) - forest.constant_sum
    means = forest.base.astype(np.float64)
    sets = [np.zeros(1, np.uint32)]
    n_words = 1
    parts: list[tuple[int, NDArray[Any]]] = []
    for tree in forest.trees:
        tests = _tests(tree, used, n_words)
        sets += tree.sets.values()
        n_words += sum(map(len, tree.sets.values()))
        left, right = tree.left.astype(np.int32), tree.right.astype(np.int32)
        cover, size = tree.cover.astype(np.float64), np.empty_like(left)
        order = layout.top_down(left, right)
        for output, leaves in enumerate(tree.value.T, tree.output):
            value = leaves.astype(np.float64) * tree.weight
            layout.prune(order, left, right, cover, value, size)
            means[output] += value[0]
            if size[0] and output < n_planned:
                splits = np.zeros(size[0], SPLIT)
                layout.lay_out(left, right, cover, value, size, tests, splits)
                layout.link_columns(splits)
                parts.append((output, splits))
    parts.sort(key=lambda part: part[0])
    return _assemble(parts, np.concatenate(sets), len(means)), means


def _tests(tree: Tree, used: NDArray[np.intp], first_word: int) -> NDArray[Any]:
    tests = np.zeros(len(tree.left), SPLIT)
    tests["column"] = np.searchsorted(used, tree.feature)
    tests["threshold"] = tree.threshold
    tests["missing_passes"] = tree.missing_left
    if tree.sets:
        lengths = np.array([len(words) for words in tree.sets.values()])
        tests["set_words"][list(tree.sets)] = lengths
        tests["set_start"][list(tree.sets)] = first_word + np.cumsum(lengths) - lengths
    return tests


def _assemble(parts: list[tuple[int, NDArray[Any]]], sets: NDArray[Any], n_outputs: int) -> Plan:
    # Joined as bytes: NumPy copies records field by field, and drops their padding.
    raw = [np.empty(0, np.uint8), *(splits.view(np.uint8) for _, splits in parts)]
    splits = np.concatenate(raw).view(SPLIT)
    sizes = np.array([len(part) for _, part in parts], np.int64)
    trees = np.zeros(len(parts), TREE)
    trees["output"] = [output for output, _ in parts]
    trees["start"] = np.cumsum(sizes) - sizes
    trees["depth"] = np.maximum.reduceat(splits["level"], trees["start"])
    trees["slots"] = np.maximum.reduceat(splits["slot"], trees["start"]) + 1
    # The integrand's degree is slots - 1, and n points are exact up to degree 2n - 1.
    trees["rule_size"] = (trees["slots"] + 1) // 2
    rule_sizes, which = np.unique(trees["rule_size"], return_inverse=True)
    trees["rule_start"] = (np.cumsum(rule_sizes) - rule_sizes)[which]
    rules = np.concatenate([np.empty((0, 2)), *map(_gauss_legendre, rule_sizes.tolist())])
    depth, slots = (int(trees[name].max(initial=1)) for name in ("depth", "slots"))
    return Plan(splits, trees, sets, rules, n_outputs, depth, slots)


@cache
def _gauss_legendre(size: int) -> NDArray[np.float64]:
    from scipy.special import roots_legendre

    points, weights = roots_legendre(size)
    return np.column_stack([(points + 1) / 2, weights / 2])
