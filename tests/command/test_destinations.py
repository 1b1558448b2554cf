import json
import os
import shutil
from pathlib import Path

import pytest

import fastmeta as fm
from fastmeta.data.files import write_table


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def places(run):
    Path("m.csv").write_text("file,target\nt.csv,y\nu.csv,y\n")
    Path("known.json").write_text("{}")
    shutil.copy("t.csv", "u.csv")
    os.link("t.csv", "hard.csv")
    for link in "soft.csv", "soft.html", "soft.png", "soft.json":
        os.symlink("t.csv", link)
    os.symlink("new.png", "dangling.png")
    os.mkdir("parts")
    write_table(fm.read("t.csv"), "parts/0.parquet")
    os.link("parts/0.parquet", "part.parquet")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("characterize t.csv --output t.csv", "would replace the input t.csv"),
        ("characterize u.csv t.csv --output parts/../t.csv", "would replace"),
        ("characterize --manifest m.csv --output m.csv", "would replace the input m.csv"),
        ("characterize --manifest m.csv --output u.csv", "would replace the input u.csv"),
        ("characterize t.csv --report soft.html", "--report soft.html would replace"),
        ("recommend soft.csv --target y --output t.csv", "would replace"),
        ("recommend t.csv --target y --knowledge known.json --output known.json", "would replace"),
        ("select t.csv --target y --output hard.csv", "would replace"),
        ("select t.csv --target y --plot soft.png", "--plot soft.png would replace"),
        ("select parts --target y --output parts/1.parquet", "is in the input parts"),
        ("select parts --target y --output part.parquet", "is in the input parts"),
        ("reduce t.csv --output soft.csv", "would replace"),
        ("reduce t.csv --plot new.png --scree ./new.png", "the same file as --plot"),
        ("reduce t.csv --plot new.png --scree dangling.png", "the same file as --plot"),
        ("learn m.csv --output soft.json", "would replace"),
        ("characterize t.csv --output p.parquet", "name it .txt, .json"),
        ("characterize t.csv --output p.tsv", "name it .txt, .json"),
        ("recommend t.csv --target y --output p.csv.gz", "name it .txt, .json"),
        ("characterize t.csv --output p.csv --format json", "named as csv, but --format is json"),
        ("learn m.csv --output known.csv", "Name it .json"),
        ("select t.csv --target y --output o.json", "name it .csv"),
    ],
)
def test_an_output_that_would_lose_or_belie_data_is_refused(run, places, command, message):
    before = everything()
    status, out, err = run(command)
    assert (status, out, everything()) == (2, "", before)
    assert message in err


def test_an_older_output_is_replaced_and_text_takes_any_format(run):
    Path("p.txt").write_text("old")
    assert run("characterize t.csv --output p.txt --format json")[0] == 0
    assert json.loads(Path("p.txt").read_text())["file"] == "t.csv"


@pytest.mark.parametrize("n_files", [1, 2])
def test_jsonl_has_one_shape_for_any_number_of_files(run, n_files):
    assert run(f"characterize {'t.csv ' * n_files} --output p.jsonl")[0] == 0
    one = json.loads(run("characterize t.csv --format json")[1])
    assert [*map(json.loads, Path("p.jsonl").read_text().splitlines())] == [one] * n_files
