"""The catalogue of measures."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from fastmeta.engine.scheduler import Summary
from fastmeta.errors import unknown_name


class Noted(NamedTuple):
    """A value that needs a word of explanation."""

    value: float
    note: str


Value: TypeAlias = float | Noted
Formula = TypeVar("Formula", bound=Callable[..., Value])


def undefined(why: str) -> Noted:
    return Noted(math.nan, why)


def ratio(numerator: float, denominator: float, why_zero: str) -> Value:
    if denominator:
        return numerator / denominator
    return Noted(math.inf if numerator > 0 else math.nan, why_zero)


class MeasureInfo(NamedTuple):
    name: str
    group: str
    definition: str
    needs_classes: bool


@dataclass(frozen=True)
class Measure:
    info: MeasureInfo
    formula: Callable[..., Value]
    uses: tuple[Summary[Any], ...]


_CATALOGUE: dict[str, Measure] = {}
_GROUP_ORDER = (
    "core.simple",
    "core.statistical",
    "core.information",
    "core.classes",
    "core.complexity",
)


def measure(
    group: str, definition: str, *uses: Summary[Any], needs_classes: bool = False
) -> Callable[[Formula], Formula]:
    """Register a function under its own name. It is called with the summaries that it ``uses``."""

    def register(formula: Formula) -> Formula:
        info = MeasureInfo(formula.__name__, group, definition, needs_classes)
        _CATALOGUE[info.name] = Measure(info, formula, uses)
        return formula

    return register


@cache
def _named(name: str) -> dict[str, Measure]:
    catalogue = sorted(_CATALOGUE.values(), key=lambda m: _GROUP_ORDER.index(m.info.group))
    found = [
        m for m in catalogue if name == m.info.name or f"{m.info.group}.".startswith(f"{name}.")
    ]
    if not found:
        raise unknown_name("measure", name, ["core", *_GROUP_ORDER, *_CATALOGUE])
    return {m.info.name: m for m in found}


def select_measures(wanted: str | Iterable[str]) -> list[Measure]:
    """The measures with these names or in these groups, in the order asked for, each once."""
    chosen: dict[str, Measure] = {}
    for name in (
        wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    ):
        chosen |= _named(str(name))
    if not chosen:
        raise ValueError('measures is empty. Name a measure or a group, such as "core".')
    return list(chosen.values())


def list_measures(measures: str | Iterable[str] = "core") -> list[MeasureInfo]:
    """Each measure's ``name``, ``group``, ``definition`` and whether it ``needs_classes``.

    Examples
    --------
    >>> import fastmeta as fm
    >>> [measure.name for measure in fm.list_measures("core.classes")]
    ['balance', 'majority_class_error']
    """
    return [chosen.info for chosen in select_measures(measures)]
