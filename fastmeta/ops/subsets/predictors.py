"""A batch of fitted subsets, and what it says of some test rows."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.neighbours import NeighbourKernels
from fastmeta.backends.protocol.subsets import SubsetKernels, Subsets, Terms


class HeldOut(NamedTuple):
    """Some test rows, on the back end."""

    packed: Array
    truth: Array
    """int32 labels, or float64 responses."""


class Output(Enum):
    """What a predictor's scores are."""

    DECISIONS = auto()
    LOG_LIKELIHOODS = auto()
    PROBABILITIES = auto()
    VALUES = auto()


class Predictor(Protocol):
    @property
    def output(self) -> Output: ...

    def scores(self, backend: Backend, piece: HeldOut) -> Array:
        """(subsets, outputs, rows)."""

    def hits(self, backend: Backend, piece: HeldOut) -> Array:
        """(subsets, classes): the rows of each class whose first greatest score is its own."""


class Coefficients(NamedTuple):
    """A linear or a Gaussian model."""

    terms: Terms
    output: Output

    def scores(self, backend: Backend, piece: HeldOut) -> Array:
        kernels = backend.kernels(SubsetKernels)
        return kernels.scores(piece.packed, len(piece.truth), self._terms_on(backend))

    def hits(self, backend: Backend, piece: HeldOut) -> Array:
        return backend.kernels(SubsetKernels).count_hits(*piece, self._terms_on(backend))

    def _terms_on(self, backend: Backend) -> Terms:
        """They may have come to a worker."""
        return Terms._make(own if own is None else backend.xp.asarray(own) for own in self.terms)


@dataclass(frozen=True)
class Votes:
    """Each class's share of the nearest neighbours. Its test rows are a plain tile."""

    table: Array
    rows: Array
    labels: Array
    n_classes: int
    n_neighbors: int
    subsets: Subsets

    output = Output.PROBABILITIES

    def scores(self, backend: Backend, piece: HeldOut) -> Array:
        xp, nearest = backend.xp, backend.kernels(NeighbourKernels).nearest
        places = nearest(self.table, self.rows, piece.packed, self.subsets, self.n_neighbors)
        labels, classes = self.labels[places], self._classes(backend)
        votes = xp.zeros((len(labels), self.n_classes, len(piece.truth)))
        for rank in range(self.n_neighbors):
            votes += labels[:, rank, None] == classes
        return votes / self.n_neighbors

    def hits(self, backend: Backend, piece: HeldOut) -> Array:
        is_right = self.scores(backend, piece).argmax(axis=1) == piece.truth
        return (is_right[:, None] & (piece.truth == self._classes(backend))).sum(axis=2)

    def _classes(self, backend: Backend) -> Array:
        return backend.xp.arange(self.n_classes, dtype=np.int32)[:, None]
