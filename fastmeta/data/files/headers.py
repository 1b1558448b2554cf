"""Tells names, units and types from data, by comparing a row with those below it."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest

from fastmeta.data.files.cells import MISSING, PLACEHOLDERS, is_value
from fastmeta.data.files.dates import DATE_STYLES
from fastmeta.data.files.dialect import Row
from fastmeta.data.files.numerals import is_number
from fastmeta.data.files.records import is_comment

# Of Orange, which also writes a row of roles, and of other programs.
_TYPES = {"c", "d", "s", "t", "continuous", "discrete", "string", "time", "text", "date", "bool"}
_TYPES |= {"nominal", "numeric", "categorical", "int", "integer", "float", "real", "double", "str"}
_ROLES = {"class", "meta", "ignore", "weight"}


def is_word(cell: str) -> bool:
    return cell not in MISSING and cell.lower() not in PLACEHOLDERS and not is_value(cell)


def value_columns(body: list[Row], width: int) -> list[int]:
    """The columns that hold numbers, dates or booleans. Of a wide table, only its two ends."""
    found = []
    for index in sorted({*range(min(width, 40)), *range(max(width - 40, 0), width)}):
        cells = [row.cells[index] for row in body[:40] if len(row.cells) > index]
        values, words = sum(map(is_value, cells)), sum(map(is_word, cells))
        if values and values >= 9 * (words - (len(cells) > 2)):
            found.append(index)
    return found


def _rises(cells: Sequence[str]) -> bool:
    try:
        return all(a < b for a, b in pairwise(map(float, cells)))
    except ValueError:
        return False


def _are_years(cells: Sequence[str]) -> bool:
    return all(cell.isdecimal() and len(cell) == 4 and 1700 <= int(cell) <= 2100 for cell in cells)


def _is_even(cells: Sequence[str]) -> bool:
    """Whole numbers in equal steps, such as ages or doses."""
    whole = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    steps = {b - a for a, b in pairwise(whole)}
    return len(whole) == len(cells) > 2 and len(steps) == 1 and steps != {0}


def _is_numbered(first: list[str], others: list[list[str]]) -> bool:
    """Whether numbers are names: dates, years, positions, or a long scale such as wavelengths."""
    below = [cell for cells in others[:40] for cell in cells[:40] if is_value(cell)]
    if all(map(_is_date, first[:40])) and not any(map(_is_date, below)):
        return True
    if len(first) < 2:
        return False
    if _are_years(first) and (_rises(first) or _rises(first[::-1])):
        return 2 * sum(_are_years([cell]) for cell in below) < len(below)
    if not _rises(first):
        return False
    counts_up = all(map(str.isdecimal, first)) and int(first[1]) == int(first[0]) + 1
    whole = any(all(map(str.isdecimal, cells)) for cells in others)
    if counts_up and first[0] == "0" and not whole:
        return True
    rare = sum(map(_rises, others)) <= len(others) / 10
    return rare and (len(first) >= 8 or (counts_up and len(first) >= 4 and len(others) >= 10))


def _is_date(cell: str) -> bool:
    return any(style.fits(cell) for style in DATE_STYLES)


def _values_in(row: Row, body: list[Row]) -> tuple[list[str], list[list[str]]]:
    """The row's filled cells in the columns of values, and the cells below them."""
    body = [other for other in body if len(other.cells) >= len(row.cells)]
    columns = value_columns([other for other in body if other.cells != row.cells], len(row.cells))
    named = [index for index in columns if row.cells[index]]
    first, *others = [[other.cells[index] for index in named] for other in [row, *body]]
    return first, others


def _words_are_new(row: Row, body: list[Row]) -> bool:
    words = [(index, cell) for index, cell in enumerate(row.cells[:80]) if is_word(cell)]
    return bool(words) and not any(r.cells[i : i + 1] == [cell] for i, cell in words for r in body)


def names_values(row: Row, body: list[Row]) -> bool:
    """Whether the row gives every column of values a name, which leaves no doubt."""
    first, others = _values_in(row, body)
    numbers = [index for index, cell in enumerate(first) if not is_word(cell)]
    below = [[cells[index] for index in numbers] for cells in others]
    return bool(first) and (not numbers or _is_numbered([first[k] for k in numbers], below))


def is_header(row: Row, body: list[Row]) -> bool:
    body = [other for other in body if len(other.cells) >= len(row.cells)]
    if not body:
        return any(map(is_word, row.cells))
    first, others = _values_in(row, body)
    if first:
        is_scale = _is_even(first) and not any(map(_is_even, others)) and _words_are_new(row, body)
        return any(map(is_word, first)) or is_scale or _is_numbered(first, others)
    # Among words, a name is one that does not come again below.
    again = [any(cell == r.cells[i] for r in body) for i, cell in enumerate(row.cells[:80]) if cell]
    return 2 * sum(again) < len(again) or len(body) == sum(r.cells == row.cells for r in body)


def may_be_either(row: Row, body: list[Row]) -> bool:
    """Whether a row of numbers stands out from the others, but too little to be sure of."""
    first, others = _values_in(row, body)
    if not first or not all(map(is_number, first)) or _is_numbered(first, others):
        return False
    if _are_years(first):
        stands_out = _is_even(first) or not any(map(_are_years, others))
        return stands_out and _words_are_new(row, body)
    is_in_order = _is_even(first) or (
        len(first) > 1 and _rises(first) and "".join(first).isdecimal()
    )
    alike = sum(map(_is_even if _is_even(first) else _rises, others))
    return is_in_order and 4 * alike <= len(others) and _words_are_new(row, body)


def is_units(row: Row, body: list[Row]) -> bool:
    columns = value_columns(body, len(row.cells))
    cells = [row.cells[index] for index in columns]
    if any(map(is_value, cells)) or all(cell in MISSING for cell in cells):
        return False
    rest = [cell for index, cell in enumerate(row.cells[:40]) if index not in columns]
    unlabelled = not any(is_word(cell) and cell[0] not in "([-" for cell in rest)
    words = sum(map(is_word, cells))
    if rest and unlabelled:
        return bool(words) or len(cells) > 1
    return len({cell for cell in cells if is_word(cell)}) > 1 or any(c[:1] == "[" for c in cells)


def later_header(rows: list[Row]) -> Row | None:
    """A row of new words after the only gap among the first rows, which may have been titles."""
    gaps = [at for at, (a, b) in enumerate(pairwise(rows), 1) if b.filled and not a.filled]
    if len(gaps) != 1 or not gaps[0] < min(10, len(rows) - 2):
        return None
    row, body = rows[gaps[0]], rows[gaps[0] + 1 :]
    are_words = all(map(is_word, row.cells[1:] or [""])) and not row.is_comment
    return row if are_words and _words_are_new(row, body) else None


def rows_of_types(body: list[Row]) -> int:
    """How many of the first rows declare the types and the roles of the columns."""
    if len(body) < 3 or len(body[0].cells) < 2:
        return 0
    types, roles = ({cell.lower() for cell in row.cells} for row in body[:2])
    only_roles = roles <= {*_ROLES, *"cmiw", ""}
    if only_roles and roles & _ROLES:
        return 2  # Orange may list the levels in place of a type.
    if types <= _TYPES and _words_are_new(body[0], body[1:]):
        return 2 if only_roles and "" in roles else 1
    return 0


def _has_gaps(upper: Row, lower: Row) -> bool:
    """A heading over several columns is written once, or else repeated."""
    return any(b and not a for a, b in zip(upper.cells[1:], lower.cells[1:], strict=True))


def _repeats(row: Row) -> bool:
    return len(set(row.cells) - {""}) < row.filled


def continues_header(upper: Row, lower: Row, body: list[Row]) -> bool:
    """Whether ``lower`` tells apart columns that the header leaves alike."""
    if len(upper.cells) != len(lower.cells) or not body:
        return False
    if value_columns(body, len(lower.cells)):
        return (_has_gaps(upper, lower) or _repeats(upper)) and names_values(lower, body)
    # Below the name of a check box, there is only one word.
    gaps = [index for index, name in enumerate(upper.cells) if index and not name]
    levels = ({"".join(row.cells[index : index + 1]) for row in body} for index in gaps)
    are_boxes = all(len(own) <= 2 and "" in own for own in levels)
    are_named = bool(gaps) and all(is_word(lower.cells[index]) for index in gaps)
    return are_named and (are_boxes or is_header(lower, body))


def begins_header(upper: Row, lower: Row) -> bool:
    """Whether the row above a header holds headings. A title may show any one sign of them."""
    if len(upper.cells) != len(lower.cells) or is_comment(upper.record.text):
        return False
    has_values = any(map(is_value, upper.cells))
    signs = (
        upper.filled > 1,
        not all(upper.cells[: upper.filled]) and not has_values,
        _repeats(lower)
        or any(a and not b for a, b in zip(upper.cells[1:], lower.cells[1:], strict=True)),
        any(cell.endswith("?") for cell in upper.cells),
        "Response" in lower.cells,  # As SurveyMonkey names a question's only column.
    )
    return sum(signs) > 1


def joined_names(rows: list[Row]) -> list[str]:
    """A heading reaches over the empty cells to its right, if a lower row names those."""
    names = rows[-1].cells
    for row in reversed(rows[:-1]):
        heading, joined = "", []
        for upper, lower in zip_longest(row.cells, names, fillvalue=""):
            heading = upper or heading
            joined.append(f"{heading} {lower}".strip() if lower else upper)
        names = joined
    return names
