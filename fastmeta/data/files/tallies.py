"""What reading a column showed, and what that means for its style. Blocks do not matter to it."""

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fastmeta.data.files.arrays import from_texts
from fastmeta.data.files.cells import PLACEHOLDERS, Booleans, Style
from fastmeta.data.files.text import shown

_EXAMPLES = 100
_PLACEHOLDERS = from_texts(sorted(PLACEHOLDERS))


class Cell(NamedTuple):
    text: str
    row: int  # From 0.
    line: int = 0

    def __str__(self) -> str:
        return f"{shown(self.text)} in row {self.row + 1:,} (line {self.line:,})"


@dataclass
class Misfits:
    """The cells of a column that its style could not read."""

    words: int
    placeholders: int
    first: Cell
    examples: list[str]

    @classmethod
    def between(cls, cells: pa.Array, values: pa.Array) -> "Misfits":
        rows = pc.indices_nonzero(pc.and_(cells.is_valid(), values.is_null()))
        misfits = cells.take(rows)
        words = misfits.filter(pc.invert(pc.is_in(pc.utf8_lower(misfits), _PLACEHOLDERS)))
        first = Cell(misfits[0].as_py(), rows[0].as_py())
        return cls(len(words), len(misfits) - len(words), first, words[:_EXAMPLES].to_pylist())

    def add(self, later: "Misfits") -> None:
        self.words += later.words
        self.placeholders += later.placeholders
        self.examples = (self.examples + later.examples)[:_EXAMPLES]

    def are_too_many(self, style: Style, values: int, share: float) -> bool:
        """Whether the column is text after all. One stray word never makes it so."""
        if isinstance(style, Booleans) or not values:
            return True
        return self.words > max(1, share * (values + self.words)) or values < 3 * self.words

    def read_as_missing(self, name: str, noun: str) -> str:
        count = self.words + self.placeholders
        what = f"{self.first} is not a {noun} and is"
        if count > 1:
            what = f"{count:,} cells, the first {self.first}, are not {noun}s and are"
        return f"Column {shown(name)}: {what} read as missing. The text option keeps it as text."

    def read_as_text(self, name: str, noun: str) -> str:
        return (
            f"Column {shown(name)} is read as text: it has {noun}s, but also words such as "
            f"{self.first}. If these stand for no value, list them in the missing option."
        )
