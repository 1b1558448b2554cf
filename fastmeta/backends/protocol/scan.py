"""One reading of a strip that feeds several kernels.

A *reader* holds the arguments of a kernel of another family, less the tile and its ``starts``.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.boxes import BoxKernels
from fastmeta.backends.protocol.correlation import CorrelationKernels
from fastmeta.backends.protocol.moments import MomentKernels
from fastmeta.backends.protocol.quantiles import Catch, QuantileKernels, Sieve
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


class MarkGaps(NamedTuple):
    weights: Array
    marks: Array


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
    | MarkGaps
    | AddHashedKeys
    | AddInterleavedKeys
    | AddHistogram
    | AddSieved
)


def read_tile(backend: Backend, tile: Array, starts: Array, readers: Sequence[Reader]) -> None:
    """Run each reader's kernel on a tile that is loaded already."""
    kernels = backend.kernels
    for reader in readers:
        match reader:
            case AddMoments():
                kernels(MomentKernels).add_moments(tile, starts, *reader)
            case AddDeviations():
                kernels(MomentKernels).add_deviations(tile, starts, *reader)
            case AddRowSums():
                kernels(CorrelationKernels).add_row_sums(tile, *reader)
            case MarkGaps():
                kernels(BoxKernels).mark_gaps(tile, *reader)
            case AddHashedKeys():
                kernels(BoxKernels).add_hashed_keys(tile, *reader)
            case AddInterleavedKeys():
                kernels(BoxKernels).add_interleaved_keys(tile, *reader)
            case AddHistogram():
                kernels(QuantileKernels).add_histogram(tile, *reader)
            case AddSieved():
                kernels(QuantileKernels).add_sieved(tile, starts, *reader)


class ScanKernels(Protocol):
    def scan(self, strip: Strip, order: Array, starts: Array, readers: Sequence[Reader]) -> None:
        """``read_tile`` of ``load(strip, order)``, which need never exist as a whole.

        ``order`` ascends within each class. A reader's result does not depend on the others.
        """
