"""Interventional TreeSHAP, in one walk of each tree for a block of rows and 128 background rows.

A row *strays* on a column if its value there leaves the path to a leaf. A mixture of a row and a
background row can reach the leaf only if they stray on no common column. If the row strays on c
columns and the background row on a, the leaf's value goes to each of the a with weight
(a - 1)! c! / (a + c)!, and is taken from each of the c with weight (c - 1)! a! / (a + c)!.

The walk carries a list of entries: a row, the background rows still compatible with it as bits, and
the slots that it strays on as bits. A row leaves the list with its last background row.
"""

from typing import Any, Final, NamedTuple

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import WIDTH, load, lowest_bit, pointer_to, to_bits
from fastmeta.backends.cpu.treeshap_leaves import (
    HIGH,
    LOW,
    ROW,
    SLAB,
    STRAYS,
    credit_leaf,
    give_up_slot,
    list_of,
    point_pairs,
)

NODE: Final = np.dtype(
    [
        ("count", np.int64),  # Entries in the list.
        ("low", np.int64),  # Background rows that follow this column's splits down to here.
        ("high", np.int64),
        ("strayed_low", np.int64),  # Those that first stray on this column here.
        ("strayed_high", np.int64),
        ("index", np.int64),  # The split here, if it is no leaf.
        ("visited", np.int64),  # How many of its children the walk has been to.
        ("slots", np.int64),  # Distinct columns above.
    ]
)


class Walk(NamedTuple):
    """Pointers to the state of a walk. Node ``2 * level + 1`` is a second child."""

    x: Any  # (columns, n_rows)
    background: Any  # (columns, SLAB)
    credit: Any  # (terms, n_rows)
    pending: Any  # (n_rows, width): credit by slot, until the walk gives the slot up
    strayed: Any  # (SLAB, width): 1 where a background row strays
    n_strayed: Any  # (SLAB,)
    weights: Any  # (n_weights, n_weights, 2), by c and a: what is given and what is taken
    nodes: Any  # (2 * levels,) NODE records
    entries: Any  # (2 * levels, n_rows, entry_words)
    shares: Any  # (2**REMEMBERED_SLOTS, WIDTH)
    known: Any  # (2**REMEMBERED_SLOTS,): whether ``shares`` is filled
    sets: Any
    n_rows: int
    width: int
    n_weights: int
    entry_words: int


@inlined
def _passes(split: Any, sets: Any, value: float) -> Any:
    if split.set_words and value < 32.0 * split.set_words:
        return sets[split.set_start + (int(value) >> 5)] >> (int(value) & 31) & 1 != 0
    below = (value <= split.threshold) & (split.set_words == 0)
    return below | (np.isnan(value) & split.missing_passes)


@inlined
def _background_going_first(split: Any, walk: Any, start: int) -> Any:
    """As bits, for 64 rows of the slab."""
    at, passing = split.column * SLAB + start, np.int64(0)
    if split.set_words:
        for row in range(64):
            passing |= np.int64(_passes(split, walk.sets, walk.background[at + row])) << row
    elif split.missing_passes:
        for row in range(0, 64, WIDTH):
            passing |= to_bits(load(walk.background, at + row) > split.threshold) << row
        passing = ~passing
    else:
        for row in range(0, 64, WIDTH):
            passing |= to_bits(load(walk.background, at + row) <= split.threshold) << row
    return passing if split.pass_is_first else ~passing


@inlined
def _divide(split: Any, node: int, walk: Any) -> None:
    """Make the lists of both children."""
    child = 2 * split.level + 2
    first, second = walk.nodes[child], walk.nodes[child + 1]
    low, high = -1, -1
    if split.earlier:
        earlier = walk.nodes[2 * split.earlier + 2 + (split.earlier_side < 0)]
        low, high = earlier.low, earlier.high
    first_low = low & _background_going_first(split, walk, 0)
    first_high = high & _background_going_first(split, walk, 64)
    second_low, second_high = low ^ first_low, high ^ first_high

    entries, words = walk.entries, walk.entry_words
    source, column = list_of(node, walk), split.column * walk.n_rows
    one, two = list_of(child, walk), list_of(child + 1, walk)
    word, bit = STRAYS + (split.slot >> 6), 1 << (split.slot & 63)
    any_low, any_high = 0, 0
    # Whether a row stays in a list cannot be predicted: write it always, and advance or not.
    for at in range(source, source + walk.nodes[node].count * words, words):
        row, strays = entries[at + ROW], entries[at + word]
        low, high = entries[at + LOW], entries[at + HIGH]
        any_low, any_high = any_low | low, any_high | high
        arrives = -np.int64(strays & bit == 0)
        goes_first = _passes(split, walk.sets, walk.x[column + row]) == split.pass_is_first
        to_first = arrives & -np.int64(goes_first)
        to_second = arrives ^ to_first
        if words > STRAYS + 1:
            for other in range(STRAYS, words):
                entries[one + other] = entries[two + other] = entries[at + other]
        entries[one + word], entries[two + word] = (
            strays | bit & ~to_first,
            strays | bit & ~to_second,
        )
        one = _append(walk, one, row, low & (first_low | to_first), high & (first_high | to_first))
        two = _append(
            walk, two, row, low & (second_low | to_second), high & (second_high | to_second)
        )

    first.count = (one - list_of(child, walk)) // words
    second.count = (two - list_of(child + 1, walk)) // words
    first.low, first.high, second.low, second.high = first_low, first_high, second_low, second_high
    first.strayed_low, first.strayed_high = second_low & any_low, second_high & any_high
    second.strayed_low, second.strayed_high = first_low & any_low, first_high & any_high
    first.slots = second.slots = max(walk.nodes[node].slots, split.slot + 1)


@inlined
def _append(walk: Any, at: int, row: int, low: int, high: int) -> Any:
    walk.entries[at + ROW], walk.entries[at + LOW], walk.entries[at + HIGH] = row, low, high
    return at + (walk.entry_words & -np.int64(low | high != 0))


@inlined
def _mark_strays(side: Any, slot: int, walk: Any, pairs: Any, step: int) -> None:
    """Record (step 1) or forget (step -1) the background rows that stray on the way to a child."""
    for start, bits in (0, side.strayed_low), (64, side.strayed_high):
        while bits:
            row = start + lowest_bit(bits)
            walk.strayed[row * walk.width + slot] = step > 0
            walk.n_strayed[row] += step
            bits &= bits - 1
    if pairs is not None:
        pairs.strayed[2 * slot] ^= side.strayed_low
        pairs.strayed[2 * slot + 1] ^= side.strayed_high


@inlined
def _walk_tree(splits: Any, root: int, walk: Any, pairs: Any) -> None:
    node = 2
    walk.nodes[node].index, walk.nodes[node].visited = root, 0
    while True:
        here = walk.nodes[node]
        split, visited = splits[here.index], here.visited
        child = 2 * split.level + 2 + visited
        here.visited += 1
        if visited == 0:
            _divide(split, node, walk)
            if pairs is not None:
                pairs.slot_players[split.slot] = pairs.players[split.column]
        elif walk.nodes[child - 1].count:
            _mark_strays(walk.nodes[child - 1], split.slot, walk, pairs, -1)
        if visited == 2:
            if not split.earlier:
                give_up_slot(split, node, walk, pairs)
            if split.level == 1:
                return
            node = 2 * split.level - 2 + (splits[here.index - split.up].side < 0)
        elif walk.nodes[child].count:
            _mark_strays(walk.nodes[child], split.slot, walk, pairs, 1)
            if visited < split.branches:
                index = here.index + 1 + (splits[here.index + 1].size if visited else 0)
                walk.nodes[child].index, walk.nodes[child].visited = index, 0
                node = child
            else:
                value = split.second_value if visited else split.first_value
                credit_leaf(child, value, walk, pairs)


@kernel
def explain_against(model: Any, tile: Any, slab: Any, members: Any, work: Any, pairs: Any) -> None:
    """Add to the credit of one output's trees, for the rows of a slab in the bits ``members``.

    ``work`` is the arrays of a Walk, and ``pairs`` None or those of a PairState. All that the walk
    writes to starts as 0.
    """
    splits, trees, sets = model
    credit, pending, strayed, n_strayed, weights, nodes, entries, shares, known = work
    n_rows, entry_words = entries.shape[1:]
    walk = Walk(
        pointer_to(tile),
        pointer_to(slab),
        pointer_to(credit),
        pointer_to(pending),
        pointer_to(strayed),
        pointer_to(n_strayed),
        pointer_to(weights),
        pointer_to(nodes),
        pointer_to(entries),
        pointer_to(shares),
        pointer_to(known),
        pointer_to(sets),
        n_rows,
        pending.shape[1],
        len(weights),
        entry_words,
    )
    nodes[2].count = n_rows
    for row in range(n_rows):
        _append(walk, list_of(2, walk) + row * entry_words, row, members[0], members[1])
    for index in range(len(trees)):
        if pairs is None:
            _walk_tree(pointer_to(splits), trees[index].start, walk, None)
        else:
            _walk_tree(pointer_to(splits), trees[index].start, walk, point_pairs(pairs))


@kernel
def add_leaves(splits: Any, trees: Any, sets: Any, tile: Any, totals: Any) -> None:
    """Add to the (rows, outputs) totals the leaves that the trees give a tile's rows."""
    for tree in trees:
        for row in range(tile.shape[1]):
            index = tree.start
            while True:
                split = splits[index]
                second = _passes(split, sets, tile[split.column, row]) != split.pass_is_first
                if second >= split.branches:
                    break
                index += 1 + (splits[index + 1].size if second else 0)
            totals[row, tree.output] += split.second_value if second else split.first_value
