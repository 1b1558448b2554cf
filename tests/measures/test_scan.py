"""The scan in stretches against each kernel on the whole tile, and what feeds it."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pyarrow import parquet

import fastmeta as fm
from fastmeta.backends.cpu import counting, quantiles, stretches
from fastmeta.data import codes, tables
from fastmeta.engine import block
from fastmeta.engine.dataset import compute
from fastmeta.summaries.quantiles import exact
from fastmeta.summaries.quantiles.bins import binned
from tests.measures import reference
from tests.measures.tables import as_lists, limited, matrices, same, seeds


@given(
    matrices(max_rows=400, max_columns=9),
    st.sampled_from([1, 2, 5, 40]),
    st.sampled_from("CF"),
    seeds,
)
def test_measures_across_stretches(X, n_classes, layout, seed):
    y = np.random.default_rng(seed).integers(n_classes, size=len(X))
    small = {(stretches, "STRETCH_VALUES"): 100, (stretches, "MAX_STRETCH_COLUMNS"): 5}
    small |= {(block, "SMALL_TILE"): 0, (stretches, "MIN_RUN"): 4}
    small |= {(exact, "MAX_SORTED_ROWS"): 0, (quantiles, "TASK_VALUES"): 7}
    with limited(small):
        profile = fm.characterize(np.asarray(X, order=layout), y, task="classification")
    assert dict(profile) == same(reference.measures(as_lists(X), [], y.tolist(), None))


@given(matrices(max_rows=60, max_columns=9))
def test_a_short_table_is_sorted_in_pieces(X):
    with limited({(exact, "SORT_TASK"): 100}):
        assert dict(fm.characterize(X)) == same(fm.characterize(np.asfortranarray(X)))
        medians = fm.characterize(X).attributes["median"].to_pylist()
    for column, median in zip(X.T, medians, strict=True):
        present = column[np.isfinite(column)]
        assert median == (pytest.approx(np.median(present)) if len(present) else None)


@pytest.mark.parametrize(
    "labels",
    [[0, 1, 2], [1, 5, 126], [0, 127], [-1, 1], [0.0, 2.0], [0.5, 1], [1, np.nan], [False, True]],
)
def test_long_columns_are_coded_as_short_ones_are(labels):
    values = np.random.default_rng(0).choice(labels, 100)
    expected = codes.encode_array(values)
    with limited({(codes, "_MIN_KERNEL_ROWS"): 1, (counting, "TASK_VALUES"): 30}):
        coded = codes.encode_array(values)
    assert [*map(repr, coded.levels)] == [*map(repr, expected.levels)]
    assert_array_equal(coded.codes, expected.codes)
    assert_array_equal(coded.counts(), expected.counts())


@pytest.mark.parametrize(("n_groups", "n_passes"), [(20, 2), (2, 3)])
def test_row_groups_steer_the_histogram(tmp_path, n_groups, n_passes):
    random, n_rows = np.random.default_rng(0), 60_000
    columns = {"noise": random.normal(size=n_rows), "time": np.arange(n_rows) * 0.5}
    columns["batch"] = np.arange(n_rows) // 5000 * 1.0
    parquet.write_table(pa.table(columns), path := tmp_path / "t.parquet", n_rows // n_groups)

    def job(data):
        return data[binned.given(bins=20)], data.passes

    with limited({(tables, "CHUNK_BYTES"): 2**16}):
        stream = fm.prepare(fm.read(path, stream=True))
        found, passes = compute(stream, job, name="test", backend="cpu")
    expected, _ = compute(fm.prepare(columns), job, name="test", backend="cpu")
    assert passes == n_passes
    for name in "edges", "tables", "median":
        assert_array_equal(getattr(found, name), getattr(expected, name))
