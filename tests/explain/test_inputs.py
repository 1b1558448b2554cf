"""What the explainer takes and gives, and the rules that hold for every call."""

import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet
from scipy import sparse
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.ensemble import RandomForestRegressor as Forest

import fastmeta as fm
from fastmeta.backends.cuda.library import xp
from fastmeta.data import tables
from fastmeta.errors import BackendError, MemoryBudgetError
from fastmeta.explain import TreeExplainer
from tests.explain.reference import classes, table

pd = pytest.importorskip("pandas")

X, y = table(90, 5)
X = np.round(4 * X)
X[:, 2] = 1  # No tree splits on it, so the kernels see fewer columns than the table has.
FRAME = pd.DataFrame(X, columns=list("abcde"))
MODEL = Forest(3, max_depth=4, random_state=0).fit(FRAME, y)


def dask_module(name):
    return pytest.importorskip(f"dask.{name}")


FORMS = {
    "lists": X.tolist,
    "float32": lambda: X.astype(np.float32),
    "integers": lambda: X.astype(np.int8),
    "objects": lambda: X.astype(object),
    "column-major": lambda: np.asfortranarray(X),
    "strided": lambda: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "CSC": lambda: sparse.csc_array(X),
    "COO": lambda: sparse.coo_matrix(X),
    "pandas": lambda: FRAME,
    "pandas, mixed": lambda: FRAME.astype({"a": "Int64", "b": "float32", "c": bool}),
    "Polars": lambda: pytest.importorskip("polars").from_pandas(FRAME),
    "Arrow": lambda: pa.concat_tables([pa.table(FRAME)[:7], pa.table(FRAME)[7:]]),
    "Dask array": lambda: dask_module("array").from_array(X, ((40, 0, 50), (2, 3))),
    "Dask frame": lambda: dask_module("dataframe").from_pandas(FRAME, npartitions=3),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table(backend, form):
    given = FORMS[form]()
    expected = TreeExplainer(MODEL).shap_values(X)
    assert_allclose(TreeExplainer(MODEL).shap_values(given), expected, atol=1e-13)
    assert_allclose(TreeExplainer(MODEL).mean_abs(given), np.abs(expected).mean(axis=0))
    assert TreeExplainer(MODEL, given).expected_value == pytest.approx(MODEL.predict(FRAME).mean())


@pytest.mark.parametrize("with_background", [False, True])
def test_one_row_has_the_values_that_it_has_among_others(backend, with_background):
    explainer = TreeExplainer(MODEL, X[:7] if with_background else None)
    expected = explainer.shap_values(X[:20])[11:12]
    for form in X, X.astype(np.float32), np.asfortranarray(X), FRAME, FRAME.astype({"b": int}):
        assert_allclose(explainer.shap_values(form[11:12]), expected, rtol=1e-12)


@pytest.mark.parametrize("streams", [False, True])
def test_a_file(backend, tmp_path, monkeypatch, streams):
    if streams:
        monkeypatch.setattr(tables, "memory_budget", lambda: 2)
        monkeypatch.setattr(tables, "CHUNK_BYTES", 1000)
    path, explainer = tmp_path / "rows.parquet", TreeExplainer(MODEL)
    parquet.write_table(pa.table(FRAME), path, row_group_size=20)
    assert isinstance(tables.open_table(path), tables.FileStream) == streams
    assert_allclose(explainer.shap_values(path), explainer.shap_values(X), atol=1e-13)
    assert_allclose(explainer.mean_abs(str(path)), explainer.mean_abs(X))
    parquet.write_table(pa.table(FRAME.assign(b=np.where(FRAME.index == 71, np.inf, 0))), path)
    with pytest.raises(ValueError, match="Column 'b' of X holds inf in row 71"):
        explainer.mean_abs(path)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("with_background", [False, True])
def test_device_input_stays_on_the_device(gpu, dtype, with_background):
    on_card = xp.asarray(X.astype(dtype))
    on_host = TreeExplainer(MODEL, X[:9] if with_background else None, backend="cpu")
    explainer = pickle.loads(
        pickle.dumps(TreeExplainer(MODEL, on_card[:9] if with_background else None))
    )
    assert_allclose(explainer.shap_values(on_card).get(), on_host.shap_values(X), atol=1e-12)
    assert_allclose(explainer.mean_abs(on_card).get(), on_host.mean_abs(X), atol=1e-12)
    assert_array_equal(explainer.shap_values(X, backend="cpu"), on_host.shap_values(X))
    with pytest.raises(BackendError, match="is on GPU 0"):
        explainer.shap_values(on_card, backend="cpu")


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (X[:, :4], ValueError, "has 4 columns, but the model was fitted on 5"),
        (FRAME[list("bacde")], ValueError, "their order or number differs"),
        (FRAME.rename(columns={"a": "z"}), ValueError, "missing 'a'; unknown 'z'"),
        (FRAME.assign(target=y), ValueError, "unknown 'target'"),
        (FRAME.assign(a="word"), ValueError, "Column 'a' of .* holds labels"),
        (FRAME.assign(a=pd.Timestamp(2020, 1, 1)), TypeError, "Column 'a' of .* holds dates"),
        (FRAME.assign(b=1e39), ValueError, r"Column 'b' of .* holds 1e\+39 in row 0"),
        (X[:0], ValueError, "is empty"),
        (X[0], ValueError, "must have rows and columns"),
    ],
)
def test_wrong_tables_are_refused(given, error, message):
    with pytest.raises(error, match=message):
        TreeExplainer(MODEL).shap_values(given)
    with pytest.raises(error, match=message):
        TreeExplainer(MODEL, given)


def test_nan_is_refused_where_the_model_refuses_it(backend):
    model, rows = GradientBoostingRegressor(n_estimators=3).fit(X, y), X.copy()
    rows[40, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(rows)
    with pytest.raises(ValueError, match="Column 0 of X holds nan in row 40"):
        TreeExplainer(model).shap_values(rows)


@pytest.mark.parametrize("with_background", [False, True])
def test_the_same_bits_for_any_threads_and_callers(with_background):
    rows, target = table(9000, 8)
    model = RandomForestClassifier(6, max_depth=7, random_state=0)
    model.fit(rows[:900], classes(target[:900], 3))
    explainer = TreeExplainer(model, rows[:20] if with_background else None, backend="cpu")

    def run(threads):
        with fm.config_context(threads=threads):
            return explainer.shap_values(rows).tobytes(), explainer.mean_abs(rows).tobytes()

    with ThreadPoolExecutor(3) as callers:
        assert len(set(callers.map(run, [1, 2, 5]))) == 1


def test_small_blocks_and_progress(backend):
    explainer, rows, reports = TreeExplainer(MODEL, X[:9]), np.tile(X, (3, 1)), []
    expected = explainer.shap_values(rows)
    with fm.config_context(memory=200_000):
        values = explainer.shap_values(rows, progress=lambda *report: reports.append(report))
        assert_allclose(explainer.mean_abs(rows), np.abs(expected).mean(axis=0))
    assert_allclose(values, expected, atol=1e-13)
    assert len(reports) > 1
    assert reports == sorted(reports)
    assert reports[-1] == (270, 270)


def test_mean_abs_keeps_to_a_budget_that_the_values_exceed():
    rows, explainer = np.tile(X, (3000, 1)), TreeExplainer(MODEL, backend="cpu")
    expected = explainer.mean_abs(rows)
    with fm.config_context(memory="2MB", threads=2):
        with pytest.raises(MemoryBudgetError, match=r"270,000 x 5 x 1 values.*use mean_abs"):
            explainer.shap_values(rows)
        tracemalloc.start()
        means, peak = explainer.mean_abs(rows), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 2e6
    assert_allclose(means, expected)


def test_no_optional_library_is_imported():
    script = """
import sys
from sklearn.tree import DecisionTreeRegressor
import fastmeta as fm
model = DecisionTreeRegressor().fit([[0], [1]], [0, 1])
assert fm.explain.TreeExplainer(model).shap_values([[1]]) == 0.5 == fm.explain.importance(model)
assert not {"shap", "xgboost", "lightgbm", "cupy", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
