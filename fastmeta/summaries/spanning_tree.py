"""The minimum spanning tree of the rows, by Boruvka's method on their lists of neighbours.

Each component takes its shortest edge out. The lists show most such edges, and only rows whose
lists lie within their own component are swept again. Edges of equal length go by their rows'
order in the table, so the tree is unique.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmeta.engine.scheduler import Plan, Summaries, Summary, need, summary
from fastmeta.summaries.distances import Points, Sweep, points
from fastmeta.summaries.neighbours import N_NEIGHBOURS, nearest_outside, neighbours_in

Edges: TypeAlias = NDArray[np.intp]
"""(edges, 2): the rows at their ends."""


@summary
def _spanning_tree(data: Summaries, space: Summary[Points]) -> Plan[Edges]:
    from scipy.sparse import coo_array, csgraph

    cloud, nearest = (yield from need(space)), (yield from need(neighbours_in(space)))
    # In single precision, as the lists are ordered.
    listed, lengths = nearest.rows.copy(), nearest.distances.astype(np.float32)
    every = np.arange(len(listed))
    component, n_components = every.astype(np.int32), len(every)
    tree = [np.empty((0, 2), np.intp)]
    while n_components > 1:
        leaves = (component[listed] != component[:, None]) & (listed >= 0)
        knows_exit, first = leaves.any(axis=1), leaves.argmax(axis=1)
        # The rows that a list lacks are at least as far as its last.
        length = np.where(knows_exit, lengths[every, first], lengths[:, -1])
        ends = np.sort(np.c_[every, listed[every, first]], axis=1)
        order = np.lexsort((ends[:, 1], ends[:, 0], knows_exit, length, component))
        best = order[np.searchsorted(component[order], np.arange(n_components))]
        if 2 * knows_exit[best].sum() < n_components:
            shortest = np.full(n_components, np.inf, np.float32)
            np.minimum.at(shortest, component[knows_exit], length[knows_exit])
            unsure = ~knows_exit & (length <= shortest[component])
            # The others will reach the largest component, which is the costliest to sweep from.
            unsure &= component != np.bincount(component).argmax()
            sweep = Sweep(cloud, np.flatnonzero(unsure).astype(np.int64))
            listed[unsure], lengths[unsure] = yield from nearest_outside(
                sweep, component, N_NEIGHBOURS
            )
            continue
        tree.append(edges := np.unique(ends[best[knows_exit[best]]], axis=0))
        links = coo_array((np.ones(len(edges)), tuple(component[edges].T)), (n_components,) * 2)
        n_components, merged = csgraph.connected_components(links, directed=False)
        component = merged[component]
    return np.concatenate(tree)


def spanning_tree_in(space: Summary[Points]) -> Summary[Edges]:
    return _spanning_tree.given(space=space)


spanning_tree = spanning_tree_in(points)
