"""LIBSVM files and workbooks."""

import gzip
import sys
import zipfile
from datetime import datetime

import pyarrow as pa
import pytest

import fastmeta as fm
from fastmeta.data.files import detected_in

SVM = "# Two rows\n+1 1:5.1 3:-2e1 # first\n-1 2:4\n"
TABLE = {"label": [1, -1], "column_1": [5.1, 0], "column_2": [0, 4], "column_3": [-20, 0]}


@pytest.mark.parametrize(
    "content", [SVM, SVM.replace("\n", " \r\n"), gzip.compress(SVM.encode(), mtime=0)]
)
def test_libsvm(saved, content):
    assert fm.read(saved(content, "train")).to_pydict() == TABLE
    with fm.config_context(memory=10):
        stream = fm.read(saved(content, "train"), stream=True)
        assert pa.Table.from_batches(stream.batches()).to_pydict() == TABLE
        with pytest.raises(fm.MemoryBudgetError, match=r"with its zeros.*load_svmlight_file"):
            fm.read(saved(content, "train"))


def test_libsvm_from_zero_with_queries_and_an_empty_row(load):
    table = load("0.5 qid:7 0:1 1:2\n2 qid:8\n")
    expected = {"label": [0.5, 2], "qid": [7, 8], "column_0": [1, 0], "column_1": [2, 0]}
    assert table.to_pydict() == expected


@pytest.mark.parametrize("content", ["1 2:1 1:1\n", "1,2 1:0.5\n", "1 1:1\n" * 20 + "1 1:"])
def test_libsvm_that_is_damaged_or_has_several_labels(load, content):
    with pytest.raises(ValueError, match=r"table\.csv: a row is not one label and index:value"):
        load(content)


def write_workbook(path, **sheets):
    """The least that the standard asks for. The cells start in column B."""

    def cell(value, place):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        if isinstance(value, datetime):
            return f'<c r="{place}" s="1"><v>{(value - datetime(1899, 12, 30)).days}</v></c>'
        kind = "b" if isinstance(value, bool) else "n"
        return "" if value is None else f'<c r="{place}" t="{kind}"><v>{+value}</v></c>'

    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    listed = links = ""
    with zipfile.ZipFile(path, "w") as book:
        for k, (name, rows) in enumerate(sheets.items(), 1):
            listed += f'<sheet name="{name}" sheetId="{k}" r:id="r{k}"/>'
            links += (
                f'<Relationship Id="r{k}" Type="{kinds}/worksheet" Target="worksheets/{k}.xml"/>'
            )
            lines = ""
            for r, row in enumerate(rows, 1):
                cells = "".join(map(cell, row, (f"{letter}{r}" for letter in "BCDEF")))
                lines += f'<row r="{r}">{cells}</row>'
            content = f"<worksheet><sheetData>{lines}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{k}.xml", content)
        top = f'<Relationship Id="r" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("[Content_Types].xml", "<Types/>")
        book.writestr("_rels/.rels", f"<Relationships>{top}</Relationships>")
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        content = f'<workbook xmlns:r="{kinds}"><sheets>{listed}</sheets></workbook>'
        book.writestr("xl/workbook.xml", content)
        styles = '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>'
        book.writestr("xl/styles.xml", styles)
    return path


TREES = {
    "kind": ["oak; old", "ash, é", "oak; old"],
    "height": [1.234, None, 1e-7],
    "count": [3, 40, 5],
    "planted": [datetime(2020, 1, 2), datetime(1950, 3, 4), None],
    "alive": [True, False, True],
}
ROWS = [[], ["Our trees"], [], list(TREES), *zip(*TREES.values(), strict=True)]


def test_a_sheet_is_read_as_its_export_would_be(tmp_path):
    pytest.importorskip("python_calamine")
    table = fm.read(write_workbook(tmp_path / "t.xlsx", empty=[], trees=ROWS))
    assert table.to_pydict() == TREES
    assert table["count"].type == pa.int64()
    assert fm.read(tmp_path / "t.xlsx", **detected_in(table.schema)).to_pydict() == TREES
    write_workbook(tmp_path / "t.xlsx", trees=[*ROWS, ["Total", 1.2, 48]])
    with pytest.warns(fm.FileWarning, match="from line 8, 'Total"):
        assert fm.read(tmp_path / "t.xlsx").to_pydict() == TREES


def test_the_choice_among_sheets_is_never_silent(tmp_path):
    pytest.importorskip("python_calamine")
    path = write_workbook(tmp_path / "t.xlsx", notes=[["a"], [1]], trees=ROWS)
    with pytest.warns(fm.FileWarning, match="Only the sheet 'notes' is read.*'trees'"):
        assert fm.read(path).to_pydict() == {"a": [1]}
    assert fm.read(path, sheet="trees").to_pydict() == TREES
    with pytest.raises(ValueError, match="Did you mean 'trees'"):
        fm.read(path, sheet="tree")


def test_the_levels_of_a_workbook_are_encoded_in_sorted_order(tmp_path):
    pytest.importorskip("python_calamine")
    path = write_workbook(tmp_path / "t.xlsx", towns=[["x", "town"], [1, "Oslo"], [2, "Bern"]])
    assert fm.preprocessing.OneHotEncoder().fit(path).categories_[0].tolist() == ["Bern", "Oslo"]


def test_a_document_that_is_no_workbook(tmp_path):
    pytest.importorskip("python_calamine")
    with zipfile.ZipFile(tmp_path / "t.docx", "w") as document:
        document.writestr("[Content_Types].xml", "<Types/>")
    with pytest.raises(ValueError, match=r"t\.docx: this is no workbook"):
        fm.read(tmp_path / "t.docx")


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[excel\]"'):
        fm.read(write_workbook(tmp_path / "t.xlsx", trees=ROWS))
