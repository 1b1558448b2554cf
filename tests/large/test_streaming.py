"""A file that is streamed gives what its table gives in memory."""

import tracemalloc
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import fastmeta as fm
from fastmeta.data.files import write_table
from fastmeta.data.files.parquet import ParquetFiles
from fastmeta.data.tables import FileStream, batches_of, open_table
from tests.large.tables import N_ROWS, assert_same_profile, pieces_of


def save(table, folder, form):
    path = folder / f"table.{form}"
    if form == "folder":
        path.mkdir()
        for number, piece in enumerate(pieces_of(table)):
            parquet.write_table(piece, path / f"part.{number}.parquet")
    elif form == "parquet":
        with parquet.ParquetWriter(path, table.schema) as writer:
            for piece in pieces_of(table):
                writer.write_table(piece)
    else:
        write_table(table, path)
    return path


@pytest.mark.parametrize("form", ["parquet", "folder", "csv", "tsv.gz"])
def test_streamed_equals_in_memory(backend, small_pieces, table, tmp_path, form):
    path = save(table, tmp_path, form)
    assert isinstance(open_table(path), FileStream)
    assert_same_profile(fm.characterize(path, "label"), fm.characterize(table, "label"))
    assert pa.Table.from_batches(batches_of(open_table(path))).to_pydict() == table.to_pydict()


def test_a_row_group_at_a_time(backend, table, tmp_path):
    file = parquet.ParquetFile(save(table, tmp_path, "parquet"))

    def row_groups(names, block_bytes):
        for number in range(file.num_row_groups):
            yield from file.read_row_group(number, names).to_batches()

    stream = FileStream(file.schema_arrow, N_ROWS, row_groups, chunk_bytes=1)
    assert [frame.n_rows for frame in stream.frames([0])] == [700, 1, 1499, 790, 10]
    assert_same_profile(fm.characterize(stream, "label"), fm.characterize(table, "label"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"y": "ties"},
        {"y": "gappy"},
        {"y": "ties", "task": "regression", "ignore": ["colour", "shifted"]},
        {"y": "label", "categorical": "ties"},
        {"y": np.arange(N_ROWS) // 1000},
        {"y": np.arange(N_ROWS) / 3},
    ],
)
def test_every_kind_of_target(small_pieces, table, tmp_path, options):
    path = save(table, tmp_path, "parquet")
    assert_same_profile(fm.characterize(path, **options), fm.characterize(table, **options))


def test_classes_in_the_names_of_folders(small_pieces, table, tmp_path):
    parquet.write_to_dataset(table, tmp_path, partition_cols=["label"])
    assert_same_profile(fm.characterize(tmp_path, "label"), fm.characterize(table, "label"))


def test_a_batch_holds_only_its_own_identifiers(small_pieces, table, tmp_path):
    table = table.append_column("id", pa.array(f"id{row}" for row in range(N_ROWS)))
    parquet.write_table(table, path := tmp_path / "t.parquet")
    batches = list(open_table(path).batches())
    assert max(len(batch["id"].dictionary) for batch in batches) < N_ROWS / 2
    assert_same_profile(fm.characterize(path, "label"), fm.characterize(table, "label"))


def test_arff(small_pieces, tmp_path):
    rows = "".join(f"{row * 37 % 101},{'ab'[row // 2000]}\n" for row in range(3000))
    path = tmp_path / "t.arff"
    path.write_text("@relation r\n@attribute x real\n@attribute c {a,b}\n@data\n" + rows)
    assert_same_profile(fm.characterize(path, "c"), fm.characterize(fm.read(path), "c"))


def test_a_late_decimal_and_a_late_word_are_the_same_streamed(small_pieces, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a,b\n" + "1,2\n3,5\n" * 5000 + "2.5,oops\n")
    profile = fm.characterize(path)
    assert "'oops' in row 10,001" in profile.notes["data"]
    with pytest.warns(UserWarning, match="oops"):
        assert_same_profile(profile, fm.characterize(fm.read(path)))


def test_a_stream_takes_the_options_of_read(small_pieces, tmp_path):
    path = tmp_path / "t.csv"
    rows = (f"{k % 97},{k % 1000:03}:{k % 7 or -99}:{'ab'[k // 3000]}\n" for k in range(5000))
    path.write_text("x:n:c\n" + "::\n".join(rows))
    options = {"delimiter": ":", "decimal": ",", "missing": ["-99"]}
    stream, table = fm.read(path, stream=True, **options), fm.read(path, **options)
    assert (stream.num_rows, stream.schema) == (5000, table.schema)
    assert pa.Table.from_batches(stream.batches()).to_pydict() == table.to_pydict()
    assert_same_profile(fm.characterize(stream, "c"), fm.characterize(table, "c"))


def test_the_first_readings_show_bars(small_pieces, table, tmp_path, monkeypatch):
    steps = {}

    def reporter(wanted, name):
        return nullcontext(lambda *step: wanted and steps.setdefault(name, []).append(step))

    for module in ("tables", "inputs"):
        monkeypatch.setattr(f"fastmeta.data.{module}.reporter", reporter)
    path = save(table, tmp_path, "csv")
    fm.characterize(path, "label", progress=lambda *step: None)
    assert not steps
    fm.characterize(path, "label", progress=True)
    assert steps["reading"][0][0] < steps["reading"][-1][0] == path.stat().st_size
    assert steps["finding the levels"][-1] == (N_ROWS, N_ROWS)


def test_many_threads_hold_no_more_chunks_than_the_budget_allows(table, monkeypatch):
    monkeypatch.setattr("fastmeta.engine.fold.MAX_BLOCK_ROWS", 100)
    drawn, ahead = [], []

    def read(names, block_bytes):
        for batch in table.to_batches(100):
            drawn.append(batch.num_rows)
            yield batch

    with fm.config_context(threads=16, memory=16_000):
        fm.characterize(
            FileStream(table.schema, N_ROWS, read, chunk_bytes=1000),
            ignore=["colour", "label", "flag"],
            measures="mean_variation",
            progress=lambda done, total: ahead.append(sum(drawn) - done),
        )
    assert max(ahead) == 400


def test_wrong_targets(small_pieces, table, tmp_path):
    path = save(table, tmp_path, "parquet")
    with pytest.raises(ValueError, match="needs a numeric target"):
        fm.characterize(path, "label", task="regression")
    with pytest.raises(ValueError, match="X has 3,000 rows, but y has 2"):
        fm.characterize(path, [0, 1])


def test_a_file_that_changes_between_passes(small_pieces, table, tmp_path):
    prepared = fm.prepare(save(table, tmp_path, "csv"), "label")
    save(table[:2000], tmp_path, "csv")
    with pytest.raises(ValueError, match="changed while it was being read"):
        fm.characterize(prepared)


@pytest.fixture(scope="module")
def tall():
    rng = np.random.default_rng(1)
    return rng.normal(size=(200_000, 40)), rng.integers(0, 3, 200_000)


def peak_of(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_parquet_past_the_budget_takes_four_passes_and_stays_within_it(tall, tmp_path, monkeypatch):
    X, y = tall
    table = pa.table({**{f"x{k}": column for k, column in enumerate(X.T)}, "y": y})
    parquet.write_table(table, tmp_path / "t.parquet", use_dictionary=False, compression="none")
    expected, passes, batches = fm.characterize(X, y), [], ParquetFiles.batches
    monkeypatch.setattr(
        ParquetFiles, "batches", lambda *args: passes.append(len(args[1])) or batches(*args)
    )
    arrow_before, arrow, steps = pa.total_allocated_bytes(), [], []

    def report(done, total):
        steps.append((done, total))
        arrow.append(pa.total_allocated_bytes() - arrow_before)

    with fm.config_context(memory="24MB", threads=2):
        found = fm.characterize(tmp_path / "t.parquet", "y", progress=report)
    assert_same_profile(found, expected)
    assert passes == [1, 41, 41, 41]
    assert max(arrow) < X.nbytes / 2
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1]


def test_a_memory_mapped_array_past_the_budget_is_never_loaded(tall, tmp_path):
    X, y = tall
    np.save(tmp_path / "X.npy", X)
    mapped, expected = np.load(tmp_path / "X.npy", mmap_mode="r"), fm.characterize(X, y)
    with fm.config_context(memory="8MB", threads=1):
        found, peak = peak_of(lambda: fm.characterize(mapped, y))
    assert_same_profile(found, expected)
    assert peak < X.nbytes / 2  # The peak counts room that is reserved and never touched.
