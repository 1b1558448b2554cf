"""Files.

The Parquet files have pyarrow's default layout and are in the page cache. They are streamed, and
timed beside one reading by pyarrow: a ratio of 0.1 is ten times as long. The CSV file is read into
memory.

Every streamed or Dask result is first checked against the table in memory.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import fastmeta as fm
from benchmarks.race import Peer
from benchmarks.tables import tall, variant
from fastmeta.errors import format_bytes

# A process of its own, so that the peak is that of the call and its imports, and of nothing else.
COUNT_PASSES = """
import json, os, sys
from benchmarks.memory import ARROW_KEEPS_FREED_MS, resident

os.environ.pop(ARROW_KEEPS_FREED_MS, None)
import fastmeta as fm
from fastmeta.data.files.parquet import ParquetFiles

passes, batches = [], ParquetFiles.batches
ParquetFiles.batches = lambda *args: passes.append(len(args[1])) or batches(*args)
fm.characterize(fm.read(sys.argv[1], stream=True), "class")
print(json.dumps([passes, resident("VmHWM:")]))
"""


@pytest.fixture
def folder():
    """Unlike ``tmp_path``, it does not keep gigabytes after the run."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def as_table(X, y):
    columns = np.ascontiguousarray(X.T)
    return pa.table({**{f"x{k}": column for k, column in enumerate(columns)}, "class": y})


def describe(path, table_rows):
    return f"{table_rows:,} x 50, {format_bytes(path.stat().st_size)}"


def same_profile(ours, theirs):
    assert dict(ours) == pytest.approx(dict(theirs), rel=1e-9, nan_ok=True)


def same_as_in_memory(ours, table):
    same_profile(ours, fm.characterize(table, "class"))


def read_in_batches(path):
    """pyarrow at its fastest: it keeps nothing, so its memory is used again."""
    with parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        return sum(batch.num_rows for batch in file.iter_batches())


def streamed(path):
    return lambda: fm.characterize(fm.read(path, stream=True), "class")


def test_parquet(race, quick, folder):
    path, rng, group_rows = folder / "large.parquet", np.random.default_rng(0), 10**6
    group_rows //= 50 if quick else 1

    def row_group():
        y = rng.integers(5, size=group_rows)
        return as_table((rng.standard_normal((50, group_rows)) + 0.1 * y).T, y)

    with parquet.ParquetWriter(path, row_group().schema) as writer:
        for _ in range(10):
            writer.write_table(row_group())
    race(
        f"characterize, Parquet, {describe(path, 10 * group_rows)}",
        streamed(path),
        Peer("`read_table`", lambda: parquet.read_table(path), same_as_in_memory, bar=1 / 12),
        Peer("`iter_batches`, keeping nothing", lambda: read_in_batches(path), bar=1 / 12),
        memory=False,
        least_rounds=2,
    )
    if sys.platform == "linux" and not quick:
        command = [sys.executable, "-c", COUNT_PASSES, path]
        passes, peak = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        race.note(
            f"The {format_bytes(path.stat().st_size)} file takes {len(passes)} passes (limit: 4), "
            f"over {', '.join(map(str, passes))} columns. The whole process peaks at "
            f"{format_bytes(peak)} of resident memory (limit: 1 GB)."
        )


@pytest.mark.parametrize("name", ["float64", "float32", "5% missing", "heavy tails and ties"])
def test_harder_parquet(race, quick, folder, name):
    if quick:
        pytest.skip("the large file stands for these")
    X, y = (array[:400_000] for array in tall(quick))
    table, path = as_table(X if name == "float64" else variant(X, name), y), folder / "t.parquet"
    parquet.write_table(table, path)
    race(
        f"the same, {describe(path, len(X))}, {name}",
        streamed(path),
        Peer("fastmeta in memory", lambda: fm.characterize(table, "class"), same_profile),
        memory=False,
        least_rounds=3,
    )


@pytest.mark.parametrize("n_files", [2000, 200])
def test_many_small_parquet_files(race, quick, folder, n_files):
    n_files //= 50 if quick else 1
    rng = np.random.default_rng(0)
    for index in range(n_files):
        y = rng.integers(5, size=100)
        table = as_table(rng.standard_normal((100, 20)) + 0.1 * y[:, None], y)
        parquet.write_table(table, folder / f"part-{index}.parquet")
    race(
        f"characterize, {n_files:,} Parquet files of 100 x 20, streamed",
        streamed(folder),
        Peer("fastmeta, loaded", lambda: fm.characterize(folder, "class"), same_profile, bar=1 / 3),
        memory=False,
        least_rounds=3,
    )


def test_csv(race, quick, folder):
    X, y = tall(quick)
    path, n_rows = folder / "table.csv", 10_000 if quick else 511_000
    csv.write_csv(as_table(X[:n_rows], y[:n_rows]), path)
    race(
        f"characterize, CSV, {describe(path, n_rows)}",
        lambda: fm.characterize(path, "class"),
        Peer("`read_csv`", lambda: csv.read_csv(path), same_as_in_memory, bar=1 / 2),
        memory=False,
        least_rounds=3,
    )


def test_untidy_csv(race, quick, folder):
    X, y = tall(quick)
    clean, untidy, n_rows = folder / "clean.csv", folder / "untidy.csv", len(X) // 10
    table = as_table(variant(X[:n_rows], "5% missing").round(4), np.array([*"abcde"])[y[:n_rows]])
    csv.write_csv(table, clean)
    text = clean.read_text().replace(",", ";").replace(".", ",").replace("nan", "n/a")
    untidy.write_text("Größen\n\n" + text, "cp1252", newline="\r\n")
    race(
        f"the same with a title, semicolons, decimal commas and n/a, {describe(untidy, n_rows)}",
        lambda: fm.characterize(untidy, "class"),
        Peer("`read_csv` of the clean file", lambda: csv.read_csv(clean), same_as_in_memory),
        memory=False,
        least_rounds=3,
    )


def test_cluster(race, quick):
    if quick:
        pytest.skip("starting workers takes too long for --quick")
    distributed, da = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    X, y = tall(quick)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster, cluster.get_client():
        lazy = da.random.default_rng(0).standard_normal(X.shape, chunks=(250_000, -1)).persist()
        X = lazy.compute()
        race(
            "characterize, Dask array on two worker processes, 1,000,000 x 50",
            lambda: fm.characterize(lazy, y),
            Peer("fastmeta in memory", lambda: fm.characterize(X, y), same_profile),
            memory=False,
            least_rounds=3,
        )
