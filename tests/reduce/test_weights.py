"""``sample_weight`` in the moment scalers and PCA."""

import pickle

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmeta as fm
from fastmeta.decomposition import GHA, PCA
from fastmeta.preprocessing import MaxAbsScaler, RobustStandardizer, Scaler, Standardizer
from tests.cuda_harness import to_device
from tests.reduce.conventions import check_conventions

SCALERS = [Scaler(), MaxAbsScaler(), Standardizer()]
ESTIMATORS = [*SCALERS, PCA(3), PCA(2, correlation=True, whiten=True)]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)


def table(seed=0, n_rows=60, n_columns=5):
    """Also whole and relative weights. Both leave out the first row, an outlier."""
    rng = np.random.default_rng(seed)
    X = rng.normal(3, size=(n_rows, n_columns)) * np.geomspace(1, 9, n_columns)
    counts, shares = rng.integers(4, size=n_rows), rng.random(n_rows)
    X[0], counts[:5], shares[0] = 1e6, [0, 1, 2, 1, 3], 0
    return X, counts, shares


def assert_same_fit(fitted, expected):
    names = [name for name in vars(expected) if name.endswith("_") and name[0] != "_"]
    assert len(names) > 3
    for name in names:
        actual = getattr(fitted, name)
        assert_allclose(actual, getattr(expected, name), rtol=1e-8, atol=1e-8, err_msg=name)


@each_estimator
def test_whole_numbers_equal_repeated_rows(backend, estimator):
    X, counts, _ = table()
    fitted = clone(estimator).fit(X, sample_weight=counts)
    assert_same_fit(fitted, clone(estimator).fit(X.repeat(counts, axis=0)))


@given(st.integers(0, 1000), st.integers(5, 40), st.sampled_from([1e-200, 1, 1e200]))
def test_scalers_with_gaps_and_extreme_values(seed, n_rows, scale):
    X, counts, _ = table(seed, n_rows)
    X[np.random.default_rng(seed).random(X.shape) < 0.3] = np.nan
    X[:, 0], X[:, 1] = 3.17, np.nan
    for scaler in SCALERS:
        expected = clone(scaler).fit((X * scale).repeat(counts, axis=0)).transform(X[1:] * scale)
        result = clone(scaler).fit(X * scale, sample_weight=counts).transform(X[1:] * scale)
        assert_allclose(result, expected, atol=1e-9)


def test_relative_weights_follow_numpy_and_scikit_learn(backend):
    X, _, shares = table()
    covariance = np.cov(X.T, aweights=shares)
    for weights in shares, shares / shares.sum(), shares * 1e200:
        assert_allclose(Standardizer().fit(X, sample_weight=weights).var_, covariance.diagonal())
        pca = PCA().fit(X, sample_weight=weights)
        restored = pca.components_.T * pca.explained_variance_ @ pca.components_
        assert_allclose(restored, covariance, atol=1e-9)
    X[3:9, 1] = np.nan
    ours, theirs = Standardizer(ddof=0), StandardScaler()
    assert_allclose(*(own.fit_transform(X, sample_weight=shares) for own in (ours, theirs)))
    assert_allclose(ours.n_samples_seen_, theirs.n_samples_seen_)


@each_estimator
def test_batches_with_any_mix_of_weights_equal_one_fit(estimator):
    X, counts, shares = table()
    weights = np.r_[counts[:15], np.ones(10), np.zeros(5), shares[30:45] / 1000, counts[45:]]
    fitted = clone(estimator)
    for start, stop in (0, 15), (15, 25), (25, 30), (30, 45), (45, 60):
        fitted.partial_fit(
            X[start:stop], sample_weight=None if start == 15 else weights[start:stop]
        )
        assert_same_fit(fitted, clone(estimator).fit(X[:stop], sample_weight=weights[:stop]))
        fitted = pickle.loads(pickle.dumps(fitted))


@each_estimator
def test_every_kind_of_input_gives_the_same(estimator, tmp_path):
    X, _, shares = table(n_rows=300)
    X *= np.random.default_rng(0).random(X.shape) < 0.1
    expected = clone(estimator).fit(X, sample_weight=shares)
    for own in sparse.csr_array(X), fm.prepare(X, np.where(shares > 0.2, shares, np.nan)):
        assert_same_fit(clone(estimator).fit(own, sample_weight=shares), expected)
    np.savetxt(tmp_path / "table.csv", both := np.c_[X, shares], delimiter=",")
    stream = fm.read(tmp_path / "table.csv", stream=True)
    assert_same_fit(clone(estimator).fit(stream, sample_weight=5), expected)
    assert_allclose(clone(estimator).fit_transform(both, sample_weight=5), expected.transform(X))
    parts = pytest.importorskip("dask.array").from_array(both, chunks=(130, -1))
    assert_same_fit(clone(estimator).fit(parts, sample_weight=5), expected)


@pytest.mark.parametrize("estimator", [Standardizer(), PCA(2)], ids=repr)
def test_input_on_a_gpu(gpu, estimator):
    X, _, shares = table()
    fitted = clone(estimator).fit(to_device(X), sample_weight=to_device(shares))
    assert_same_fit(fitted, clone(estimator).fit(X, sample_weight=shares))


@pytest.mark.parametrize(
    ("shape", "kind", "memory"),
    [
        ((20, 300), np.array, None),
        ((400, 300), sparse.csr_array, None),
        ((400, 300), np.array, 3e6),
    ],
    ids=["wide", "sparse", "over the budget"],
)
def test_each_route_of_pca(shape, kind, memory):
    X, counts, shares = table(0, *shape)
    X[:, :-3] *= np.random.default_rng(0).random((shape[0], shape[1] - 3)) < 0.05
    with fm.config_context(memory=memory and int(memory)):
        fits = [PCA(2).fit(kind(X), sample_weight=own) for own in (counts, shares)]
    for pca, weights in zip(fits, [{"fweights": counts}, {"aweights": shares}], strict=True):
        values, vectors = np.linalg.eigh(np.cov(X.T, **weights))
        assert_allclose(pca.explained_variance_, values[:-3:-1], rtol=1e-9)
        assert_allclose(abs(pca.components_ @ vectors[:, :-3:-1]), np.eye(2), atol=1e-6)


def test_a_wide_table_has_as_many_components_as_its_repeated_rows():
    X, counts, _ = table(0, 12, 300)
    pca = PCA().fit(X, sample_weight=counts)
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(counts.sum()), atol=1e-9)
    expected = PCA().fit(X.repeat(counts, axis=0)).explained_variance_
    assert_allclose(pca.explained_variance_, expected, atol=1e-7)


def test_all_components_pass_scikit_learns_checks():
    check_conventions(PCA())


def test_metadata_routing():
    X, counts, _ = table()
    expected = make_pipeline(Standardizer(), PCA(2)).fit(X.repeat(counts, axis=0)).transform(X[1:])
    with sklearn.config_context(enable_metadata_routing=True):
        steps = (step.set_fit_request(sample_weight=True) for step in (Standardizer(), PCA(2)))
        scores = make_pipeline(*steps).fit_transform(X, sample_weight=counts)
    assert_allclose(scores[1:], expected, atol=1e-9)


def test_a_column_of_weights_is_left_out():
    frame = {"w": [1, 0, 3], "x": [2.0, 50.0, 6.0], "kind": list("aba")}
    result = Scaler().fit_transform(frame, sample_weight="w")
    assert list(result) == ["x", "kind"]
    assert_array_equal(result["x"], [0, 1, 1])


def test_refusals():
    X, counts, _ = table()
    for estimator in RobustStandardizer(), GHA(2):
        with pytest.raises(TypeError, match="sample_weight"):
            estimator.fit(X, sample_weight=counts)
    with pytest.raises(ValueError, match="sample_weight leaves 1 sample"):
        PCA().fit(X, sample_weight=np.eye(60)[3])
    with pytest.raises(ValueError, match="row 1 has -1"):
        Scaler().fit(X, sample_weight=-counts)
    X[2, 1] = np.inf
    for estimator in Standardizer(), PCA():
        with pytest.raises(ValueError, match="infinity: column 'x1' has it in row 2"):
            estimator.fit(X, sample_weight=counts)
