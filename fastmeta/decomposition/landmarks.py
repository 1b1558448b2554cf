"""Landmarks for kernel PCA: the k-means centres of a sample of the rows."""

from typing import Any

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.gram import SQUARED_DISTANCE, Formula
from fastmeta.decomposition.axes import SQUARES_HELD
from fastmeta.engine.block import spans
from fastmeta.engine.memory import check_memory
from fastmeta.ops.kernel_functions import Kernel, tile_of
from fastmeta.options import as_generator
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.reader import RowReader, rows_per_step

ROWS_PER_LANDMARK = 20
LLOYD_STEPS = 8
_SEEDING_ROUNDS = 50


def choose_landmarks(reader: RowReader, kernel: Kernel, count: int, seed: Any) -> Floats:
    """As the kernel's points. They are fewer than ``count`` if the distinct rows are."""
    backend, random, count = reader.backend, as_generator(seed), min(count, reader.n_rows)
    n_drawn = min(reader.n_rows, ROWS_PER_LANDMARK * count)
    size = 8 * (2 * SQUARES_HELD * count**2 + 3 * n_drawn * reader.n_columns)
    check_memory(backend, f"Kernel PCA on {count:,} landmarks", size, "Pass fewer.")
    rows = reader.pick(np.sort(random.choice(reader.n_rows, n_drawn, replace=False)))
    scale, shift, spread = kernel.affine
    points = kernel.points(backend, backend.xp.asarray((rows * scale - shift) / spread))
    sample = backend.to_host(points)
    centres = sample[_seeds(backend, points, count, random)]
    for _ in range(LLOYD_STEPS if len(centres) < len(sample) else 0):
        nearest = _nearest(backend, points, backend.xp.asarray(centres))[0]
        sums, sizes = np.zeros_like(centres), np.bincount(nearest, minlength=len(centres))[:, None]
        np.add.at(sums, nearest, sample)
        centres = np.where(sizes > 0, sums / np.maximum(sizes, 1), centres)
    return centres


def _seeds(backend: Backend, points: Array, count: int, random: np.random.Generator) -> list[int]:
    """k-means++, a few seeds a round: the further a row is from all so far, the likelier."""
    chosen: list[int] = []
    new, squares = random.integers(len(points), size=1), np.full(len(points), np.inf)
    while len(new):
        chosen += new.tolist()
        squares = np.minimum(squares, _nearest(backend, points, points[backend.xp.asarray(new)])[1])
        chances = squares / (squares.sum() or 1.0)
        wanted = min(-(-count // _SEEDING_ROUNDS), count - len(chosen), int((chances > 0).sum()))
        new = random.choice(len(points), wanted, replace=False, p=chances) if wanted else new[:0]
    return chosen


def _nearest(backend: Backend, points: Array, centres: Array) -> tuple[Any, Floats]:
    """Each point's centre, and its squared distance."""

    def of_band(band: slice) -> tuple[Any, Any]:
        squares = tile_of(backend, points[band], centres, Formula(SQUARED_DISTANCE))
        nearest = squares.argmin(axis=1)
        least = backend.xp.take_along_axis(squares, nearest[:, None], axis=1)[:, 0]
        return backend.to_host(nearest), backend.to_host(least)

    bands = spans(len(points), rows_per_step(backend, len(centres)))
    nearest, squares = map(np.concatenate, zip(*backend.map(of_band, bands), strict=True))
    return nearest, squares
