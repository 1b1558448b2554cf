"""``fastmeta audit``."""

import csv
import json

import pytest

from fastmeta.cli import main
from tests.audit.tables import clean_table


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, test = clean_table(600), clean_table(600, seed=1)
    train.assign(**{"=id": range(600), "flat": 1}).to_csv("train.csv", index=False)
    test.assign(age=test.age + 30).drop(columns="y").to_parquet("test.parquet")


@pytest.mark.parametrize(
    ("fail_on", "status"),
    [("", 0), ("error", 0), ("warning", 1), ("note", 1), ("leak,constant", 1), ("drift", 0)],
)
def test_findings_fail_a_build_on_request(capsys, fail_on, status):
    options = ["--fail-on", fail_on] if fail_on else []
    assert main(["audit", "train.csv", "--target", "y", *options]) == status
    out, err = capsys.readouterr()
    assert "'=id' looks like an identifier" in out
    assert ("the audit failed" in err) == bool(status)


def test_a_reference_and_the_formats(capsys, tmp_path):
    line = "audit train.csv --target y --reference test.parquet --ignore flat --ignore -2"
    assert main([*line.split(), "--format", "json"]) == 0
    (finding,) = json.loads(capsys.readouterr().out)
    assert (finding["kind"], finding["columns"]) == ("drift", ["age"])
    assert main(["audit", "train.csv", "--output", "findings.csv"]) == 0
    with (tmp_path / "findings.csv").open() as file:
        assert [row["columns"] for row in csv.DictReader(file)] == ["'=id", "flat"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--fail-on leaks", "Did you mean 'leak'?"),
        ("--reference none.csv", "none.csv"),
        ("--reference train.csv --output train.csv", "would replace the input"),
        ("--target z", "Unknown column 'z'"),
    ],
)
def test_refusals(capsys, options, message):
    assert main(["audit", "train.csv", *options.split()]) == 2
    assert message in capsys.readouterr().err
