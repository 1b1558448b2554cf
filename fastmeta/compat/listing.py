"""pymfe's groups and their measures, as MFE's class methods list them."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeAlias

from fastmeta.compat import reductions
from fastmeta.errors import unknown_name
from fastmeta.measures.choice import PYMFE_DEFAULT
from fastmeta.measures.registry import CATALOGUE

Names: TypeAlias = str | Iterable[str]

GROUPS = (
    *("landmarking", "general", "statistical", "model-based", "info-theory"),
    *("relative", "clustering", "complexity", "itemset", "concept"),
)


def chosen(
    kind: str, given: Names, valid: Collection[str], wildcard: str = "all"
) -> tuple[str, ...]:
    """In the order of ``valid``, whatever their case."""
    names = [str(name).lower() for name in ([given] if isinstance(given, str) else given)]
    if not names:
        raise ValueError(f"Name at least one {kind}.")
    for name in names:
        if name not in valid and name != wildcard.lower():
            raise unknown_name(kind, name, valid)
    return tuple(name for name in valid if name in names or wildcard.lower() in names)


def chosen_groups(groups: Names | None, wildcard: str = "all") -> tuple[str, ...]:
    names = chosen("group", wildcard if groups is None else groups, (*GROUPS, "default"), wildcard)
    return tuple(g for g in GROUPS if g in names or ("default" in names and g in PYMFE_DEFAULT))


def members(groups: Collection[str]) -> tuple[str, ...]:
    """The relative group has no measures of its own there: it ranks the landmarkers."""
    wanted = {"landmarking" if group == "relative" else group for group in groups}
    return tuple(
        name
        for group in GROUPS
        if group in wanted
        for name in sorted(name for name, one in CATALOGUE.items() if one.group == group)
    )


class Listing:
    @classmethod
    def valid_groups(cls) -> tuple[str, ...]:
        return GROUPS

    @classmethod
    def valid_summary(cls) -> tuple[str, ...]:
        return reductions.NAMES

    @classmethod
    def valid_metafeatures(cls, groups: Names | None = None) -> tuple[str, ...]:
        return members(chosen_groups(groups))

    @classmethod
    def parse_by_group(
        cls, groups: Names, extracted_results: Sequence[Sequence[Any]]
    ) -> tuple[list[Any], ...]:
        """The part of what ``extract`` gave that belongs to these groups."""
        wanted, names = cls.valid_metafeatures(groups), extracted_results[0]
        places = [place for place, name in enumerate(names) if name.partition(".")[0] in wanted]
        return tuple([column[place] for place in places] for column in extracted_results)

    @classmethod
    def metafeature_description(
        cls,
        groups: Names | None = None,
        sort_by_group: bool = False,
        sort_by_mtf: bool = False,
        print_table: bool = True,
        include_references: bool = False,
    ) -> tuple[list[list[str]], str] | None:
        """Print each measure's group, name and definition; or return the rows and their text."""
        if include_references:
            raise ValueError("include_references is not supported. See docs/catalogue.md.")
        measures = [CATALOGUE[name] for name in cls.valid_metafeatures(groups)]
        measures.sort(key=lambda one: (one.group * sort_by_group, one.name * sort_by_mtf))
        rows = [["Group", "Meta-feature name", "Description"]]
        rows += [[one.group, one.name, one.definition] for one in measures]
        text = "\n".join(f"{group:<13}{name:<19}{definition}" for group, name, definition in rows)
        if not print_table:
            return rows, text
        print(text)
        return None
