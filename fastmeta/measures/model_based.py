"""The shape of a decision tree that is grown in full (Bensusan and others 2000; Peng 2002)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmeta.measures.model_costs import TREE
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.measures.values import Noted, Value
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.trees import Tree, tree

Formula = Callable[[Tree], Any]


def of_tree(definition: str, *, vector: bool = False) -> Callable[[Formula], Formula]:
    """Registers a formula so that its value carries the tree's note."""

    def register(formula: Formula) -> Formula:
        def noted(grown: Tree) -> Value:
            value = np.asarray(formula(grown), np.float64) if vector else formula(grown)
            return Noted(value, grown.note)

        options: dict[str, Any] = {"vector": vector, "name": formula.__name__}
        measure("model-based", definition, tree, task=CLASSES, cost=TREE, **options)(noted)
        return formula

    return register


def _counts(values: Any) -> Any:
    return np.unique(values, return_counts=True)[1]


@of_tree("The number of leaves.")
def leaves(tree: Tree) -> int:
    return int(tree.is_leaf.sum())


@of_tree("Each leaf's depth d.", vector=True)
def leaves_branch(tree: Tree) -> Any:
    return tree.depth[tree.is_leaf]


@of_tree("Each leaf's share of the rows.", vector=True)
def leaves_corrob(tree: Tree) -> Any:
    return tree.size[tree.is_leaf] / tree.size[0]


@of_tree("The number of leaves over each leaf's tree_shape.", vector=True)
def leaves_homo(tree: Tree) -> Any:
    return leaves(tree) / tree_shape(tree)


@of_tree("Each class's share of the leaves, if it has any.", vector=True)
def leaves_per_class(tree: Tree) -> Any:
    return _counts(tree.majority[tree.is_leaf]) / leaves(tree)


@of_tree("The number of splits.")
def nodes(tree: Tree) -> int:
    return len(tree.size) - int(leaves(tree))


@of_tree("The splits over the attributes.")
def nodes_per_attr(tree: Tree) -> Any:
    return nodes(tree) / len(tree.importance)


@of_tree("The splits over the rows.")
def nodes_per_inst(tree: Tree) -> Any:
    return nodes(tree) / tree.size[0]


@of_tree("The number of splits at each depth.", vector=True)
def nodes_per_level(tree: Tree) -> Any:
    return _counts(tree.depth[~tree.is_leaf])


@of_tree("The number of splits on each attribute that has any.", vector=True)
def nodes_repeated(tree: Tree) -> Any:
    return _counts(tree.attribute[~tree.is_leaf])


@of_tree("The depth of each split and leaf.", vector=True)
def tree_depth(tree: Tree) -> Any:
    return tree.depth


@of_tree("q 2^-q for each depth with leaves, where q sums their 2^-d.", vector=True)
def tree_imbalance(tree: Tree) -> Any:
    depths, n_leaves = np.unique(leaves_branch(tree), return_counts=True)
    chances = (n_leaves * 0.5**depths)[::-1]
    return chances * 0.5**chances


@of_tree("-p log2 p for each leaf, where p = 2^-d is the chance of walking to it.", vector=True)
def tree_shape(tree: Tree) -> Any:
    return leaves_branch(tree) * 0.5 ** leaves_branch(tree)


@of_tree("Each attribute's share of the Gini impurity that the tree removes.", vector=True)
def var_importance(tree: Tree) -> Floats:
    return tree.importance
