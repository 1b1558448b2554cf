"""The graph of near rows of the same class (Garcia and others 2015; Lorena and others 2019)."""

from functools import partial

from fastmeta.measures.geometry.conditions import conditional, variation
from fastmeta.measures.geometry.costs import GRAPH, TRIANGLES
from fastmeta.measures.values import Value, undefined
from fastmeta.summaries.geometry.graph import degrees, hub_scores, triangles
from fastmeta.summaries.moments import Floats

network = partial(conditional, "complexity", needs=variation, cost=GRAPH)


@network(
    "1 less the density of the graph that joins each row to those of its class among its nearest "
    "15% of all rows.",
    degrees,
)
def density(degrees: Floats) -> float:
    return float(1 - degrees.mean() / (len(degrees) - 1))


@network(
    "1 less the share of that graph's paths of two edges that a third closes.",
    degrees,
    triangles,
    cost=TRIANGLES,
)
def cls_coef(degrees: Floats, triangles: int) -> float:
    paths = float(degrees @ (degrees - 1)) / 2
    return 1 - 3 * triangles / max(paths, 1)


@network("1 less each row's hub score in that graph, over the highest.", hub_scores, vector=True)
def hubs(scores: Floats) -> Value:
    if not scores.any():
        return undefined("No row has one of its own class among its nearest.")
    return 1 - scores / float(scores.max())
