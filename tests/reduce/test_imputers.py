import datetime as dt
import pickle
from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import impute

import fastmeta as fm
from fastmeta.backends.devices import to_host
from fastmeta.preprocessing import Imputer, KNNImputer
from fastmeta.summaries.donors import Donors
from tests.cuda_harness import on_device, to_device
from tests.cuda_harness.counts import counting

STRATEGIES = "median", "mean", "most_frequent", "constant"
BOTH = pytest.mark.parametrize("kind", [Imputer, KNNImputer])


def gappy(n_rows, n_columns, share=0.2, digits=12, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns)).round(digits)
    return np.where(random.random(X.shape) < share, np.nan, X)


def mixed(n_rows):
    X = gappy(n_rows, 3, digits=1)
    words = [None if np.isnan(x) else "abc"[int(abs(x)) % 3] for x in X[:, 2]]
    return pa.table({"x": X[:, 0], "word": words, "z": pa.array(X[:, 1], from_pandas=True)})


def in_library(name, table):
    if name == "pandas":
        pytest.importorskip("pandas")
        return table.to_pandas()
    if name == "polars":
        return pytest.importorskip("polars").from_arrow(table)
    return table.to_pydict() if name == "dict" else table


LIBRARIES = pytest.mark.parametrize("library", ["arrow", "pandas", "polars", "dict"])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_imputer_equals_scikit_learn(backend, tiny_blocks, strategy):
    X, later = gappy(150, 4, digits=1), gappy(70, 4, seed=1)
    X[:, 1] = np.nan_to_num(X[:, 1])
    ours = Imputer(strategy, fill_value=-7, add_indicator=True).fit(X)
    peer = impute.SimpleImputer(strategy=strategy, fill_value=-7, add_indicator=True).fit(X)
    assert_allclose(ours.transform(later), peer.transform(later), atol=1e-14)
    assert_array_equal(ours.get_feature_names_out(), peer.get_feature_names_out())


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_sparse_matrix_stays_sparse(strategy):
    X = gappy(60, 4, digits=0)
    X[:, 0] = np.where(X[:, 0] == 0, 3, X[:, 0] + 9)
    imputer = Imputer(strategy, add_indicator=True)
    filled = imputer.fit_transform(sparse.csc_array(X))
    assert filled.format == "csc"
    assert_allclose(filled.toarray(), imputer.fit_transform(X), atol=1e-14)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(("shape", "share"), [((70, 6), 0.2), ((40, 101), 0.03), ((9, 4), 0.5)])
def test_knn_equals_scikit_learn(backend, weights, shape, share):
    X, later = gappy(*shape, share), gappy(7, shape[1], share, seed=1)
    later[0] = np.nan
    ours = KNNImputer(4, weights=weights, add_indicator=True).fit(X)
    peer = impute.KNNImputer(n_neighbors=4, weights=weights, add_indicator=True).fit(X)
    for table in X[:10], later:
        assert_allclose(ours.transform(table), peer.transform(table), atol=1e-9)


def slow_knn(X, k, n_numeric):
    filled = X.copy()
    for row, column in np.argwhere(np.isnan(X)):
        gaps = np.abs(X - X[row])
        gaps[:, n_numeric:] = np.sign(gaps[:, n_numeric:])
        donors = np.flatnonzero(~np.isnan(X[:, column]) & ~np.isnan(gaps).all(axis=1))
        nearest = sorted(donors, key=lambda donor: np.nanmean(gaps[donor] ** 2))[:k]
        values = X[nearest, column] if nearest else np.sort(X[~np.isnan(X[:, column]), column])
        vote = Counter(values).most_common(1)[0][0]
        filled[row, column] = values.mean() if column < n_numeric else vote
    return filled


@given(st.integers(2, 70), st.integers(0, 4), st.integers(1, 8), st.integers(0, 99))
def test_knn_with_ties_and_levels_equals_the_slow_way(n_rows, n_numeric, k, seed):
    X = gappy(n_rows, 4, 0.3, 0, seed)
    X[0] = 1
    imputer = KNNImputer(k, categorical=[*range(n_numeric, 4)])
    assert_allclose(imputer.fit_transform(X), slow_knn(X, k, n_numeric), atol=1e-14)


@pytest.mark.parametrize(("factor", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9), (0.1, 0)])
def test_knn_finds_the_same_neighbours_on_any_scale(factor, shift):
    X = gappy(80, 5, digits=0)
    moved = KNNImputer().fit_transform(X * factor + shift)
    assert_allclose((moved - shift) / factor, KNNImputer().fit_transform(X), atol=1e-6)


@pytest.mark.parametrize("digits", [0, 12])
def test_knn_in_a_long_sorted_table(digits):
    X = gappy(400, 2, 0.05, digits)
    X = X[np.argsort(X[:, 0])]
    assert_allclose(KNNImputer(3).fit_transform(X), slow_knn(X, 3, 2), atol=1e-14)


def test_knn_can_measure_in_standard_deviations():
    X = gappy(80, 4) * [1, 1000, 0.01, 5]
    spread = np.nanstd(X, axis=0, ddof=1)
    expected = impute.KNNImputer().fit_transform(X / spread) * spread
    assert_allclose(KNNImputer(standardize=True).fit_transform(X), expected)


def test_knn_gives_the_same_bits_for_any_threads_and_budget():
    X, reports = gappy(900, 5), []
    expected = KNNImputer().fit_transform(X)
    with fm.config_context(threads=3, memory="300kB"):
        imputer = KNNImputer(progress=lambda *report: reports.append(report))
        assert_array_equal(imputer.fit_transform(X), expected)
    assert reports[-1] == (np.isnan(X).any(axis=1).sum(),) * 2


def test_what_does_not_fit_the_budget_is_refused():
    X = gappy(30_000, 5)
    few = KNNImputer().fit(X[:9])
    with fm.config_context(memory="1MB"):
        with pytest.raises(fm.MemoryBudgetError, match="Fit on a sample"):
            KNNImputer().fit(X)
        with pytest.raises(fm.MemoryBudgetError, match="dense result"):
            few.transform(sparse.csr_array(X))
        with pytest.raises(fm.MemoryBudgetError, match="take the median"):
            Imputer("most_frequent").fit(X)
        assert_array_equal(Imputer("most_frequent").fit(X.round()).statistics_, 0)


def typed_table():
    paris = ZoneInfo("Europe/Paris")
    columns = {
        "n": [1, 2, 9],
        "word": ["b", "a", "b"],
        "level": pa.array(["u", "v", "v", None]).dictionary_encode(),
        "flag": [True, False, True],
        "day": [dt.date(2020, 1, d) for d in (1, 3, 20)],
        "moment": [dt.datetime(2020, 6, 1, h) for h in (1, 2, 9)],
        "local": [dt.datetime(2020, 6, 1, h, tzinfo=paris) for h in (1, 2, 9)],
        "wait": [dt.timedelta(seconds=s) for s in (1, 2.5, 9)],
        "clock": [dt.time(h) for h in (2, 2, 9)],
        "zip": [30, 10, 30],
    }
    table = pa.table({k: [*v, None] if isinstance(v, list) else v for k, v in columns.items()})
    usual = {name: table[name][1].as_py() for name in columns}
    return table, usual | {"word": "b", "flag": True, "zip": 30}


@LIBRARIES
def test_every_kind_of_column_is_filled_and_keeps_its_type(library):
    table, expected = typed_table()
    given = in_library(library, table)
    before = pickle.dumps(given)
    imputer = Imputer(categorical="zip").fit(given)
    filled = imputer.transform(given)
    assert type(filled) is type(given)
    assert pickle.dumps(given) == before
    assert pa.table(filled).to_pylist() == [*table.to_pylist()[:3], expected]
    assert dict(zip(expected, imputer.statistics_, strict=True)) == expected
    assert pa.table(filled).schema.types[1:] == pa.table(given).schema.types[1:]


@LIBRARIES
@pytest.mark.parametrize("void", [pa.null(), pa.float64(), pa.string()], ids=str)
def test_a_later_column_without_values_may_have_any_type(library, void):
    table, expected = typed_table()
    later = in_library(library, pa.table({name: pa.nulls(2, void) for name in expected}))
    filled = Imputer(categorical="zip").fit(table).transform(later)
    assert pa.table(filled).to_pylist() == [expected] * 2


@LIBRARIES
def test_constants_for_numbers_and_text(library):
    table = in_library(library, typed_table()[0].select(["n", "word", "level", "flag", "zip"]))

    def last_row(*strategy, **options):
        filled = Imputer(*strategy, categorical="zip", **options).fit_transform(table)
        return [*pa.table(filled).to_pylist()[-1].values()]

    assert last_row("constant") == [0, "missing", "missing", False, 0]
    assert last_row("constant", fill_value=-1, fill_text="?") == [-1, "?", "?", True, -1]
    assert last_row(fill_text="none") == [2, "none", "none", True, 30]


def test_declared_levels_and_views_take_a_new_level():
    pl, imputer = pytest.importorskip("polars"), Imputer("constant", fill_value="?")
    enum = pl.DataFrame({"a": pl.Series(["z", None], dtype=pl.Enum(["z", "y"]))})
    assert imputer.fit_transform(enum).dtypes == [pl.Enum(["z", "y", "?"])]
    views = pa.table({"a": pa.array(["z", None], pa.string_view())})
    assert imputer.fit_transform(views)["a"].to_pylist() == ["z", "?"]
    assert imputer.fit_transform([["z"], [None]]).tolist() == [["z"], ["?"]]


def test_bins_take_a_new_level_and_numbered_columns_get_names_beside_indicators():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({0: pd.cut([1, np.nan, 5], 2)})
    filled = Imputer("constant", add_indicator=True).fit_transform(frame)
    assert filled.iloc[1].to_dict() == {"x0": "missing", "missingindicator_x0": 1}


def test_knn_fills_levels_and_dates_from_the_neighbours():
    days = [dt.date(2020, 1, d) for d in (1, 3, 21, 23)]
    table = pa.table({"x": [0, 1, 50, 51], "word": [*"aabb"], "day": days})
    later = {"x": [52, 0, None], "word": [None, "new", None], "day": [None, None, days[0]]}
    assert pa.table(KNNImputer(2).fit(table).transform(later)).to_pydict() == {
        "x": [52, 0, 0.5],
        "word": ["b", "new", "a"],
        "day": [dt.date(2020, 1, 22), dt.date(2020, 1, 2), days[0]],
    }


@BOTH
def test_a_column_that_is_empty_in_fit_is_kept(kind):
    table = pa.table({"x": [1, 3], "none": [None, None], "text": pa.nulls(2, pa.string())})
    with pytest.warns(UserWarning, match="'none' with 0.0, 'text' with 'missing'"):
        imputer = kind(add_indicator=True).fit(table)
    later = {"x": [None, 1], "none": [5, None], "text": ["a", None]}
    assert pa.table(imputer.transform(later)).to_pydict() == {
        **{"x": [2, 1], "none": [5, 0], "text": ["a", "missing"]},
        **{"missingindicator_none": [0, 1], "missingindicator_text": [0, 1]},
    }
    assert list(imputer.transform(later | {"none": ["word", None]})["none"]) == [0, 0]
    with pytest.warns(UserWarning, match="without a value"):
        assert kind().fit_transform([[np.nan]]).tolist() == [[0]]


@BOTH
def test_device_input_is_filled_there(gpu, kind):
    X = gappy(30, 4, digits=0).astype(np.float32)
    for options in {}, {"categorical": [1], "add_indicator": True}:
        filled = kind(**options).fit_transform(to_device(X))
        assert on_device(filled)
        assert filled.dtype == np.float32
        assert_allclose(filled.get(), kind(**options).fit_transform(X), atol=1e-6)


@pytest.mark.parametrize("place", [np.asarray, to_device])
def test_knn_does_not_wait_for_the_gpu_at_each_tile(gpu, monkeypatch, place):
    if gpu == "cuda":
        pytest.skip("only the emulator counts waits")
    X, waits = gappy(24, 4, share=0.4, digits=0), []
    imputer = KNNImputer(categorical=[1], backend="cuda").fit(X)
    expected = KNNImputer(categorical=[1], backend="cpu").fit_transform(X)
    for size in 24, 3:
        monkeypatch.setattr(Donors, "queries_per_task", lambda *_, size=size: size)
        with counting() as counts:
            filled = imputer.transform(place(X))
        assert_allclose(to_host(filled), expected)
        # The back end's own waits only keep the host from running more than a tile ahead.
        waits.append(counts.by(lambda event: "cuda/__init__" in event.line)[False].waits)
    assert waits[0] == waits[1], counts.report()


EVERY = [*(Imputer(strategy, add_indicator=True) for strategy in STRATEGIES), KNNImputer()]


@pytest.mark.parametrize("imputer", EVERY, ids=repr)
def test_a_streamed_file_gives_what_its_table_does(tmp_path, imputer):
    from fastmeta.data.tables import open_table

    pq.write_table(table := mixed(2500), tmp_path / "t.parquet", row_group_size=600)
    expected = imputer.fit_transform(table).to_pydict()
    with fm.config_context(memory="1MB"):
        stream = open_table(tmp_path / "t.parquet", stream=True)
        assert len([*stream.batches()]) > 1
        streamed = imputer.fit_transform(stream).to_pydict()
    assert streamed == {name: pytest.approx(values) for name, values in expected.items()}


@pytest.mark.parametrize("imputer", EVERY[2:], ids=repr)
def test_dask_is_filled_lazily(imputer):
    dd, da = pytest.importorskip("dask.dataframe"), pytest.importorskip("dask.array")
    frame, X = mixed(200).to_pandas().astype({"word": "category"}), gappy(100, 3, digits=1)
    expected = imputer.fit_transform(frame)
    lazy = imputer.fit_transform(dd.from_pandas(frame, npartitions=3))
    assert lazy.compute().round(12).to_dict() == expected.round(12).to_dict()
    assert [*map(str, lazy.dtypes)] == [*map(str, expected.dtypes)]
    lazy = imputer.fit_transform(da.from_array(X, (30, 2)))
    assert_allclose(lazy.compute(), imputer.fit_transform(X), atol=1e-14)


@BOTH
def test_a_prepared_table_counts_its_unlabelled_rows(kind):
    table = mixed(50)
    prepared = fm.prepare(table, [None] * 30 + [0, 1] * 10)
    assert list(kind().fit(prepared).statistics_) == list(kind().fit(table).statistics_)


@pytest.mark.parametrize(
    ("imputer", "table", "later", "message"),
    [
        (Imputer("medain"), [[1]], None, "Did you mean 'median'"),
        (Imputer("constant", fill_value="?"), [[1, "a"]], None, r"pass fill_text='\?'"),
        (Imputer(fill_value=np.nan), [[1]], None, "fill_value must be a finite number"),
        (Imputer(), {"a": [1, np.inf]}, None, "infinity: column 'a' has it in row 1"),
        (Imputer("most_frequent"), {"a": [1, np.inf]}, None, "infinity: column 'a'"),
        (KNNImputer(), {"a": [1, np.inf]}, None, "infinity: column 'a' has it in row 1"),
        (KNNImputer(), {"a": [1]}, {"a": [np.inf]}, "infinity: column 'a' has it in row 0"),
        (KNNImputer(0), [[1]], None, "n_neighbors must be a whole number from 1"),
        (Imputer(), {"a": [1]}, {"a": ["one", None]}, "column 'a' is qualitative"),
        (Imputer(), {"a": ["u"]}, pa.table({"a": [1, None]}), "filled with 'u', which its type"),
    ],
)
def test_bad_input(imputer, table, later, message):
    with pytest.raises(ValueError, match=message):
        imputer.fit(table).transform(later)
