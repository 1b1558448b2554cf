import csv
from datetime import datetime

import pyarrow as pa
import pytest

from fastmeta.data.files import write_table
from fastmeta.data.read import read

TABLE = pa.table(
    {
        "x": [0.1, None, -1e-300],
        "c": pa.array(['a,"b"\nc', None, "é"]).dictionary_encode(),
        "when": [datetime(2024, 1, 2, 3, 4, 5), None, datetime(1960, 1, 1)],
        "n": [1, 2, -3],
    }
)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet"])
@pytest.mark.parametrize("table", [TABLE, TABLE.select(["x"]), TABLE.slice(0, 0)])
def test_round_trip(tmp_path, name, table):
    write_table(table.to_batches(2) if table.num_rows else table, tmp_path / name)
    assert read(tmp_path / name).to_pydict() == table.to_pydict()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_no_text_becomes_a_formula(tmp_path):
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =x", "\tx", "-1", "+", "a=b"]
    write_table(pa.table({"=name": cells}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open() as file:
        written = [row[0] for row in csv.reader(file)]
    assert written == ["'=name", *("'" + cell for cell in cells[:6]), *cells[6:]]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def failing():
        yield from TABLE.to_batches()
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(failing(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_standard_output(capfd):
    write_table(TABLE.select(["n"]), None)
    assert capfd.readouterr().out == '"n"\n1\n2\n-3\n'


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.xlsx", r"name it \.csv"), ("no/t.csv", "does not exist"), ("", "folder")],
)
def test_a_wrong_name_is_refused(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        write_table(TABLE, tmp_path / name)
