"""Runs measures on a dataset: in shared passes, and within the caller's limits."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from fastmeta.backends.cpu import CpuBackend
from fastmeta.data.source import Schema
from fastmeta.engine.dataset import Dataset, Result, compute, schema_of
from fastmeta.engine.fold import MAX_PART_ROWS
from fastmeta.engine.scheduler import OutOfTime, Summaries
from fastmeta.measures import custom
from fastmeta.measures.costs import LINEAR, Cost
from fastmeta.measures.limits import Limits, way_out
from fastmeta.measures.model_costs import is_costly
from fastmeta.measures.registry import CLASSES, Measure
from fastmeta.measures.values import Noted, Value, undefined
from fastmeta.progress import Progress
from fastmeta.summaries.rows.excerpt import stratified_sample

MAX_NAMED = 4


class Task:
    """A measure with its options: its formula and its summaries each get those that they name."""

    def __init__(
        self, measure: Measure, options: Mapping[str, Any], optional: bool = False
    ) -> None:
        self.measure, self.options = measure, options
        self.optional = optional
        """If it is out of reach it is NaN, where otherwise the call is refused."""
        self.summaries = tuple(summary.given(**options) for summary in measure.uses)
        self.is_core, self.is_costly = measure.group.startswith("core"), is_costly(measure.cost)
        own = {key: options[key] for key in measure.own_options if key in options}
        self.formula: Callable[..., Value] = partial(measure.formula, **own)
        if not self.is_core and measure.group != custom.GROUP:
            self.formula = partial(_quietly, self.formula)


@np.errstate(all="ignore")
def _quietly(formula: Callable[..., Value], *summaries: Any) -> Value:
    """What is undefined or too large gets a note."""
    return formula(*summaries)


def applies(measure: Measure, schema: Schema) -> bool:
    return measure.task is None or measure.task == schema.target.task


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
    # Beyond the core. A user's function runs on the host, so it is no reason to start a GPU.
    built_in = [t.measure for t in tasks if not t.is_core and t.measure.group != custom.GROUP]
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
        # Each use of the pool would otherwise set the limit anew, while the other threads wait.
        uses_blas=bool(built_in) or schema.n_rows > MAX_PART_ROWS,
    )


class _Evaluation:
    def __init__(self, data: Summaries, tasks: Sequence[Task], limits: Limits) -> None:
        self.data, self.schema, self.tasks, self.limits = data, data.schema, tasks, limits
        self.values: dict[int, Value] = {}
        self.sample: Summaries | None = None

    def run(self) -> list[Value]:
        cheap = []
        costly: dict[Cost, list[int]] = {}
        for number, task in enumerate(self.tasks):
            if not applies(task.measure, self.schema):
                self.values[number] = _lacking_target(task.measure, self.schema)
            elif task.is_costly:
                costly.setdefault(task.measure.cost, []).append(number)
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
        data.compute([summary for number in numbers for summary in self.tasks[number].summaries])
        for number in numbers:
            task = self.tasks[number]
            value = task.formula(*map(data.known.__getitem__, task.summaries))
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
