"""The result of ``characterize``."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.errors import unknown_name
from fastmeta.escaping import as_html, printable
from fastmeta.stored import FORMAT, Migration, migrated, strict_float

MIGRATIONS: list[Migration] = []
_TEXT_COLUMNS = ("name", "kind")

AttributeLists = dict[str, list[Any]]


def _convert(columns: AttributeLists, number: Callable[[Any], Any]) -> AttributeLists:
    return {
        name: values if name in _TEXT_COLUMNS else [number(value) for value in values]
        for name, values in columns.items()
    }


def _check_attributes(columns: AttributeLists) -> None:
    for name, values in columns.items():
        kind = str if name in _TEXT_COLUMNS else int | float | None
        if not isinstance(values, list) or not all(isinstance(value, kind) for value in values):
            raise ValueError(f"{name!r} of its attributes holds values of the wrong type")
        if len(values) != len(columns["name"]):
            raise ValueError(
                f"its attributes have {len(columns['name']):,} names, but {len(values):,} values "
                f"of {name!r}"
            )


def format_value(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"


class Profile(Mapping[str, float]):
    """The measures of a table, as a read-only mapping from name to value.

    Attributes
    ----------
    notes : dict
        By measure, or under "data": why a value is NaN or infinite, and what was left out.
    backend : str
        "cpu" or "cuda", whichever ran.
    settings : dict
        The ``task``, the ``bins``, fastmeta's ``version``, and any ``random_state`` used.
    """

    def __init__(
        self,
        values: Mapping[str, float],
        notes: Mapping[str, str],
        backend: str,
        settings: Mapping[str, Any],
        columns: Callable[[], AttributeLists],
    ) -> None:
        self._values, self._notes, self._settings = dict(values), dict(notes), dict(settings)
        self._backend, self._columns = backend, columns

    def __getitem__(self, name: str) -> float:
        if name not in self._values:
            raise KeyError(str(unknown_name("measure", name, self._values)))
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        """The same measures with the same values, an undefined one equalling an undefined one."""
        if not isinstance(other, Mapping):
            return NotImplemented
        return self.keys() == other.keys() and all(
            value == other[name] or (value != value and other[name] != other[name])
            for name, value in self.items()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Profile.from_json, (self.to_json(),)

    @property
    def notes(self) -> dict[str, str]:
        return dict(self._notes)

    @property
    def backend(self) -> str:
        return self._backend

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._settings)

    @cached_property
    def attributes(self) -> Any:
        """A ``pyarrow.Table`` with a row for each attribute: name, kind, missing, and statistics.

        A statistic is null where it is undefined, or if none of the measures needed it.
        """
        import pyarrow as pa

        types = {"name": pa.string(), "kind": pa.string(), "missing": pa.int64()}
        columns = self._columns()
        return pa.table({k: pa.array(v, types.get(k, pa.float64())) for k, v in columns.items()})

    def to_numpy(self) -> NDArray[np.float64]:
        """The values, in the order of the keys."""
        return np.array(list(self._values.values()), np.float64)

    def to_json(self) -> str:
        """Strict JSON that ``from_json`` reads back whole."""
        document = {
            "format": FORMAT + len(MIGRATIONS),
            "measures": {name: strict_float(value) for name, value in self.items()},
            "notes": self._notes,
            "backend": self._backend,
            "settings": self._settings,
            "attributes": _convert(self._columns(), strict_float),
        }
        return json.dumps(document, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Profile":
        """Read what ``to_json`` wrote."""
        try:
            written = json.loads(text)
            if (document := migrated(written, written["format"], MIGRATIONS)) is None:
                raise ValueError(
                    f"it has format {written['format']!r}, and this version of fastmeta reads "
                    f"up to format {FORMAT + len(MIGRATIONS)}; upgrade fastmeta"
                )
            values = {name: float(value) for name, value in document["measures"].items()}
            columns = _convert(document["attributes"], lambda v: float(v) if type(v) is str else v)
            _check_attributes(columns)
            facts = document["notes"], document["backend"], document["settings"]
            return cls(values, *facts, lambda: columns)
        except KeyError as error:
            raise ValueError(f"Cannot read this profile: it has no {error}.") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"Cannot read this profile: {error}.") from None

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        lines = [f"{name:<{width}}  {format_value(value):>12}" for name, value in self.items()]
        notes = [f"{', '.join(names)}: {note}" for note, names in self._shared_notes().items()]
        return "\n".join(map(printable, [*lines, *([""] if notes else []), *notes]))

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{as_html(name)}</th><td>{format_value(value)}</td>"
            f"<td>{as_html(self._notes.get(name, ''))}</td></tr>"
            for name, value in self.items()
        )
        return f"<table>{rows}</table><p>{as_html(self._notes.get('data', ''))}</p>"

    def _shared_notes(self) -> dict[str, list[str]]:
        subjects: dict[str, list[str]] = {}
        for name, note in self._notes.items():
            subjects.setdefault(note, []).append(name)
        return subjects
