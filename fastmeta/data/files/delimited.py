"""CSV and its relatives.

The first megabyte suggests a style for each column. A pass over the file then counts the cells that
do not fit; where they prove a style wrong, it is changed and the pass runs again. So the table does
not depend on how the file is cut into blocks, or on whether it is streamed.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from fastmeta.backends.cpu.pool import ordered_map
from fastmeta.data.files.batches import ReadBatches, in_groups, keep_within
from fastmeta.data.files.cells import LEVELS, Style
from fastmeta.data.files.columns import Column, Tally
from fastmeta.data.files.dates import DAY_FIRST, MONTH_FIRST
from fastmeta.data.files.numerals import Numerals, reads_either_way
from fastmeta.data.files.options import ReadOptions
from fastmeta.data.files.parsing import Records
from fastmeta.data.files.report import with_report
from fastmeta.data.files.survey import Survey
from fastmeta.data.files.text import BLOCK_BYTES, Lines, TextFile, shown
from fastmeta.errors import unknown_name
from fastmeta.progress import Report

Result = TypeVar("Result")

_NUMBER_TYPES = (pa.float64(), pa.int64(), pa.null())
# The share of words that makes a column text: in the whole file, and beyond hope at its start.
_WORDS_IN_FILE, _WORDS_AT_START = 0.05, 0.2
_GROWTH = 4  # A block, Arrow's copy of it, and its values.
_CELLS_JUDGED = 300
_MAX_COLUMN_WARNINGS = 10


def _has_empty_row(arrays: list[pa.Array]) -> bool:
    if not all(array.null_count for array in arrays):
        return False
    return all(empty.true_count for empty in accumulate((a.is_null() for a in arrays), pc.and_))


def _conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if batch.schema.equals(schema):
        return batch
    kept = zip(batch.select(schema.names).columns, schema.types, strict=True)
    arrays = [array if array.type == kind else array.cast(kind, safe=False) for array, kind in kept]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


class CsvFile:
    def __init__(self, text: TextFile, options: ReadOptions) -> None:
        self.text = text
        self._survey = survey = Survey(text, options)
        self._conventions = survey.conventions
        self._plain = Numerals(survey.conventions.decimal)
        self._skipped_lines: list[int] = []
        self._repeated_headers: list[int] = []
        self._places: list[tuple[Any, int, int, int]] = []  # Offset, bytes, first line and rows.
        self.n_rows = self._block_bytes = 0
        self.unclear: dict[str, ValueError] = {}
        self._as_text = set(options.get("text") or ())
        if unknown := sorted(self._as_text.difference(survey.names)):
            raise unknown_name("column", unknown[0], survey.names)
        typed = survey.sample.parse({})
        self._likely = {i: a.type for i, a in enumerate(typed) if a.type in _NUMBER_TYPES[:2]}
        self._columns = [
            Column(name, self._first_style(index, typed[index].type))
            for index, name in enumerate(survey.names)
        ]
        in_doubt = (c.style for index, c in enumerate(self._columns) if index not in self._likely)
        if not survey.sample_is_all and any(in_doubt):
            self._settle(list, lambda: [survey.sample_lines], _WORDS_AT_START)

    @cached_property
    def _sample_cells(self) -> list[pa.Array]:
        return self._survey.sample.parse(dict.fromkeys(range(len(self._survey.names)), pa.string()))

    def _first_cells(self, index: int) -> list[str]:
        cells = self._conventions.tidy(self._sample_cells[index]).drop_null()
        return list(cells.to_pylist()[:: len(cells) // _CELLS_JUDGED + 1])

    def _first_style(self, index: int, inferred: pa.DataType) -> Style:
        if self._survey.names[index] in self._as_text:
            return None
        if inferred in _NUMBER_TYPES and not self._survey.sample.has_hexadecimal:
            return self._plain
        cells = self._first_cells(index)
        return self._conventions.style_of(cells) if cells else self._plain

    def _convert(
        self, chosen: list[int], lines: Lines
    ) -> tuple[Records, list[pa.Array], list[Tally]]:
        block = self._survey.block(lines)
        arrays, tallies = self._values(block, chosen)
        if _has_empty_row(arrays) and block.has_bare_delimiters():
            block.mend()
            arrays, tallies = self._values(block, chosen)
        return block, arrays, tallies

    def _values(self, block: Records, chosen: list[int]) -> tuple[list[pa.Array], list[Tally]]:
        types = {
            index: LEVELS if column.style is None else pa.string()
            for index, column in enumerate(self._columns)
            if column.style != self._plain or block.has_hexadecimal
        }
        parsed = block.parse_as(self._likely | types, chosen) or block.parse(types, chosen)
        raw = dict(zip(chosen, parsed, strict=True))
        expected = (*_NUMBER_TYPES, pa.string(), LEVELS)
        if mistaken := [index for index, array in raw.items() if array.type not in expected]:
            again = block.parse(dict.fromkeys(mistaken, pa.string()), mistaken)
            raw.update(zip(mistaken, again, strict=True))
        pairs = [self._columns[i].convert(array, self._conventions) for i, array in raw.items()]
        return [values for values, _ in pairs], [tally for _, tally in pairs]

    def _converted(
        self, blocks: Iterable[Lines], chosen: list[int]
    ) -> Iterator[tuple[Records, list[pa.Array], list[Tally]]]:
        return ordered_map(partial(self._convert, chosen), blocks, _GROWTH * self._block_bytes)

    def _tallied(self, blocks: Iterable[Lines]) -> Iterator[pa.RecordBatch]:
        rows, self._skipped_lines, self._repeated_headers, self._places = 0, [], [], []
        for column in self._columns:
            column.tally = Tally()
        for block, arrays, tallies in self._converted(blocks, list(range(len(self._columns)))):
            for index, (column, tally) in enumerate(zip(self._columns, tallies, strict=True)):
                if tally.has_decimals and not column.tally.has_decimals and index in self._likely:
                    self._likely[index] = pa.float64()  # Spares later blocks a failed attempt.
                if tally.misfits and not column.tally.misfits:
                    cell = tally.misfits.first
                    line = block.line_of(cell.row)
                    tally.misfits.first = cell._replace(row=rows + cell.row, line=line)
                column.tally.add(tally)
            rows += len(arrays[0])
            self._places.append((*block.place, len(arrays[0])))
            self._skipped_lines += block.skipped_lines
            self._repeated_headers += block.repeated_headers
            yield pa.RecordBatch.from_arrays(arrays, names=self._survey.names)

    def _settle(
        self,
        consume: Callable[[Iterator[pa.RecordBatch]], Result],
        blocks: Callable[[], Iterable[Lines]],
        share: float,
    ) -> Result:
        while True:
            result = consume(self._tallied(blocks()))
            changes = [
                column.review(self._conventions, partial(self._first_cells, index), share)
                for index, column in enumerate(self._columns)
                if column.tally.misfits
            ]
            if not any(changes):
                return result
            del result

    def read(self, limit: float, block_bytes: int, report: Report) -> pa.Table | None:
        self._block_bytes = min(block_bytes // _GROWTH, BLOCK_BYTES)
        settle = partial(
            self._settle,
            partial(keep_within, limit),
            lambda: self.text.reported(self._survey.data_blocks(self._block_bytes), report),
            _WORDS_IN_FILE,
        )
        batches, self.n_rows = settle()
        self._find_unclear_commas()
        if self._order_dates() or self.unclear:
            del batches
            batches, _ = settle()
        self.schema = self._schema()
        if batches is None:
            return None
        for index, batch in enumerate(batches):
            batches[index] = _conformed(batch, self.schema)
        return pa.Table.from_batches(batches, self.schema).unify_dictionaries()

    def _order_dates(self) -> bool:
        """Dates that read either way follow the file's other dates. True if a style changed."""
        proven = {column.style for column in self._columns if column.tally.order_is_proven}
        changed = False
        for index, column in enumerate(self._columns):
            unclear = column.tally.order_matters and not column.tally.order_is_proven
            if unclear and self._conventions.dayfirst is None:
                if proven in ({DAY_FIRST}, {MONTH_FIRST}):
                    changed |= column.style not in proven
                    (column.style,) = proven
                else:
                    problem = "may have the day or the month first. Set the dayfirst option."
                    self._set_aside(index, str.strip, problem)
        return changed

    def _find_unclear_commas(self) -> None:
        if self._conventions.decimal_is_known or self._survey.syntax.delimiter == ",":
            return
        for index, column in enumerate(self._columns):
            style = column.style
            if isinstance(style, Numerals) and b"," in self._survey.sample_lines.data:
                other = Numerals(",", style.unit)
                cells = [cell for cell in self._first_cells(index) if style.fits(cell)]
                if style.decimal == "." and "," in "".join(cells) and all(map(other.fits, cells)):
                    problem = "may have a decimal comma or thousands. Set the decimal option."
                    self._set_aside(index, reads_either_way, problem)

    def _set_aside(self, index: int, is_example: Callable[[str], object], problem: str) -> None:
        """A column that reads two ways stays text, and is an error only if it is used."""
        column, line = self._columns[index], None
        column.style, subject = None, f"column {shown(column.name)}"
        for row, cell in enumerate(self._conventions.tidy(self._sample_cells[index]).to_pylist()):
            if cell and is_example(cell):
                line, subject = self._survey.sample.line_of(row), f"{shown(cell)} in {subject}"
                break
        self.unclear[column.name] = self.text.error(line, f"{subject} {problem}")

    def refuse_unclear(self, unused: Collection[str]) -> None:
        for name, error in self.unclear.items():
            if name not in unused:
                raise error

    def _schema(self) -> pa.Schema:
        unnamed = [
            not name and self._survey.layout.has_header for name in self._survey.layout.names
        ]
        unnamed[-1] |= self._survey.layout.optional_last
        kept = [
            c for c, bare in zip(self._columns, unnamed, strict=True) if c.tally.values or not bare
        ]
        remarks = self._survey.remarks()
        for lines, what in (
            (self._skipped_lines, "of bare delimiters or comments"),
            (self._repeated_headers, "repeating the header"),
        ):
            if lines:
                count = f"{len(lines):,} row{'s' * (len(lines) > 1)}"
                remarks.append(f"Skipped {count} {what}, from line {lines[0]:,}.")
        styled: dict[Numerals, list[str]] = {}
        for column in kept:
            if isinstance(column.style, Numerals) and column.style != self._plain:
                styled.setdefault(column.style, []).append(column.name)
        for style, names in styled.items():
            how = (
                f"the unit {shown(style.unit)}" if style.unit else f"{style.decimal!r} for decimals"
            )
            others = f" and {len(names) - 1:,} more" * (len(names) > 1)
            remarks.append(f"Read column {shown(names[0])}{others} as numbers with {how}.")
        fields = pa.schema([(column.name, column.type) for column in kept])
        left_out = {column.name for column in self._columns}.difference(fields.names)
        return with_report(fields, self._survey.detected(), remarks, self.warnings(left_out))

    def warnings(self, unused: Collection[str]) -> list[str]:
        """Where content was left out or changed, apart from the cells of some columns."""
        used = [column for column in self._columns if column.name not in unused]
        warnings = [warning for column in used for warning in column.warnings()]
        if (more := len(warnings) - _MAX_COLUMN_WARNINGS) > 1:
            warnings[_MAX_COLUMN_WARNINGS:] = [f"There are {more:,} more such warnings."]
        if codes := [(column.name, code) for column in used if (code := column.code_like_na())]:
            (name, code), *others = codes
            also = (
                f" The same goes for {len(others):,} more, such as {shown(others[0][0])}."
                if others
                else ""
            )
            warnings.append(
                f"Column {shown(name)}: 'NA' is read as missing, but may be a code like {code!r}."
                f"{also} To keep it, set the missing option to '', or to the file's own markers."
            )
        numeric = {column.name for column in used if isinstance(column.style, Numerals)}
        warnings += [
            f"Column {shown(name)} is read as numbers, which changes codes such as {shown(cell)}. "
            "The text option keeps them."
            for name, cell in self._survey.codes.items()
            if name in numeric
        ][:1]
        return self._survey.warnings() + warnings

    def cells(self, names: Sequence[str], *, keep_markers: bool) -> Iterator[pa.RecordBatch]:
        """Columns as text, without padding. Null is an empty cell, or also a marker such as NA."""
        survey, own = self._survey, self._conventions
        own = replace(own, missing=("",)) if keep_markers else own
        places = {name: index for index, name in enumerate(survey.names)}
        types = {places[name]: pa.string() for name in names}

        def parsed(lines: Lines) -> pa.RecordBatch:
            block = Records(lines, self.text, survey.syntax, survey.layout, own)
            arrays = [*map(own.tidy, block.parse(types, [*types]))]
            if _has_empty_row(arrays) and block.has_bare_delimiters():
                block.mend()
                arrays = [*map(own.tidy, block.parse(types, [*types]))]
            return pa.RecordBatch.from_arrays(arrays, names=names)

        return ordered_map(parsed, survey.data_blocks(self._block_bytes), 2 * self._block_bytes)

    def _batches_in(
        self, blocks: Iterable[Lines], names: Sequence[str] | None
    ) -> Iterator[pa.RecordBatch]:
        schema = self.schema if names is None else pa.schema(map(self.schema.field, names))
        places = {name: index for index, name in enumerate(self._survey.names)}
        for _, arrays, _ in self._converted(blocks, [places[name] for name in schema.names]):
            yield _conformed(pa.RecordBatch.from_arrays(arrays, names=schema.names), schema)

    def batches(self, names: Sequence[str] | None, block_bytes: int) -> Iterator[pa.RecordBatch]:
        return self._batches_in(self._survey.data_blocks(self._block_bytes), names)

    def _batches_at(
        self, chosen: range, names: Sequence[str] | None, block_bytes: int
    ) -> Iterator[pa.RecordBatch]:
        return self._batches_in((self.text.block_at(*self._places[i][:3]) for i in chosen), names)

    def parts(self, part_bytes: int) -> list[tuple[int, ReadBatches]]:
        if any(offset is None for offset, *_ in self._places):
            return []
        return [
            (sum(self._places[index][3] for index in group), partial(self._batches_at, group))
            for group in in_groups((place[1] for place in self._places), part_bytes)
        ]
