"""What lies around each query. See ``protocol/surroundings.py``."""

import math

import numpy as np

from fastmeta.backends.cpu.distances import SINGLE, TINY, in_whole_lanes
from fastmeta.backends.cpu.gram import _decay
from fastmeta.backends.cpu.intrinsics import add_in_any_order, add_product, bits_of
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import (
    WIDTH,
    count_bits,
    load,
    lowest_bit,
    magnitude,
    pointer_to,
    spread,
    store,
    to_bits,
    where,
)
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.surroundings import ROUNDING

_INFINITE = 0x7FF << 52
_LN2 = math.log(2)


@inlined
def _number(bits: int) -> float:
    return np.int64(bits).view(np.float64)


def local_sets(distances: Array, queries: Array, labels: Array) -> Array:
    found = np.empty((len(queries), 5))
    _local_sets(*in_whole_lanes(distances, labels), queries, found)
    return found


@kernel
def _local_sets(distances: Array, labels: Array, queries: Array, found: Array) -> None:
    n_rows, tile, classes = labels.size, pointer_to(distances), pointer_to(labels)
    extremes = np.empty((3, WIDTH))
    for place in range(queries.size):
        query, line = queries[place], place * n_rows
        own, friend, farthest, enemy = labels[query], spread(np.inf), spread(0.0), spread(np.inf)
        labels[query] = np.nan  # Neither friend nor enemy.
        for start in range(0, n_rows, WIDTH):
            top = min(start, n_rows - WIDTH)  # The last lanes step back to be whole.
            d, unlike = load(tile, line + top), magnitude(load(classes, top) - own)
            friend = where(unlike <= 0.0, where(friend > d, d, friend), friend)
            farthest = where(unlike <= 0.0, where(d > farthest, d, farthest), farthest)
            enemy = where(unlike > 0.0, where(enemy > d, d, enemy), enemy)
        labels[query] = own
        store(pointer_to(extremes), 0, friend)
        store(pointer_to(extremes), WIDTH, farthest)
        store(pointer_to(extremes), 2 * WIDTH, enemy)
        to_friend, to_farthest, to_enemy = np.inf, 0.0, np.inf
        for lane in range(WIDTH):
            to_friend, to_enemy = (
                min(to_friend, extremes[0, lane]),
                min(to_enemy, extremes[2, lane]),
            )
            to_farthest = max(to_farthest, extremes[1, lane])

        # Only the distances between these two can tie with the enemy's in single precision.
        low, high = spread(to_enemy * (1 - SINGLE) - TINY), spread(to_enemy * (1 + SINGLE) + TINY)
        bar, size, first = np.float32(to_enemy), 0, n_rows
        for start in range(0, n_rows, WIDTH):
            top = min(start, n_rows - WIDTH)
            d = load(tile, line + top)
            inside = to_bits(low > d) >> (start - top)
            close = (to_bits(high > d) >> (start - top)) & ~inside
            size += count_bits(inside)
            while close:
                row = start + lowest_bit(close)
                close &= close - 1
                single = np.float32(tile[line + row])
                size += 1 if single < bar else 0
                first = min(first, row if single == bar and classes[row] != own else n_rows)
        found[place, 0], found[place, 1] = to_friend, to_farthest
        found[place, 2], found[place, 3], found[place, 4] = tile[line + first], first, size


@kernel
def reduce_runs(distances: Array, starts: Array) -> Array:
    """No distance is negative, so their bits sort as they do, and such extremes vectorise."""
    found = np.empty((4, len(distances), starts.size - 1))
    for place in range(len(distances)):
        for run in range(starts.size - 1):
            line = distances[place, starts[run] : starts[run + 1]]
            total, squares, least, greatest = 0.0, 0.0, _INFINITE, 0
            for row in range(line.size):
                total = add_in_any_order(total, line[row])
                squares = add_in_any_order(squares, line[row] * line[row])
                least, greatest = min(least, bits_of(line[row])), max(greatest, bits_of(line[row]))
            found[0, place, run], found[1, place, run] = total, squares
            found[2, place, run], found[3, place, run] = _number(least), _number(greatest)
    return found


@kernel
def weigh(
    distances: Array,
    queries: Array,
    labels: Array,
    diameter: float,
    alpha: float,
    ring_alpha: float,
) -> Array:
    found, w, v = np.empty((queries.size, 5)), np.empty(labels.size), np.empty(labels.size)
    n_rings = int(diameter) + 2
    ring_weights = np.array([2.0 ** (-ring_alpha * max(ring, 1)) for ring in range(n_rings)])
    for place in range(queries.size):
        line, query = distances[place], queries[place]
        for row in range(line.size):
            room = diameter - line[row]
            w[row] = _decay(_LN2 * alpha * line[row] / room if room > 0 else np.inf)
        for row in range(line.size):
            v[row] = ring_weights[np.uint32(np.ceil(line[row] * (1 - ROUNDING)))]
        own, w[query], v[query] = labels[query], 0.0, 0.0
        weights = lengths = enemies = rings = ring_enemies = 0.0
        for row in range(line.size):
            is_enemy = 1.0 if labels[row] != own else 0.0
            weights, rings = add_in_any_order(weights, w[row]), add_in_any_order(rings, v[row])
            lengths = add_product(lengths, w[row], line[row])
            enemies = add_product(enemies, w[row], is_enemy)
            ring_enemies = add_product(ring_enemies, v[row], is_enemy)
        found[place, 0], found[place, 1], found[place, 2] = weights, lengths, enemies
        found[place, 3], found[place, 4] = rings, ring_enemies
    return found
