"""Damaged, foreign and oversized files get one line that names the file and the place."""

import errno
import gzip
import os
import pickle
import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from fastmeta.data.files import layout, text, write_table
from fastmeta.data.read import read
from tests.files.test_arff import HEADER
from tests.files.test_csv_forms import FORMS

ROWS = "".join(f"{row},{row * 7919 % 1000}\n" for row in range(500))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("\n \n", "the file is empty"),
        ("a,b\n1,2,3\n", "line 2: the row has 3 fields where line 1 has 2"),
        ("a,b,c\n1,2\n3,4\n5,6\n", "line 2: the row has 2 fields where line 1 has 3"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2: the row has 3 fields"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: the row has 1 field where"),
        ("a,b\n" + ROWS + "50", "line 502: the row has 1 field .* cut short"),
        ("a,b\n" + ROWS + '1,"open\n2,3\n', "line 502: a quote is never closed"),
        ("a,b\n" + ROWS + "\0" * 512 + ROWS, "line 502: there is a run of zero bytes"),
        (("é,b\n" + ROWS).encode() + b"\xff,1\n", "line 502: the text is not valid utf-8"),
        ("é,b\nü,2\n".encode() + b"\xff,1\n", "line 3: the text is not valid utf-8.* encoding="),
        (("a,b\n" + ROWS).encode("utf-16")[:-1], "line 501: the text is not valid utf-16"),
        (
            gzip.compress(ROWS.encode(), mtime=0)[:-400],
            r"line \d+: the file is cut short or damaged",
        ),
        (FORMS["zip"][:-30], "the archive is cut short"),
        (FORMS["zstd"][:-10], "cut short or damaged"),
        ("x\n1,5\n2,5\n", "line 2: '1,5' may be two fields, or one"),
        (random.Random(0).randbytes(5000), "neither text nor Parquet"),
        ('[\n  {"a": 1}\n]', "this is JSON"),
        (b"MATLAB 5.0 MAT-file, Platform: posix\0\1IM", "MATLAB file. Open it with scipy"),
        (b"$FL2@(#) SPSS DATA FILE\2\0\0\0", "an SPSS file. Open it with pandas.read_spss"),
        (b"<stata_dta><header><release>118", "a Stata file"),
        (gzip.compress(b"X\n\0\0\0\3\0\4", mtime=0), "an R file"),
        (pickle.dumps([1.5]), "a pickle"),
        (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        ("<!DOCTYPE html>\n<html>", "this is a web page"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_text_files(load, small_blocks, content, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}") as caught:
        load(content)
    assert str(caught.value).isprintable()


def test_parquet_cut_short_or_overwritten(load, tmp_path):
    parquet.write_table(pa.table({"a": range(5000)}), tmp_path / "whole", write_page_checksum=True)
    whole = (tmp_path / "whole").read_bytes()
    for content in (whole[:-100], whole[:2000] + bytes(50) + whole[2050:], b""):
        with pytest.raises(ValueError, match=r"t\.parquet: the file is cut short, damaged"):
            load(content, "t.parquet")


def test_limits(load, small_blocks, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 2000)
    monkeypatch.setattr(layout, "MAX_COLUMNS", 10)
    with pytest.raises(ValueError, match="line 2: the row is longer than the limit of 2 kB"):
        load("a,b\n" + "x" * 10_000 + ",1\n")
    with pytest.raises(ValueError, match="11 columns are over the limit of 10"):
        load("1," * 10 + "1\n")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"delimeter": ";"}, TypeError, "Did you mean 'delimiter'"),
        ({"encoding": "utf-9"}, ValueError, "Unknown encoding"),
        ({"decimal": ";"}, ValueError, "decimal must be"),
        ({"header": 0}, ValueError, "header must be True or False"),
        ({"skip_rows": -1}, ValueError, "skip_rows must be"),
        ({"text": ["nmae"]}, ValueError, "Did you mean 'name'"),
    ],
)
def test_wrong_options(load, options, error, message):
    with pytest.raises(error, match=message):
        load(FORMS["clean"], **options)


@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_a_streamed_file_that_is_overwritten_with_as_many_rows(tmp_path, small_blocks, name, rows):
    path = tmp_path / name
    write_table(pa.table({"a": [1] * rows, "b": [2] * rows}), path)
    os.utime(path, (0, 0))  # The clock of a file system may tick slower than this test.
    stream = read(path, stream=True)
    write_table(pa.table({"a": [2] * rows, "b": [1] * rows}), tmp_path / f"new-{name}")
    path.write_bytes((tmp_path / f"new-{name}").read_bytes())
    for batches in stream.batches(), stream.parts()[0].batches():
        with pytest.raises(ValueError, match=f"{name}: the file changed while"):
            list(batches)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_a_full_disk_names_the_file(tmp_path, name):
    def batches():
        yield pa.record_batch({"a": [1]})
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(OSError, match=f"No space left.*{name}"):
        write_table(batches(), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read(tmp_path / "absent.csv")


@settings(max_examples=300)
@given(
    form=st.sampled_from([*FORMS.values(), HEADER + "1,a\n{1 'b'}\n"]),
    place=st.floats(0, 1),
    removed=st.sampled_from([0, 1, 5, 1000]),
    inserted=st.lists(st.sampled_from(b"\n\r\"',; \t\0\xff#{1e-"), max_size=3).map(bytes),
)
def test_any_damage_gives_a_table_or_a_clear_error(load, form, place, removed, inserted):
    content = form.encode() if isinstance(form, str) else form
    at = int(place * len(content))
    try:
        load(content[:at] + inserted + content[at + removed :]).validate(full=True)
    except ValueError as error:
        message = str(error)
    else:
        return
    assert "table.csv" in message
    assert message.isprintable()
