"""Runs the kernels over a table's blocks of rows, within the memory budget."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend, host
from fastmeta.backends.cpu.treeshap import estimate_seconds
from fastmeta.backends.protocol.treeshap import Pairs, Plan, ShapKernels, Solver, count_terms
from fastmeta.config import get_config
from fastmeta.errors import check_budget
from fastmeta.explain.links import rescale
from fastmeta.explain.table import RowBatch, Table
from fastmeta.progress import Report

Result = TypeVar("Result")

_BLOCKS_PER_BUDGET = 8
_ALWAYS_FITS, _FITS_WHAT_IS_FREE = 2**16, 2**24


class Game(NamedTuple):
    """What the values are Shapley values of."""

    plan: Plan
    background: NDArray[np.float64] | None
    constant_sum: bool
    link: str
    margins: NDArray[np.float64] | None
    """Unless the link is the identity: (outputs, background rows), or the one mean."""

    def seconds(self, n_rows: int, paired: bool) -> float:
        n_background = 0 if self.background is None else self.background.shape[1]
        return estimate_seconds(self.plan, n_rows, n_background, paired, self.margins is not None)

    def blocks(
        self,
        backend: Backend,
        table: Table,
        pairs: Pairs | None,
        use: Callable[[int, Array], Result],
        report: Report,
    ) -> Iterator[Result]:
        """``use(first row, values)`` for each block of rows, in order."""
        if not len(self.plan.splits):
            report(table.n_rows, table.n_rows)
            return
        solver = self._solver(backend, table.n_rows, pairs)
        size, n_bytes = self._block_size(backend, solver, table.n_rows, pairs)

        def explain(block: RowBatch) -> tuple[int, Result]:
            values = solver.explain(block.tile(backend))
            if self.constant_sum:
                values[:, :, -1] = 0 - values[:, :, :-1].sum(axis=2)
            return block.first + len(values), use(block.first, values)

        in_flight = n_bytes if n_bytes > _FITS_WHAT_IS_FREE else 0
        for done, result in backend.map(explain, table.blocks(size), in_flight):
            report(done, table.n_rows)
            yield result

    def _solver(self, backend: Backend, n_rows: int, pairs: Pairs | None) -> Solver:
        kernels, plan, xp = backend.kernels(ShapKernels), self.plan, backend.xp
        margins = None if self.margins is None else xp.asarray(self.margins)

        def to_predictions(values: Array, row: int) -> None:
            assert margins is not None
            rescale(xp, self.link, margins[:, row : row + 1], plan.n_columns, values)

        if self.background is not None:
            what = f"A path of {plan.slots:,} features"
            check_fit(what, 40 * plan.slots**2, host.memory_budget, "Give no background.")
            each = None if margins is None else to_predictions
            return kernels.interventional(plan, n_rows, self.background, pairs, each)
        solver = kernels.path_dependent(plan, n_rows, pairs)
        if margins is None:
            return solver

        def explain(tile: Array) -> Array:
            to_predictions(values := solver.explain(tile), 0)
            return values

        return Solver(explain, solver.block_rows, solver.working_bytes)

    def _block_size(
        self, backend: Backend, solver: Solver, n_rows: int, pairs: Pairs | None
    ) -> tuple[int, int]:
        """Rows and bytes. They follow from the shapes and the settings, so that sums do not depend
        on the machine.
        """
        row_values = self.plan.n_columns + count_terms(self.plan, pairs) * self.plan.n_outputs

        def needed(size: int) -> int:
            return 2 * 8 * row_values * size + solver.working_bytes(size)

        size = min(solver.block_rows, max(backend.tile_values // row_values, 64), n_rows)
        if size > 1 and (budget := get_config()["memory"]):
            while size > 1 and _BLOCKS_PER_BUDGET * needed(size) > budget:
                size //= 2
        n_bytes, way_out = needed(size), "Raise the budget with set_config(memory=...)."
        check_fit("Explaining a block of rows", n_bytes, backend.memory_budget, way_out)
        return size, n_bytes


def check_fit(what: str, needed: int, budget: Callable[[], int], way_out: str) -> None:
    # Finding out how much is free takes longer than explaining one row.
    if needed > _FITS_WHAT_IS_FREE or (needed > _ALWAYS_FITS and get_config()["memory"]):
        check_budget(what, needed, budget(), way_out)
