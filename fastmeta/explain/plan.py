"""From a forest to the plan that the kernels read. It is built on the host for every back end."""

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu.treeshap_background import add_mean_leaves
from fastmeta.backends.cpu.treeshap_plan import PlanBuilder
from fastmeta.backends.protocol.treeshap import SPLIT, Plan
from fastmeta.explain.forest import Forest


def used_features(forest: Forest) -> NDArray[np.intp]:
    """The features that some tree splits on, in order: the columns of the kernels' tiles."""
    used = np.zeros(forest.inputs.n_features, bool)
    for tree in forest.trees:
        used[tree.feature[tree.left >= 0]] = True
    return np.flatnonzero(used)


def make_plan(
    forest: Forest, used: NDArray[np.intp], background: NDArray[np.float64] | None
) -> tuple[Plan, NDArray[np.float64]]:
    """The plan, and the mean outputs: over the background tile, or else by the covers.

    The last of outputs with a constant sum gets no trees: its values follow from the others'.
    """
    n_outputs = len(forest.base)
    builder = PlanBuilder(len(used), n_outputs, n_outputs - forest.constant_sum)
    for tree in forest.trees:
        tests = np.zeros(len(tree.left), SPLIT)
        tests["column"] = np.searchsorted(used, tree.feature)
        tests["threshold"], tests["missing_passes"] = tree.threshold, tree.missing_left
        leaves = (values * np.float64(tree.weight) for values in tree.value.T)
        by_output = enumerate(leaves, tree.output)
        builder.add(tree.left, tree.right, tree.cover, tests, tree.sets, by_output)
    plan, means = builder.finish(), builder.means
    if background is not None:
        means = builder.constants
        add_mean_leaves(plan.splits, plan.trees, plan.sets, background, means)
        if forest.constant_sum:
            means[-1] = builder.means.sum() - means[:-1].sum()
    return plan, forest.base + means
