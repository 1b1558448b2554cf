"""One table, saved in the many ways that people save it."""

import bz2
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest

from fastmeta import FileWarning
from fastmeta.data.files import detected_in, notes_of
from fastmeta.data.read import read

CLEAN = "name,height,count\nAnn Lee,1.5,1200\nZoé,-2.25,7\nBob,1000.75,-3\nAnn Lee,4,0\n"
TABLE = {
    "name": ["Ann Lee", "Zoé", "Bob", "Ann Lee"],
    "height": [1.5, -2.25, 1000.75, 4.0],
    "count": [1200, 7, -3, 0],
}
HEAD, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")
QUOTED = CLEAN.replace("Ann Lee", '"Ann Lee"')


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "dos end mark": CLEAN + "\x1a",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1000", "1.000").replace("12", "1.2"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1000", "1\u202f000"),
    "thousands commas": CLEAN.replace("1000.75", '"1,000.75"').replace("1200", '"1,200"'),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"')
    .replace("-2.25", '"-2,25"')
    .replace("1000.75", '"1000,75"'),
    "runs of spaces": "".join(f"  {line} \n" for line in QUOTED.replace(",", "   ").splitlines()),
    "spaces and decimal commas": QUOTED.replace(",", " ").replace(".", ","),
    "space after commas": CLEAN.replace(",", ", "),
    "space before quotes": CLEAN.replace(",", ", ").replace("1.5", '"1.5"'),
    "single quotes": CLEAN.replace("Ann Lee", "'Ann Lee'"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "Heights, by name\n\n" + CLEAN,
    "padded title": "Report,,\n,,\n" + CLEAN,
    "title with a quote": '5" and taller\n' + CLEAN,
    "export details": "# Exported today\n# by us, for you, today\n" + CLEAN,
    "settings above": "Device,X1\nOperator,Ann\n\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "fence": f"```csv\n{CLEAN}```\n",
    "joined files": CLEAN.replace("Bob", f"{HEAD}\n\ufeff{HEAD}\r\nBob"),
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n" for line in [HEAD, ":---,---,---:", *BODY.splitlines()]
    ),
    "sql shell": f"{HEAD}\n-----+---+---\n{BODY}(4 rows)\n".replace(",", " | "),
    "single spaces": QUOTED.replace(",", " "),
    "units row": f"{HEAD}\n,[m],[-]\n{BODY}",
    "blank rows": CLEAN.replace("\n", "\n\n").replace("Bob", "  \nBob"),
    "bare delimiters": CLEAN.replace("Bob", ",,\nBob") + ",,\n,,\n",
    "comment among rows": CLEAN.replace("Bob", "# checked\nBob"),
    "totals": CLEAN + "Total,1004,1204\n",
    "footnote": CLEAN + "\nSource: our survey\nAll rights reserved\n",
    "row count": CLEAN + "(4 rows)\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter on rows": f"{HEAD}\n" + BODY.replace("\n", ",\n"),
    "trailing delimiter on header": f"{HEAD},\n{BODY}",
    "accounting": CLEAN.replace("-2.25", "(2.25)").replace("-3", "3-"),
    "typography": CLEAN.replace("-", "\u2212").replace("7\n", "\uff17\n"),
    "currency": CLEAN.replace("1200", "$1200").replace(",7", ",$7").replace("-3", "-$3"),
    "separate accent": CLEAN.replace("é", "e\u0301"),
    "padded cells": CLEAN.replace("Ann Lee,4", " Ann\u00a0Lee\0,4 "),
    **{
        code: CLEAN.encode(code)
        for code in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    },
    "gzip": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(load, form):
    table = load(FORMS[form])
    assert table.to_pydict() == TABLE
    assert table.schema.types == [pa.dictionary(pa.int32(), pa.string()), pa.float64(), pa.int64()]


def test_what_was_detected_is_reported_and_can_be_passed_back(load):
    content = ("Report\n\n" + FORMS["decimal commas"]).encode("cp1252")
    schema = load(content).schema
    detected = detected_in(schema)
    assert detected == {
        "format": "csv",
        "encoding": "cp1252",
        "delimiter": ";",
        "quote": '"',
        "escaped": False,
        "decimal": ",",
        "header": True,
        "skip_rows": 2,
    }
    assert "encoding 'cp1252', delimiter ';', decimal ','" in notes_of(schema)[0]
    assert load(content, **detected).to_pydict() == TABLE
    assert notes_of(load(CLEAN).schema) == []


def test_a_repeated_header_keeps_the_line_numbers_and_may_stand_in_a_value(load, small_blocks):
    table = load("a,b\n" + '1,"x\na,b\ny"\n' * 200 + "a,b\n2,z\noops,z\n")
    assert table["b"].to_pylist() == ["x\na,b\ny"] * 200 + ["z", "z"]
    skipped, word = notes_of(table.schema)
    assert skipped == "Skipped 1 row repeating the header, from line 602."
    assert "'oops' in row 202 (line 604)" in word


def test_quotes_escaped_by_a_backslash(load, small_blocks):
    rows = '"say \\"a, b\\"\n now",1\n"\\"",2\n' * 100
    assert load("a,b\n" + rows)["a"].to_pylist() == ['say "a, b"\n now', '"'] * 100
    assert load('a,b\n"C:\\",1\n"\\""x",2\n')["a"].to_pylist() == ["C:\\", '\\"x']
    late = "a,b\n" + "x,1\n" * 500 + '"a\\", b",2\n'
    with pytest.raises(ValueError, match=r"line 502: .* set the escaped option"):
        load(late)
    assert load(late, escaped=True)["a"][-1].as_py() == 'a", b'


@pytest.mark.parametrize("code", ["00501", "1" * 25])
def test_codes_that_a_number_would_change_get_a_warning(saved, load, code):
    with pytest.warns(FileWarning, match=f"'id' is read as numbers, .* such as '{code}'"):
        read(saved(f"id,n\n{code},1\n90210,2\n"))
    assert not notes_of(load(f"id,n\n{code},1\n90210,2\n", text=["id"]).schema)


def test_read_warns_when_content_is_left_out(saved):
    with pytest.warns(FileWarning, match="line 6, 'Total"):
        read(saved(FORMS["totals"]))


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        (BODY, ["column_0", "column_1", "column_2"], 4),
        ("1,2,3\n4,5,6\n", ["column_0", "column_1", "column_2"], 2),
        ("1,,\n4,5,6\n7,8,9\n", ["column_0", "column_1", "column_2"], 3),
        ("1 2\n3 4\n", ["column_0", "column_1"], 2),
        ("1,5;2,5\n3,5;4,5\n", ["column_0", "column_1"], 2),
        ("a,x\nb,y\na,x\n", ["column_0", "column_1"], 3),
        ("colour,shape\nred,round\nred,flat\n", ["colour", "shape"], 2),
        ("0,1\n0.5,0.1\n0.2,0.9\n", ["0", "1"], 2),
        ("2,3,y\n5,1,0\n7,2,1\n", ["2", "3", "y"], 2),
        ("land,2020,2021\nPeru,1.5,2.5\nChad,3.5,1.5\n", ["land", "2020", "2021"], 2),
        (",x\n0,1.5\n1,2.5\n", ["column_0", "x"], 2),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', ["column_0", "x", "y"], 2),
        ("# a b\n1 2\n3 4\n", ["a", "b"], 2),
        ("#,a\n1,x\n2,y\n", ["#", "a"], 2),
        ("a,a,a.1\n1,2,3\n", ["a", "a.2", "a.1"], 1),
        ('"a\nb",c\n1,2\n', ["a\nb", "c"], 1),
        ("a,b\n", ["a", "b"], 0),
        ("name\nAnn Lee\nBob Ray\nCy Young\n", ["name"], 3),
        ("full name\nAnn Lee\nBob\nCy Young\n", ["full name"], 3),
        ("when\n2024-01-02 10:00\n2024-01-03 11:00\n", ["when"], 2),
        ("x\n1\n2\n", ["x"], 2),
        ("a b c\n0,5 1,5 x\n2,5 NA y\n1,5 2,5 x\n", ["a", "b", "c"], 3),
        ("full name,age\nAnn Lee,5\nBob Ray,7\n", ["full name", "age"], 2),
        ("tags,n\na;b,1\nc;d,2\n", ["tags", "n"], 2),
        ("colour,n\n#fff,1\n#000,2\n", ["colour", "n"], 2),
        ("size,n\n5\" nail,1\n6' plank,2\n", ["size", "n"], 2),
        ("kind,n\nTotal,1\nPart,2\nTotal,3\n", ["kind", "n"], 3),
        ("a,b\n1,2\n?,?\n", ["a", "b"], 2),
        ("name,a,b\nAnn,-,-\nBob,1,2\nCy,3,4\n", ["name", "a", "b"], 3),
    ],
)
def test_headers_and_rows(load, content, names, rows):
    table = load(content)
    assert (table.column_names, table.num_rows) == (names, rows)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("1,2\n3,4\n", {"header": True}, {"1": [3], "2": [4]}),
        ("a\nb\n", {"header": False}, {"column_0": ["a", "b"]}),
        ('"x,y\na,b\n1,2\n', {"skip_rows": 1}, {"a": [1], "b": [2]}),
        ("a,b\n1,2\nend\n\n", {"skip_footer": 1}, {"a": [1], "b": [2]}),
        ("a,b\nx,1\ny,2\nSum,3\n", {"skip_footer": 0}, {"a": ["x", "y", "Sum"], "b": [1, 2, 3]}),
        ("a::b\n1::2\n", {"delimiter": "::"}, {"a": [1], "b": [2]}),
        ('a\tb\n"x\t2\n', {"quote": "", "delimiter": "tab"}, {"a": ['"x'], "b": [2]}),
        ("a\tb\n1,234\t2\n", {"decimal": ","}, {"a": [1.234], "b": [2]}),
        ("a\tb\n1,234\t2\n", {"decimal": "."}, {"a": [1234], "b": [2]}),
        ("a,b\nNA,-99\nSA,2\n", {"missing": ["-99"]}, {"a": ["NA", "SA"], "b": [None, 2]}),
        ("zip,b\n007,1\n", {"text": ["zip"]}, {"zip": ["007"], "b": [1]}),
        ("a,b\nЩит,1\n".encode("cp1251"), {"encoding": "cp1251"}, {"a": ["Щит"], "b": [1]}),
    ],
)
def test_options_override_detection(load, content, options, expected):
    assert load(content, **options).to_pydict() == expected
