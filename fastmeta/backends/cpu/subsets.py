"""Models for many subsets of the columns. See ``protocol/subsets.py``.

The inner loops keep two lines of sums in registers, so that each load feeds two products. A third
line would not fit the registers of AVX2.
"""

import numpy as np

from fastmeta.backends.cpu.intrinsics import greater
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import WIDTH, load, pointer_to, spread, store
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import Subsets

CACHE_LINE = 64
BAND = 8  # Panels that stay in cache while every subset is scored on them.


def _aligned_zeros(size: int) -> Array:
    space = np.zeros(size + CACHE_LINE // 8)
    skip = -space.ctypes.data % CACHE_LINE // 8
    return space[skip : skip + size]


@inlined
def _whole_lanes(size: int) -> int:
    return (size + WIDTH - 1) // WIDTH * WIDTH


def solve(matrices: Array, subsets: Subsets, ridge: Array, floors: Array, right: Array) -> Array:
    _, width, n_outputs = right.shape
    solutions = np.zeros(right.shape)
    work = _aligned_zeros((width + 2) * (width + n_outputs + 3 * WIDTH))
    _solve(matrices, *subsets, ridge, floors, right, work, solutions)
    return solutions


@kernel
def _solve(
    matrices: Array,
    columns: Array,
    sizes: Array,
    ridge: Array,
    floors: Array,
    right: Array,
    space: Array,
    solutions: Array,
) -> None:
    n_outputs, work = right.shape[2], pointer_to(space)
    for subset in range(sizes.size):
        matrix, own, size = matrices[subset % len(matrices)], columns[subset], sizes[subset]
        # The right sides follow each line, where factorising does their forward substitution too.
        sides = _whole_lanes(size)
        end = sides + _whole_lanes(n_outputs)
        # An odd number of cache lines, or the lines would share cache sets.
        step = end + WIDTH // 2
        for place in range(0, (size + 2) * step, WIDTH):
            store(work, place, 0.0)
        for i in range(size):
            line, indices = pointer_to(matrix[own[i]]), pointer_to(own)
            for j in range(i, size):
                work[i * step + j] = line[indices[j]]
            work[i * step + i] += ridge[subset, i]
            for output in range(n_outputs):
                work[i * step + sides + output] = right[subset, i, output]
        _factorise(work, size, step, end, pointer_to(floors[subset]))
        _substitute_back(work, size, step, sides, end)
        for i in range(size):
            for output in range(n_outputs):
                solutions[subset, i, output] = work[i * step + sides + output]


@inlined
def _factorise(work: Array, size: int, step: int, end: int, floors: Array) -> None:
    """Leaves the upper factor, with the inverse of its diagonal on the diagonal."""
    for top in range(0, size, 2):
        first = top // WIDTH * WIDTH
        for j in range(first, end, WIDTH):
            at = top * step + j
            a, b = load(work, at), load(work, at + step)
            for line in range(0, top * step, step):
                known = load(work, line + j)
                a = a - known * work[line + top]
                b = b - known * work[line + top + 1]
            store(work, at, a)
            store(work, at + step, b)
        for i in range(top, min(top + 2, size)):
            line = i * step
            for above in range(top * step, line, step):
                factor = work[above + i]
                for j in range(first, end, WIDTH):
                    store(work, line + j, load(work, line + j) - load(work, above + j) * factor)
            inverse = 1 / np.sqrt(max(work[line + i], floors[i]))
            # Lanes left of the diagonal ride along. Unchecked they could grow, or turn denormal.
            for j in range(first, i):
                work[line + j] = 0.0
            for j in range(first, end, WIDTH):
                store(work, line + j, load(work, line + j) * inverse)
            work[line + i] = inverse


@inlined
def _substitute_back(work: Array, size: int, step: int, sides: int, end: int) -> None:
    for j in range(sides, end, WIDTH):
        for i in range(size - 1, -1, -1):
            rest = load(work, i * step + j)
            for below in range(size - 1, i, -1):
                rest = rest - load(work, below * step + j) * work[i * step + below]
            store(work, i * step + j, rest * work[i * step + i])


def pack(tile: Array) -> Array:
    """(panels, columns, WIDTH): the columns of a few rows are together, and stay in cache."""
    n_columns, n_rows = tile.shape
    n_panels = -(-n_rows // WIDTH)
    packed = _aligned_zeros(n_panels * n_columns * WIDTH).reshape(n_panels, n_columns, WIDTH)
    _pack(tile, packed)
    return packed


@kernel
def _pack(tile: Array, packed: Array) -> None:
    n_columns, n_rows = tile.shape
    for panel in range(n_rows // WIDTH):
        for column in range(n_columns):
            values = load(pointer_to(tile), column * n_rows + panel * WIDTH)
            store(pointer_to(packed), (panel * n_columns + column) * WIDTH, values)
    for column in range(n_columns):
        for row in range(n_rows // WIDTH * WIDTH, n_rows):
            packed[row // WIDTH, column, row % WIDTH] = tile[column, row]


def linear_scores(
    packed: Array, n_rows: int, subsets: Subsets, weights: Array, bias: Array
) -> Array:
    scores = np.empty((*bias.shape, n_rows))
    _linear_scores(packed, *subsets, weights, bias, np.empty(WIDTH), scores)
    return scores


def gaussian_scores(
    packed: Array, n_rows: int, subsets: Subsets, slopes: Array, shifts: Array, bias: Array
) -> Array:
    scores = np.empty((*bias.shape, n_rows))
    _gaussian_scores(packed, *subsets, slopes, shifts, bias, np.empty(WIDTH), scores)
    return scores


@inlined
def _put(scores: Array, line: int, n_rows: int, panel: int, values: Array, spare: Array) -> None:
    """Store a panel's scores in a line of the flattened (subsets, outputs). The last is short."""
    first = panel * WIDTH
    if first + WIDTH <= n_rows:
        store(scores, line * n_rows + first, values)
        return
    store(spare, 0, values)
    for row in range(first, n_rows):
        scores[line * n_rows + row] = spare[row - first]


@kernel
def _linear_scores(
    packed: Array,
    columns: Array,
    sizes: Array,
    weights: Array,
    bias: Array,
    space: Array,
    scores: Array,
) -> None:
    (n_subsets, width, n_weighted), (_, n_outputs, n_rows) = weights.shape, scores.shape
    table, chosen, weight = pointer_to(packed), pointer_to(columns), pointer_to(weights)
    start, spare, out = pointer_to(bias), pointer_to(space), pointer_to(scores)
    paired = n_weighted - n_weighted % 2
    for band in range(0, len(packed), BAND):
        for subset in range(n_subsets):
            places = range(subset * width, subset * width + sizes[subset])
            first_line = (subset + 1) * n_outputs - n_weighted
            for panel in range(band, min(band + BAND, len(packed))):
                base = panel * packed.shape[1] * WIDTH
                for line in range(subset * n_outputs, first_line):
                    _put(out, line, n_rows, panel, spread(start[line]), spare)
                for output in range(0, paired, 2):
                    line = first_line + output
                    a, b = spread(start[line]), spread(start[line + 1])
                    for place in places:
                        values = load(table, base + chosen[place] * WIDTH)
                        at = place * n_weighted + output
                        a = a + values * weight[at]
                        b = b + values * weight[at + 1]
                    _put(out, line, n_rows, panel, a, spare)
                    _put(out, line + 1, n_rows, panel, b, spare)
                for output in range(paired, n_weighted):
                    a = spread(start[first_line + output])
                    for place in places:
                        values = load(table, base + chosen[place] * WIDTH)
                        a = a + values * weight[place * n_weighted + output]
                    _put(out, first_line + output, n_rows, panel, a, spare)


@kernel
def _gaussian_scores(
    packed: Array,
    columns: Array,
    sizes: Array,
    slopes: Array,
    shifts: Array,
    bias: Array,
    space: Array,
    scores: Array,
) -> None:
    (n_subsets, width, n_outputs), n_rows = slopes.shape, scores.shape[2]
    table, chosen = pointer_to(packed), pointer_to(columns)
    slope, shift = pointer_to(slopes), pointer_to(shifts)
    start, spare, out = pointer_to(bias), pointer_to(space), pointer_to(scores)
    for band in range(0, len(packed), BAND):
        for subset in range(n_subsets):
            for panel in range(band, min(band + BAND, len(packed))):
                base = panel * packed.shape[1] * WIDTH
                for output in range(n_outputs):
                    line = subset * n_outputs + output
                    total = spread(start[line])
                    for place in range(subset * width, subset * width + sizes[subset]):
                        values = load(table, base + chosen[place] * WIDTH)
                        at = place * n_outputs + output
                        distance = values * slope[at] + shift[at]
                        total = total - distance * distance
                    _put(out, line, n_rows, panel, total, spare)


@kernel
def count_hits(scores: Array, labels: Array) -> Array:
    n_subsets, n_classes, n_rows = scores.shape
    hits = np.zeros((n_subsets, n_classes), np.int64)
    best, choice = np.empty(n_rows), np.empty(n_rows, np.int64)
    for subset in range(n_subsets):
        for row in range(n_rows):
            best[row], choice[row] = scores[subset, 0, row], 0
        for label in range(1, n_classes):
            for row in range(n_rows):
                score, so_far = scores[subset, label, row], best[row]
                # Arithmetic, as a conditional store would become a slow masked one.
                choice[row] += (label - choice[row]) & -np.int64(score > so_far)
                best[row] = greater(so_far, score)
        for row in range(n_rows):
            hits[subset, np.uint32(labels[row])] += choice[row] == labels[row]
    return hits
