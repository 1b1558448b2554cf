"""``fastmeta characterize`` and its small companions."""

import csv
import io
import json

import pytest

import fastmeta as fm
from fastmeta.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("id,height,kind\n1,1.5,p\n2,2.5,q\n3,2.0,q\n")
    (tmp_path / "b.tsv").write_text("label\tx\nu\t1\nv\t2\n")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "junk.parquet").write_bytes(b"PAR1\0\1\2")

    def command(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        return status, out, [line for line in err.splitlines() if "compiling" not in line]

    return command


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_example(run):
    status, out, err = run("characterize --example wine")
    assert (status, err) == (0, [])
    assert out.split()[:10:2] == [info.name for info in fm.list_measures("core.simple")]
    assert out.split()[1:10:2] == ["13", "0", "13", "178", "3"]


def test_every_format_gives_the_librarys_numbers(run, tmp_path):
    expected = fm.characterize("a.csv", "kind", ignore="id")
    line = "characterize a.csv --target -1 --ignore id"
    assert fm.Profile.from_json(run(f"{line} --format json")[1]) == expected
    assert run(f"{line} --output out.csv") == (0, "", [])
    (row,) = rows_of((tmp_path / "out.csv").read_text())
    assert expected == {name: float(row[name]) for name in expected}


def test_a_manifest_and_one_bad_file(run, tmp_path):
    (tmp_path / "m.csv").write_text(
        "file,target,ignore\na.csv,kind,id\nempty.csv,y,\nb.tsv,label,\n"
    )
    status, out, err = run("characterize --manifest m.csv --format csv --measures core.simple")
    assert (status, len(err)) == (2, 1)
    assert "empty.csv" in err[0]
    assert [
        (row["n_examples"], row["n_attributes"], bool(row["error"])) for row in rows_of(out)
    ] == [
        ("3", "1", False),
        ("", "", True),
        ("2", "1", False),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("characterize", "Give files"),
        ("characterize a.csv --target knid", "Did you mean 'kind'?"),
        ("characterize a.csv --measures balanse", "Did you mean 'balance'?"),
        ("characterize a.csv --format xml", "'xml' is not one of"),
        ("characterize a.csv --output nowhere/out.csv", "its folder does not exist"),
        ("characterize absent.csv", "absent.csv"),
        ("characterize empty.csv", "empty"),
        ("characterize junk.parquet", "junk.parquet"),
        ("characterize --manifest a.csv", "a 'file' column"),
        ("characterise", "characterize"),
    ],
)
def test_bad_input_gets_one_line(run, line, message):
    status, out, err = run(line)
    assert (status, out, len(err)) == (2, "", 1)
    assert message in err[0]


def test_a_failure_leaves_the_old_output(run, tmp_path):
    (tmp_path / "out.json").write_text("old")
    assert run("characterize a.csv --target nothing --output out.json")[0] == 2
    assert (tmp_path / "out.json").read_text() == "old"


def test_users_text_stays_text(run, tmp_path):
    (tmp_path / "=1+1.csv").write_text("\x1b[31mred,x\n1,2\n1,3\n")
    out = run("characterize =1+1.csv")[1]
    assert "[31mred" in out
    assert "\x1b" not in out
    assert rows_of(run("characterize =1+1.csv --format csv")[1])[0]["file"] == "'=1+1.csv"


def test_the_catalogue_and_the_version(run):
    listed = json.loads(run("measures --format json")[1])
    assert listed == [info._asdict() for info in fm.list_measures()]
    assert run("--version") == (0, f"fastmeta {fm.__version__}\n", [])
