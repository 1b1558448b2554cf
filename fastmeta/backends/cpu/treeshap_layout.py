"""Turns a tree's node arrays into the SPLIT records of a plan, for every back end."""

from typing import Any, Final

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel

# The kernels tell a row's side by the sign of 1 - share or -share, so neither may be 0.
_LEAST_SHARE: Final = 2.0**-53


@kernel
def top_down(left: Any, right: Any) -> Any:
    """The nodes that can be reached from node 0, parents before their children."""
    order = np.zeros(len(left), np.int32)
    done, found = 0, 1
    while done < found:
        node = order[done]
        done += 1
        if left[node] >= 0:
            order[found], order[found + 1] = left[node], right[node]
            found += 2
    return order[:found]


@inlined
def _share(own: float, other: float) -> float:
    share = own / (own + other) if own + other > 0 else 0.5
    return min(max(share, _LEAST_SHARE), 1.0 - _LEAST_SHARE)


@kernel
def prune(order: Any, left: Any, right: Any, cover: Any, value: Any, size: Any) -> None:
    """Set each split's ``value`` to the mean of its leaves, and ``size`` to the splits below.

    A subtree whose leaves are all equal counts as a leaf. For one class of many, that is most of
    a classifier's tree.
    """
    for position in range(len(order) - 1, -1, -1):
        node = order[position]
        size[node] = 0
        if left[node] >= 0:
            low, high = left[node], right[node]
            gap = value[low] - value[high]
            value[node] = value[high] + _share(cover[low], cover[high]) * gap
            if gap != 0 or size[low] or size[high]:
                size[node] = 1 + size[low] + size[high]


@kernel
def lay_out(
    left: Any, right: Any, cover: Any, value: Any, size: Any, tests: Any, splits: Any
) -> None:
    """Write the pruned tree in preorder. ``tests`` are SPLIT records by node, with their tests."""
    nodes = np.zeros(len(splits), np.int32)
    splits[0].level, splits[0].side = 1, 1
    for index in range(len(splits)):
        node, split = nodes[index], splits[index]
        test = tests[node]
        split.threshold, split.missing_passes = test.threshold, test.missing_passes
        split.column, split.set_start, split.set_words = test.column, test.set_start, test.set_words
        split.pass_is_first = size[left[node]] >= size[right[node]]
        first = left[node] if split.pass_is_first else right[node]
        second = right[node] if split.pass_is_first else left[node]
        split.share = _share(cover[first], cover[second])
        split.first_value, split.second_value = value[first], value[second]
        split.size = size[node]
        split.branches = (size[first] > 0) + (size[second] > 0)
        for branch in range(split.branches):
            at = index + 1 + branch * size[first]
            nodes[at] = second if branch else first
            splits[at].up = at - index
            splits[at].level, splits[at].side = split.level + 1, 1 - 2 * branch


@kernel
def link_columns(splits: Any) -> None:
    """Relate each split of one tree to the splits above it on the same column."""
    path = np.zeros(len(splits) + 1, np.int32)
    distinct = np.zeros(len(splits) + 1, np.int32)
    for index in range(len(splits)):
        split = splits[index]
        path[split.level] = index
        earlier = split.level - 1
        while earlier and splits[path[earlier]].column != split.column:
            earlier -= 1
        split.earlier, split.prior, split.slot = earlier, 1.0, distinct[split.level - 1]
        distinct[split.level] = split.slot + (earlier == 0)
        if earlier:
            above = splits[path[earlier]]
            split.earlier_side, split.slot = splits[path[earlier + 1]].side, above.slot
            split.prior = above.prior * (above.share if split.earlier_side > 0 else 1 - above.share)


@kernel
def mark_pairs(splits: Any, depth: int, players: Any, meet: Any) -> None:
    """Set ``meet[a, b]`` where a path splits on player a and, further up, on player b."""
    by_slot = np.zeros(depth, np.int32)
    for split in splits:
        if not split.earlier:
            by_slot[split.slot] = player = players[split.column]
            for slot in range(split.slot):
                meet[player, by_slot[slot]] = True
