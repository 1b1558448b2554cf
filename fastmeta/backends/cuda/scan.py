"""On the GPU a scan loads the whole tile, once. See ``protocol/scan.py``."""

from collections.abc import Sequence

from fastmeta.backends.cuda import boxes, correlation, moments, quantiles
from fastmeta.backends.cuda.tiles import load
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol import scan as kinds
from fastmeta.backends.protocol.tiles import Strip


def scan(strip: Strip, order: Array, starts: Array, readers: Sequence[kinds.Reader]) -> None:
    tile = load(strip, order)
    for reader in readers:
        match reader:
            case kinds.AddMoments():
                moments.add_moments(tile, starts, *reader)
            case kinds.AddDeviations():
                moments.add_deviations(tile, starts, *reader)
            case kinds.AddRowSums():
                correlation.add_row_sums(tile, *reader)
            case kinds.AddHashedKeys():
                boxes.add_hashed_keys(tile, *reader)
            case kinds.AddInterleavedKeys():
                boxes.add_interleaved_keys(tile, *reader)
            case kinds.AddHistogram():
                quantiles.add_histogram(tile, *reader)
            case kinds.AddSieved():
                quantiles.add_sieved(tile, starts, *reader)
