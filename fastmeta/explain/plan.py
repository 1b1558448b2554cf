"""From a forest to the plan that the kernels read. It is built on the host for every back end."""

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu.treeshap_background import add_leaves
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
    forest: Forest, used: NDArray[np.intp], background: NDArray[np.float64] | None, scale: float
) -> tuple[Plan, NDArray[np.float64]]:
    """The plan of ``scale`` times the forest, and that model's (outputs, rows) margins.

    Their rows are those of the background tile, or else one: the mean by the covers.

    The last of outputs with a constant sum gets no trees: its values follow from the others'.
    """
    n_outputs = len(forest.base)
    builder = PlanBuilder(len(used), n_outputs, n_outputs - forest.constant_sum)
    for tree in forest.trees:
        tests = np.zeros(len(tree.left), SPLIT)
        tests["column"] = np.searchsorted(used, tree.feature)
        tests["threshold"], tests["missing_passes"] = tree.threshold, tree.missing_left
        leaves = (values * np.float64(scale * tree.weight) for values in tree.value.T)
        by_output = enumerate(leaves, tree.output)
        builder.add(tree.left, tree.right, tree.cover, tests, tree.sets, by_output)
    plan, margins = builder.finish(), builder.means[None]
    if background is not None:
        margins = np.tile(builder.constants, (background.shape[1], 1))
        add_leaves(plan.splits, plan.trees, plan.sets, background, margins)
        if forest.constant_sum:
            margins[:, -1] = builder.means.sum() - margins[:, :-1].sum(axis=1)
    return plan, np.ascontiguousarray((scale * forest.base + margins).T)
