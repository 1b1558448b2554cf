"""The words of an ARFF file, and the attributes that its header declares."""

import re
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from fastmeta.data.files.arff_dates import DateFormat
from fastmeta.data.files.arrays import from_texts

# As in Weka, commas and white space both separate words, and % starts a comment.
_WORD = re.compile(
    r"""[^\x00-\x20,'"{}%]+|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}]|%.*|['"]""", re.DOTALL
)
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)", re.DOTALL)
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

_ISO_DATE = "yyyy-MM-dd'T'HH:mm:ss"


def split_words(line: str) -> list[str]:
    """The words and braces of a line, still quoted, without its comment."""
    words: list[str] = _WORD.findall(line)
    if words and words[-1][0] == "%":
        words.pop()
    if "'" in words or '"' in words:
        raise ValueError("a quote is never closed. Close it, or write it as \\' inside quotes.")
    return words


def _unescape(found: re.Match[str]) -> str:
    code = found[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _CONTROLS.get(code, code)


def unquote(word: str) -> str:
    return _ESCAPE.sub(_unescape, word[1:-1]) if word[0] in "'\"" else word


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str  # numeric, nominal, string or date
    levels: tuple[str, ...] = ()
    date_format: str = ""

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def dictionary(self) -> pa.Array:
        return from_texts(self.levels)

    @cached_property
    def dates(self) -> DateFormat:
        return DateFormat(self.date_format)

    @property
    def type(self) -> pa.DataType:
        if self.kind == "nominal":
            return pa.dictionary(pa.int32(), pa.string())
        if self.kind == "date":
            return pa.timestamp("us")
        return pa.float64() if self.kind == "numeric" else pa.string()


def parse_attribute(words: list[str]) -> Attribute:
    """The attribute that the words after ``@attribute`` declare."""
    if len(words) < 2 or words[0] in "{}":
        raise ValueError("an attribute needs a name and a type, as in @attribute age numeric.")
    name, kind = unquote(words[0]), words[1].lower()
    if kind == "{":
        if "}" not in words:
            raise ValueError(f"the levels of {name!r} do not end on this line. Add the }}.")
        levels = map(unquote, words[2 : words.index("}")])
        return Attribute(name, "nominal", tuple(dict.fromkeys(levels)))
    # A range may follow, as in INTEGER [0,9]. Weka ignores it.
    if re.split(r"[\[(]", kind)[0] in ("numeric", "real", "integer"):
        return Attribute(name, "numeric")
    if kind == "string":
        return Attribute(name, "string")
    if kind == "date":
        pattern = " ".join(map(unquote, words[2:])) or _ISO_DATE
        DateFormat(pattern)  # Refuses a bad format on its own line.
        return Attribute(name, "date", date_format=pattern)
    if kind == "relational":
        raise ValueError(f"{name!r} is relational, which no table can hold. Flatten it first.")
    raise ValueError(
        f"{name!r} has the unknown type {words[1]!r}. Use numeric, string, date or {{levels}}, "
        "and quote a name that has spaces."
    )
