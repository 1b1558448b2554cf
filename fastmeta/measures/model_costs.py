"""The costs of the measures that sort, that pair attributes, or that fit models."""

import math

from fastmeta.data.source import Schema
from fastmeta.measures.costs import LINEAR, Cost
from fastmeta.summaries.design import design_width
from fastmeta.summaries.items import item_pair_seconds
from fastmeta.summaries.trees import tree_seconds

BY_ATTRIBUTES = "pairs of attributes"
N_FOLDS = 10


def _products(n_rows: int, width: int) -> float:
    return n_rows * width * (min(n_rows, width) * 1e-10 + 1e-8) + min(n_rows, width) ** 3 * 5e-10


def _values(table: Schema) -> int:
    return table.n_rows * design_width(table)


SORTING = Cost(
    "each column sorted", lambda table: LINEAR.seconds(table) * math.log2(table.n_rows + 1) / 8
)
CORRELATIONS = Cost(
    BY_ATTRIBUTES, lambda table: table.n_quantitative**2 * (table.n_rows * 5e-11 + 1e-8)
)
SCATTER = Cost(BY_ATTRIBUTES, lambda table: _products(table.n_rows, table.n_quantitative))
ITEM_PAIRS = Cost(BY_ATTRIBUTES, item_pair_seconds)

TREE = Cost("model", lambda table: tree_seconds(table.n_rows, design_width(table)))
SIMPLE_MODELS = Cost("model", lambda table: N_FOLDS * _values(table) * (8 + table.n_groups) * 1e-9)
DISCRIMINANTS = Cost("model", lambda table: N_FOLDS * _products(table.n_rows, design_width(table)))
FOLD_TREES = Cost("model", lambda table: N_FOLDS * TREE.seconds(table))
NEAREST = Cost(
    "quadratic", lambda table: table.n_rows * (_values(table) * 3e-11 + table.n_rows * 3e-10)
)
ALL_LANDMARKERS = Cost(
    "quadratic",
    lambda table: sum(
        c.seconds(table) for c in (SIMPLE_MODELS, DISCRIMINANTS, FOLD_TREES, NEAREST)
    ),
)


def is_costly(cost: Cost) -> bool:
    """Whether ``time_limit=`` applies."""
    return cost is not LINEAR and cost is not SORTING


def is_sampled(cost: Cost) -> bool:
    """Whether ``sample=`` applies."""
    return is_costly(cost) and cost.name != BY_ATTRIBUTES
