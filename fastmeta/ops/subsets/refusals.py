"""The values that the built-in models cannot take."""

from typing import Self

import numpy as np

from fastmeta.backends import Backend
from fastmeta.engine.block import Block
from fastmeta.engine.fold import Tally
from fastmeta.engine.scheduler import Summaries, tally_of
from fastmeta.errors import Cause, Refusal
from fastmeta.ops.subsets.fitness import Fitness
from fastmeta.summaries.moments import moments
from fastmeta.summaries.rows.attributes import targets

LARGEST = 1e100  # Squares are summed.


class _FirstGap(Tally):
    def __init__(self, backend: Backend, column: int) -> None:
        super().__init__(backend)
        self.column = column
        self.rows: list[int] = []

    def end_block(self, block: Block) -> None:
        (values,) = self.backend.to_host(block.load(slice(self.column, self.column + 1)))
        gaps = self.backend.to_host(block.order)[~np.isfinite(values)]
        self.rows += [block.first_row + int(gaps.min())] if len(gaps) else []

    def merge(self, later: Self) -> None:
        self.rows += later.rows


def check_values(data: Summaries, fitness: Fitness) -> None:
    stats, schema = data[moments], data.schema
    if len(gaps := np.flatnonzero(stats.count < schema.n_rows)):
        row = data.run(tally_of(_FirstGap, int(gaps[0]))).rows[0]
        others = f", and {len(gaps) - 1:,} more columns have some" * (len(gaps) > 1)
        raise Refusal(
            f"{fitness.title} cannot take missing values (NaN or infinity): column "
            f"{schema.list_quantitative(gaps[:1])} has one in row {row:,}{others}.",
            'Impute them, or use estimator="trees", which takes them.',
            Cause.GAPS_IN_SEARCH,
        )
    huge = np.maximum(stats.maximum, -stats.minimum) > LARGEST
    if "lda" not in (fitness.estimator, fitness.stands_for) and huge.any():
        raise ValueError(
            f"{fitness.title} cannot take values beyond {LARGEST:g}, as in "
            f"{schema.list_quantitative(huge)}. Scale the features first."
        )
    labels, responses = data[targets]
    if responses is not None and abs(responses[labels >= 0]).max() > LARGEST:
        raise ValueError(
            f"{fitness.title} cannot take a target beyond {LARGEST:g}. Scale it first."
        )
