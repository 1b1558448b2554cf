# ruff: noqa: RUF001
import pytest

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.data.manifest import read_manifest
from fastmeta.data.tables import open_table


def test_dialect_options_reach_the_reader(saved, capsys):
    path = saved("note\n1,000:-99:x\n3,000:5:y\n5,000:7:x\nend\n".encode("utf-16"))
    options = "--delimiter : --decimal , --no-header --skip-rows 1 --skip-footer 1 --missing -99"
    assert (
        main(["characterize", str(path), "--target", "-1", "--format", "json", *options.split()])
        == 0
    )
    found = fm.Profile.from_json(capsys.readouterr().out)
    expected = fm.characterize([[1.0, None], [3.0, 5], [5.0, 7]], ["x", "y", "x"])
    assert dict(found) == pytest.approx(dict(expected), nan_ok=True)
    assert "encoding 'utf-16'" in found.notes["data"]


UNCLEAR = {"01/02/2024": "--dayfirst", "1,234": "--decimal"}


@pytest.mark.parametrize("cell", UNCLEAR)
def test_an_unclear_column_matters_only_if_it_is_used(saved, capsys, cell):
    path = saved("month;x;y\n" + "".join(f"{cell};{k};{'ab'[k % 2]}\n" for k in range(20)))
    command = ["characterize", str(path), "--target", "y", "--measures", "n_examples"]
    for format in "table", "json":
        assert main([*command, "--format", format]) == 2
        assert UNCLEAR[cell] in capsys.readouterr().err
    assert main([*command, "--ignore", "month"]) == 0
    assert open_table(path, ignore=[0], stream=True).num_rows == 20
    capsys.readouterr()
    select = ["select", str(path), "--target", "y", "--method", "sum_squares_ratio", "--k", "1"]
    assert main([*select, "--keep", "month", "--output", "-"]) == 0
    assert capsys.readouterr().out.count(cell) == 20


def test_a_manifest_in_another_encoding(saved):
    (entry,) = read_manifest(saved("file;target\nМосква.csv;город\n".encode("cp1251")))
    assert (entry.name, entry.target) == ("Москва.csv", "город")


def test_a_damaged_file_gets_one_line_and_leaves_no_output(saved, tmp_path, capsys):
    path = saved("a,b\n1,2\n3")
    assert main(["characterize", str(path), "--output", str(tmp_path / "out.json")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "table.csv, line 3" in line
    assert list(tmp_path.iterdir()) == [path]
