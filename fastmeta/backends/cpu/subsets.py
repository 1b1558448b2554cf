"""Models for many subsets of the columns. See ``protocol/subsets.py``.

A panel of rows, one in each lane, stays in the first cache while every subset is scored on it. Hits
are counted there too: writing out the scores to count them would take a third as long again.
"""

import numpy as np

from fastmeta.backends.cpu.cholesky import solve as solve
from fastmeta.backends.cpu.intrinsics import prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import WIDTH, count_bits, load, pointer_to, store, to_bits, where
from fastmeta.backends.cpu.running_sums import add_terms, add_to, empty_sum
from fastmeta.backends.cpu.scratch import CACHE_LINE, aligned_zeros
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import Terms

Bundle = tuple[Array, ...]

MAX_FETCHED = 2**17  # Bytes of a panel. Two must fit the second cache.


def pack(tile: Array) -> Array:
    """(panels, columns, WIDTH): the columns of a few rows are together, and stay in cache."""
    n_columns, n_rows = tile.shape
    packed = aligned_zeros(-(-n_rows // WIDTH), n_columns, WIDTH)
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


def scores(packed: Array, n_rows: int, terms: Terms) -> Array:
    found = np.empty((*terms.bias.shape, n_rows))
    _scores(packed, *terms, aligned_zeros(terms.bias.shape[1], WIDTH), found)
    return found


def count_hits(packed: Array, labels: Array, terms: Terms) -> Array:
    hits = np.zeros(terms.bias.shape, np.int64)
    _count_hits(packed, labels, *terms, aligned_zeros(hits.shape[1], WIDTH), hits)
    return hits


@kernel
def _scores(
    packed: Array,
    columns: Array,
    sizes: Array,
    weights: Array,
    shifts: Array | None,
    bias: Array,
    space: Array,
    found: Array,
) -> None:
    (n_subsets, n_outputs, n_rows), lines, out = found.shape, pointer_to(space), pointer_to(found)
    terms, shape = _pointers(columns, sizes, weights, shifts, bias), (*weights.shape[1:], n_outputs)
    for panel in range(len(packed)):
        table, n_left = pointer_to(packed[panel]), n_rows - panel * WIDTH
        for subset in range(n_subsets):
            _fetch_next(packed, panel, subset, n_subsets)
            _score_panel(table, subset, terms, shape, lines)
            for output in range(n_outputs):
                at = (subset * n_outputs + output) * n_rows + panel * WIDTH
                if n_left >= WIDTH:
                    store(out, at, load(lines, output * WIDTH))
                else:
                    for lane in range(n_left):
                        out[at + lane] = lines[output * WIDTH + lane]


@kernel
def _count_hits(
    packed: Array,
    labels: Array,
    columns: Array,
    sizes: Array,
    weights: Array,
    shifts: Array | None,
    bias: Array,
    space: Array,
    hits: Array,
) -> None:
    (n_subsets, n_classes), lines, out = hits.shape, pointer_to(space), pointer_to(hits)
    terms, shape = _pointers(columns, sizes, weights, shifts, bias), (*weights.shape[1:], n_classes)
    members = np.empty(n_classes, np.int64)  # Of each class in the panel: a bit for each lane.
    for panel in range(len(packed)):
        table, members[:] = pointer_to(packed[panel]), 0
        for lane in range(min(WIDTH, labels.size - panel * WIDTH)):
            members[labels[panel * WIDTH + lane]] |= 1 << lane
        for subset in range(n_subsets):
            _fetch_next(packed, panel, subset, n_subsets)
            _score_panel(table, subset, terms, shape, lines)
            best, decided = load(lines, 0), 0
            for label in range(1, n_classes):
                own = load(lines, label * WIDTH)
                best = where(own > best, own, best)
            for label in range(n_classes):
                won = to_bits(best <= load(lines, label * WIDTH)) & ~decided
                out[subset * n_classes + label] += count_bits(won & members[label])
                decided |= won


@inlined
def _fetch_next(packed: Array, panel: int, subset: int, n_subsets: int) -> None:
    """Each subset fetches a share of the next panel: the hardware cannot foresee its reads."""
    size = packed.strides[0]
    if size <= MAX_FETCHED:
        share = (size // CACHE_LINE + n_subsets - 1) // n_subsets * CACHE_LINE
        start = np.int64(packed.ctypes.data) + (panel + 1) * size + subset * share
        for address in range(start, start + share, CACHE_LINE):
            prefetch(address)


@inlined
def _pointers(columns: Array, sizes: Array, weights: Array, shifts: Array, bias: Array) -> Bundle:
    """Passing the arrays themselves would count references for every panel and subset."""
    chosen = pointer_to(columns), pointer_to(sizes)
    return (*chosen, pointer_to(weights), pointer_to(shifts), pointer_to(bias))


@inlined
def _score_panel(table: Array, subset: int, terms: Bundle, shape: Bundle, lines: Array) -> None:
    """Write one subset's scores of a panel to ``lines``, one output after another."""
    (columns, sizes, weights, shifts, bias), (width, n_weighted, n_outputs) = terms, shape
    for output in range(n_outputs):
        store(lines, output * WIDTH, bias[subset * n_outputs + output])
    places = range(subset * width, subset * width + sizes[subset])
    model, zero = (table, columns, places, weights, shifts, n_weighted), empty_sum()
    out = lines, n_outputs - n_weighted
    # The more sums a load feeds, the better. One alone is slow, so four are two pairs.
    n_tripled = 0
    if shifts is None:  # Settled when the kernel is compiled.
        n_tripled = max(n_weighted - 2 * (-n_weighted % 3), 0)
        for output in range(0, n_tripled, 3):
            _add_sums((zero, zero, zero), model, output, out)
    for output in range(n_tripled, n_weighted - 1, 2):
        _add_sums((zero, zero), model, output, out)
    if (n_weighted - n_tripled) % 2:
        _add_sums((zero,), model, n_weighted - 1, out)


@inlined
def _add_sums(sums: Bundle, model: Bundle, output: int, out: Bundle) -> None:
    """Add the terms of as many weighted outputs as there are ``sums`` to their lines."""
    (table, columns, places, weights, shifts, n_weighted), (lines, first) = model, out
    for place in places:
        at = place * n_weighted + output
        sums = add_terms(sums, table, columns[place] * WIDTH, weights, shifts, at)
    add_to(lines, (first + output) * WIDTH, sums)
