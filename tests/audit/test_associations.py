"""Spearman's correlation and the associations, against pandas and SciPy."""

import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import fastmeta as fm
from fastmeta.summaries.correlation import associations as panels
from fastmeta.summaries.correlation import nominal
from tests.large.conftest import small_pieces  # noqa: F401
from tests.large.tables import as_dask_frame, awkward_table
from tests.measures.tables import limited, limits, matrices


def spearman(X):
    return pd.DataFrame(np.where(np.isfinite(X), X, np.nan)).corr("spearman").to_numpy()


def association(pair):
    pair = pair.dropna()
    numeric = [name for name in pair if pair[name].dtype.kind in "if"]
    if pair.nunique().min() < 2:
        return 0.0
    if len(numeric) == 2:
        return abs(stats.spearmanr(pair).statistic)
    if numeric:
        values, (label,) = pair[numeric[0]], set(pair) - set(numeric)
        return np.sqrt(values.groupby(pair[label]).transform("mean").var() / values.var())
    table, n = (
        stats.contingency.crosstab(*(pd.factorize(pair[k])[0] for k in pair)).count,
        len(pair),
    )
    chi2, _, freedom, _ = stats.chi2_contingency(table, correction=False)
    smaller = min(k - (k - 1) ** 2 / (n - 1) for k in table.shape) - 1
    return np.sqrt(max(chi2 / n - freedom / (n - 1), 0) / smaller) if smaller > 1e-9 else 0.0


def associations(frame):
    expected = np.eye(frame.shape[1])
    for i, j in combinations(range(frame.shape[1]), 2):
        expected[i, j] = expected[j, i] = association(frame.iloc[:, [i, j]])
    return expected


def mixed(n_rows, gaps=0.1):
    rng = np.random.default_rng(n_rows)
    x = rng.normal(size=n_rows)
    frame = pd.DataFrame(
        {
            "sign": np.where(x + rng.normal(size=n_rows) > 0, "+", "-"),
            "x": x,
            "many": np.round(40 * x).astype(int).astype(str),
            "ties": np.round(np.exp(x + rng.normal(size=n_rows))),
            "others": np.round(40 * x + rng.normal(size=n_rows)).astype(int).astype(str),
            "id": np.arange(n_rows).astype(str),
            "one": "same",
            "flat": 3.17,
            "noise": rng.choice(list("abcd"), n_rows),
        }
    )
    return frame.mask((rng.random(frame.shape) < gaps) & (np.arange(9) % 3 < 2))


@given(matrices(max_rows=60), st.sampled_from([0, 0.137, 0.617]), limits)
def test_spearman_and_its_strong_pairs(backend, X, threshold, limits):
    expected = spearman(X)
    with limited(limits):
        matrix = fm.ops.correlation(X, method="spearman")
        i, j, r = fm.ops.correlated_pairs(X, threshold, method="spearman")
    assert_allclose(matrix, expected, atol=1e-9)
    assert_array_equal([i, j], np.nonzero(np.triu(abs(expected) >= threshold, 1)))
    assert_allclose(r, expected[i, j], atol=1e-9)


def test_values_that_differ_in_their_last_bits(backend):
    rng = np.random.default_rng(0)
    steps = rng.integers(-3000, 3000, size=(20_000, 1)) + rng.integers(900, size=(20_000, 5))
    X = steps * [2.0**-52, 2.0**-52, 5e-324, 1e304, 1] + [1.5, -1.5, 0, 0, 0]
    X[:, 4] = np.round(X[:, 4] / 2000)  # With both 0 and -0.
    assert_allclose(fm.ops.correlation(X, method="spearman"), spearman(X), atol=1e-12)
    X[rng.random(X.shape) < [0.3, 0, 0.01, 0, 0.5]] = np.nan
    assert_allclose(fm.ops.correlation(X, method="spearman"), spearman(X), atol=1e-12)


def test_spearman_of_float32_and_sparse_input():
    X = sparse.random_array((300, 6), density=0.3, dtype=np.float32, random_state=0)
    r = fm.ops.correlation(X, method="spearman")
    assert r.dtype == np.float32
    assert_allclose(r, stats.spearmanr(X.toarray()).statistic, atol=1e-6)


@pytest.mark.parametrize(("n_rows", "gaps"), [(1, 0), (2, 0), (9, 0.6), (700, 0), (700, 0.1)])
@pytest.mark.parametrize("width", [2, 100])
def test_associations(backend, monkeypatch, n_rows, gaps, width):
    monkeypatch.setattr(panels, "MAX_PANEL_WIDTH", width)
    frame = mixed(n_rows, gaps)
    expected, matrix = associations(frame), fm.ops.associations(frame)
    assert_allclose(matrix**2, expected**2, atol=1e-12)
    assert_array_equal(matrix, matrix.T)
    i, j, r = fm.ops.associated_pairs(frame, 0.317)
    assert_array_equal([i, j], np.nonzero(np.triu(expected >= 0.317, 1)))
    assert_allclose(r, expected[i, j], atol=1e-9)


@pytest.mark.parametrize(("scale", "shift"), [(1e200, 0), (1e-200, 0), (1, 1e9)])
def test_units_and_codings_do_not_matter(scale, shift):
    frame = mixed(500)
    other = frame.assign(x=frame.x * scale + shift, noise=frame.noise.map(ord))
    expected = fm.ops.associations(frame)
    assert_allclose(fm.ops.associations(other, categorical="noise"), expected, atol=1e-6)


@pytest.mark.parametrize("width", [5, 100])
def test_columns_of_few_levels_among_others(backend, monkeypatch, width):
    monkeypatch.setattr(panels, "MAX_PANEL_WIDTH", width)
    monkeypatch.setattr(nominal, "_room", lambda _: 200)
    rng = np.random.default_rng(0)
    shares = (rng.random((90, 1)) + rng.random((90, 12))) / 2
    frame = pd.DataFrame((shares * [2, 9, 6, 3, 1, 7, 2, 5, 20, 4, 3, 2]).astype(int).astype(str))
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    frame[3] = shares[:, 3]
    matrix = fm.ops.associations(frame)
    assert_allclose(matrix**2, associations(frame) ** 2, atol=1e-12)
    assert_array_equal(matrix, matrix.T)


def test_files_dask_and_prepared_tables(tmp_path, small_pieces):  # noqa: F811
    table = awkward_table()
    expected = associations(table.to_pandas())
    pq.write_table(table, tmp_path / "table.parquet", row_group_size=500)
    assert_allclose(fm.ops.associations(tmp_path / "table.parquet"), expected, atol=1e-9)
    others = np.delete(np.delete(expected, 4, 0), 4, 1)
    assert_allclose(fm.ops.associations(fm.prepare(table, "label")), others, atol=1e-9)
    pytest.importorskip("dask.dataframe")
    assert_allclose(fm.ops.associations(as_dask_frame(table)), expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(50, 2500), (30_000, 60)])
def test_pairs_keep_to_the_budget(shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[:, -1] = np.exp(X[:, 3])
    fm.ops.associated_pairs(X[:, :2], 0.9)
    with fm.config_context(memory=8_000_000, threads=1):
        tracemalloc.start()
        i, j, _ = fm.ops.associated_pairs(X, 0.9)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (list(i), list(j)) == ([3], [shape[1] - 1])
    assert peak < 8_000_000


def test_refusals():
    with pytest.raises(ValueError, match="Did you mean 'spearman'"):
        fm.ops.correlation([[1, 2]], method="Spearmann")
    with fm.config_context(memory=10**6):
        with pytest.raises(fm.MemoryBudgetError, match="Ranking two columns of 100,000 rows"):
            fm.ops.associations(np.zeros((100_000, 2)))
        with pytest.raises(fm.MemoryBudgetError, match="associated_pairs"):
            fm.ops.associations(np.zeros((3, 1000)))
