"""How a measure's time grows with the table. The dispatcher and the progress bar go by it."""

from collections.abc import Callable
from typing import NamedTuple

from fastmeta.data.source import Schema
from fastmeta.engine.scheduler import SECONDS_PER_VALUE
from fastmeta.summaries.distances import sweep_seconds


class Cost(NamedTuple):
    """Measures that have the same cost share their work, so a call pays it once."""

    name: str
    seconds: Callable[[Schema], float]
    """Roughly, on one core."""


LINEAR = Cost("linear", lambda table: table.n_rows * table.n_attributes * SECONDS_PER_VALUE)
QUADRATIC = Cost(
    "quadratic", lambda table: sweep_seconds(table.n_rows, table.n_rows, table.n_attributes)
)
