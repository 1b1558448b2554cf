import gzip
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import fastmeta as fm
from fastmeta.data.read import read


def test_text_becomes_nominal_whatever_the_name_or_compression(tmp_path, load):
    table = pa.table({"x": pa.array([1.5, None], pa.float32()), "c": ["a", None]})
    parquet.write_table(table, tmp_path / "data")
    for found in (read(tmp_path / "data"), load(gzip.compress((tmp_path / "data").read_bytes()))):
        assert found.to_pydict() == table.to_pydict()
        assert found.schema.types == [pa.float32(), pa.dictionary(pa.int32(), pa.string())]


def test_a_folder_is_one_table_in_the_order_of_its_parts(tmp_path):
    parquet.write_table(pa.table({"x": [1], "c": [None]}), tmp_path / "part.2.parquet")
    parquet.write_table(pa.table({"c": ["a"], "x": [2.5]}), tmp_path / "part.10.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path).to_pydict() == {"x": [1, 2.5], "c": [None, "a"]}
    parquet.write_table(pa.table({"x": [1]}), tmp_path / "part.11.parquet")
    with pytest.raises(ValueError, match=r"part\.11\.parquet: column 'c' is not in both"):
        read(tmp_path)


def test_columns_in_the_names_of_folders(tmp_path):
    table = pa.table({"x": [1, 2, 3], "year": [2023, 2024, None], "c": ["a/b", "z", "z"]})
    parquet.write_to_dataset(table, tmp_path, partition_cols=["year", "c"])
    assert read(tmp_path).sort_by("x").to_pydict() == table.to_pydict()


def test_the_unnamed_index_of_pandas_is_no_column(tmp_path):
    pandas = pytest.importorskip("pandas")
    pandas.DataFrame({"x": [1, 2, 3]}, index=[5, 9, 2]).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").to_pydict() == {"x": [1, 2, 3]}


def folder_of(folder, *columns, **options):
    for index, column in enumerate(columns):
        parquet.write_table(pa.table({"x": column}), folder / f"{index}.parquet", **options)
    return folder


def both_ways(path):
    loaded = read(path).to_pydict()
    assert pa.Table.from_batches(read(path, stream=True).batches()).to_pydict() == loaded
    return loaded


NOW, NEVER = datetime(2024, 1, 5), datetime(9999, 12, 31)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array([NEVER], pa.timestamp("ms")), pa.array([NOW], pa.timestamp("ns"))),
        (pa.array([2**63 + 5], pa.uint64()), pa.array([-1])),
    ],
)
def test_a_value_that_the_common_type_cannot_hold_is_refused(tmp_path, first, second):
    with pytest.raises(ValueError, match=r"0\.parquet: column 'x' has values of .* do not fit"):
        read(folder_of(tmp_path, first, second))


@pytest.mark.parametrize(
    "columns",
    [
        (pa.array([NOW], pa.timestamp("ms")), pa.array([NOW], pa.timestamp("ns"))),
        (pa.array([5], pa.uint64()), pa.array([-1])),
        (pa.array(["a"]), pa.array(["b"]).dictionary_encode(), pa.array(["c"], pa.large_string())),
        (pa.array(["b"], pa.dictionary(pa.int8(), pa.string(), True)), pa.nulls(1), ["a"]),
    ],
)
def test_parts_of_different_types_keep_their_values(tmp_path, columns):
    values = [value for column in columns for value in pa.chunked_array([column]).to_pylist()]
    assert both_ways(folder_of(tmp_path, *columns)) == {"x": values}


@pytest.mark.parametrize("store_schema", [True, False])
def test_the_old_timestamps_of_spark_reach_past_2262(tmp_path, store_schema):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    assert both_ways(folder_of(tmp_path, [NOW, NEVER], **options)) == {"x": [NOW, NEVER]}


def test_parts_behind_links_and_without_a_suffix_count(tmp_path):
    table, elsewhere = tmp_path / "table", tmp_path / "elsewhere"
    for folder, value in (table, 1), (elsewhere, 3):
        folder.mkdir()
        folder_of(folder, [value])
    parquet.write_table(pa.table({"x": [2]}), table / "1")
    (table / "README").write_text("Not a part.")
    (table / "more").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(table)
    assert both_ways(table) == {"x": [1, 2, 3]}


@pytest.mark.parametrize("name", ["0.parquet", "2.parquet"])
def test_an_index_that_one_part_saved_is_no_column(tmp_path, name):
    pandas = pytest.importorskip("pandas")
    pandas.DataFrame({"x": [1]}).to_parquet(tmp_path / "1.parquet")
    frame = pandas.DataFrame({"x": [1, 1, 1]}, index=[5, 9, 2])
    frame.to_parquet(tmp_path / name)
    assert both_ways(tmp_path) == {"x": [1] * 4}
    frame.rename_axis("id").to_parquet(tmp_path / name)
    with pytest.warns(fm.FileWarning, match="The index 'id' is left out"):
        assert both_ways(tmp_path) == {"x": [1] * 4}


@pytest.mark.parametrize("metadata", ["{", "[]", '{"index_columns": 3}'])
def test_damaged_pandas_metadata_is_named(tmp_path, metadata):
    table = pa.table({"x": [1]}).replace_schema_metadata({"pandas": metadata})
    parquet.write_table(table, tmp_path / "t.parquet")
    with pytest.raises(ValueError, match=r"t\.parquet: its pandas metadata is damaged"):
        read(tmp_path)


def test_a_delta_table_is_refused_and_so_is_a_partition_of_it(tmp_path):
    partition = tmp_path / "sales" / "year=2024"
    partition.mkdir(parents=True)
    folder_of(partition, [1])
    (tmp_path / "sales" / "_delta_log").mkdir()
    for path in tmp_path, partition.parent, partition:
        with pytest.raises(ValueError, match=r"sales: this is a Delta Lake table.*DeltaTable"):
            read(path)


def test_small_files_are_streamed_together_and_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr("fastmeta.data.files.parquet._SMALL_BYTES", 4000)
    sizes = [3] * 40 + [0, 900] + [3] * 40
    for index, size in enumerate(sizes):
        (tmp_path / f"part={index}").mkdir()
        folder_of(tmp_path / f"part={index}", pa.array([f"w{index}"] * size, pa.string()))
    keys = np.repeat(range(len(sizes)), sizes).tolist()
    assert both_ways(tmp_path) == {"x": [f"w{key}" for key in keys], "part": keys}
    stream = read(tmp_path, stream=True)
    assert len(list(stream.batches())) < 10
    assert pa.Table.from_batches(stream.read(["part"], 10**6))["part"].to_pylist() == keys


def test_a_folder_without_parquet(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    with pytest.raises(ValueError, match="holds no Parquet file"):
        read(tmp_path)


@pytest.mark.parametrize("memory", ["100kB", "2MB"])
def test_a_wide_file_is_read_in_bands_of_columns(tmp_path, monkeypatch, memory):
    monkeypatch.setattr("fastmeta.data.files.row_groups.FREE_READER_BYTES", 300_000)
    monkeypatch.setattr("fastmeta.data.files.row_groups.BAND_BYTES", 100_000)
    monkeypatch.setattr("fastmeta.data.files.parquet._RUN_BYTES", 200_000)
    columns = {f"x.{k}": np.arange(2000.0) * k for k in range(20)}
    columns |= {"x": [None, 1] * 1000, "text": [f"level {k % 700}" for k in range(2000)]}
    path, table = tmp_path / "wide.parquet", pa.table(columns)
    parquet.write_table(table, path, row_group_size=900)
    assert fm.read(path).to_pydict() == table.to_pydict()

    widths, iter_batches = [], parquet.ParquetFile.iter_batches

    def watched(file, rows, groups, names, threaded):
        widths.append(len(names))
        return iter_batches(file, rows, groups, names, threaded)

    monkeypatch.setattr(parquet.ParquetFile, "iter_batches", watched)
    with fm.config_context(memory=memory):
        streamed = pa.Table.from_batches(fm.read(path, stream=True).batches())
    assert streamed.to_pydict() == table.to_pydict()
    assert max(widths) <= 3
