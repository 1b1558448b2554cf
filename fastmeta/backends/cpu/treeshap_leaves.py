"""How the walk of ``treeshap_background`` shares a leaf's value out, to columns and to pairs.

The interactions of a column are Shapley values too. If the background row strays on it, they are
half those of the game without it; if the row does, minus half.
"""

from typing import Any, Final, NamedTuple

import numpy as np

from fastmeta.backends.cpu.jit import inlined
from fastmeta.backends.cpu.lanes import (
    WIDTH,
    count_bits,
    from_bits,
    load,
    lowest_bit,
    pointer_to,
    spread,
    store,
    where,
)

SLAB: Final = 128
"""The background rows that share one walk: two words of bits."""
REMEMBERED_SLOTS: Final = 10
"""On paths up to this long, rows often stray alike, and their shares are worked out once."""
ROW, LOW, HIGH, STRAYS = range(4)  # The words of an entry; the last runs on past 64 slots.


class PairState(NamedTuple):
    """Pointers to what interactions add to a walk."""

    players: Any
    terms: Any
    slot_players: Any  # (slots,)
    strayed: Any  # (slots, 2): the background rows that stray on each, as bits
    pending: Any  # (n_rows, slots, width): by a pair's later slot, then by its earlier one
    shares: Any  # (2**REMEMBERED_SLOTS, REMEMBERED_SLOTS, WIDTH)
    n_players: int
    n_slots: int


@inlined
def point_pairs(arrays: Any) -> Any:
    players, terms, slot_players, strayed, pending, shares = arrays
    return PairState(
        pointer_to(players),
        pointer_to(terms),
        pointer_to(slot_players),
        pointer_to(strayed),
        pointer_to(pending),
        pointer_to(shares),
        len(terms),
        len(slot_players),
    )


@inlined
def list_of(node: int, walk: Any) -> Any:
    return node * walk.n_rows * walk.entry_words


@inlined
def _shares(at: int, window: int, low: Any, high: Any, without: Any, walk: Any) -> Any:
    """An entry's Shapley weights for WIDTH slots, summed over the background rows in these bits.

    ``without`` is how many of the row's strays, and of each background row's, are left out.
    """
    c = -without[0]
    for word in range(STRAYS, walk.entry_words):
        c += count_bits(walk.entries[at + word])
    given, taken = spread(0.0), 0.0
    for _ in range(count_bits(low) + count_bits(high)):
        in_high = -np.int64(low == 0)
        row = lowest_bit(low | high & in_high) + (64 & in_high)
        low, high = low & low - 1, high & high + in_high
        weight = 2 * (c * walk.n_weights + walk.n_strayed[row] - without[1])
        given = given + load(walk.strayed, row * walk.width + window) * walk.weights[weight]
        taken += walk.weights[weight + 1]
    strays = walk.entries[at + STRAYS + (window >> 6)] >> (window & 63)
    return given - where(from_bits(strays), taken, 0.0)


@inlined
def _column_shares(at: int, window: int, walk: Any) -> Any:
    return _shares(at, window, walk.entries[at + LOW], walk.entries[at + HIGH], (0, 0), walk)


@inlined
def _pair_shares(at: int, slot: int, window: int, walk: Any, pairs: Any) -> Any:
    low, high = walk.entries[at + LOW], walk.entries[at + HIGH]
    strays = walk.entries[at + STRAYS + (slot >> 6)] >> (slot & 63) & 1
    if not strays:
        low, high = low & pairs.strayed[2 * slot], high & pairs.strayed[2 * slot + 1]
    return _shares(at, window, low, high, (strays, 1 - strays), walk) * (0.5 - strays)


@inlined
def _add(totals: Any, at: int, terms: Any) -> None:
    store(totals, at, load(totals, at) + terms)


@inlined
def credit_leaf(node: int, value: float, walk: Any, pairs: Any) -> None:
    side, words, start = walk.nodes[node], walk.entry_words, list_of(node, walk)
    slots, stop = side.slots, start + side.count * words
    if slots > REMEMBERED_SLOTS:
        for at in range(start, stop, words):
            row = walk.entries[at + ROW]
            for window in range(0, slots, WIDTH):
                shares = _column_shares(at, window, walk)
                _add(walk.pending, row * walk.width + window, shares * value)
                if pairs is not None:
                    for slot in range(window + 1, slots):
                        place = (row * pairs.n_slots + slot) * walk.width + window
                        shares = _pair_shares(at, slot, window, walk, pairs)
                        _add(pairs.pending, place, shares * value)
        return
    for pattern in range(1 << slots):
        walk.known[pattern] = 0
    for at in range(start, stop, words):
        row, pattern = walk.entries[at + ROW], walk.entries[at + STRAYS]
        if not walk.known[pattern]:
            walk.known[pattern] = 1
            store(walk.shares, pattern * WIDTH, _column_shares(at, 0, walk))
            if pairs is not None:
                for slot in range(1, slots):
                    shares = _pair_shares(at, slot, 0, walk, pairs)
                    store(pairs.shares, (pattern * REMEMBERED_SLOTS + slot) * WIDTH, shares)
        _add(walk.pending, row * walk.width, load(walk.shares, pattern * WIDTH) * value)
        if pairs is not None:
            for slot in range(1, slots):
                shares = load(pairs.shares, (pattern * REMEMBERED_SLOTS + slot) * WIDTH)
                _add(pairs.pending, (row * pairs.n_slots + slot) * walk.width, shares * value)


@inlined
def give_up_slot(split: Any, node: int, walk: Any, pairs: Any) -> None:
    """Move the credit of a path's last slot to its column, and to that column's pairs."""
    start, words = list_of(node, walk), walk.entry_words
    slot, column = split.slot, split.column * walk.n_rows
    for at in range(start, start + walk.nodes[node].count * words, words):
        row = walk.entries[at + ROW]
        walk.credit[column + row] += walk.pending[row * walk.width + slot]
        walk.pending[row * walk.width + slot] = 0.0
        if pairs is not None:
            pending = (row * pairs.n_slots + slot) * walk.width
            terms = pairs.slot_players[slot] * pairs.n_players
            for other in range(slot):
                term = pairs.terms[terms + pairs.slot_players[other]]
                if term >= 0:
                    walk.credit[term * walk.n_rows + row] += pairs.pending[pending + other]
            for window in range(0, slot, WIDTH):
                store(pairs.pending, pending + window, 0.0)
