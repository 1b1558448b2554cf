from collections.abc import Iterator

import numpy as np

from fastmeta.backends.checks.samples import Sample, samples
from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol import scan as kinds
from fastmeta.backends.protocol.moments import MAXIMUM, MINIMUM, N_FIELDS
from fastmeta.backends.protocol.quantiles import Catch, QuantileKernels, Sieve
from fastmeta.backends.protocol.tiles import Strip, TileKernels

_CUTS = (-1.5, np.nextafter(1.0, 0), 1.0, 2.5, 3.17, np.inf)
_BUCKETS = 61


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    for sample in samples():
        values = sample.values
        strip = values if values.dtype == np.float32 else np.asfortranarray(values)
        for name, result in _results(backend, sample, strip):
            yield f"scan, {sample.name}, {name}", result


def _results(backend: Backend, sample: Sample, strip: Strip) -> Iterator[tuple[str, Array]]:
    xp, n_columns, n_classes = backend.xp, sample.values.shape[1], sample.n_classes
    order, starts = backend.kernels(TileKernels).group_by_class(sample.labels, n_classes)

    def by_column(line: object, dtype: type = np.float64) -> Array:
        return xp.asarray(np.tile(np.asarray(line, dtype), (n_columns, 1)))

    scale, state = xp.ones(n_columns), xp.zeros((n_columns, n_classes, N_FIELDS))
    state[..., MINIMUM], state[..., MAXIMUM] = np.inf, -np.inf
    totals, sums, marks = xp.zeros(n_columns), xp.zeros(len(order)), xp.zeros(len(order), np.int32)
    frame, salts = by_column((1, -100, 200)), xp.arange(1, 2 * n_columns, 2, dtype=np.uint64)
    keys, axes = xp.zeros((3, len(order)), np.uint64), xp.arange(n_columns) % 4
    grid, cuts = by_column((2.0, 1.0, -(2**21), _BUCKETS * 2**10)), by_column(_CUTS)
    keep = by_column(np.arange(len(_CUTS)) % 3 == 0, bool)
    lookup = backend.kernels(QuantileKernels).build_lookup(grid, cuts, keep, _BUCKETS)
    histogram = xp.zeros((n_columns, _BUCKETS + 1), np.uint32)
    counts = xp.zeros((n_columns, n_classes, len(_CUTS) + 1), np.int64)
    size = sample.values.size
    catch = Catch(xp.zeros(size), xp.zeros(size, np.int64), xp.zeros(1, np.int64))
    readers: list[kinds.Reader] = [
        kinds.AddMoments(scale, state),
        kinds.AddDeviations(scale, by_column(np.arange(n_classes)), totals),
        kinds.AddRowSums(by_column((1, 2, 3)), sums),
        kinds.AddRowSums(by_column((1, 0, 1)), sums),
        kinds.MarkGaps(xp.ones(n_columns, np.int32), marks),
        kinds.AddHashedKeys(frame, salts, xp.asarray([9, 40]), keys[:2]),
        kinds.AddInterleavedKeys(frame, axes, 4, 16, keys[2]),
        kinds.AddHistogram(grid, histogram),
        kinds.AddSieved(Sieve(grid, lookup, cuts, keep), counts, 0, catch),
    ]
    backend.kernels(kinds.ScanKernels).scan(strip, order, starts, readers)
    yield from ((f"moment {field}", state[..., field]) for field in range(N_FIELDS))
    yield from {"deviations": totals, "row sums": sums, "marks": marks}.items()
    yield "keys", keys[:, marks == 0]  # A missing value may fall in any box.
    caught = xp.sort(catch.values[: int(catch.size[0])])
    yield from {"histogram": histogram, "counts": counts, "catch": caught}.items()
