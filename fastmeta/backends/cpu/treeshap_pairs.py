"""What path-dependent interactions add to the walk of ``treeshap_paths``.

The interaction of two columns is half the integral of the second derivative where a Shapley value
has the first. A column above a split is one factor of its reach: P * (1 - t) + t if the row has
followed that column's splits, whose shares multiply to P, and P * (1 - t) if it has strayed. So the
pair gets the split's own credit, point by point, times that factor's relative *rate* of change:

    (1 - P) / (P * (1 - t) + t)    or    -1 / (1 - t).

The quadrature weights are small where these are large, so this too is stable at any depth.
"""

from typing import Any, Final, NamedTuple

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import WIDTH, load, pointer_to, spread, store, where

EDGE: Final = np.dtype(
    [
        ("side", np.float64),  # Of the child that the walk is in.
        ("player", np.int64),
        ("slots", np.int64),  # Distinct columns down to here.
    ]
)


class Above(NamedTuple):
    """Pointers to what a walk knows of the splits above it."""

    players: Any
    terms: Any
    edges: Any  # (levels,) EDGE records
    rates: Any  # (levels, points), halved. Level 0 has those of a row that strayed.
    latest: Any  # (slots,): the level of the column's lowest split
    strayed: Any  # (stride,): the credit of a pair whose upper column the row strayed on
    n_players: int


def buffers(depth: int, n_rows: int) -> tuple[Any, ...]:
    levels = depth + 1
    latest = np.zeros(levels, np.int64)
    return np.zeros(levels, EDGE), np.zeros((levels, WIDTH)), latest, np.zeros(n_rows + WIDTH)


@inlined
def point_above(arrays: Any) -> Any:
    """``arrays`` are the players and terms of ``Pairs``, and then ``buffers``."""
    players, terms, edges, rates, latest, strayed = arrays
    return Above(
        pointer_to(players),
        pointer_to(terms),
        pointer_to(edges),
        pointer_to(rates),
        pointer_to(latest),
        pointer_to(strayed),
        len(terms),
    )


@inlined
def note_edge(split: Any, parent: Any, walk: Any, above: Any) -> None:
    """On the way down to a split. The root is its own parent."""
    t = load(walk.rule, 0)
    if not split.up:
        store(above.rates, 0, 0.5 / (t - 1.0))
        return
    edge = above.edges[parent.level]
    edge.side, edge.player = split.side, above.players[parent.column]
    edge.slots = max(above.edges[parent.level - 1].slots, parent.slot + 1)
    above.latest[parent.slot] = parent.level
    shares = parent.prior * (parent.share if split.side > 0 else 1.0 - parent.share)
    store(above.rates, parent.level * WIDTH, 0.5 * (1.0 - shares) / (shares * (1.0 - t) + t))


@inlined
def _integrate(effects: int, level: int, walk: Any, above: Any) -> Any:
    total = spread(0.0)
    for point in range(walk.n_points):
        rate = above.rates[level * WIDTH + point]
        total = total + load(walk.reach, effects + point * WIDTH) * rate
    return total


@inlined
def credit_pairs(split: Any, walk: Any, above: Any) -> None:
    """On leaving a split, whose credit by point has taken the place of its reach."""
    above.latest[split.slot] = split.earlier
    effects = split.level * walk.n_points * walk.stride
    for row in range(0, walk.n_rows, WIDTH):
        store(above.strayed, row, _integrate(effects + row * walk.n_points, 0, walk, above))
    terms = np.int64(above.players[split.column]) * above.n_players
    for slot in range(above.edges[split.level - 1].slots):
        level = above.latest[slot]
        edge = above.edges[level]
        term, side, lean = above.terms[terms + edge.player], edge.side, level * walk.stride
        if term < 0:
            continue
        for row in range(0, walk.n_rows, WIDTH):
            followed = _integrate(effects + row * walk.n_points, level, walk, above)
            follows = load(walk.lean, lean + row) * side > 0.0
            credit, at = (
                where(follows, followed, load(above.strayed, row)),
                term * walk.stride + row,
            )
            store(walk.credit, at, load(walk.credit, at) + credit)


@kernel
def subtract_pairs(members: Any, values: Any) -> None:
    """Turn the Shapley values among the (outputs, terms, rows) values into main effects."""
    n_columns = values.shape[1] - len(members)
    for terms in values:
        for pair in range(len(members)):
            for column in members[pair]:
                main, shared = terms[column], terms[n_columns + pair]
                for row in range(len(main)):
                    main[row] -= shared[row]
