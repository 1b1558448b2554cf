import gzip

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
