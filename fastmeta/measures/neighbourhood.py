"""How the classes mix among near rows (Ho and Basu 2002; Lorena and others 2019)."""

import numpy as np

from fastmeta.measures.costs import QUADRATIC
from fastmeta.measures.registry import CLASSES, measure
from fastmeta.summaries.distances import Points, points
from fastmeta.summaries.spanning_tree import Edges, spanning_tree


@measure(
    "complexity",
    "N1: the share of rows that the minimum spanning tree joins to a row of another class.",
    points,
    spanning_tree,
    task=CLASSES,
    cost=QUADRATIC,
)
def n1(rows: Points, edges: Edges) -> float:
    crosses = rows.labels[edges[:, 0]] != rows.labels[edges[:, 1]]
    return len(np.unique(edges[crosses])) / len(rows.labels)
