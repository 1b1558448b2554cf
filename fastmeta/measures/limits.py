"""``time_limit=`` and ``sample=``, and what is out of reach without them."""

import math
import time
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

from fastmeta.backends import Backend
from fastmeta.backends.host import thread_count
from fastmeta.data.source import Schema
from fastmeta.measures.costs import Cost
from fastmeta.measures.model_costs import is_sampled
from fastmeta.options import check_count, check_number

REACH = 3600.0  # Seconds of one core, so that the number of threads has no say in a result.
GPU_CORES = 50  # A guess at how many cores a GPU is worth in a sweep over pairs of rows.
DOUBT = 2  # Work is tried unless its estimate is this many times the time left.
SUGGESTED_SECONDS = 20


class Limits(NamedTuple):
    time_limit: float | None
    sample: int | float | None
    deadline: float

    @classmethod
    def of(cls, time_limit: Any, sample: Any) -> "Limits":
        """The clock starts now."""
        if isinstance(sample, Integral):
            check_count("sample", sample, least=2)
            sample = int(sample)
        elif sample is not None:
            check_number("sample", sample, above=0)
            if (sample := float(sample)) > 1:
                raise ValueError(
                    f"sample must be a whole number of rows, or a share up to 1; got {sample}."
                )
        if time_limit is None:
            return cls(None, sample, math.inf)
        check_number("time_limit", time_limit, above=0)
        return cls(float(time_limit), sample, time.monotonic() + time_limit)

    @property
    def settings(self) -> dict[str, Any]:
        given = {"time_limit": self.time_limit, "sample": self.sample}
        return {name: value for name, value in given.items() if value is not None}

    def rows_seen(self, cost: Cost, schema: Schema) -> int:
        if self.sample is None or not is_sampled(cost):
            return schema.n_rows
        size = self.sample * schema.n_rows if isinstance(self.sample, float) else self.sample
        return min(max(round(size), 2), schema.n_rows)

    def seconds(self, cost: Cost, schema: Schema) -> float:
        return cost.seconds(_shortened(schema, self.rows_seen(cost, schema)))

    def obstacle(self, cost: Cost, schema: Schema, backend: Backend) -> str | None:
        """Why work of this cost should not start now, in words that follow its subject."""
        on_gpu = backend.name == "cuda" and cost.name == "quadratic"
        seconds = self.seconds(cost, schema) / (GPU_CORES if on_gpu else 1)
        if self.time_limit is None:
            if seconds <= REACH:
                return None
            size = f"{self.rows_seen(cost, schema):,} x {schema.n_attributes:,} values"
            return (
                f"would take a core about {_duration(seconds)} on {size}. {way_out(cost, schema)} "
                f"Or pass time_limit={DOUBT * math.ceil(seconds)} to let it run."
            )
        seconds /= 1 if on_gpu else thread_count()
        if seconds <= DOUBT * (self.deadline - time.monotonic()):
            return None
        return (
            f"was not started: it would end after the time limit of {self.time_limit:g} s. "
            + way_out(cost, schema)
        )


def way_out(cost: Cost, schema: Schema) -> str:
    if not is_sampled(cost):
        return "Leave columns out with ignore=."
    sizes = [factor * 10**power for power in range(2, 7) for factor in (1, 2, 5)]
    quick = [
        size
        for size in sizes
        if 2 * size <= schema.n_rows and cost.seconds(_shortened(schema, size)) < SUGGESTED_SECONDS
    ]
    return f"Pass sample={max(quick, default=sizes[0])} to measure some of the rows."


def _shortened(schema: Schema, n_rows: int) -> Schema:
    if n_rows == schema.n_rows:
        return schema
    counts = -(-schema.target.class_counts * n_rows // schema.n_rows)
    return replace(schema, n_rows=n_rows, target=replace(schema.target, class_counts=counts))


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds < 2 * 86400 else f"{seconds / 86400:,.0f} days"
