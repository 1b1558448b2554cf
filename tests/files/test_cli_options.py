import pytest

import fastmeta as fm
from fastmeta.cli import main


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


def test_a_damaged_file_gets_one_line_and_leaves_no_output(saved, tmp_path, capsys):
    path = saved("a,b\n1,2\n3")
    assert main(["characterize", str(path), "--output", str(tmp_path / "out.json")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "table.csv, line 3" in line
    assert list(tmp_path.iterdir()) == [path]
