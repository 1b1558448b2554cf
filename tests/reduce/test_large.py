"""Files that stream, and Dask collections, against the same table in memory."""

import datetime

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from fastmeta import decomposition as reduce
from fastmeta import preprocessing as prepare
from fastmeta.data.files import write_table
from fastmeta.data.tables import FileStream, open_table
from tests.large.conftest import small_pieces  # noqa: F401
from tests.large.tables import EDGES, N_ROWS, as_dask_frame, awkward_table
from tests.reduce.references import correlated

MIXED = awkward_table()
NUMBERS = pa.table({**dict(zip("abcd", correlated(N_ROWS, 4).T, strict=True)), "f": MIXED["flag"]})
GAPPY = NUMBERS.append_column("gappy", MIXED["gappy"])
APART = "BagOfWords", "DateFeatures", "TargetEncoder"  # They need text, dates or a target.
CASES = [
    *((getattr(prepare, name)(), MIXED) for name in prepare.__all__ if name not in APART),
    (reduce.PCA(3, correlation=True), NUMBERS),
    (reduce.ProbabilisticPCA(2), GAPPY),
    (reduce.GHA(2, n_epochs=1, random_state=0), NUMBERS),
    (reduce.KernelPCA(2, sigma=15, landmarks=20, random_state=0), NUMBERS),
]
cases = pytest.mark.parametrize(("estimator", "table"), CASES, ids=[repr(e) for e, _ in CASES])


def columns_of(result):
    return list(result.T) if isinstance(result, np.ndarray) else pa.table(result).columns


def assert_same(found, expected):
    for ours, theirs in zip(columns_of(found), columns_of(expected), strict=True):
        if np.asarray(theirs).dtype.kind == "f":
            assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
        else:
            assert ours.to_pylist() == theirs.to_pylist()


@cases
def test_a_streamed_file(small_pieces, tmp_path, estimator, table):  # noqa: F811
    write_table(table, path := tmp_path / "t.parquet")
    assert isinstance(open_table(path), FileStream)
    assert_same(clone(estimator).fit_transform(path), clone(estimator).fit_transform(table))


def test_a_streamed_csv_file_names_the_row_of_a_bad_value(small_pieces, tmp_path):  # noqa: F811
    write_table(NUMBERS.append_column("y", MIXED["label"]), path := tmp_path / "t.csv")
    assert_same(reduce.PCA(2).fit_transform(path, "y"), reduce.PCA(2).fit_transform(NUMBERS))
    write_table(NUMBERS.append_column("z", pa.array([0.5] * 2999 + [None])), path)
    with pytest.raises(ValueError, match="column 'z' has it in row 2,999"):
        reduce.PCA(2).fit(path)


def lazily(function, *arguments):
    """Fails if the call computes anything."""
    import dask

    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed")):
        return function(*arguments)


@cases
def test_a_dask_frame(estimator, table):
    pytest.importorskip("dask.dataframe")
    model = clone(estimator).fit(frame := as_dask_frame(table))
    result = lazily(model.transform, frame)
    found = result.compute()
    assert list(found.columns) == list(model.get_feature_names_out())
    assert found.dtypes.equals(result.dtypes)
    assert_same(found.reset_index(drop=True), clone(estimator).fit_transform(table))


@pytest.mark.parametrize("estimator", [prepare.RobustStandardizer(), reduce.PCA(whiten=True)])
def test_a_dask_array_there_and_back(estimator):
    da = pytest.importorskip("dask.array")
    X = correlated(N_ROWS, 4).astype(np.float32)
    array = da.from_array(X, (tuple(np.diff(EDGES).tolist()), 3))
    model = clone(estimator).fit(array)
    scores = lazily(model.transform, array)
    restored = lazily(model.inverse_transform, scores)
    model.fit(X[:9])  # The graphs must keep the model that they were made with.
    assert scores.dtype == restored.dtype == np.float32
    assert_allclose(scores.compute(), clone(estimator).fit_transform(X), atol=1e-6)
    assert_allclose(restored.compute(), X, atol=1e-4)


def test_dates_and_a_stateless_normalizer_on_dask():
    pytest.importorskip("dask.dataframe")
    days = [datetime.datetime(2020, 1, 1) + datetime.timedelta(k / 3) for k in range(N_ROWS)]
    frame = as_dask_frame(table := MIXED.append_column("when", pa.array(days)))
    for model in prepare.DateFeatures().fit(table), prepare.Normalizer():
        found = lazily(model.transform, frame).compute().reset_index(drop=True)
        assert_same(found, model.transform(table))


def test_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "protocol": "tcp"}
    options |= {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(host="127.0.0.1", **options) as own, distributed.Client(own):
        for estimator in prepare.WinsorScaler(), reduce.PCA(2):
            found = clone(estimator).fit_transform(as_dask_frame(NUMBERS.drop(["f"]))).compute()
            assert_same(found.to_numpy(), estimator.fit_transform(NUMBERS.drop(["f"])))
