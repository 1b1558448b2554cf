"""The linear Gaussian model ``x = W z + mean + noise``, for rows that may have gaps.

Tipping and Bishop (1999), "Probabilistic principal component analysis".
"""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.reductions import reduce_columns
from fastmeta.engine.block import Block, spans
from fastmeta.engine.fold import Tally
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.reader import rows_per_step


class Model(NamedTuple):
    loadings: Floats
    """W: (features, components)."""
    mean: Floats
    noise: float


class Posterior:
    """The distribution of z for each centred row, given the values that it has."""

    def __init__(self, backend: Backend, centred: Array, loadings: Array, noise: float) -> None:
        xp, count = backend.xp, loadings.shape[1]
        self.xp, self.loadings, self.noise = xp, loadings, noise
        gaps = xp.isnan(centred)
        self.values, self.present = centred, xp.ones((1, len(loadings)))
        products = (loadings.T @ loadings)[None]  # Complete rows share one matrix.
        if bool(gaps.any()):
            self.values, self.present = xp.where(gaps, 0.0, centred), 1.0 - gaps
            products = (self.present @ _outer(loadings)).reshape(-1, count, count)
        self.precision = products / noise + xp.eye(count)
        self.covariance = xp.linalg.inv(self.precision)
        self.means = (self.covariance @ (self.values @ loadings / noise)[:, :, None])[:, :, 0]

    @cached_property
    def residuals(self) -> Array:
        return (self.values - self.means @ self.loadings.T) * self.present

    def log_likelihood(self) -> Array:
        distance = (self.residuals**2).sum(axis=1) / self.noise + (self.means**2).sum(axis=1)
        volume = self.present.sum(axis=1) * math.log(2 * math.pi * self.noise)
        return -(distance + volume + self.xp.linalg.slogdet(self.precision)[1]) / 2


def _outer(rows: Array) -> Array:
    return (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)


def room_for(n_columns: int, count: int) -> int:
    """The values that a row with gaps takes to work on."""
    return 3 * n_columns + 3 * (count + 1) ** 2


class ExpectationTally(Tally):
    """The E step: for each column, the sums of u u' and e u where it is present.

    u is (z, 1), and e the residual x - W z. Sums of x itself would cancel in a large column.
    """

    def __init__(self, backend: Backend, loadings: Array, mean: Array, noise: float) -> None:
        super().__init__(backend)
        self.loadings, self.mean, self.noise = loadings, mean, noise
        n_columns, size = len(loadings), loadings.shape[1] + 1
        # A last line, present in every row, sums u u' over all of them.
        self.seconds = backend.xp.zeros((n_columns + 1, size * size))
        self.covariances = backend.xp.zeros((n_columns, (size - 1) ** 2))
        self.firsts = backend.xp.zeros((n_columns, size))
        self.totals = backend.xp.zeros(2)

    def end_block(self, block: Block) -> None:
        xp, (n_columns, count) = self.backend.xp, self.loadings.shape
        for rows in spans(block.n_rows, rows_per_step(self.backend, room_for(n_columns, count))):
            centred = block.load(slice(0, n_columns), block.order[rows]).T - self.mean
            found = Posterior(self.backend, centred, self.loadings, self.noise)
            firsts = xp.concatenate([found.means, xp.ones((len(centred), 1))], axis=1)
            seconds = _outer(firsts)
            seconds.reshape(-1, count + 1, count + 1)[:, :count, :count] += found.covariance
            total = reduce_columns(seconds)
            self.seconds[:-1] += (
                found.present.T @ seconds if len(found.present) > 1 else found.present.T * total
            )
            self.seconds[-1] += total
            covariances = found.covariance.reshape(-1, count * count)
            self.covariances += found.present.T @ covariances * (len(centred) / len(covariances))
            self.firsts += found.residuals.T @ firsts
            self.totals += xp.stack([found.log_likelihood().sum(), (found.residuals**2).sum()])

    def merge(self, later: Self) -> None:
        self.seconds += later.seconds
        self.covariances += later.covariances
        self.firsts += later.firsts
        self.totals += later.totals

    def log_likelihood(self) -> float:
        return float(self.totals[0])

    def maximised(self, least_noise: float) -> Model:
        """The M step, which also fits z's own mean and covariance and folds them into the model.

        That is Liu, Rubin and Wu's parameter expansion. Plain EM crawls when the noise is small.
        """
        firsts, mean, totals = map(self.backend.to_host, (self.firsts, self.mean, self.totals))
        size = firsts.shape[1]
        seconds = self.backend.to_host(self.seconds).reshape(-1, size, size)
        loadings, covariances = map(self.backend.to_host, (self.loadings, self.covariances))
        # The residuals so far are those of z's means; its spread about them adds these.
        unsure = (covariances.reshape(-1, size - 1, size - 1) @ loadings[:, :, None])[:, :, 0]
        firsts = firsts - np.c_[unsure, np.zeros(len(unsure))]
        change = np.linalg.solve(seconds[:-1], firsts[:, :, None])[:, :, 0]
        squares = totals[1] + (unsure * loadings).sum() - (change * firsts).sum()
        noise = squares / seconds[:-1, -1, -1].sum()
        overall = seconds[-1] / seconds[-1, -1, -1]
        centre, loadings = overall[-1, :-1], loadings + change[:, :-1]
        root = np.linalg.cholesky(overall[:-1, :-1] - np.outer(centre, centre))
        mean = mean + change[:, -1] + loadings @ centre
        return Model(loadings @ root, mean, max(float(noise), least_noise))
