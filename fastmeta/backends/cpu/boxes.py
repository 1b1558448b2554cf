"""Cell keys and their runs. See ``protocol/boxes.py``."""

import numpy as np

from fastmeta.backends.cpu.intrinsics import LARGEST, bits_of
from fastmeta.backends.cpu.jit import inlined, kernel
from fastmeta.backends.cpu.pool import ordered_map, run_all
from fastmeta.backends.host import thread_count
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.boxes import FINEST_LEVEL

STRETCH = 2.0**52 - 2.0**32
MANTISSA = 2**52 - 1
SORT_TASK = 100_000  # Keys that are worth sharing between two threads.
BATCH = 1024  # Rows whose positions and keys stay in the first-level cache.


@kernel
def mark_gaps(tile: Array, weights: Array, marks: Array) -> None:
    for column in range(tile.shape[0]):
        weight = weights[column]
        if weight:
            for row in range(tile.shape[1]):
                raised = marks[row] < weight and not abs(tile[column, row]) <= LARGEST
                marks[row] = weight if raised else marks[row]


@inlined
def _find_positions(values: Array, frame: Array, positions: Array) -> None:
    scale, low, span = frame[0], frame[1], frame[2]
    for row in range(values.size):
        position = np.floor((values[row] * scale - low) / span * STRETCH)
        # Adding 2**52 leaves the integer in the mantissa; AVX2 has no instruction to convert it.
        positions[row] = bits_of(position + 2.0**52) & MANTISSA


def add_hashed_keys(tile: Array, frame: Array, salts: Array, levels: Array, keys: Array) -> None:
    hash_stretch(tile, 0, 0, frame, salts, levels, keys)


@kernel
def hash_stretch(
    tile: Array, left: int, top: int, frame: Array, salts: Array, levels: Array, keys: Array
) -> None:
    """The tile starts at column ``left`` and row ``top`` of the other arrays."""
    positions = np.empty(BATCH, np.uint64)
    for first in range(0, tile.shape[1], BATCH):
        stop = min(first + BATCH, tile.shape[1])
        for column in range(left, left + len(tile)):
            if frame[column, 2] == 0:
                continue
            _find_positions(tile[column - left, first:stop], frame[column], positions)
            salt = salts[column]
            for k in range(levels.size):
                shift, own = np.uint64(FINEST_LEVEL - levels[k]), keys[k, top + first : top + stop]
                if levels[k] <= 29:  # The same hash, in half the instructions.
                    for row in range(own.size):
                        own[row] += np.uint64(np.uint32(positions[row] >> shift)) * salt
                    continue
                for row in range(own.size):
                    cell = positions[row] >> shift
                    own[row] += (cell ^ (cell >> np.uint64(29))) * salt


def add_interleaved_keys(
    tile: Array, frame: Array, axes: Array, n_axes: int, depth: int, keys: Array
) -> None:
    interleave_stretch(tile, 0, 0, spread_bits(n_axes, depth), frame, axes, n_axes, depth, keys)


@kernel
def spread_bits(n_axes: int, depth: int) -> Array:
    """Each byte with its bits ``n_axes`` apart."""
    spread = np.zeros(256, np.uint64)
    for bit in range(min(8, depth)):
        for byte in range(256):
            spread[byte] |= np.uint64(byte >> bit & 1) << np.uint64(bit * n_axes)
    return spread


@kernel
def interleave_stretch(
    tile: Array,
    left: int,
    top: int,
    spread: Array,
    frame: Array,
    axes: Array,
    n_axes: int,
    depth: int,
    keys: Array,
) -> None:
    """The tile starts at column ``left`` and row ``top`` of the other arrays."""
    positions = np.empty(BATCH, np.uint64)
    for first in range(0, tile.shape[1], BATCH):
        stop = min(first + BATCH, tile.shape[1])
        own = keys[top + first : top + stop]
        for column in range(left, left + len(tile)):
            if frame[column, 2] == 0:
                continue
            _find_positions(tile[column - left, first:stop], frame[column], positions)
            for bit in range(0, depth, 8):
                source = np.uint64(FINEST_LEVEL - depth + bit)
                target = np.uint64(bit * n_axes + axes[column])
                for row in range(own.size):
                    own[row] |= spread[(positions[row] >> source) & np.uint64(255)] << target


def sort_keys(keys: Array) -> None:
    pieces = [keys]
    while len(pieces[0]) > SORT_TASK and len(pieces) < thread_count():
        pieces = [half for halves in ordered_map(_split_at_median, pieces) for half in halves]
    run_all(np.ndarray.sort, pieces)


def _split_at_median(keys: Array) -> tuple[Array, Array]:
    middle = len(keys) // 2
    keys.partition(middle)
    return keys[:middle], keys[middle:]


def squared_runs(keys: Array, shifts: Array) -> Array:
    sums = np.zeros(len(shifts), np.uint64)
    for first in range(len(shifts)):
        sums[first] = _squared_runs(keys, shifts[first])
        if sums[first] == len(keys):  # Every point is alone, and stays so in smaller cells.
            sums[first:] = len(keys)
            break
    return sums


@kernel
def _squared_runs(keys: Array, shift: int) -> Array:
    # A run of n has n (n - 1) / 2 pairs: each key adds the number of keys before it in its run.
    pairs = before = np.uint64(0)
    for row in range(1, keys.size):
        same = (keys[row] ^ keys[row - 1]) >> np.uint64(shift) == 0
        before = (before + np.uint64(1)) * np.uint64(same)
        pairs += before
    return np.uint64(keys.size) + pairs + pairs
