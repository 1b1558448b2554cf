"""The options that override what is detected in a file."""

import codecs
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

from fastmeta.errors import unknown_name

FORMATS = ("csv", "arff", "parquet", "libsvm", "excel")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ReadOptions(TypedDict, total=False):
    """The keywords of ``read``. What is absent or None is detected."""

    format: str | None
    sheet: str | None
    encoding: str | None
    delimiter: str | None
    quote: str | None
    escaped: bool | None
    decimal: str | None
    header: bool | None
    header_rows: int | None
    skip_rows: int | None
    skip_footer: int | None
    missing: Sequence[str] | None
    dayfirst: bool | None
    text: Sequence[str] | None


def _require(valid: bool, name: str, value: object, expected: str) -> None:
    if not valid:
        raise ValueError(f"{name} must be {expected}; got {value!r}.")


def _encoding(name: object) -> str:
    try:
        "a".encode(str(name))
    except (LookupError, UnicodeError):
        raise unknown_name("encoding", name, ["utf-8", "utf-16", "cp1252", "latin-1"]) from None
    return codecs.lookup(str(name)).name.removesuffix("-sig")


def _checked(name: str, value: Any) -> Any:
    if name == "format":
        value = {"tsv": "csv", "xlsx": "excel", "keel": "arff"}.get(str(value), value)
        if value not in FORMATS:
            raise unknown_name("format", value, FORMATS)
    elif name == "sheet":
        _require(isinstance(value, str), name, value, "the name of a sheet")
    elif name == "header_rows":
        _require(str(value).isdecimal() and int(value) > 0, name, value, "a number from 1 up")
        value = int(value)
    elif name == "encoding":
        value = _encoding(value)
    elif name == "delimiter":
        valid = isinstance(value, str) and value != "" and not set(value) & set("\r\n\"'")
        _require(valid, name, value, "text with no quote or line break, such as ';' or 'tab'")
        value = _DELIMITER_NAMES.get(value, value)
    elif name == "quote":
        _require(value in ('"', "'", ""), name, value, "a double quote, a single one or empty")
    elif name == "decimal":
        _require(value in (".", ","), name, value, "'.' or ','")
    elif name in ("header", "dayfirst", "escaped"):
        _require(isinstance(value, bool), name, value, "True or False")
    elif name in ("skip_rows", "skip_footer"):
        _require(str(value).isdecimal(), name, value, "a number of lines, from 0 up")
        value = int(value)
    elif name in ("missing", "text"):
        value = tuple(map(str, [value] if isinstance(value, str | int | float) else value))
    else:
        raise TypeError(str(unknown_name("option", name, ReadOptions.__annotations__)))
    return value


def checked_options(options: Mapping[str, Any]) -> ReadOptions:
    """The options that were given, in one spelling."""
    known = ReadOptions.__annotations__
    given = {k: _checked(k, v) for k, v in options.items() if v is not None or k not in known}
    return cast(ReadOptions, given)
