from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import Sample, samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.quantiles import Catch, QuantileKernels, Sieve

_CUTS = (-1.5, 0.0, 1.0, 1.0001, 1.0002, 2.5, 3.17, 4.0, np.inf, np.inf)
_EDGES = (0.5, 0.75, 1.0, 3.0, 3.5)
_BASE = 1000


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    for sample in samples():
        values = np.where(np.isfinite(sample.values), sample.values, np.nan).T.astype(np.float64)
        ascending, n_present = np.sort(values.copy()), np.isfinite(values).sum(axis=1)[:, None]
        ascending, n_present = map(backend.xp.asarray, (ascending, n_present))
        for array in backend.kernels(QuantileKernels).sorted_edges(ascending, n_present, 12):
            yield f"sorted_edges, {sample.name}", array
        # Too few buckets for the cuts; tables that need wide blocks, and more shared memory.
        for n_buckets in (7, 8201, 13_001) if len(sample.values) > 1000 else (61,):
            for kernel, result in _results(backend, sample, n_buckets):
                yield f"{kernel}, {sample.name}, {n_buckets} buckets", result


def _results(backend: Backend, sample: Sample, n_buckets: int) -> Iterator[tuple[str, Array]]:
    kernels, xp = backend.kernels(QuantileKernels), backend.xp
    tile, starts = sample.tile(backend)
    n_columns, n_cells = len(tile), len(_CUTS)

    def by_column(line: object, dtype: type = np.float64) -> Array:
        return xp.asarray(np.tile(np.asarray(line, dtype), (n_columns, 1)))

    grid = by_column((2.0, 1.0, -(2**21), n_buckets * 2**10))
    histogram = xp.ones((n_columns, n_buckets + 1), np.uint32)
    kernels.add_histogram(tile, grid, histogram)
    yield "add_histogram", histogram

    cuts, keep = by_column(_CUTS), by_column(np.arange(n_cells) % 5 == 2, bool)
    sieve = Sieve(grid, kernels.build_lookup(grid, cuts, keep, n_buckets), cuts, keep)
    yield "build_lookup", sieve.lookup

    for capacity, base in ((3, _BASE), (tile.size, 0)):
        counts = xp.ones((n_columns, sample.n_classes, n_cells + 1), np.int64)
        catch = Catch(xp.zeros(capacity), xp.zeros(capacity, np.int64), xp.zeros(1, np.int64))
        kernels.add_sieved(tile, starts, sieve, counts, base, catch)
        yield "add_sieved, counts", counts
        yield "add_sieved, size", catch.size
        yield "add_sieved, base", catch.slots.min() >= base
    size = int(catch.size[0])
    values, slots = catch.values[:size], catch.slots[:size]
    yield "add_sieved, slots", xp.sort(slots)

    by_cell = (backend.to_host(counts) - 1)[..., :-1].sum(axis=1) * backend.to_host(keep)
    ends = np.cumsum(by_cell).reshape(by_cell.shape)
    grouped = kernels.group_caught(values - 0.5, slots, ends, sample.n_classes)
    yield "group_caught", xp.sort(grouped)
    yield "select_caught", kernels.select_caught(grouped, ends, np.arange(9) * (size - 1) // 8)

    lowest_bins = np.searchsorted(_EDGES, (-np.inf, *_CUTS), side="right")
    tables = xp.ones((n_columns, sample.n_classes, len(_EDGES) + 2), np.int64)
    kernels.add_caught(values, slots, by_column(_EDGES), by_column(lowest_bins, np.int32), tables)
    yield "add_caught", tables
