"""What the stored formats share: strict JSON's floats, format numbers and migrations."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

FORMAT = 1
"""The oldest. Each kind of stored thing counts on from it, with its own migrations."""

Content: TypeAlias = dict[str, Any]
Migration: TypeAlias = Callable[[Content], Content]


def strict_float(value: float | None, digits: int | None = None) -> float | str | None:
    """JSON has no NaN or infinity: they are stored as the strings that ``float`` reads back."""
    if value is None or math.isfinite(value):
        return value if value is None or digits is None else float(f"{value:.{digits}g}")
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def migrated(content: Content, found: Any, migrations: Sequence[Migration]) -> Content | None:
    """What was stored in the format ``found``, in the newest. None if no release wrote that yet.

    ``migrations[k]`` turns the format ``FORMAT + k`` into the next.
    """
    if type(found) is not int or not FORMAT <= found <= FORMAT + len(migrations):
        return None
    for migration in migrations[found - FORMAT :]:
        content = migration(content)
    return content


class Stored:
    """Pickles its attributes beside the number that a later release needs to migrate them."""

    _migrations: ClassVar[Sequence[Migration]] = ()
    """Append one when the class's attributes change. That raises the format of this class alone."""

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT + len(self._migrations), "attributes": dict(vars(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        found = state.get("format")
        attributes = migrated(state.get("attributes", {}), found, self._migrations)
        if attributes is None:
            raise ValueError(
                f"This {type(self).__name__} was pickled in format {found}, and this version of "
                f"fastmeta reads up to format {FORMAT + len(self._migrations)}. Upgrade fastmeta."
            )
        vars(self).update(attributes)
