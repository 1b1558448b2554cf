"""Cuts that divide each column into cells, and the pass that counts and catches by cell."""

import math
import sys
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.backends.protocol.quantiles import Catch, Sieve
from fastmeta.backends.protocol.scan import AddSieved, Reader
from fastmeta.engine.block import lines
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance

LARGEST = sys.float_info.max


def search_rows(edges: Array, values: Array) -> Array:
    return CpuBackend().kernels(CountingKernels).search_rows(edges, values)


class Intervals(NamedTuple):
    """For each column, some ranges ``(low, high]``. Both arrays ascend along a line."""

    lows: Array
    highs: Array

    def hold(self, values: Array) -> Array:
        return search_rows(self.lows, values) > search_rows(self.highs, values)

    def split(self, pieces: int) -> Array:
        """Cuts that leave each piece of a range an equal share of the doubles in it."""
        first = _in_order(
            np.clip(np.nextafter(self.lows, np.inf), -LARGEST, LARGEST).view(np.int64)
        )
        last = _in_order(np.clip(self.highs, -LARGEST, LARGEST).view(np.int64))
        step = np.maximum(last // pieces - first // pieces, 1)
        places = np.minimum(first[..., None] + step[..., None] * np.arange(pieces), last[..., None])
        return _in_order(places).view(np.float64).reshape(len(places), -1)


def _in_order(bits: Array) -> Array:
    """Maps a double's bits to an integer that sorts as the double does, and back."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def packed(chosen: Array, values: Array) -> Array:
    """Each line's chosen values in ascending order, then at least one +inf."""
    width = int(chosen.sum(axis=1).max())
    kept = np.sort(np.where(chosen, values, np.inf), axis=1)[:, :width]
    return np.concatenate([kept, np.full((len(kept), 1), np.inf)], axis=1)


def first_of_each(ascending: Array) -> Array:
    """Marks the finite values that differ from their left neighbour."""
    marks = np.isfinite(ascending)
    marks[:, 1:] &= ascending[:, 1:] > ascending[:, :-1]
    return marks


class Cells(NamedTuple):
    cuts: Array
    """Cell i is ``(cuts[i - 1], cuts[i]]``."""
    floors: Array
    """The cut below each cell."""
    least: Array
    """The least double in each cell."""
    single: Array
    """Marks the cells that hold one double only, and so need just a count."""

    @classmethod
    def cut_at(cls, *places: Array) -> "Cells":
        every = np.sort(np.concatenate(places, axis=1), axis=1)
        cuts = packed(first_of_each(every), every)
        floors = np.concatenate([np.full((len(cuts), 1), -np.inf), cuts[:, :-1]], axis=1)
        least = np.nextafter(floors, np.inf)
        return cls(cuts, floors, least, least == cuts)

    def intervals(self, chosen: Array) -> Intervals:
        return Intervals(packed(chosen, self.floors), packed(chosen, self.cuts))


class SieveTally(Tally):
    outputs, long_blocks = ("counts",), True

    def __init__(self, backend: Backend, sieve: Sieve, n_groups: int, capacity: int) -> None:
        super().__init__(backend)
        xp, (n_columns, n_cells) = backend.xp, sieve.cuts.shape
        self.sieve, self.capacity = sieve, capacity
        self.counts = xp.zeros((n_columns, n_groups, n_cells + 1), np.int64)
        self.nbytes = self.counts.nbytes
        self.heavy = allowance(backend, self.nbytes, 1 / 16) < self.nbytes

    def expect(self, n_rows: int) -> None:
        self.capacity = min(self.capacity, n_rows * len(self.counts))

    @cached_property
    def catch(self) -> Catch:
        xp, size = self.backend.xp, self.capacity
        return Catch(xp.empty(size), xp.empty(size, np.int64), xp.zeros(1, np.int64))

    def readers(self, columns: slice) -> list[Reader]:
        own = Sieve(*(lines(array, columns) for array in self.sieve))
        base = columns.start * math.prod(self.counts.shape[1:])
        return [AddSieved(own, lines(self.counts, columns), base, self.catch)]

    def __getstate__(self) -> dict[str, Any]:
        """Another process needs what was caught, and neither the empty room nor the sieve."""
        values, slots, size = self.catch
        caught = slice(min(int(size[0]), len(values)))
        catch = (len(values), values[caught], slots[caught], size)
        return {"backend": self.backend, "counts": self.counts, "catch": catch}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.backend, self.counts = state["backend"], state["counts"]
        capacity, values, slots, size = state["catch"]
        self.catch = Catch(np.empty(capacity), np.empty(capacity, np.int64), size)
        self.catch.values[: len(values)], self.catch.slots[: len(slots)] = values, slots

    def merge(self, later: Self) -> None:
        self.counts += later.counts
        ours, theirs = self.catch, later.catch
        start, more = int(ours.size[0]), int(theirs.size[0])
        if start + more <= len(ours.values):
            ours.values[start : start + more] = theirs.values[:more]
            ours.slots[start : start + more] = theirs.slots[:more]
        ours.size[:] = start + more
