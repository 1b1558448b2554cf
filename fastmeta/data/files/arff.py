"""ARFF files, read as Weka reads them, and the dialect of KEEL."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fastmeta.data.files.arff_header import Attribute, parse_attribute, split_words, unquote
from fastmeta.data.files.arrays import from_codes, from_numpy, from_texts
from fastmeta.data.files.batches import ReadBatches, keep_within
from fastmeta.data.files.report import with_report
from fastmeta.data.files.text import MAX_COLUMNS, Lines, TextFile, shown
from fastmeta.errors import unknown_name
from fastmeta.progress import Report

# Sparse rows grow when they are filled in, so a batch is limited by cells as well as by bytes.
_BATCH_CELLS = 1 << 21
_GROWTH = 16  # From text to Python's strings.
_OMITTED = ""
_KEEL_ROLES = ("@input", "@inputs", "@output", "@outputs")
_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.I | re.A)


def looks_like_arff(start: bytes) -> bool:
    pattern = rb"(?:\s*+%.*+)*+\s*+@(?:relation|attribute)\s"
    return re.match(pattern, start, re.IGNORECASE) is not None


def _number(attribute: Attribute, text: str) -> float:
    if not _NUMBER.fullmatch(text.strip()):
        raise ValueError(
            f"{shown(text)} is not a number, and {shown(attribute.name)} is numeric. "
            "Write ? for a missing value."
        )
    return float(text)


def _code(attribute: Attribute, text: str) -> int:
    if text not in attribute.codes:
        error = unknown_name(f"level of {shown(attribute.name)}:", text[:80], attribute.levels)
        raise ValueError(f"{error} Or add it to the declaration.")
    return attribute.codes[text]


def _instant(attribute: Attribute, text: str) -> datetime:
    try:
        return attribute.dates.parse(text)[0]
    except (LookupError, ValueError, OverflowError):
        raise ValueError(
            f"{shown(text)} is not a date like {shown(attribute.date_format)}, the format of "
            f"{shown(attribute.name)}. Correct one of them."
        ) from None


def _filled(dtype: str) -> Callable[[list[Any]], pa.Array]:
    return lambda values: from_numpy(
        np.array(values, dtype=dtype), np.array([v is not None for v in values], dtype=bool)
    )


# For each kind: how a word is parsed, what a sparse row omits, and how values become an array.
_KINDS: dict[str, tuple[Callable[[Attribute, str], Any], Any, Callable[[list[Any]], pa.Array]]] = {
    "numeric": (_number, 0.0, _filled("float64")),
    "nominal": (_code, 0, from_codes),
    "string": (lambda attribute, text: text, "", from_texts),
    "date": (_instant, datetime(1970, 1, 1), _filled("datetime64[us]")),
}


def _finish(attribute: Attribute, values: pa.Array) -> pa.Array:
    if attribute.kind != "nominal":
        return values
    return pa.DictionaryArray.from_arrays(values, attribute.dictionary)


class ArffFile:
    def __init__(self, text: TextFile) -> None:
        self.text = text
        self.attributes: list[Attribute] = []
        self._missing, self._remarks = ["?"], list[str]()
        self._short_years: dict[str, str] = {}
        self._data_line = self._read_header()
        self._has_weights = False
        self.n_rows = 0
        self._plain_schema = pa.schema([(a.name, a.type) for a in self.attributes])

    @property
    def schema(self) -> pa.Schema:
        notes = self._remarks + ["The weights of the rows are ignored."] * self._has_weights
        detected = {"format": "arff", "encoding": self.text.encoding or "utf-8"}
        warnings = [*self.text.warnings, *self._short_years.values()]
        return with_report(self._plain_schema, detected, notes, warnings)

    def _read_header(self) -> int:
        """Collect the attributes, and return the number of the line after ``@data``."""
        names: set[str] = set()
        number = 0
        for block in self.text.blocks(1 << 16):
            lines = block.data.decode().removesuffix("\n").split("\n")
            for number, line in enumerate(lines, block.first):
                try:
                    if self._declare(line, names):
                        return number + 1
                except ValueError as error:
                    raise self.text.error(number, str(error)) from None
        raise self.text.error(number, "the file ends before @data: it is cut short, or not ARFF.")

    def _declare(self, line: str, names: set[str]) -> bool:
        """Take in a line of the header; True if it is the last."""
        if line.lstrip().lower().startswith("@relation") or not (words := split_words(line)):
            return False
        if words[0].lower() == "@data":
            if not names or len(words) > 1:
                raise ValueError("@data must stand on a line of its own, after the attributes.")
            return True
        if words[0].lower() in _KEEL_ROLES:
            self._missing = ["?", "<null>"]
            if words[0].lower().startswith("@output"):
                self._remarks.append(f"The file's output is {', '.join(map(shown, words[1:]))}.")
            return False
        if words[0].lower() != "@attribute":
            raise ValueError(
                f"expected @attribute or @data, found {shown(words[0])}. Start a comment with %."
            )
        attribute = parse_attribute(words[1:])
        if attribute.name in names:
            raise ValueError(f"{shown(attribute.name)} is declared twice. Rename one of them.")
        if len(names) == MAX_COLUMNS:
            raise ValueError(f"there are more attributes than the limit of {MAX_COLUMNS:,}.")
        names.add(attribute.name)
        self.attributes.append(attribute)
        return False

    def read(self, limit: float, block_bytes: int, report: Report) -> pa.Table | None:
        found = self.text.reported(self.batches(None, block_bytes), report)
        batches, self.n_rows = keep_within(limit, found)
        return None if batches is None else pa.Table.from_batches(batches, self.schema)

    def parts(self, part_bytes: int) -> list[tuple[int, ReadBatches]]:
        return []

    def batches(self, names: Sequence[str] | None, block_bytes: int) -> Iterator[pa.RecordBatch]:
        for block in self.text.blocks(block_bytes // _GROWTH, first=self._data_line):
            if (plain := self._plain_batch(block.data)) is not None:
                yield plain
            else:
                yield from self._general_batches(block)

    def _plain_batch(self, data: bytes) -> pa.RecordBatch | None:
        """Most data is plain CSV, which Arrow parses far faster. None if this block is not."""
        if b"%" in data:
            data = re.sub(rb"(?m)^%.*", b"", data)
        quotes = [quote for quote in "'\"" if quote.encode() in data]
        if len(quotes) > 1 or any(mark in data for mark in (b"%", b"{", b"\\")):
            return None
        if quotes and data.count(quotes[0].encode()) % 2:
            return None
        if any(attribute.kind in ("string", "date") for attribute in self.attributes):
            return None
        try:
            table = csv.read_csv(
                pa.BufferReader(data if quotes or b" " not in data else data.replace(b", ", b",")),
                csv.ReadOptions(column_names=self._plain_schema.names, block_size=len(data) + 1),
                csv.ParseOptions(quote_char=quotes[0] if quotes else False, double_quote=False),
                csv.ConvertOptions(
                    column_types=self._plain_schema,
                    null_values=self._missing,
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        for index, attribute in enumerate(self.attributes):
            if attribute.kind == "nominal":
                codes = [attribute.codes.get(v) for v in columns[index].dictionary.to_pylist()]
                if None in codes:
                    return None
                columns[index] = _finish(attribute, from_codes(codes).take(columns[index].indices))
        return pa.RecordBatch.from_arrays(columns, schema=self._plain_schema)

    def _general_batches(self, block: Lines) -> Iterator[pa.RecordBatch]:
        rows: dict[int, list[str]] = {}
        for number, line in enumerate(block.data.decode().split("\n"), block.first):
            try:
                if words := split_words(line):
                    rows[number] = self._row(words)
            except ValueError as error:
                raise self.text.error(number, str(error)) from None
            if len(rows) * len(self.attributes) >= _BATCH_CELLS:
                yield self._batch(rows)
                rows = {}
        if rows:
            yield self._batch(rows)

    def _row(self, words: list[str]) -> list[str]:
        if len(words) > 3 and words[-3] == "{" and words[-1] == "}":
            words = words[:-3]
            self._has_weights = True
        if words[0] == "{":
            return self._sparse_row(words)
        if "{" in words or "}" in words:
            raise ValueError("there is a stray brace. Quote a value that holds one.")
        if len(words) != len(self.attributes):
            raise ValueError(
                f"the row has {len(words):,} values for {len(self.attributes):,} attributes. "
                "Write ? for a missing value, and quote one that has spaces or commas."
            )
        return words

    def _sparse_row(self, words: list[str]) -> list[str]:
        pairs = words[1:-1]
        if words[-1] != "}" or len(pairs) % 2 or "{" in pairs or "}" in pairs:
            raise ValueError("the sparse row is incomplete. Write it as {index value, ...}.")
        row = [_OMITTED] * len(self.attributes)
        for index, word in zip(pairs[::2], pairs[1::2], strict=True):
            if not index.isdecimal() or int(index) >= len(row) or row[int(index)]:
                raise ValueError(
                    f"{shown(index)} is not a valid index. Use each of 0 to {len(row) - 1:,} "
                    "at most once."
                )
            row[int(index)] = word
        return row

    def _batch(self, rows: dict[int, list[str]]) -> pa.RecordBatch:
        by_column = zip(self.attributes, zip(*rows.values(), strict=True), strict=True)
        numbers = list(rows)
        columns = [self._column(attribute, words, numbers) for attribute, words in by_column]
        return pa.RecordBatch.from_arrays(columns, schema=self._plain_schema)

    def _note_short_year(self, attribute: Attribute, text: str) -> None:
        if attribute.name not in self._short_years and attribute.dates.runs.get("y") in ("y", "yy"):
            instant, is_short = attribute.dates.parse(text)
            if is_short:
                self._short_years[attribute.name] = (
                    f"Column {shown(attribute.name)} has two-digit years, so {shown(text)} is read "
                    f"as {instant.date()}: as in Java, from 80 years before today to 20 after."
                )

    def _column(self, attribute: Attribute, words: Sequence[str], numbers: list[int]) -> pa.Array:
        parse, omitted, build = _KINDS[attribute.kind]
        if attribute.kind == "nominal" and not attribute.levels:
            omitted = None
        distinct = {word: code for code, word in enumerate(dict.fromkeys(words))}
        values = []
        for word in distinct:
            try:
                if word == _OMITTED or word in self._missing:
                    values.append(omitted if word == _OMITTED else None)
                else:
                    values.append(parse(attribute, unquote(word)))
                    if attribute.kind == "date":
                        self._note_short_year(attribute, unquote(word))
            except ValueError as error:
                raise self.text.error(numbers[words.index(word)], str(error)) from None
        codes = np.fromiter(map(distinct.__getitem__, words), np.int32, len(words))
        return _finish(attribute, build(values).take(from_numpy(codes)))
