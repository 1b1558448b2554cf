"""What a table must have for a measure of geometry, and the note where it lacks that."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeAlias

from fastmeta.engine.scheduler import Plan, Summaries, Summary, need
from fastmeta.measures.costs import Cost
from fastmeta.measures.registry import CLASSES, Function, measure
from fastmeta.measures.values import Noted, Value, undefined
from fastmeta.summaries.moments import moments
from fastmeta.summaries.rows.points import varying_table

Condition: TypeAlias = Callable[[Summaries], Plan[str]]
"""Gives what is lacking, or nothing."""

ONE_CLASS = "There is only one class."
NO_NUMBERS = "No quantitative attribute varies."


def variation(data: Summaries) -> Plan[str]:
    return "" if (yield from need(varying_table)).values.size else "No attribute varies."


def numbers(data: Summaries) -> Plan[str]:
    return "" if (yield from need(moments)).varies.any() else NO_NUMBERS


def two_classes(data: Summaries) -> Plan[str]:
    return ONE_CLASS if data.schema.n_groups < 2 else (yield from variation(data))


def two_classes_and_numbers(data: Summaries) -> Plan[str]:
    return ONE_CLASS if data.schema.n_groups < 2 else (yield from numbers(data))


@cache
def provided(condition: Condition, used: Summary[Any]) -> Summary[Any]:
    """The summary, or else an undefined value that says what is lacking."""

    def plan(data: Summaries, **options: Any) -> Plan[Any]:
        why = yield from condition(data)
        return undefined(why) if why else (yield from need(used.given(**options)))

    return Summary(plan, used.unbound)


def conditional(
    group: str,
    definition: str,
    *uses: Summary[Any],
    needs: Condition,
    cost: Cost,
    task: str | None = CLASSES,
    vector: bool = False,
    name: str = "",
) -> Callable[[Function], Function]:
    """Like ``measure``. The formula and its summaries only meet tables that have what it needs."""

    def register(formula: Function) -> Function:
        @wraps(formula)
        def checked(*inputs: Any, **options: Any) -> Value:
            return inputs[0] if isinstance(inputs[0], Noted) else formula(*inputs, **options)

        checked.__name__ = name or formula.__name__
        guarded = (provided(needs, used) for used in uses)
        measure(group, definition, *guarded, task=task, cost=cost, vector=vector)(checked)
        return formula

    return register
