"""Qualitative columns as integer codes."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.cuda import CudaBackend
from fastmeta.backends.devices import device_of, namespace_of, to_host
from fastmeta.backends.protocol.counting import CountingKernels

_LOOKUP_SPAN = 2**16  # Whole numbers this close together are coded by table, with no sorting.
_MIN_KERNEL_ROWS = 100_000  # On the host, a shorter column is not worth loading a kernel for.


@dataclass(frozen=True)
class Codes:
    """``levels[codes[row]]`` is the value; the code ``len(levels)`` means missing."""

    codes: Array
    levels: Sequence[Any]
    known_counts: NDArray[np.int64] | None = None

    def counts(self) -> NDArray[np.int64]:
        """How often each code occurs, the missing one last. In host memory."""
        if self.known_counts is not None:
            return self.known_counts
        counts = namespace_of(self.codes).bincount(self.codes, minlength=len(self.levels) + 1)
        return to_host(counts).astype(np.int64)


def code_dtype(n_levels: int) -> type[np.signedinteger[Any]]:
    return np.int8 if n_levels < 2**7 else np.int16 if n_levels < 2**15 else np.int32


def encode_array(values: Array) -> Codes:
    """Code a NumPy or CuPy column of numbers, dates, booleans or text. Levels ascend."""
    if (coded := _small_numbers(values)) is not None:
        return coded
    xp = namespace_of(values)
    present = None
    if isinstance(values, np.ma.MaskedArray):
        present, values = ~np.ma.getmaskarray(values), values.data
    if values.dtype.kind in "fmM":
        present = xp.isfinite(values) if present is None else present & xp.isfinite(values)
    if present is None or present.all():
        levels, codes, counts = _factorize(values)
    else:
        levels, found, counts = _factorize(values[present])
        codes = xp.full(len(values), len(levels), np.int32)
        codes[present] = found
    counts = np.append(to_host(counts), len(values) - int(counts.sum()))
    return Codes(codes.astype(code_dtype(len(levels)), copy=False), list(to_host(levels)), counts)


def _factorize(values: Array) -> tuple[Array, Array, Array]:
    """Levels, codes and counts."""
    xp = namespace_of(values)
    if values.dtype.kind in "biuf" and len(values):
        low, high = float(values.min()), float(values.max())
        if high - low < min(_LOOKUP_SPAN, 8 * len(values)) and abs(low) < 2**52:
            whole = values.astype(np.int64, copy=False)
            if values.dtype.kind != "f" or (whole == values).all():
                places = whole - int(low) if low else whole
                counts = xp.bincount(places)
                occurs = counts > 0
                levels = (xp.flatnonzero(occurs) + int(low)).astype(values.dtype)
                if len(levels) == len(occurs):
                    return levels, places, counts
                codes = (xp.cumsum(occurs) - 1).astype(code_dtype(len(levels)))[places]
                return levels, codes, counts[occurs]
    levels, codes, counts = xp.unique(values, return_inverse=True, return_counts=True)
    return levels, codes, counts


def _small_numbers(values: Array) -> Codes | None:
    """The usual labels, coded in one reading: whole numbers from 0 to 126, none missing."""
    device = device_of(values)
    is_long = type(values) is np.ndarray and len(values) >= _MIN_KERNEL_ROWS
    if values.dtype.kind not in "biuf" or not (is_long or device is not None):
        return None
    backend = CpuBackend() if device is None else CudaBackend(device)
    codes, counts = backend.kernels(CountingKernels).code_small_numbers(values)
    counts = backend.to_host(counts)
    if counts[-1]:
        return None
    levels = np.flatnonzero(counts)
    if not counts[: len(levels)].all():
        codes = backend.xp.asarray((np.cumsum(counts > 0) - 1).astype(np.int8))[codes]
    return Codes(codes, list(levels.astype(values.dtype)), np.append(counts[levels], 0))


def is_missing(value: Any) -> bool:
    """None, NaN, infinity, NaT and pandas' NA."""
    if isinstance(value, float | np.floating):
        return not np.isfinite(value)
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return not isinstance(value, str) and bool(value != value)


def encode_objects(values: Iterable[Hashable]) -> Codes:
    """Code Python objects. Levels come in order of appearance."""
    seen: dict[Hashable, int] = {}
    codes = np.fromiter((seen.setdefault(value, len(seen)) for value in values), np.int32)
    return without_missing_levels(codes, list(seen))


def without_missing_levels(codes: Array, levels: Sequence[Any]) -> Codes:
    """Fold the levels that are themselves missing, or repeated, into their proper codes."""
    kept: dict[Any, int] = {}
    places = [-1 if is_missing(level) else kept.setdefault(level, len(kept)) for level in levels]
    recode = np.array([*places, -1]) % (len(kept) + 1)
    return Codes(recode.astype(code_dtype(len(kept)))[codes], list(kept))
