"""Dask collections on Dask's own single-process schedulers."""

import numpy as np
import pytest

import fastmeta as fm
from fastmeta.data.lazy import map_rows
from fastmeta.data.tables import open_table
from tests.backend_fixture import gpu  # noqa: F401
from tests.cuda_harness import to_device
from tests.large.tables import EDGES, N_ROWS, as_dask_frame, assert_same_profile
from tests.large.test_streaming import save

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
key_shuffle = pytest.importorskip("fastmeta.summaries.boxes.key_shuffle")

CHUNKS = tuple(np.diff(EDGES).tolist())


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def matrix():
    X = np.random.default_rng(0).normal(size=(N_ROWS, 5)).round(2)
    X[::31, 1] = np.nan
    return X, np.arange(N_ROWS) // 999


def test_a_data_frame(backend, table):
    found = fm.characterize(as_dask_frame(table), "label")
    assert_same_profile(found, fm.characterize(table, "label"))
    assert found.backend == backend


@pytest.mark.parametrize("y", [None, "ties", "gappy"])
def test_other_targets_on_threads(table, y):
    with dask.config.set(scheduler="threads"):
        assert_same_profile(fm.characterize(as_dask_frame(table), y), fm.characterize(table, y))


TARGETS = {
    "in memory": lambda y: y,
    "same chunks": lambda y: da.from_array(y, (CHUNKS,)),
    "other chunks": lambda y: da.from_array(y, 450),
    "a column": lambda y: da.from_array(y[:, None], 450),
    "objects": lambda y: da.from_array(y.astype(str).astype(object), 450),
    "a series": lambda y: dd.from_array(y.astype(str), 800),
}


@pytest.mark.parametrize("form", TARGETS)
def test_an_array_with_a_separate_target(matrix, form):
    X, y = matrix
    found = fm.characterize(da.from_array(X, (CHUNKS, 2)), TARGETS[form](y))
    assert_same_profile(found, fm.characterize(X, y))


def test_partitions_of_unknown_size(matrix):
    X, y = matrix
    lazy, kept = da.from_array(X, 500), X[:, 0] > 0
    found = fm.characterize(lazy[lazy[:, 0] > 0], da.from_array(y, 500)[lazy[:, 0] > 0])
    assert_same_profile(found, fm.characterize(X[kept], y[kept]))


def test_partitions_on_a_gpu(gpu, matrix):  # noqa: F811
    X, y = matrix
    blocks = [dask.delayed(to_device)(piece) for piece in np.split(X, 3)]
    lazy = da.concatenate([da.from_delayed(block, (1000, 5), float) for block in blocks])
    found = fm.characterize(lazy, y)
    assert found.backend == "cuda"
    assert_same_profile(found, fm.characterize(X, y))


def test_the_primitives(backend, matrix):
    X, y = matrix
    lazy = da.from_array(X, (CHUNKS, -1))
    np.testing.assert_allclose(fm.ops.correlation(lazy), fm.ops.correlation(X), atol=1e-12)
    assert fm.ops.overlap_volume(lazy, y) == pytest.approx(fm.ops.overlap_volume(X, y), rel=1e-9)
    assert list(fm.ops.box_count(lazy).s2) == list(fm.ops.box_count(X).s2)


def test_no_task_counts_every_cell(matrix, monkeypatch):
    sizes, count_range = [], key_shuffle.count_range
    monkeypatch.setattr(
        key_shuffle,
        "count_range",
        lambda keys, *rest: sizes.append(len(keys)) or count_range(keys, *rest),
    )
    fm.ops.box_count(da.from_array(matrix[0], 100))
    assert 0 < max(sizes) < N_ROWS / 3


@pytest.mark.parametrize(
    ("form", "is_cut"), [("parquet", 1), ("folder", 1), ("csv", 1), ("csv.gz", 0)]
)
def test_workers_read_a_file_themselves(small_pieces, table, tmp_path, form, is_cut):
    stream = open_table(save(table, tmp_path, form), on_cluster=True)
    assert (len(stream.parts()) > 1) == is_cut
    assert_same_profile(fm.characterize(stream, "label"), fm.characterize(table, "label"))


def test_a_folder_that_dask_wrote_has_no_extra_column(table, tmp_path):
    dd.from_pandas(table.to_pandas(), npartitions=12).to_parquet(tmp_path)
    assert fm.read(tmp_path).to_pydict() == table.to_pydict()


def test_progress(matrix):
    steps = []
    fm.characterize(da.from_array(matrix[0], 1000), progress=lambda *step: steps.append(step))
    assert [done for done, _ in steps[:4]] == [1000, 2000, 3000, 4000]
    assert steps[-1][0] == steps[-1][1]


def test_wrong_input(matrix):
    X, y = matrix
    lazy = da.from_array(X, 1000)
    for short in (y[:10], da.from_array(y[:10])):
        with pytest.raises(ValueError, match="X has 3,000 rows, but y has 10"):
            fm.characterize(lazy, short)
    with pytest.raises(ValueError, match="no rows"):
        fm.characterize(lazy[lazy[:, 0] > 99])
    with pytest.raises(ValueError, match="must have rows"):
        fm.characterize(lazy[:, 0])
    with pytest.raises(ValueError, match="must not change"):
        fm.characterize(lazy.map_blocks(lambda block: block[1:]))


def test_mapping_rows_is_lazy(matrix):
    X, seen = matrix[0], []

    def double(piece):
        seen.append(len(piece))
        return 2 * np.asarray(piece)[:, :2]

    array = map_rows(da.from_array(X, (CHUNKS, 2)), double, ["a", "b"], np.float64)
    frame = map_rows(dd.from_array(X, 1000), double, ["a", "b"], np.float64)
    assert (seen, array.shape, list(frame.columns)) == ([], (N_ROWS, 2), ["a", "b"])
    np.testing.assert_array_equal(array.compute(), 2 * X[:, :2])
    np.testing.assert_array_equal(frame.compute(), 2 * X[:, :2])
