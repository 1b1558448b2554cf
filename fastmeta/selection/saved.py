"""A selection as JSON: the names of its columns, for another program or a later file."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from fastmeta.stored import FORMAT, Migration, migrated, strict_float
from fastmeta.version import __version__

MIGRATIONS: list[Migration] = []
KIND = "fastmeta selection"

_NAME_LISTS = "columns", "target", "copied", "categorical", "numbered"


@dataclass(frozen=True)
class SavedSelection:
    columns: list[str]
    """All that ``--apply`` writes, in their order."""
    target: list[str] = field(default_factory=list)
    """One, or none."""
    copied: list[str] = field(default_factory=list)
    """Those of ``--keep``. Like the target, a new file may lack them."""
    categorical: list[str] = field(default_factory=list)
    numbered: list[str] = field(default_factory=list)
    """The made-up names of all the columns of a file that had no header."""
    method: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    """Like the method, a note for people, which is not read back."""

    def to_json(self) -> str:
        head = {"kind": KIND, "format": FORMAT + len(MIGRATIONS), "version": __version__}
        scores = {name: strict_float(score) for name, score in self.scores.items()}
        return json.dumps(head | vars(self) | {"scores": scores}, indent=2, allow_nan=False) + "\n"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_json(Path(path).expanduser().read_bytes(), Path(path))

    @classmethod
    def from_json(cls, text: str | bytes, path: Path) -> Self:
        try:
            if (saved := json.loads(text))["kind"] != KIND:
                raise ValueError(f"it is a {saved['kind']!r}")
            if (newest := migrated(saved, saved["format"], MIGRATIONS)) is not None:
                lists: Any = {key: _names(newest[key]) for key in _NAME_LISTS}
                return cls(**lists)
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            detail = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is not a selection ({detail}). --save writes one.") from None
        raise ValueError(
            f"{path} has the format {saved['format']!r}, and this version of fastmeta reads up "
            f"to format {FORMAT + len(MIGRATIONS)}. Upgrade fastmeta."
        )


def _names(values: Any) -> list[str]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError("its columns must be a list of names")
    return values


def save_selection(selector: Any, path: str | os.PathLike[str]) -> None:
    """Write the names and scores of the chosen columns as JSON, as ``fastmeta select --save`` does.

    Parameters
    ----------
    selector : one of fastmeta's selectors
        Fitted to a table whose columns have names.
    path : str or path
        For ``load_selection``, ``apply_selection`` or ``--apply``, of this or any later release.

    Examples
    --------
    >>> import tempfile, fastmeta as fm
    >>> table = {"a": [1, 2, 1, 2] * 9, "b": [1, 1, 2, 2] * 9, "y": ["p", "p", "q", "q"] * 9}
    >>> selector = fm.selection.RankSelector(k=1).fit(table, "y")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fm.selection.save_selection(selector, f"{folder}/kept.json")
    ...     fm.selection.load_selection(f"{folder}/kept.json")
    ['b']
    """
    from fastmeta.data.files import replacing

    if not hasattr(selector, "_listing"):
        raise TypeError(f"Pass one of fastmeta's selectors, not a {type(selector).__name__}.")
    chosen = selector.get_support()
    if (names := getattr(selector, "feature_names_in_", None)) is None:
        raise ValueError(
            "A saved selection goes by the columns' names, and these had none. "
            "Fit to a data frame or a file, or pickle the selector."
        )
    scores, order, _ = selector._listing()
    by_name = {names[place]: float(scores[place]) for place in order if chosen[place]}
    saved = SavedSelection(names[chosen].tolist(), method=type(selector).__name__, scores=by_name)
    with replacing(path) as stream:
        stream.write(saved.to_json().encode())


def load_selection(path: str | os.PathLike[str]) -> list[str]:
    """The names of the chosen columns, in the order of the table that they were chosen from.

    Parameters
    ----------
    path : str or path
        Written by ``save_selection`` or ``fastmeta select --save``. The target and the columns of
        ``--keep`` are not among the names.
    """
    saved = SavedSelection.load(path)
    return [name for name in saved.columns if name not in (*saved.target, *saved.copied)]
