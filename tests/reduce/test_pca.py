import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition as theirs

import fastmeta as fm
from fastmeta.backends.cpu import CpuBackend
from fastmeta.decomposition import PCA, eigen
from tests.cuda_harness import on_device, to_device
from tests.reduce import references
from tests.reduce.references import correlated

X = correlated(200, 6)


def assert_is_pca(model, table, tolerance=1e-9):
    variances, axes = references.pca(table, model.n_components_, model.correlation)
    assert_allclose(model.explained_variance_, variances, rtol=1e-9)
    assert_allclose(model.components_, axes, atol=tolerance)


def test_published_shares(example):
    arrests, digits = example("USArrests.txt"), example("pendigits.txt")[:, :16]
    for model, expected in [
        (PCA().fit(arrests), [0.9655342, 0.02781734, 0.005799535, 0.0008489079]),
        (PCA(correlation=True).fit(arrests), [0.6200604, 0.2474413, 0.0891408, 0.04335752]),
        (PCA(3).fit(digits), [0.28506749, 0.24400191, 0.15365662]),
    ]:
        assert_allclose(model.explained_variance_ratio_, expected, rtol=2e-7)


@pytest.mark.parametrize("correlation", [False, True])
@pytest.mark.parametrize("shape", [(200, 6), (12, 300)])
def test_tall_and_wide(backend, tiny_blocks, shape, correlation):
    table = correlated(*shape)
    assert_is_pca(PCA(4, correlation=correlation).fit(table), table)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("wanted", [None, 3, 0.9])
def test_equals_scikit_learn(backend, wanted, whiten):
    model, peer = PCA(wanted, whiten=whiten).fit(X), theirs.PCA(wanted, whiten=whiten).fit(X)
    for name in "components_", "explained_variance_ratio_", "singular_values_", "noise_variance_":
        assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-10)
    assert_allclose(scores := model.transform(X), peer.transform(X), atol=1e-9)
    assert_allclose(model.inverse_transform(scores), peer.inverse_transform(scores), atol=1e-9)


def test_all_axes_of_a_wide_table_are_orthonormal_and_restore_it():
    table = np.tile(correlated(6, 300), (2, 1))
    model = PCA(correlation=True).fit(table)
    assert_allclose(model.components_ @ model.components_.T, np.eye(12), atol=1e-12)
    assert np.count_nonzero(model.explained_variance_) == 5
    assert_allclose(model.inverse_transform(model.transform(table)), table, atol=1e-10)


@pytest.mark.parametrize("memory", ["1GB", "3MB"])
def test_a_large_square_table_is_iterated_with_or_without_its_covariance(memory):
    table = correlated(700, 650)
    with fm.config_context(memory=memory):
        assert_is_pca(PCA(3).fit(table), table, 1e-8)


@pytest.mark.parametrize("correlation", [False, True])
@pytest.mark.parametrize("shape", [(300, 8), (300, 400)])
def test_sparse(shape, correlation):
    table = correlated(*shape) * (np.random.default_rng(0).random(shape) < 0.1)
    model = PCA(3, correlation=correlation).fit(sparse.csc_array(table))
    assert_is_pca(model, table, 1e-7)
    assert_allclose(model.transform(sparse.csr_array(table)), model.transform(table), atol=1e-10)


def test_a_huge_sparse_matrix_is_never_made_dense():
    matrix = sparse.csr_array(([30.0, 20, 10], ([0, 1, 2], [5, 6, 7])), (50_000, 20_000))
    with fm.config_context(memory="100MB"):
        model = PCA(2).fit(matrix)
    variances, _ = references.pca(matrix[:, 5:8].toarray(), 2)
    assert_allclose(model.explained_variance_, variances)


def test_float32_far_from_the_origin(backend):
    table = (10_000 + correlated(300, 3) / 10).astype(np.float32)
    model = PCA().fit(table)
    assert_is_pca(model, table.astype(float))
    scores = model.transform(table)
    assert scores.dtype == np.float32
    assert_allclose(scores.var(axis=0, ddof=1), model.explained_variance_, rtol=1e-5)


@pytest.mark.parametrize("scales", [1, np.logspace(0, 6, 10)])
def test_whitening_past_the_rank_gives_zeros(backend, scales):
    table = correlated(100, 2) @ np.random.default_rng(0).normal(size=(2, 10)) * scales
    scores = PCA(whiten=True).fit_transform(table)
    assert_allclose(scores.std(axis=0, ddof=1), [1, 1] + [0] * 8, atol=1e-6)


def test_columns_of_very_different_scales_keep_their_small_axes(backend):
    scores = PCA(whiten=True).fit_transform(X * [1e-4, 1e9, 1, 1e4, 1, 1e-2])
    assert_allclose(np.cov(scores.T), np.eye(6), atol=1e-6)


def test_constant_columns(backend):
    model = PCA(correlation=True, whiten=True)
    scores = model.fit_transform(np.c_[X, np.full(200, 3.17)])
    assert_allclose(scores[:, :6], PCA(correlation=True, whiten=True).fit_transform(X), atol=1e-9)
    assert not scores[:, 6].any()
    assert not PCA(whiten=True).fit_transform(np.full((5, 2), 3.17)).any()


@given(st.sets(st.integers(1, 199), max_size=4), st.booleans())
def test_batches_equal_one_fit(cuts, correlation):
    model = PCA(3, correlation=correlation)
    for batch in np.split(X, sorted(cuts)):
        model.partial_fit(batch)
    assert_is_pca(model, X)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan)
    assert model.n_samples_seen_ == 200


def test_device_input(gpu):
    model = PCA(2).fit(to_device(X))
    restored = model.inverse_transform(scores := model.transform(to_device(X)))
    assert on_device(scores)
    assert on_device(restored)
    assert_is_pca(model, X)


def test_threads_do_not_change_the_bits(tiny_blocks):
    with fm.config_context(threads=1):
        serial = PCA(3).fit_transform(X)
    with fm.config_context(threads=3):
        assert_array_equal(PCA(3).fit_transform(X), serial)


@pytest.mark.parametrize(
    ("wanted", "table", "message"),
    [
        (7, X, "n_components is 7, but PCA can find at most 6: X has 200 rows and 6 columns"),
        (1.5, X, "share between 0 and 1"),
        (1, {"a": [1, 2], "b": ["u", "v"]}, "column 'b' is qualitative"),
        (1, {"a": [1, 2], "b": [1, np.inf]}, "infinity: column 'b' has it in row 1"),
        (1, {"a": [1, None], "b": [1, 2]}, "NaN: column 'a' has it in row 1"),
        (1, X * 1e200, "Standardize"),
    ],
)
def test_bad_input(wanted, table, message):
    with pytest.raises(ValueError, match=message):
        PCA(wanted).fit(table)


@given(
    st.lists(st.sampled_from([-5.0, 0.0, 1.0, 2.0, 2.001, 9.0]), max_size=20),
    st.integers(1, 12),
    st.sampled_from([0.0, 1.0]),
)
def test_the_solver_finds_every_copy(chosen, count, tail):
    rng = np.random.default_rng(0)
    values = np.r_[chosen, tail * rng.random(160 - len(chosen))]
    turn = np.linalg.qr(rng.normal(size=(160, 160)))[0]
    matrix = turn * values @ turn.T
    found, vectors = eigen.leading_eigenpairs(CpuBackend(), lambda v: v @ matrix, 160, count)
    assert_allclose(found, np.sort(values)[::-1][:count], atol=1e-10)
    assert_allclose(vectors @ matrix @ vectors.T, np.diag(found), atol=1e-10)
