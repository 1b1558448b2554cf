"""Expected information. See ``protocol/chance.py``."""

import math

import numpy as np

from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.chance import MIN_SERIES_MEAN, N_MOMENTS, NEGLIGIBLE

TASK_PAIRS = 20_000


def expected_terms(sizes: Array, others: Array, repeats: Array, n_rows: float) -> Array:
    sums, step = np.zeros(len(sizes)), TASK_PAIRS // len(others) + 1

    def task(first: int) -> None:
        own, moments = slice(first, first + step), np.empty(N_MOMENTS + 1)
        _expected_terms(sizes[own], others, repeats, float(n_rows), moments, sums[own])

    run_all(task, range(0, len(sizes), step))
    return sums


@inlined
def _term(count: float, mean: float) -> float:
    return count * math.log(count / mean) if count else 0.0


@inlined
def _by_counts(a: float, b: float, n_rows: float) -> float:
    """Outwards from the likeliest count. Past a possible count, the probability is 0."""
    mean, rest = a * b / n_rows, n_rows - a - b
    mode = min(max(np.floor((a + 1) * (b + 1) / (n_rows + 2)), -rest), a, b)
    total, mass = 0.0, 0.0
    count, chance = mode, 1.0
    while chance > NEGLIGIBLE:
        total, mass = total + chance * _term(count, mean), mass + chance
        chance *= (a - count) * (b - count) / ((count + 1) * (rest + count + 1))
        count += 1
    count, chance = mode, 1.0
    while True:
        chance *= count * (rest + count) / ((a - count + 1) * (b - count + 1))
        count -= 1
        if chance <= NEGLIGIBLE:
            return total / mass
        total, mass = total + chance * _term(count, mean), mass + chance


@inlined
def _by_moments(a: float, b: float, n_rows: float, moments: Array) -> float:
    """Taylor's series about the mean. Each central moment follows from the lower ones."""
    mean = a * b / n_rows
    product, spare = (a - mean) * (b - mean), (a - mean) + (b - mean)
    moments[0], moments[1] = 1.0, 0.0
    total, power = 0.0, -1.0
    for k in range(1, N_MOMENTS):
        moments[k + 1], moment, binomial = 0.0, 0.0, 1.0
        for j in range(k):
            moment += binomial * (product * moments[j] - spare * moments[j + 1] + moments[j + 2])
            binomial *= (k - j) / (j + 1)
        moments[k + 1] = moment / (n_rows - k)
        power /= -mean
        total += power * moments[k + 1] / (k * (k + 1))
    return total


@kernel
def _expected_terms(
    sizes: Array, others: Array, repeats: Array, n_rows: float, moments: Array, sums: Array
) -> None:
    for place in range(sizes.size):
        for other in range(others.size):
            a, b = sizes[place], others[other]
            if a * b < MIN_SERIES_MEAN * n_rows:
                sums[place] += repeats[other] * _by_counts(a, b, n_rows)
            else:
                sums[place] += repeats[other] * _by_moments(a, b, n_rows, moments)
