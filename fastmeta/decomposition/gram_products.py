"""Products with a Gram matrix, which need not fit in memory."""

from typing import Protocol

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.backends.protocol.gram import GramKernels
from fastmeta.decomposition import sketch
from fastmeta.decomposition.eigen import Guide
from fastmeta.engine.block import spans
from fastmeta.ops.gram_matrix import tile_side
from fastmeta.ops.kernel_functions import Kernel
from fastmeta.summaries.rows.reader import RowReader, RowSpan, affine_map


class Gram(Protocol):
    diagonal: Array
    """Filled once ``multiply`` or ``whole`` has run."""

    def multiply(self, vectors: Array) -> Array: ...

    def whole(self) -> Array: ...

    def guide(self, width: int) -> Guide | None: ...


class TiledGram:
    """The tiles on and above the diagonal. Those that do not fit ``room`` are computed each time.

    The sums are the same either way.
    """

    def __init__(self, backend: Backend, kernel: Kernel, points: Array, room: int) -> None:
        self.backend, self.kernel, self.points = backend, kernel, points
        room = int(0.8 * room) - points.nbytes  # The rest is for the threads' tiles and sums.
        sketch_bytes = 8 * sketch.COLUMNS * len(points)
        self.sketches = len(points) >= sketch.MIN_ROWS and sketch_bytes <= room
        room -= sketch_bytes * self.sketches
        self.side = tile_side(backend)
        self.bands = list(spans(len(points), self.side))
        sizes = [(band.stop - band.start) * (len(points) - band.start) for band in self.bands]
        self.n_stored = int(np.searchsorted(8 * np.cumsum(sizes), room, "right"))
        self.stored: dict[int, Array] = {}
        self.diagonal = backend.xp.empty(len(points))

    def multiply(self, vectors: Array) -> Array:
        xp, kernels = self.backend.xp, self.backend.kernels(GramKernels)
        vectors, size = xp.ascontiguousarray(vectors), len(self.points)

        def of_band(number: int) -> Array:
            band, known, stores = self.bands[number], number in self.stored, number < self.n_stored
            height, part = band.stop - band.start, xp.zeros((len(vectors), size - band.start))
            if not known:
                space = xp.empty(height * (part.shape[1] if stores else min(self.side, size)))
            space = self.stored[number] if known else space
            for columns in self.bands[number:]:
                own = slice(columns.start - band.start, columns.stop - band.start)
                tile = space[height * own.start * stores :][: height * (own.stop - own.start)]
                tile = tile.reshape(height, -1)
                if not known:
                    formula = self.kernel.formula
                    kernels.fill(self.points[band], self.points[columns], formula, tile, None)
                to_lower = part[:, own]
                if columns == band:  # Its own mirror image.
                    self.diagonal[band], to_lower = tile.diagonal(), xp.zeros(to_lower.shape)
                sides = vectors[:, band], vectors[:, columns]
                kernels.add_both_ways(tile, *sides, part[:, :height], to_lower)
            if stores:
                self.stored[number] = space
            return part

        images = xp.zeros(vectors.shape)
        parts = self.backend.map(of_band, range(len(self.bands)))
        for band, part in zip(self.bands, parts, strict=True):
            images[:, band.start :] += part
        return images

    def guide(self, width: int) -> Guide | None:
        if not self.sketches or 4 * width > sketch.COLUMNS:
            return None
        return sketch.Sketch.of(self.backend, self.kernel, self.points, width)

    def whole(self) -> Array:
        matrix = self.kernel.between(self.backend, self.points, self.points)
        self.diagonal[:] = matrix.diagonal()
        return matrix


class GivenGram:
    """A matrix that the caller computed, read in place."""

    def __init__(self, reader: RowReader) -> None:
        if reader.n_rows != reader.n_columns:
            raise ValueError(
                f"A precomputed kernel matrix must be square, but X is {reader.n_rows:,} x "
                f"{reader.n_columns:,}."
            )
        xp = reader.backend.xp
        self.reader, self.same = reader, xp.asarray(affine_map(reader.n_columns))
        self.diagonal = xp.empty(reader.n_rows)
        probes = xp.asarray(np.random.default_rng(0).standard_normal((4, reader.n_rows)))
        images = self.multiply(probes)
        products = reader.backend.to_host(images @ probes.T)
        if abs(products - products.T).max() > 1e-4 * abs(products).max():
            raise ValueError("The kernel matrix is not symmetric. Pass (K + K.T) / 2.")

    def multiply(self, vectors: Array) -> Array:
        def of_block(rows: RowSpan) -> Array:
            block = self.reader.read(rows, self.same)
            self.diagonal[rows.span] = block[:, rows.span].diagonal()
            return block @ vectors.T

        backend = self.reader.backend
        return backend.xp.concatenate([*backend.map(of_block, self.reader.blocks())]).T

    def guide(self, width: int) -> Guide | None:
        return None

    def whole(self) -> Array:
        return self.reader.whole(self.same, "Ask for fewer components.")
