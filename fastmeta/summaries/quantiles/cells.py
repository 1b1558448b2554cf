"""Cuts that divide each column into cells, and the pass that counts and catches by cell."""

import math
import sys
from typing import Any, NamedTuple, Self

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.counting import CountingKernels
from fastmeta.backends.protocol.quantiles import Catch, Sieve
from fastmeta.backends.protocol.scan import AddSieved, Reader
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import allowance

LARGEST = sys.float_info.max


class Intervals(NamedTuple):
    """For each column, some ranges ``(low, high]``. Both arrays ascend along a line."""

    lows: Array
    highs: Array

    def hold(self, backend: Backend, values: Array) -> Array:
        below = backend.kernels(CountingKernels).search_rows
        return below(self.lows, values) > below(self.highs, values)

    def split(self, xp: Any, pieces: int) -> Array:
        """Cuts that leave each piece of a range an equal share of the doubles in it."""
        first = _in_order(
            xp.clip(xp.nextafter(self.lows, np.inf), -LARGEST, LARGEST).view(np.int64)
        )
        last = _in_order(xp.clip(self.highs, -LARGEST, LARGEST).view(np.int64))
        step = xp.maximum(last // pieces - first // pieces, 1)
        places = xp.minimum(first[..., None] + step[..., None] * xp.arange(pieces), last[..., None])
        return _in_order(places).view(np.float64).reshape(len(places), -1)


def _in_order(bits: Array) -> Array:
    """Maps a double's bits to an integer that sorts as the double does, and back."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def packed(xp: Any, chosen: Array, values: Array) -> Array:
    """Each line's chosen values in ascending order, then at least one +inf."""
    width = int(chosen.sum(axis=1).max())
    kept = xp.sort(xp.where(chosen, values, np.inf), axis=1)[:, :width]
    return xp.concatenate([kept, xp.full((len(kept), 1), np.inf)], axis=1)


def first_of_each(xp: Any, ascending: Array) -> Array:
    """Marks the finite values that differ from their left neighbour."""
    marks = xp.isfinite(ascending)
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
    def cut_at(cls, xp: Any, *places: Array) -> "Cells":
        every = xp.sort(xp.concatenate(places, axis=1), axis=1)
        cuts = packed(xp, first_of_each(xp, every), every)
        floors = xp.concatenate([xp.full((len(cuts), 1), -np.inf), cuts[:, :-1]], axis=1)
        least = xp.nextafter(floors, np.inf)
        return cls(cuts, floors, least, least == cuts)

    def intervals(self, xp: Any, chosen: Array) -> Intervals:
        return Intervals(packed(xp, chosen, self.floors), packed(xp, chosen, self.cuts))


class SieveTally(Tally):
    def __init__(self, backend: Backend, sieve: Sieve, n_groups: int, capacity: int) -> None:
        super().__init__(backend)
        xp, (n_columns, n_cells) = backend.xp, sieve.cuts.shape
        self.sieve = sieve
        self.counts = xp.zeros((n_columns, n_groups, n_cells + 1), np.int64)
        self.catch = Catch(xp.empty(capacity), xp.empty(capacity, np.int64), xp.zeros(1, np.int64))
        self.nbytes = self.counts.nbytes
        self.heavy = allowance(backend, self.nbytes, 1 / 16) < self.nbytes

    def readers(self, columns: slice) -> list[Reader]:
        own = Sieve(*(array[columns] for array in self.sieve))
        base = columns.start * math.prod(self.counts.shape[1:])
        return [AddSieved(own, self.counts[columns], base, self.catch)]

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
