"""The correlation dimension of a shrinking set of features, and of that set less each one."""

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.protocol.boxes import FINEST_LEVEL
from fastmeta.backends.protocol.projections import ProjectionKernels
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Summaries
from fastmeta.summaries.boxes.complete import CompleteRows
from fastmeta.summaries.boxes.fit import LOWEST_EXCESS, BoxCurve, fit_dimension
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.points import unit_table
from fastmeta.summaries.rows.reader import rows_per_step

STRETCH = 2.0**52 - 2.0**32  # As in protocol/boxes.py.
MISSING = 2.0**52  # Past every cell of the unit interval.


class Dimensions:
    """Cells as in ``box_count``. From level 1 on, a level or a gap is a cell of its own."""

    def __init__(self, data: Summaries, name: str) -> None:
        self.backend, xp = data.backend, data.backend.xp
        self.kernels = data.backend.kernels(ProjectionKernels)
        self.numeric = ~data.schema.roles.is_qualitative
        table = data.run(unit_table(data, name))
        table *= xp.asarray(np.where(self.numeric, STRETCH, 1.0)[:, None])
        self.positions = xp.fmin(table, MISSING, out=table).view(np.uint64)
        for lines in spans(len(table), rows_per_step(data.backend, table.shape[1])):
            self.positions[lines] = table[lines].astype(np.uint64)  # In place of the numbers.
        random = np.random.default_rng(0)
        salts = random.integers(2**64, size=len(table), dtype=np.uint64) | np.uint64(1)
        self.salts, self.negated = xp.asarray(salts), xp.asarray(-salts)
        self.no_salts = xp.zeros(len(salts), np.uint64)
        self.columns = np.arange(len(table), dtype=np.int64)
        """Those that are left."""
        none = np.empty(0, np.intp)
        self.rows = CompleteRows(table.shape[1], np.empty((0, 3)), none > 0, none)
        self.levels: dict[int, tuple[Array, Array]] = {}
        level_bytes = 8 * sum(table.shape)
        self.most_levels = allowance(data.backend, FINEST_LEVEL * level_bytes, 3 / 8) // level_bytes
        """Those whose keys are kept. Any others are worked out each time."""

    def _level(self, level: int) -> tuple[Array, Array]:
        """Each column's shift, and each row's key over the columns that are left."""
        if level in self.levels:
            return self.levels[level]
        xp = self.backend.xp
        shifts = xp.asarray((self.numeric * (FINEST_LEVEL - level)).astype(np.uint64))
        keys = xp.zeros(self.rows.n_rows, np.uint64)
        self.kernels.add_columns(self.positions, shifts, self.salts, xp.asarray(self.columns), keys)
        if len(self.levels) < self.most_levels:
            self.levels[level] = shifts, keys
        return shifts, keys

    def remove(self, column: int) -> None:
        # A wide table loses its last column again and again, which then moves no other.
        place = np.searchsorted(self.columns, column)
        self.columns[place:-1] = self.columns[place + 1 :]
        self.columns = self.columns[:-1]
        own = self.backend.xp.asarray(np.array([column], np.int64))
        for shifts, keys in self.levels.values():
            self.kernels.add_columns(self.positions, shifts, self.negated, own, keys)

    def of_all(self) -> float:
        return float(self._without(self.columns[:1], self.no_salts)[0])

    def without_each(self, columns: NDArray[np.int64]) -> Floats:
        return self._without(columns, self.salts)

    def _without(self, columns: NDArray[np.int64], salts: Array) -> Floats:
        def squared_counts(level: int, places: NDArray[np.intp]) -> NDArray[np.int64]:
            (shifts, keys), own = self._level(level), self.backend.xp.asarray(columns[places])
            sums = self.kernels.squared_counts_without(self.positions, shifts, salts, own, keys)
            return self.backend.to_host(sums)

        falling = np.arange(len(columns))
        floors = squared_counts(FINEST_LEVEL, falling)
        curves = [[self.rows.n_rows**2] for _ in columns]
        for level in range(1, FINEST_LEVEL + 1):
            sums = squared_counts(level, falling)
            for place, total in zip(falling.tolist(), sums.tolist(), strict=True):
                curves[place].append(total)
            falling = falling[sums - floors[falling] >= floors[falling] / LOWEST_EXCESS]
            if not len(falling):
                break
        pairs = zip(curves, floors.tolist(), strict=True)
        return np.array([fit_dimension(BoxCurve(*pair, self.rows)).dimension for pair in pairs])
