"""From ``measures=`` and ``summary=`` to the measures of a call, and the keys of its profile."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from fastmeta.errors import unknown_name
from fastmeta.measures import custom
from fastmeta.measures.aggregates import AGGREGATES, DEFAULT_SUMMARY, check_summary, keys_of
from fastmeta.measures.registry import CATALOGUE, CLASSES, Measure, groups_of

Wanted: TypeAlias = str | Callable[..., Any] | Iterable[str | Callable[..., Any]]

PYMFE_DEFAULT = "general", "info-theory", "statistical", "model-based", "landmarking"


class Chosen(NamedTuple):
    measure: Measure
    summary: tuple[str, ...]
    """What a vector is reduced by."""
    optional: bool = False
    """Only "all" asked for it, so it is left out where it does not apply."""


def choose(measures: Wanted, summary: str | Iterable[str] = DEFAULT_SUMMARY) -> list[Chosen]:
    """In the order asked for, each once."""
    summary = DEFAULT_SUMMARY if summary is DEFAULT_SUMMARY else check_summary(summary)
    if isinstance(measures, str):
        return list(_named(measures, summary, len(CATALOGUE)))
    many = isinstance(measures, Iterable) and not isinstance(measures, str)
    items: list[Any] = list(measures) if many else [measures]  # type: ignore[arg-type]
    chosen: dict[str, Chosen] = {}
    for number, item in enumerate(items):
        if callable(item):
            if any(item is earlier for earlier in items[:number]):
                continue
            own = item if isinstance(item, custom.CustomMeasure) else custom.measure(item)
            named: Iterable[Chosen] = [Chosen(own.as_measure(), summary)]
        else:
            named = _named(str(item), summary, len(CATALOGUE))
        for new in named:
            old = chosen.get(name := new.measure.name)
            chosen[name] = new if old is None else _joined(old, new)
    if not chosen:
        raise ValueError('measures is empty. Name a measure or a group, such as "core".')
    return list(chosen.values())


def expected_keys(chosen: list[Chosen], seen: Collection[str]) -> list[str]:
    """The columns of a table of profiles, given the keys that the profiles have."""
    keys: list[str] = []
    for measure, summary, optional in chosen:
        single, several = [measure.name], keys_of(measure.name, summary)
        is_vector = measure.vector or (measure.vector is None and several[0] in seen)
        own = several if is_vector else single
        keys += own if own[0] in seen or not optional else []
    return list(dict.fromkeys([*keys, *seen]))


def duplicate(name: str) -> ValueError:
    return ValueError(
        f"Two measures are called {name!r}. Rename yours with fm.measure(function, name=...)."
    )


def _joined(old: Chosen, new: Chosen) -> Chosen:
    if old.measure is not new.measure:
        raise duplicate(new.measure.name)
    summary = tuple(dict.fromkeys(old.summary + new.summary))
    return Chosen(old.measure, summary, old.optional and new.optional)


@cache
def _named(name: str, summary: tuple[str, ...], catalogue_size: int) -> tuple[Chosen, ...]:
    """``catalogue_size`` keeps the cache true while measures are still being registered."""
    if name in CATALOGUE:
        return (Chosen(CATALOGUE[name], summary),)
    if name == "all":  # The core keys are in every such profile, as they are by default.
        return tuple(
            Chosen(one, summary, "core" not in groups_of(one.group)) for one in CATALOGUE.values()
        )
    if members := [one for one in CATALOGUE.values() if name in groups_of(one.group)]:
        return tuple(Chosen(one, summary) for one in members)
    for one in CATALOGUE.values():
        stem = one.name.partition(".")[0]
        for aggregate in AGGREGATES if one.vector and name.startswith(stem) else ():
            if name in (f"{one.name}.{aggregate}", *keys_of(one.name, [aggregate])):
                return (Chosen(one, (aggregate,)),)
    if name == "default":
        raise ValueError(
            f'The default here is "core". For pymfe\'s, pass measures={list(PYMFE_DEFAULT)}.'
        )
    groups = {group: None for one in CATALOGUE.values() for group in groups_of(one.group)}
    raise unknown_name("measure", name, ["all", *sorted(groups, key=len), *CATALOGUE])


class _Fields(NamedTuple):
    name: str
    group: str
    definition: str
    needs_classes: bool


class MeasureInfo(_Fields):
    """Unpacks into the four released fields. What was added since is in attributes."""

    task: str | None
    options: tuple[str, ...]
    cost: str
    vector: bool | None


def list_measures(measures: Wanted = "core") -> list[MeasureInfo]:
    """Describe measures or groups; "all" gives the whole catalogue.

    Each is a named tuple of ``name``, ``group``, ``definition`` and ``needs_classes``. It also has
    the attributes ``task`` (the target that it needs, or None), ``options`` (those of
    ``characterize`` that it depends on), ``cost``, and ``vector`` (whether ``summary=`` applies).

    Examples
    --------
    >>> import fastmeta as fm
    >>> [measure.name for measure in fm.list_measures("core.classes")]
    ['balance', 'majority_class_error']
    >>> fm.list_measures("n1")[0].cost
    'quadratic'
    """
    return [_describe(chosen.measure) for chosen in choose(measures)]


def _describe(measure: Measure) -> MeasureInfo:
    info = MeasureInfo(measure.name, measure.group, measure.definition, measure.task == CLASSES)
    info.task, info.options = measure.task, measure.options
    info.cost, info.vector = measure.cost.name, measure.vector
    return info
