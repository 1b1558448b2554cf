"""Models for many subsets of the columns. See ``protocol/subsets.py``.

A panel of rows, one in each lane, stays in the first cache while every subset is scored on it. Its
classes are chosen there too: writing out the scores for that would take a third as long again.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fastmeta.backends.cpu.cholesky import solve as solve
from fastmeta.backends.cpu.intrinsics import prefetch
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.lanes import (
    WIDTH,
    count_bits,
    load,
    lowest_bit,
    pointer_to,
    store,
    to_bits,
    where,
)
from fastmeta.backends.cpu.running_sums import add_terms, add_to, empty_sum
from fastmeta.backends.cpu.scratch import CACHE_LINE, aligned_zeros
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.subsets import (
    LEAST_CHANCE,
    GaussianModels,
    HeldOut,
    LinearModels,
    Loss,
    Subsets,
    Terms,
)

Bundle = tuple[Array, ...]

MAX_FETCHED = 2**17  # Bytes of a panel. Two must fit the second cache.


def fit_linear(scatters: Array, models: LinearModels, subsets: Subsets) -> Terms:
    tasks = subsets
    if len(scatters) > 1:
        tasks = Subsets._make(np.concatenate([own] * len(scatters)) for own in subsets)
    return models.fit(np, subsets, lambda ridge, right: solve(scatters, tasks, ridge, ridge, right))


def fit_gaussian(models: GaussianModels, subsets: Subsets) -> Terms:
    columns = subsets.columns.astype(np.intp)
    means, variances, smoothing = (own.take(columns, axis=1) for own in models[:3])
    smoothing = (smoothing * (np.arange(smoothing.shape[2]) < subsets.sizes[:, None]))[..., None]
    informative = smoothing[..., 0] > 0
    variances += smoothing.max(axis=2, keepdims=True)
    variances[~informative] = 1 / (2 * np.pi)
    slopes = 1 / np.sqrt(2 * variances)
    slopes[~informative] = 0
    logs = np.einsum("fswc->fsc", np.log(2 * np.pi * variances))
    by_fold = slopes, -slopes * means, models.log_priors[:, None] - logs / 2
    return Terms(*subsets, *(own.reshape(-1, *own.shape[2:]) for own in by_fold))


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


def _by_fold(rows: HeldOut, terms: Terms) -> Iterator[tuple[int, int, slice, Terms]]:
    """Where each fold's rows start and end, its tasks, and their terms."""
    n_subsets = len(terms.sizes)
    for fold, (first, end) in enumerate(pairwise(rows.starts.tolist())):
        tasks = slice(fold * n_subsets, (fold + 1) * n_subsets)
        shifts = None if terms.shifts is None else terms.shifts[tasks]
        yield first, end, tasks, Terms(*terms[:2], terms.weights[tasks], shifts, terms.bias[tasks])


def count_choices(rows: HeldOut, terms: Terms) -> Array:
    n_tasks, n_classes = terms.bias.shape
    counts = np.zeros((n_tasks, 2, n_classes), np.int64 if rows.weights is None else np.float64)
    space = aligned_zeros(n_classes, WIDTH)
    for first, end, tasks, own in _by_fold(rows, terms):
        _count_choices(*rows[:3], first, end, *own, space, counts[tasks])
    return counts.astype(np.float64, copy=False)


def sum_losses(rows: HeldOut, terms: Terms, loss: Loss) -> Array:
    sums = []
    for first, end, _, own in _by_fold(rows, terms):
        panel, skipped = divmod(first, WIDTH)
        outputs = scores(rows.packed[panel : -(-end // WIDTH)], skipped + end - first, own)
        losses = _losses(outputs[:, :, skipped:], rows.truth[first:end], loss)
        if rows.weights is not None:
            losses *= rows.weights[first:end]
        sums.append(losses.sum(axis=1))
    return np.concatenate(sums)


def _losses(outputs: Array, truth: Array, loss: Loss) -> Array:
    """(subsets, rows). It overwrites the outputs."""
    if loss is not Loss.LOG:
        errors = np.subtract(outputs[:, 0], truth, out=outputs[:, 0])
        return (np.square if loss is Loss.SQUARED else np.abs)(errors, out=errors)
    outputs -= outputs.max(axis=1, keepdims=True)
    own = outputs[:, truth, np.arange(len(truth))]
    losses = np.log(np.exp(outputs, out=outputs).sum(axis=1)) - own
    return np.clip(losses, LEAST_CHANCE, -np.log(LEAST_CHANCE), out=losses)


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
def _count_choices(
    packed: Array,
    labels: Array,
    row_weights: Array | None,
    first: int,
    end: int,
    columns: Array,
    sizes: Array,
    weights: Array,
    shifts: Array | None,
    bias: Array,
    space: Array,
    counts: Array,
) -> None:
    (n_subsets, _, n_classes), lines, out = counts.shape, pointer_to(space), pointer_to(counts)
    terms, shape = _pointers(columns, sizes, weights, shifts, bias), (*weights.shape[1:], n_classes)
    members = np.empty(n_classes, np.int64)  # Of each class in the panel: a bit for each lane.
    weighing, last = pointer_to(row_weights), n_classes - 1
    for panel in range(first // WIDTH, (end + WIDTH - 1) // WIDTH):
        table, top, in_fold, members[:] = pointer_to(packed[panel]), panel * WIDTH, 0, 0
        for lane in range(max(first - top, 0), min(end - top, WIDTH)):
            members[labels[top + lane]] |= 1 << lane
            in_fold |= 1 << lane
        for subset in range(n_subsets):
            _fetch_next(packed, panel, subset, n_subsets)
            _score_panel(table, subset, terms, shape, lines)
            # The first class wins where it reaches the best of the others; the last gets the rest.
            best, undecided, at = load(lines, last * WIDTH), in_fold, 2 * subset * n_classes
            for label in range(1, last):
                own = load(lines, label * WIDTH)
                best = where(own > best, own, best)
            for label in range(last):
                won = to_bits(best <= load(lines, label * WIDTH)) & undecided
                undecided ^= won
                out[at + label] += _weight_of(won & members[label], weighing, top)
                out[at + n_classes + label] += _weight_of(won, weighing, top)
            out[at + last] += _weight_of(undecided & members[last], weighing, top)
            out[at + n_classes + last] += _weight_of(undecided, weighing, top)


@inlined
def _weight_of(lanes: int, weights: Array | None, top: int) -> float:
    if weights is None:  # Settled when the kernel is compiled.
        return count_bits(lanes)  # type: ignore[no-any-return]
    total = 0
    while lanes:
        total += weights[top + lowest_bit(lanes)]
        lanes &= lanes - 1
    return total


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
