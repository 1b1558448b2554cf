"""The ``candidates=`` of a call: built-in names, and the caller's own selectors."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from fastmeta.errors import unknown_name
from fastmeta.metalearning.candidates import ALL, CANDIDATES, ONLY_FOR, candidates_for
from fastmeta.selection.base import Selector

Candidates: TypeAlias = Mapping[str, Any] | Iterable[Any] | None


class Entrants(NamedTuple):
    listed: tuple[str, ...] | None
    """None for the built-in ones."""
    own: dict[str, Any]

    @classmethod
    def of(cls, given: Candidates) -> "Entrants":
        if given is None:
            return cls(None, {})
        named = dict(pairs := _named(given))
        if len(named) < len(pairs):
            name = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise ValueError(f"candidates has {name!r} twice. Pass a dict of names and selectors.")
        if not named:
            raise ValueError("candidates is empty. Leave it out for the built-in ones.")
        for name, selector in pairs:
            _check(name, selector)
        own = {name: selector for name, selector in pairs if not isinstance(selector, str)}
        return cls(tuple(dict.fromkeys([ALL, *named])), own)

    def names(self, task: str | None) -> list[str]:
        return candidates_for(task) if self.listed is None else list(self.listed)

    def excluded(self, task: str | None, obstacles: Mapping[str, str]) -> dict[str, str]:
        unfit = {name: f"it is for {own} only" for name, own in ONLY_FOR.items() if own != task}
        why = {**obstacles, **unfit}
        return {name: why[name] for name in self.names(task) if name in why}

    def check_roles(self, **roles: Any) -> None:
        """All candidates must choose among the same features, or their shares cannot compare."""
        for name, selector in self.own.items():
            for role, given in roles.items() if isinstance(selector, Selector) else ():
                if (own := getattr(selector, role, None)) is not None and repr(own) != repr(given):
                    raise ValueError(
                        f"The candidate {name!r} has its own {role}=. Give that with the table."
                    )


def _named(given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, Mapping):
        return list(given.items())
    is_one = isinstance(given, str) or hasattr(given, "fit") or not isinstance(given, Iterable)
    items = [given] if is_one else list(given)
    kinds = Counter(map(type, items))

    def pair(item: Any) -> Any:
        if isinstance(item, tuple) and len(item) == 2:
            return item
        if isinstance(item, str):
            return item, item
        return type(item).__name__ if kinds[type(item)] == 1 else " ".join(repr(item).split()), item

    return list(map(pair, items))


def _check(name: Any, selector: Any) -> None:
    if not isinstance(name, str) or not name:
        raise TypeError(f"The name of a candidate must be text; got {name!r}.")
    if isinstance(selector, str):
        if selector not in CANDIDATES:
            raise unknown_name("candidate", selector, CANDIDATES)
        if name != selector:
            raise ValueError(f"The built-in candidate {selector!r} cannot be renamed {name!r}.")
    elif isinstance(selector, type) or not all(
        hasattr(selector, a) for a in ("fit", "get_support")
    ):
        raise TypeError(
            "A candidate is a built-in's name, or an instance of a selector with fit and "
            f"get_support; got {selector!r}."
        )
    elif name in CANDIDATES:
        raise ValueError(f"{name!r} is the name of a built-in candidate. Give yours another.")
