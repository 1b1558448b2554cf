"""Groups, windows, other processes, and interruptions."""

import csv
import itertools
import os
import time
import warnings
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import fastmeta as fm
from fastmeta.cli import main, many
from fastmeta.engine import fold
from fastmeta.measures import processes
from tests.measures.tables import gaussian

X, Y = gaussian(200, 3)
RANDOM = np.random.default_rng(1)
TABLE = pd.DataFrame(X).add_prefix("x")
TABLE["level"] = RANDOM.choice(["a", "b", "c", None], 200)
TABLE["month"] = RANDOM.choice([10, 2, 7], 200)
TABLE["y"] = np.where(RANDOM.random(200) < 0.1, np.nan, Y + (TABLE["month"] == 2))
MEASURES = ["core", "general", "missing", "itemset", "landmarking"]


def assert_rows_are(result, parts, **options):
    assert result["name"].to_pylist() == list(parts)
    for row, part in zip(result.to_pylist(), parts.values(), strict=True):
        expected = dict(fm.characterize(part, "y", **options))
        assert {key: row[key] for key in expected} == pytest.approx(expected, nan_ok=True)


def test_groups(backend):
    parts = {str(month): part.drop(columns="month") for month, part in TABLE.groupby("month")}
    result = fm.characterize_many(TABLE, y="y", by="month", measures=MEASURES)
    assert_rows_are(result, parts, measures=MEASURES)


def test_windows_of_a_stream_in_several_passes(tmp_path):
    TABLE.to_parquet(path := tmp_path / "table.parquet", row_group_size=64)
    parts = {f"{k}:{min(k + 45, 200)}": TABLE[k : k + 45] for k in range(0, 200, 45)}
    with (
        patch.object(fold, "MAX_BLOCK_ROWS", 17),
        patch("fastmeta.measures.parts.allowance", return_value=20_000),
    ):
        result = fm.characterize_many(fm.read(path, stream=True), y="y", window=45)
    assert_rows_are(result, parts)


def test_other_ways_to_give_groups():
    def sizes(table=TABLE, **options):
        result = fm.characterize_many(table, measures="n_examples", **options)
        return dict(zip(*(result[k].to_pylist() for k in ("name", "n_examples")), strict=True))

    both = TABLE.fillna({"level": "missing"}).groupby(["month", "level"]).size()
    assert sizes(by=["month", "level"]) == {f"{a}, {b}": n for (a, b), n in both.items()}
    assert sizes(X, by=["p", "q"] * 100, window=70) == {
        f"{group}, {run}": n for group in "pq" for run, n in (("0:70", 70), ("70:100", 30))
    }
    days = pd.DataFrame({"day": pd.to_datetime(["2024-01-02", "2024-01-01"] * 2), "x": 1.0})
    assert [name[:10] for name in sizes(days, by="day")] == ["2024-01-01", "2024-01-02"]


def test_the_task_is_settled_once():
    result = fm.characterize_many(X, y=np.arange(200), window=10, measures="n_classes")
    assert "the target is continuous" in result["notes"][0].as_py()


def test_a_group_without_labels():
    table = TABLE.assign(y=TABLE["y"].where(TABLE["month"] != 7))
    with pytest.raises(ValueError, match="In data set '7'"):
        fm.characterize_many(table, y="y", by="month")
    result = fm.characterize_many(table, y="y", by="month", on_error="skip")
    assert result["name"].to_pylist() == ["2", "10"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "mont"}, "Did you mean 'month'"), ({"by": "y"}, "both"), ({"window": 0}, "window")],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fm.characterize_many(TABLE, y="y", **options)


def test_other_processes_keep_the_order_and_the_warnings():
    results = []

    def where_it_ran(item):
        time.sleep(0.002)
        if item[0] % 50 == 0:
            warnings.warn(f"at {item[0]}", stacklevel=1)
        return int(item[0]), os.getpid()

    def refilled():
        item = np.zeros(1, int)
        for item[0] in range(30_000):
            yield item
            if any(pid != os.getpid() for _, pid in results[-200:-150]):
                return

    with (
        fm.config_context(threads=2),
        patch.object(processes, "SECONDS_TO_START", 0),
        pytest.warns(UserWarning, match="at") as caught,
    ):
        results.extend(processes.on_all_cores(where_it_ran, refilled(), 0, lambda k: k[0] % 97))
    numbers, pids = zip(*results, strict=True)
    assert list(numbers) == list(range(len(numbers)))
    assert len(set(pids)) == 2
    assert set(pids[::97]) == {os.getpid()}
    assert sorted(int(str(one.message)[3:]) for one in caught) == list(numbers[::50])


def test_an_interrupted_call_keeps_its_rows():
    def tables():
        yield from [(X, Y)] * 2
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        fm.characterize_many(tables())
    assert caught.value.rows_done["n_examples"].to_pylist() == [200, 200]


@pytest.mark.parametrize("ending", [KeyboardInterrupt, SystemExit])  # The second cleans nothing up.
def test_an_interrupted_manifest_keeps_its_rows(tmp_path, capsys, ending):
    for name in "abc":
        TABLE.to_csv(tmp_path / f"{name}.csv", index=False)
    (manifest := tmp_path / "list.csv").write_text("file,target\na.csv,y\nb.csv,y\nc.csv,y\n")
    command = import_module("fastmeta.cli.characterize")
    output, calls, real = tmp_path / "out.csv", itertools.count(), command._profile

    def profile(*arguments, **options):
        if next(calls) == 2:
            raise ending
        return real(*arguments, **options)

    arguments = ["characterize", "--manifest", str(manifest), "--output", str(output)]
    with patch.object(command, "_profile", profile):
        if ending is KeyboardInterrupt:
            assert main(arguments) == 130
            assert "the first 2 of 3 rows" in capsys.readouterr().err
        else:
            clock = patch.object(many.time, "monotonic", itertools.count(step=10).__next__)
            with patch.object(many, "SAVE_SHARE", np.inf), clock, pytest.raises(SystemExit):
                main(arguments)
    assert [row["file"] for row in csv.DictReader(output.read_text().splitlines())] == [
        *("a.csv", "b.csv")
    ]


def test_the_command_by_group(tmp_path, capsys):
    TABLE.assign(month=TABLE["month"].map("={}".format)).to_csv(tmp_path / "a.csv", index=False)
    arguments = ["characterize", str(tmp_path / "a.csv"), "--by", "month", "--format", "csv"]
    assert main([*arguments, "--measures", "n_examples", "--window", "100"]) == 0
    rows = [row[:2] for row in csv.reader(capsys.readouterr().out.splitlines())]
    sizes = TABLE["month"].astype(str).value_counts().sort_index()
    assert rows[1:] == [[f"'={month}, 0:{size}", str(size)] for month, size in sizes.items()]
