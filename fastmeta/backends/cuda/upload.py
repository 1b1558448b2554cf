"""Brings a strip of host memory to the GPU, at the speed of the bus rather than of one core."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cpu.pool import run_all
from fastmeta.backends.cuda.library import on_device, xp, xpx
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.tiles import ColumnSet, Strip

# Two bands of page-locked memory are alive at a time, whatever the size of the table.
_BAND_BYTES = 2**26
_TASK_BYTES = 2**21

Lines = NDArray[Any] | list[NDArray[Any]]


def uploaded(strip: Strip) -> Array:
    """The strip as a device matrix in its own layout, which the GPU turns faster than the host."""
    if isinstance(strip, ColumnSet):
        columns = [array[strip.start : strip.stop] for array in strip.arrays]
        dtype = np.dtype(f"f{strip.itemsizes.max(initial=4)}")
        return _upload_lines(columns, strip.stop - strip.start, dtype).T
    if on_device(strip):
        return strip
    if abs(strip.strides[0]) < abs(strip.strides[1]):
        return _upload_lines(strip.T, strip.shape[0], strip.dtype).T
    return _upload_lines(strip, strip.shape[1], strip.dtype)


def _upload_lines(lines: Lines, width: int, dtype: np.dtype[Any]) -> Array:
    """The host's threads fill one band while the one before is on its way."""
    matrix = xp.empty((len(lines), width), dtype)
    if not matrix.size:
        return matrix
    per_band, per_task = (
        max(size // (width * dtype.itemsize), 1) for size in (_BAND_BYTES, _TASK_BYTES)
    )
    for top in range(0, len(lines), per_band):
        part = lines[top : top + per_band]
        band = xpx.empty_pinned((len(part), width), dtype)
        run_all(partial(_copy, part, band, per_task), range(0, len(part), per_task))
        if band.nbytes > _TASK_BYTES:  # Or a slow bus would let bands pile up.
            xp.cuda.get_current_stream().synchronize()
        # CuPy sends page-locked memory as it is, and keeps it alive until it has arrived.
        matrix[top : top + per_band] = xp.asarray(band)
    return matrix


def _copy(lines: Lines, band: NDArray[Any], count: int, first: int) -> None:
    if isinstance(lines, list):
        np.stack(lines[first : first + count], out=band[first : first + count])
    else:
        band[first : first + count] = lines[first : first + count]
