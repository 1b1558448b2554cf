"""Weighted moments with a response. See ``protocol/comoments.py``."""

import numpy as np

from fastmeta.backends.cpu.intrinsics import LARGEST, add_in_any_order, add_product, greater, lesser
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.comoments import (
    COUNT,
    INFINITE,
    M2,
    MAXIMUM,
    MEAN,
    MINIMUM,
    N_FIELDS,
    PRODUCT,
    RESPONSE_M2,
    RESPONSE_MEAN,
    SQUARED_WEIGHT,
    WEIGHT,
)

PIECE_ROWS = 1024  # With their weights and responses, they stay in the first cache.


def add_comoments(
    tile: Array, starts: Array, scale: Array, weights: Array, responses: Array, state: Array
) -> None:
    _add_comoments(tile, starts, scale, weights, responses, state, *np.zeros((2, N_FIELDS)))


@inlined
def _merge(state: Array, other: Array) -> None:
    """Chan, Golub and LeVeque (1979), with weights in place of counts."""
    state[INFINITE] += other[INFINITE]
    if not other[COUNT]:
        return
    share = other[WEIGHT] / (state[WEIGHT] + other[WEIGHT])
    dx, dy = other[MEAN] - state[MEAN], other[RESPONSE_MEAN] - state[RESPONSE_MEAN]
    between = state[WEIGHT] * share
    state[M2] += other[M2] + between * dx * dx
    state[RESPONSE_M2] += other[RESPONSE_M2] + between * dy * dy
    state[PRODUCT] += other[PRODUCT] + between * dx * dy
    state[MEAN] += dx * share
    state[RESPONSE_MEAN] += dy * share
    for field in COUNT, WEIGHT, SQUARED_WEIGHT:
        state[field] += other[field]
    state[MINIMUM] = min(state[MINIMUM], other[MINIMUM])
    state[MAXIMUM] = max(state[MAXIMUM], other[MAXIMUM])


@inlined
def _measure_rows(run: Array, weights: Array, responses: Array, out: Array) -> None:
    """The fields that depend only on which values of the run are present."""
    total = squares = weighted = 0.0
    count = infinite = 0
    for row in range(run.size):
        present, weight = abs(run[row]) <= LARGEST, weights[row]
        weight = weight if present else 0.0
        total, squares = add_in_any_order(total, weight), add_product(squares, weight, weight)
        weighted = add_product(weighted, weight, responses[row])
        count += present
        infinite += abs(run[row]) > LARGEST
    mean, m2 = weighted / total, 0.0
    for row in range(run.size):
        distance = responses[row] - mean
        distance = distance if abs(run[row]) <= LARGEST else 0.0
        m2 = add_product(m2, weights[row] * distance, distance)
    out[COUNT], out[WEIGHT], out[SQUARED_WEIGHT], out[INFINITE] = count, total, squares, infinite
    out[RESPONSE_MEAN], out[RESPONSE_M2] = mean, m2


@inlined
def _measure_values(
    run: Array, scale: float, weights: Array, responses: Array, out: Array, gaps: bool
) -> bool:
    """The other fields, given those of ``_measure_rows``. Without ``gaps``, one gives False."""
    total, low, high = 0.0, LARGEST, -LARGEST
    for row in range(run.size):
        value = run[row]
        present = not gaps or abs(value) <= LARGEST
        total = add_product(total, weights[row], value * scale if present else 0.0)
        low = lesser(low, value if present else LARGEST)
        high = greater(high, value if present else -LARGEST)
    if not (gaps or abs(total) <= LARGEST):
        return False
    # The sum of equal values rounds: their mean must still be that value, exactly.
    mean, centre = low * scale if low == high else total / out[WEIGHT], out[RESPONSE_MEAN]
    m2 = product = 0.0
    for row in range(run.size):
        distance = run[row] * scale - mean if not gaps or abs(run[row]) <= LARGEST else 0.0
        weighted = weights[row] * distance
        m2 = add_product(m2, weighted, distance)
        product = add_product(product, weighted, responses[row] - centre)
    out[MEAN], out[M2], out[PRODUCT], out[MINIMUM], out[MAXIMUM] = mean, m2, product, low, high
    return True


@kernel
def _add_comoments(
    tile: Array,
    starts: Array,
    scale: Array,
    weights: Array,
    responses: Array,
    state: Array,
    complete: Array,
    with_gaps: Array,
) -> None:
    for label in range(starts.size - 1):
        for first in range(starts[label], starts[label + 1], PIECE_ROWS):
            stop = min(first + PIECE_ROWS, starts[label + 1])
            w, y = weights[first:stop], responses[first:stop]
            _measure_rows(w, w, y, complete)  # No weight is missing.
            for column in range(len(tile)):
                run = tile[column, first:stop]
                if _measure_values(run, scale[column], w, y, complete, False):
                    _merge(state[column, label], complete)
                else:
                    _measure_rows(run, w, y, with_gaps)
                    _measure_values(run, scale[column], w, y, with_gaps, True)
                    _merge(state[column, label], with_gaps)


@kernel
def merge_comoments(state: Array, other: Array) -> None:
    for column in range(state.shape[0]):
        for label in range(state.shape[1]):
            _merge(state[column, label], other[column, label])
