import json

import pytest
from pyarrow import csv, table

import fastmeta as fm
from fastmeta.cli import main
from tests.filters.tables import mixed, named


@pytest.fixture
def path(tmp_path):
    columns, y = mixed(5, 200, 7)
    csv.write_csv(table({**named(columns), "class": y}), tmp_path / "table.csv")
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    ("arguments", "selector"),
    [
        ("relieff --k 3", fm.selection.RankSelector("relieff", k=3)),
        ("CFS", fm.selection.CFSSelector()),
        ("consistency --bins 2", fm.selection.ConsistencySelector(bins=2)),
        ("mrmr --k 2", fm.selection.MRMRSelector(2)),
        ("fractal --k 2", fm.selection.FractalSelector(2)),
    ],
)
def test_it_keeps_what_the_selector_keeps(path, capsys, arguments, selector):
    output = path.with_name("kept.csv")
    options = ["--target", "class", "--format", "json", "--output", str(output), "--method"]
    assert main(["select", str(path), *options, *arguments.split()]) == 0
    names = selector.fit(path, "class").get_feature_names_out().tolist()
    printed = {row["column"]: row["score"] for row in json.loads(capsys.readouterr().out)}
    assert printed == dict(zip(names, selector.scores_[selector.support_], strict=True))
    assert fm.read(output).column_names == [*names, "class"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("cfs --k 2", "takes no --k"), ("mrmr --threshold 1", "no --threshold"), ("mrnr", "'mrmr'")],
)
def test_bad_options(path, capsys, arguments, message):
    assert main(["select", str(path), "--target", "class", "--method", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
