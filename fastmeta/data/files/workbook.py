"""A sheet of a workbook, which calamine parses.

It becomes CSV in memory, because a sheet has the same titles, totals and stray words as its export.
"""

import csv
import io

from fastmeta.data.files.delimited import CsvFile
from fastmeta.data.files.options import ReadOptions
from fastmeta.data.files.text import TextFile, shown
from fastmeta.errors import missing_extra, unknown_name


def _as_shown(cell: object) -> object:
    """A sheet has only floats."""
    return (
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
    )


def open_sheet(file: TextFile, options: ReadOptions) -> CsvFile:
    try:
        import python_calamine as calamine
    except ImportError:
        raise missing_extra(f"Reading {file.path}", "python-calamine", "excel") from None
    content = io.BytesIO(file.content_unless_plain() or file.path.read_bytes())
    try:
        book = calamine.CalamineWorkbook.from_filelike(content)
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
        if chosen := options.get("sheet"):
            if chosen not in book.sheet_names:
                raise file.error(None, str(unknown_name("sheet", chosen, book.sheet_names)))
            names = [chosen]
        filled = (sheet for sheet in map(book.get_sheet_by_name, names) if sheet.start)
        sheet, other = next(filled, None), next(filled, None)
    except calamine.CalamineError as error:
        problem = f"this is no workbook, or a damaged or locked one ({shown(str(error), 120)})."
        raise file.error(None, f"{problem} Save the table as CSV.") from None
    if sheet is None or sheet.start is None:
        raise file.error(None, "there is no sheet with a cell to read.")
    lines = io.StringIO()
    lines.write("\n" * sheet.start[0])  # So that a line's number is its row's.
    csv.writer(lines).writerows(map(_as_shown, row) for row in sheet.to_python())
    text = TextFile(file.path, "utf-8", lines.getvalue().encode())
    text.origin = {"format": "excel", "sheet": sheet.name}
    if other:
        text.warnings.append(
            f"Only the sheet {shown(sheet.name)} is read. The sheet option chooses another, "
            f"such as {shown(other.name)}."
        )
    return CsvFile(text, {**options, "delimiter": ",", "quote": '"', "escaped": False})
