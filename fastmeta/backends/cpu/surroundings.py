"""What lies around each query. See ``protocol/surroundings.py``.

No distance is negative, so their bits sort as they do, and LLVM vectorises extremes of integers.
"""

import math

import numpy as np

from fastmeta.backends.cpu.gram import _decay
from fastmeta.backends.cpu.intrinsics import add_in_any_order, bits_of
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.surroundings import ROUNDING

_INFINITE = 0x7FF << 52
_LN2 = math.log(2)


@inlined
def _number(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@kernel
def local_sets(distances: Array, queries: Array, labels: Array) -> Array:
    found, n_rows = np.empty((queries.size, 5)), labels.size
    for place in range(queries.size):
        line, query = distances[place], queries[place]
        own, friend, farthest, enemy = labels[query], _INFINITE, 0, _INFINITE
        for row in range(n_rows):
            bits, is_enemy = bits_of(line[row]), labels[row] != own
            no_friend = is_enemy | (row == query)
            friend = min(friend, _INFINITE if no_friend else bits)
            farthest = max(farthest, 0 if no_friend else bits)
            enemy = min(enemy, bits if is_enemy else _INFINITE)
        bar, size, first = np.float32(_number(enemy)), 0, n_rows
        for row in range(n_rows):
            single = np.float32(line[row])
            size += 1 if single < bar else 0
            first = min(first, row if (single == bar) & (labels[row] != own) else n_rows)
        found[place, 0], found[place, 1] = _number(friend), _number(farthest)
        found[place, 2], found[place, 3], found[place, 4] = line[first], first, size
    return found


@kernel
def reduce_runs(distances: Array, starts: Array) -> Array:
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
    found = np.empty((queries.size, 5))
    for place in range(queries.size):
        line, query = distances[place], queries[place]
        own = labels[query]
        weights = lengths = enemies = rings = ring_enemies = 0.0
        for row in range(labels.size):
            d, is_other, is_enemy = line[row], row != query, labels[row] != own
            w = _decay(_LN2 * alpha * d / (diameter - d))
            v = _decay(_LN2 * ring_alpha * max(np.ceil(d * (1 - ROUNDING)), 1.0))
            w, v = w if is_other & (d < diameter) else 0.0, v if is_other else 0.0
            weights, rings = add_in_any_order(weights, w), add_in_any_order(rings, v)
            lengths = add_in_any_order(lengths, w * d)
            enemies = add_in_any_order(enemies, w if is_enemy else 0.0)
            ring_enemies = add_in_any_order(ring_enemies, v if is_enemy else 0.0)
        found[place, 0], found[place, 1], found[place, 2] = weights, lengths, enemies
        found[place, 3], found[place, 4] = rings, ring_enemies
    return found
