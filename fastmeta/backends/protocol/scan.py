"""One reading of a strip that feeds several kernels.

A *reader* holds the arguments of a kernel of another family, less the tile and its ``starts``.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.quantiles import Catch, Sieve
from fastmeta.backends.protocol.tiles import Strip


class AddMoments(NamedTuple):
    scale: Array
    state: Array


class AddDeviations(NamedTuple):
    scale: Array
    means: Array
    totals: Array


class AddRowSums(NamedTuple):
    affine: Array
    sums: Array


class AddHashedKeys(NamedTuple):
    frame: Array
    salts: Array
    levels: Array
    keys: Array


class AddInterleavedKeys(NamedTuple):
    frame: Array
    axes: Array
    n_axes: int
    depth: int
    keys: Array


class AddHistogram(NamedTuple):
    grid: Array
    counts: Array


class AddSieved(NamedTuple):
    sieve: Sieve
    counts: Array
    base: int
    catch: Catch


Reader: TypeAlias = (
    AddMoments
    | AddDeviations
    | AddRowSums
    | AddHashedKeys
    | AddInterleavedKeys
    | AddHistogram
    | AddSieved
)


class ScanKernels(Protocol):
    def scan(self, strip: Strip, order: Array, starts: Array, readers: Sequence[Reader]) -> None:
        """Run each reader's kernel on ``load(strip, order)``, which need never exist as a whole.

        ``order`` ascends within each class. A reader's result does not depend on the others.
        """
