"""A batch of fitted subsets, and what it says of some test rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.neighbours import NeighbourKernels
from fastmeta.backends.protocol.subsets import (
    LEAST_CHANCE,
    HeldOut,
    Loss,
    SubsetKernels,
    Subsets,
    Terms,
)

MAX_REACH = 20  # Times n_neighbors: how many rows may vote, where their weights are small.


def held_out(backend: Backend, packed: Array, truth: Array, weights: Array | None) -> HeldOut:
    """Rows of one fold."""
    return HeldOut(packed, truth, weights, backend.xp.asarray(np.array([0, len(truth)], np.int64)))


class Predictor(Protocol):
    def choices(self, backend: Backend, piece: HeldOut) -> Array:
        """As ``SubsetKernels.count_choices``."""

    def losses(self, backend: Backend, piece: HeldOut, loss: Loss) -> Array:
        """As ``SubsetKernels.sum_losses``."""

    def confidence(
        self, backend: Backend, piece: HeldOut, positive: int, as_chances: bool
    ) -> Array:
        """(subsets, classes, rows) in one fold; of two classes, in the positive one only.

        It ranks rows as scikit-learn's ``predict_proba`` does; or as its ``decision_function``, if
        the model has one and there are two classes or it is not asked for ``as_chances``.
        """


class Coefficients(NamedTuple):
    """A linear or a Gaussian model."""

    terms: Terms
    priors: Array | None = None
    """Of LDA, whose decisions are measured from the mean of the training rows."""

    def choices(self, backend: Backend, piece: HeldOut) -> Array:
        return backend.kernels(SubsetKernels).count_choices(piece, self._terms_on(backend))

    def losses(self, backend: Backend, piece: HeldOut, loss: Loss) -> Array:
        return backend.kernels(SubsetKernels).sum_losses(piece, self._terms_on(backend), loss)

    def confidence(
        self, backend: Backend, piece: HeldOut, positive: int, as_chances: bool
    ) -> Array:
        xp, kernels = backend.xp, backend.kernels(SubsetKernels)
        scores = kernels.scores(piece.packed, len(piece.truth), self._terms_on(backend))
        is_binary = scores.shape[1] == 2
        wanted = scores[:, positive, None] if is_binary else scores
        if self.priors is not None and is_binary:
            return wanted - scores[:, 1 - positive, None]
        if self.priors is not None and not as_chances:
            weighted = scores * xp.asarray(self.priors)[:, :, None]
            return scores - weighted.sum(axis=1, keepdims=True)
        top = scores.max(axis=1, keepdims=True)
        shares = scores - top
        log_total = top + xp.log(xp.exp(shares, out=shares).sum(axis=1, keepdims=True))
        return xp.exp(wanted - log_total)

    def _terms_on(self, backend: Backend) -> Terms:
        """They may have come to a worker."""
        return Terms._make(own if own is None else backend.xp.asarray(own) for own in self.terms)


@dataclass(frozen=True)
class Voters:
    """A fold's training rows, on the back end."""

    labels: Array
    copies: Array | None
    """How many rows each counts for. None is one."""
    n_classes: int
    n_neighbors: int

    def shares(self, xp: Any, nearest: Callable[[int], Array]) -> Array:
        """(subsets, classes, rows), from ``nearest(k)``: (subsets, k, rows) places, in order.

        Neighbours vote with their copies until ``n_neighbors`` votes have been cast.
        """
        classes = xp.arange(self.n_classes, dtype=np.int32)[:, None]
        most = min(MAX_REACH * self.n_neighbors, len(self.labels))
        reach = min(self.n_neighbors, most)
        places = nearest(reach)
        while self.copies is not None and reach < most:
            if float(self.copies[places].sum(axis=1).min()) >= self.n_neighbors:
                break
            places = nearest(reach := min(3 * reach, most))
        labels, cast = self.labels[places], 0
        votes = xp.zeros((len(places), self.n_classes, places.shape[2]))
        for rank in range(reach):
            is_own = labels[:, rank, None] == classes
            if self.copies is None:
                votes += is_own
            else:
                total = xp.minimum(cast + self.copies[places[:, rank, None]], self.n_neighbors)
                votes += is_own * (total - cast)
                cast = total
        return votes / votes.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Votes:
    """Each class's share of the nearest neighbours. Its test rows are a plain tile."""

    table: Array
    rows: Array
    voters: Voters
    subsets: Subsets

    def choices(self, backend: Backend, piece: HeldOut) -> Array:
        xp, choices = backend.xp, self._shares(backend, piece).argmax(axis=1)[:, None]
        given = choices == xp.arange(self.voters.n_classes)[:, None]
        given = given if piece.weights is None else given * piece.weights
        sums = (given * (choices == piece.truth)).sum(axis=2), given.sum(axis=2)
        return xp.stack(sums, axis=1).astype(np.float64)

    def losses(self, backend: Backend, piece: HeldOut, loss: Loss) -> Array:
        xp = backend.xp
        own = self._shares(backend, piece)[:, piece.truth, xp.arange(len(piece.truth))]
        losses = -xp.log(xp.clip(own, LEAST_CHANCE, 1 - LEAST_CHANCE))
        return (losses if piece.weights is None else losses * piece.weights).sum(axis=1)

    def confidence(
        self, backend: Backend, piece: HeldOut, positive: int, as_chances: bool
    ) -> Array:
        shares = self._shares(backend, piece)
        return shares[:, positive, None] if self.voters.n_classes == 2 else shares

    def _shares(self, backend: Backend, piece: HeldOut) -> Array:
        nearest = backend.kernels(NeighbourKernels).nearest
        return self.voters.shares(
            backend.xp, lambda k: nearest(self.table, self.rows, piece.packed, self.subsets, k)
        )
