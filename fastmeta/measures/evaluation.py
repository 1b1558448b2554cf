"""Runs measures on a dataset: in shared passes, and within the caller's limits."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastmeta.backends.cpu import CpuBackend
from fastmeta.data.source import Schema
from fastmeta.engine.dataset import Dataset, Result, compute, schema_of
from fastmeta.engine.scheduler import OutOfTime, Summaries, Summary
from fastmeta.measures import custom
from fastmeta.measures.costs import LINEAR, Cost
from fastmeta.measures.limits import Limits, way_out
from fastmeta.measures.model_costs import is_costly
from fastmeta.measures.registry import CLASSES, Measure
from fastmeta.measures.values import Noted, Value, undefined
from fastmeta.progress import Progress
from fastmeta.summaries.rows.excerpt import stratified_sample

MAX_NAMED = 4


class Task(NamedTuple):
    measure: Measure
    options: Mapping[str, Any]
    """Hashable values, of which its formula and its summaries get those that they name."""
    optional: bool = False
    """If it is out of reach it is NaN, where otherwise the call is refused."""

    def summaries(self) -> tuple[Summary[Any], ...]:
        uses, parameters = self.measure.uses, self.measure.parameters
        if not parameters:
            return uses
        return bound(uses, **{key: self.options[key] for key in parameters if key in self.options})

    def apply(self, inputs: Iterable[Any]) -> Value:
        measure = self.measure
        if not measure.own_options and measure.group.startswith("core"):
            return measure.formula(*inputs)
        own = {key: self.options[key] for key in measure.own_options if key in self.options}
        # What is undefined or too large gets a note. A user's function keeps its warnings.
        with np.errstate(all=None if measure.group == custom.GROUP else "ignore"):
            return measure.formula(*inputs, **own)


def applies(measure: Measure, schema: Schema) -> bool:
    return measure.task is None or measure.task == schema.target.task


@lru_cache(maxsize=1024)
def bound(summaries: tuple[Summary[Any], ...], **options: Any) -> tuple[Summary[Any], ...]:
    return tuple(summary.given(**options) for summary in summaries)


def evaluate(
    dataset: Dataset,
    tasks: Sequence[Task],
    limits: Limits,
    finish: Callable[[Summaries, list[Value]], Result],
    *,
    backend: str | None,
    progress: Progress = None,
) -> Result:
    """``finish`` gets a value for each task."""
    schema = schema_of(dataset)
    # A user's function runs on the host, so it is no reason to start a GPU.
    built_in = [task.measure for task in tasks if task.measure.group != custom.GROUP]
    costs = {one.cost for one in built_in if one.cost is not LINEAR and applies(one, schema)}
    seconds = LINEAR.seconds(schema) + sum(limits.seconds(cost, schema) for cost in costs)
    return compute(
        dataset,
        lambda data: finish(data, _Evaluation(data, tasks, limits).run()),
        name="characterize",
        backend=backend,
        progress=progress,
        seconds_per_value=seconds / (schema.n_rows * schema.n_attributes),
        rereads=True,
        uses_blas=any(not one.group.startswith("core") for one in built_in),
    )


class _Evaluation:
    def __init__(self, data: Summaries, tasks: Sequence[Task], limits: Limits) -> None:
        self.data, self.schema, self.tasks, self.limits = data, data.schema, tasks, limits
        self.values: dict[int, Value] = {}
        self.sample: Summaries | None = None

    def run(self) -> list[Value]:
        cheap = []
        costly: dict[Cost, list[int]] = {}
        for number, (measure, _, _) in enumerate(self.tasks):
            if not applies(measure, self.schema):
                self.values[number] = _lacking_target(measure, self.schema)
            elif is_costly(measure.cost):
                costly.setdefault(measure.cost, []).append(number)
            else:
                cheap.append(number)
        seconds = {
            cost: self.limits.seconds(cost, self.schema)
            for cost, numbers in costly.items()
            if self._may_start(cost, numbers)
        }
        with self.data.expecting(sum(seconds.values())):
            if self.limits.time_limit is None:
                self._compute([*cheap, *(number for cost in seconds for number in costly[cost])])
            else:
                self._compute(cheap)
                for cost in sorted(seconds, key=seconds.__getitem__):
                    self._compute_in_time(cost, costly[cost])
        return [self.values[number] for number in range(len(self.tasks))]

    def _may_start(self, cost: Cost, numbers: list[int]) -> bool:
        if not (obstacle := self.limits.obstacle(cost, self.schema, self.data.backend)):
            return True
        asked = [self.tasks[k].measure.name for k in numbers if not self.tasks[k].optional]
        if asked and self.limits.time_limit is None:
            more = f" and {len(asked) - MAX_NAMED} more" * (len(asked) > MAX_NAMED)
            raise ValueError(f"Measuring {', '.join(asked[:MAX_NAMED])}{more} {obstacle}")
        self.values |= dict.fromkeys(numbers, undefined(f"It {obstacle}"))
        return False

    def _compute_in_time(self, cost: Cost, numbers: list[int]) -> None:
        if not self._may_start(cost, numbers):
            return
        self.data.deadline = self.limits.deadline
        with suppress(OutOfTime):
            self._compute(numbers)
        self.data.deadline = math.inf
        stopped = f"It was stopped at the time limit of {self.limits.time_limit:g} s."
        for number in numbers:
            self.values.setdefault(number, undefined(f"{stopped} {way_out(cost, self.schema)}"))

    def _compute(self, numbers: list[int]) -> None:
        if self.limits.sample is None:
            self._compute_on(self.data, numbers)
            return
        n_rows, seen = self.schema.n_rows, self.limits.rows_seen
        sizes = {number: seen(self.tasks[number].measure.cost, self.schema) for number in numbers}
        self._compute_on(self.data, [number for number in numbers if sizes[number] == n_rows])
        if sampled := [number for number in numbers if sizes[number] < n_rows]:
            size = sizes[sampled[0]]
            note = f"On a sample of {size:,} of the {n_rows:,} rows."
            self._compute_on(self._sample_for(sampled, size), sampled, note)

    def _compute_on(self, data: Summaries, numbers: list[int], note: str = "") -> None:
        uses = [self.tasks[number].summaries() for number in numbers]
        data.compute(summary for summaries in uses for summary in summaries)
        for number, summaries in zip(numbers, uses, strict=True):
            value = self.tasks[number].apply([data.known[summary] for summary in summaries])
            if note:
                value, own = value if isinstance(value, Noted) else (value, "")
                value = Noted(value, f"{note} {own}".strip())
            self.values[number] = value

    def _sample_for(self, numbers: list[int], size: int) -> Summaries:
        data, tasks = self.data, [self.tasks[number] for number in numbers]
        if self.sample is None:
            source = data.run(stratified_sample(data, size, tasks[0].options["random_state"]))
            is_cluster = hasattr(data.backend, "fold_elsewhere")
            self.sample = Summaries(source, CpuBackend() if is_cluster else data.backend, {})
        costs = {task.measure.cost for task in tasks}
        advance = data.begin_work(sum(self.limits.seconds(cost, self.schema) for cost in costs))
        furthest = 0.0

        def report(done: int, total: int) -> None:
            nonlocal furthest  # The sample's total grows as its work is found.
            advance(furthest := max(furthest, done / max(total, 1)))

        self.sample.report = report
        return self.sample


def _lacking_target(measure: Measure, schema: Schema) -> Noted:
    needed = "classes" if measure.task == CLASSES else "a continuous target"
    given = {None: "no target was given", CLASSES: "the target holds classes"}
    why = given.get(schema.target.task, "the target is continuous")
    return undefined(f"Needs {needed}, but {why}.")
