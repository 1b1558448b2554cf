"""Sanger's rule. See ``protocol/hebbian.py``."""

import numpy as np

from fastmeta.backends.cpu.intrinsics import add_in_any_order
from fastmeta.backends.cpu.jit import kernel
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.hebbian import MEAN_WEIGHT, RATE, VARIANCE_WEIGHT


@kernel
def learn(
    rows: Array, schedule: Array, relative: bool, weights: Array, mean: Array, variances: Array
) -> None:
    n_components, n_columns = weights.shape
    x, y = np.empty(n_columns), np.empty(n_components)
    for row in range(len(rows)):
        rate, share, energy = schedule[row, RATE], schedule[row, VARIANCE_WEIGHT], 0.0
        pull = schedule[row, MEAN_WEIGHT]
        for j in range(n_columns):
            mean[j] += pull * (rows[row, j] - mean[j])
            x[j] = rows[row, j] - mean[j]
            energy = add_in_any_order(energy, x[j] * x[j])
        variances[-1] += share * (energy - variances[-1])
        if relative and energy > 0:
            rate /= max(variances[-1], energy / 10)
        for i in range(n_components):
            total = 0.0
            for j in range(n_columns):
                total = add_in_any_order(total, weights[i, j] * x[j])
            y[i] = total
            variances[i] += share * (total * total - variances[i])
        for i in range(n_components):
            score = y[i]
            for j in range(n_columns):
                x[j] -= score * weights[i, j]
                weights[i, j] += rate * score * x[j]
