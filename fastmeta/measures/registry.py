"""Measures as objects, and the catalogue of the built-in ones."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from fastmeta.engine.scheduler import Summary
from fastmeta.measures.costs import LINEAR, Cost
from fastmeta.measures.values import Value

Function = TypeVar("Function", bound=Callable[..., Value])

CLASSES, CONTINUOUS = "classification", "regression"
CALL_OPTIONS = "bins", "random_state"
"""The options of ``characterize`` that a formula or a summary gets by naming them."""
# These stand beside the measures: in a profile's notes, and in tables of profiles.
_RESERVED = "all", "data", "name", "file", "notes", "error"


@dataclass(frozen=True, eq=False, repr=False)
class Measure:
    name: str
    group: str
    definition: str
    formula: Callable[..., Value]
    """Is called with the summaries that it ``uses``, and with the options that it names."""
    uses: tuple[Summary[Any], ...]
    task: str | None = None
    """The target that it needs: CLASSES, CONTINUOUS, or None for any or none."""
    cost: Cost = LINEAR
    vector: bool | None = False
    """Whether it gives several values, which ``summary=`` reduces. None if only a call can tell."""
    own_options: tuple[str, ...] = ()
    """The formula's parameters after its summaries."""

    def __post_init__(self) -> None:
        if self.name in _RESERVED:
            raise ValueError(f"A measure cannot be called {self.name!r}. Give it another name.")

    def __repr__(self) -> str:
        return f"<fastmeta measure {self.name!r}>"

    @cached_property
    def parameters(self) -> frozenset[str]:
        """Whatever its formula or its summaries can be given."""
        return frozenset(self.own_options).union(*(used.unbound for used in self.uses))

    @cached_property
    def options(self) -> tuple[str, ...]:
        """Those of the call that its value depends on."""
        return tuple(name for name in CALL_OPTIONS if name in self.parameters)


def options_of(function: Callable[..., Any]) -> tuple[str, ...]:
    """The call's options that it names after X and y, unless ``partial`` has bound them."""
    named = list(inspect.signature(function).parameters)[2:]
    free = set(named).difference(getattr(function, "keywords", ()))
    return tuple(name for name in CALL_OPTIONS if name in free)


CATALOGUE: dict[str, Measure] = {}


def groups_of(group: str) -> Iterator[str]:
    """A group, and those that hold it: "core.simple" is part of "core"."""
    while group:
        yield group
        group = group.rpartition(".")[0]


def measure(
    group: str,
    definition: str,
    *uses: Summary[Any],
    task: str | None = None,
    cost: Cost = LINEAR,
    vector: bool = False,
    name: str | None = None,
) -> Callable[[Function], Function]:
    """Add a function to the catalogue, under its own name unless it is given one."""

    def register(formula: Function) -> Function:
        how = task, cost, vector, tuple(inspect.signature(formula).parameters)[len(uses) :]
        add(Measure(name or formula.__name__, group, definition, formula, uses, *how))
        return formula

    return register


def add(new: Measure) -> None:
    groups = {name for known in (*CATALOGUE.values(), new) for name in groups_of(known.group)}
    if new.name in CATALOGUE or not groups.isdisjoint([new.name, *CATALOGUE]):
        raise ValueError(f"The name of {new.name!r}, or of its group, is in the catalogue already.")
    CATALOGUE[new.name] = new
