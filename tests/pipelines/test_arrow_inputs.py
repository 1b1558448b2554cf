"""Streams that run once, pandas' saved index, and the rarer types of column."""

import gc
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import csv

import fastmeta as fm
from fastmeta import preprocessing as pre
from fastmeta.data import interchange

rng = np.random.default_rng(0)
y = np.arange(40) % 2
NUMBERS = pa.table({"a": rng.normal(size=40) + y, "b": rng.normal(size=40)})
MIXED = NUMBERS.append_column("word", pa.array(["p", "q"] * 20))


class Wrapped:
    """Offers nothing but the stream protocol."""

    def __init__(self, inner):
        self.inner = inner

    def __arrow_c_stream__(self, requested_schema=None):
        return self.inner.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("wrap", [lambda reader: reader, Wrapped])
@pytest.mark.parametrize(
    "step", [pre.Standardizer(), pre.OneHotEncoder(), fm.selection.RankSelector("relieff", k=2)]
)
def test_a_one_shot_stream_gives_the_tables_result(step, wrap):
    expected, found = step.fit_transform(MIXED, y), step.fit_transform(wrap(MIXED.to_reader(7)), y)
    assert type(found) is type(expected)
    assert_array_equal(np.asarray(found), np.asarray(expected))
    assert step.fit(wrap(MIXED.to_reader()), y).n_features_in_ == 3


def test_calls_that_look_at_a_reader_twice():
    model = fm.decomposition.KernelPCA(2, landmarks=10, random_state=0)
    assert_allclose(model.fit_transform(NUMBERS.to_reader()), model.fit_transform(NUMBERS))
    table = NUMBERS.append_column("site", pa.array(np.arange(40) // 10))
    scores = [
        fm.ops.SubsetScorer(X, y, groups="site", cv=2).score([1, 1])
        for X in (table, table.to_reader())
    ]
    assert scores[0] == scores[1]


def test_the_rows_of_a_reader_go_with_it():
    gc.collect()
    before = len(interchange._drained)
    fm.prepare(reader := NUMBERS.to_reader())
    assert len(interchange._drained) == before + 1
    del reader
    assert len(interchange._drained) == before


WRAPPERS = {
    "table": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "reader": lambda table: table.to_reader(),
    "protocol": Wrapped,
    "no metadata": lambda table: table.replace_schema_metadata(),
    "dict": lambda table: table.to_pydict(),
    "polars": lambda table: pytest.importorskip("polars").from_arrow(table),
    "lazy": lambda table: pytest.importorskip("polars").from_arrow(table).lazy(),
    "narwhals": lambda table: pytest.importorskip("narwhals").from_native(table),
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_the_index_of_a_sampled_frame_is_no_feature(kind):
    pytest.importorskip("pandas")
    frame = NUMBERS.to_pandas().sample(frac=1, random_state=0)
    table = pa.Table.from_pandas(frame).append_column("word", MIXED["word"])
    assert table.column_names == ["a", "b", "__index_level_0__", "word"]
    wrap = WRAPPERS[kind]
    assert fm.prepare(wrap(table), -1).feature_names == ["a", "b"]
    scaled = pre.Scaler().fit(MIXED).transform(wrap(table))
    scaled = pa.table(scaled)
    assert (scaled.shape, scaled["word"].to_pylist()) == ((40, 3), ["p", "q"] * 20)
    assert pa.table(pre.Normalizer().transform(wrap(table))).column_names == MIXED.column_names
    assert pre.OneHotEncoder().fit(wrap(table)).transform(MIXED).shape == (40, 4)


def test_a_saved_index_moves_no_column(tmp_path):
    table = MIXED.add_column(0, "__index_level_0__", pa.array(range(40)))
    last = MIXED.append_column("__index_level_0__", pa.array(range(40)))
    csv.write_csv(table, path := tmp_path / "t.csv")
    for X in table, last, path, fm.read(path, stream=True):
        assert summary(X, -1) == summary(MIXED, "word")
        assert fm.prepare(X, ignore="__index_level_0__").feature_names == MIXED.column_names
        assert fm.prepare(X, ignore=[False, True, False]).feature_names == ["a", "word"]
        assert_allclose(pre.Scaler().fit(X).data_max_, pre.Scaler().fit(MIXED).data_max_)


def test_a_named_index_stays_and_one_beside_the_labels_goes():
    pytest.importorskip("pandas")
    frame = MIXED.to_pandas().sample(frac=1, random_state=0)
    assert "id" in fm.prepare(pa.Table.from_pandas(frame.rename_axis("id"))).feature_names
    assert fm.prepare(NUMBERS, pa.Table.from_pandas(frame[["word"]])).shape == (40, 2)


def summary(X, labels=y):
    names = ["n_qualitative", "n_classes", "mean_mutual_information", "class_entropy"]
    return dict(fm.characterize(X, labels, measures=names))


def test_polars_objects_and_wide_integers():
    pl = pytest.importorskip("polars")
    words = ["".join(["level ", str(k % 4)]) for k in range(40)]  # Equal, at other addresses.
    for values in words, [0.5 * k for k in range(40)]:
        column = pl.Series("c", values, pl.Object)
        assert summary(column.to_frame()) == summary({"c": values})
    huge = pl.Series("c", [10**30 + k % 3 for k in range(39)] + [None], pl.Int128)
    assert summary(huge.to_frame())["n_qualitative"] == 0
    assert len(pre.OneHotEncoder(categorical="c").fit(huge.to_frame()).categories_[0]) == 4
    assert summary(NUMBERS, pl.Series(y, dtype=pl.Int128)) == summary(NUMBERS)
    with pytest.raises(TypeError, match="Column 'c' has the type List"):
        fm.prepare(pl.Series("c", [[1], [2]], pl.List(pl.Int128)).to_frame())


@pytest.mark.parametrize("width", ["decimal32", "decimal64", "decimal128", "decimal256"])
def test_decimals_of_any_width(width):
    if not hasattr(pa, width):
        pytest.skip("a later pyarrow has it")
    labels = pa.array([Decimal(int(k)) for k in y], getattr(pa, width)(5, 2))
    assert summary(NUMBERS, labels) == summary(NUMBERS)
    assert summary(pa.table({"c": labels})) == summary({"c": y})


def test_a_record_batch_with_nulls():
    columns = {"a": [None, *range(39)], "w": [None, *"ab" * 19, "a"], "f": [None, *(y[1:] > 0)]}
    labels = pa.array([None, *y[1:]])
    batch, table = pa.RecordBatch.from_pydict(columns), pa.table(columns)
    assert summary(batch, labels) == summary(table, pa.chunked_array([labels]))
    assert (
        pre.Scaler().fit_transform(batch).to_pydict()
        == pre.Scaler().fit_transform(table).to_pydict()
    )


def test_encoded_columns_are_read_or_refused_by_name():
    for values in ["p", "q"], [1.5, 2.5]:
        runs = pa.RunEndEncodedArray.from_arrays([21, 40], values)
        assert summary(pa.table({"c": runs})) == summary({"c": np.repeat(values, [21, 19])})
    lists = pa.DictionaryArray.from_arrays([0, 1], pa.array([[1], [2]]))
    with pytest.raises(TypeError, match="Column 'c' has the type dictionary"):
        fm.prepare(pa.table({"c": lists}))
