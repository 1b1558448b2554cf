"""The rows that a search on the tree kernel works on: all of a short table, or a sample."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import host
from fastmeta.data.source import MIN_IDENTIFIER_ROWS, Schema
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Summaries
from fastmeta.ops.boosting.binning import BinnedTable
from fastmeta.ops.boosting.target import Outcome
from fastmeta.ops.weights import valid_weights
from fastmeta.summaries.moments import Floats, magnitude_scale
from fastmeta.summaries.rows.attributes import rows_at, targets

BYTES_PER_VALUE = 60  # The sample, its pieces, its standardised copy, and the bins of the folds.
BYTES_PER_OUTPUT = 600  # For each row: gradients, and the predictions of all stages and folds.
MIN_SAMPLE_ROWS = 1000  # Under a budget that allows fewer, the search is refused.
_IDENTIFIER_NAME = re.compile(r"(?:^|[\W_])(?i:id)$|[a-z]Id$|[a-zA-Z]ID$")


@dataclass(frozen=True)
class Sample:
    rows: NDArray[np.intp]
    """Their ascending places in the table."""
    values: Floats
    """(attributes, rows), with levels as codes."""
    is_qualitative: NDArray[np.bool_]
    outcome: Outcome
    unit: float = 1.0
    """What the responses were divided by, so that no square of an error overflows or vanishes."""

    @cached_property
    def table(self) -> BinnedTable:
        return BinnedTable.of(self.values, self.is_qualitative)

    @property
    def varies(self) -> NDArray[np.bool_]:
        varies = np.ptp(self.table.codes, axis=1) > 0
        varies[self.is_qualitative] = np.ptp(self.table.levels, axis=1) > 0
        return np.asarray(varies)

    def of_columns(self, columns: NDArray[np.intp]) -> "Sample":
        if len(columns) == len(self.values):
            return self
        return replace(
            self, values=self.values[columns], is_qualitative=self.is_qualitative[columns]
        )


class Population:
    """The rows that have a label and a weight, for the public call ``name``."""

    def __init__(
        self, data: Summaries, weights: Floats | None, name: str, more_per_row: int = 0
    ) -> None:
        """``more_per_row`` are the bytes that the caller adds to each row of a sample."""
        schema, self.data, self.name = data.schema, data, name
        if schema.target.task is None:
            raise ValueError(f"{name} needs a target: pass y.")
        self.targets = data[targets]
        if weights is not None:
            weights = valid_weights(weights, len(self.targets.labels), self.targets.labels)
            weights = weights / weights.max()
        self.outcome = Outcome.of(self.targets, len(schema.target.classes), weights)
        self.rows = np.flatnonzero(self.targets.labels >= 0 if weights is None else weights)
        if (values := self.outcome.values[self.rows]).min() == values.max():
            what = "has only one class" if schema.target.classes else "is constant"
            among = "" if weights is None else " among the rows that have a weight"
            raise ValueError(
                f"{name} has nothing to predict: y {what}{among} (n_samples={len(values):,})."
            )
        per_row = BYTES_PER_VALUE * schema.n_attributes + BYTES_PER_OUTPUT * schema.n_groups
        per_row += more_per_row
        least = min(len(self.rows), MIN_SAMPLE_ROWS)
        what = f"{name} on {least:,} rows of {schema.n_attributes:,} columns"
        what += f" and {schema.n_groups:,} classes" * (schema.n_groups > 2)
        check_memory(host, what, least * per_row, "Raise the budget, or leave columns out.")
        self.max_size = allowance(host, len(self.rows) * per_row, 1) // per_row
        """The largest sample that fits the memory budget."""

    def draw(self, size: int, seed: int, *, reweighs: bool = True) -> Sample:
        """About so many rows. If it ``reweighs``, rare classes get more, and weights to match."""
        rows, outcome = self.rows, self.outcome
        if size >= len(rows):
            own = outcome.take(rows)
        else:
            by_class = outcome.n_classes and reweighs
            strata = outcome.values[rows] if by_class else np.zeros(len(rows), np.intp)
            counts = np.maximum(np.bincount(strata), 1)
            by_stratum = np.clip(size / (8 * len(counts) * counts), size / len(rows), 1)
            is_drawn = np.random.default_rng(seed).random(len(rows)) < by_stratum[strata]
            own = outcome.take(rows := rows[is_drawn])
            if np.ptp(by_stratum):
                own = replace(own, weights=own.shares / by_stratum[strata[is_drawn]])
        magnitude = abs(own.values).max(keepdims=True)
        scale = 1.0 if own.n_classes else float(magnitude_scale(magnitude)[0])
        values = self.data.run(rows_at(self.data, rows, self.name))
        is_qualitative = self.data.schema.roles.is_qualitative
        return Sample(rows, values, is_qualitative, own.times(scale), 1 / scale)


def find_identifiers(sample: Sample, schema: Schema) -> NDArray[np.bool_]:
    """Columns that only tell rows apart.

    Those are levels that hardly ever repeat, and whole numbers that never do: either too close
    together for that to be chance, or under a name such as "customer_id".
    """
    values, n_rows = sample.values, len(sample.rows)
    is_identifier = np.zeros(len(values), bool)
    if n_rows < MIN_IDENTIFIER_ROWS:
        return is_identifier
    names = schema.names(schema.roles.attributes)
    n_levels = np.zeros(len(values))
    n_levels[sample.is_qualitative] = [len(levels) for levels in schema.levels]
    head = values[:, :MIN_IDENTIFIER_ROWS]
    for column in np.flatnonzero((head == np.rint(head)).all(axis=1)):
        distinct = np.unique(own := values[column])
        if sample.is_qualitative[column]:
            share_distinct = min(len(distinct) / n_rows, n_levels[column] / schema.n_rows)
            is_identifier[column] = share_distinct > 0.95
        elif len(distinct) == n_rows and (own == np.rint(own)).all():
            is_dense = n_rows**2 / 20 > distinct[-1] - distinct[0]  # Chance would give 10 repeats.
            is_identifier[column] = is_dense or bool(_IDENTIFIER_NAME.search(names[column]))
    return is_identifier
