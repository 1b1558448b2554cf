import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing as theirs
from sklearn.base import clone

import fastmeta as fm
from fastmeta import preprocessing as ours
from fastmeta.summaries.quantiles.grid import THINNING
from tests.cuda_harness import on_device, to_device
from tests.reduce.references import correlated, with_gaps


def _between(X, low, high):
    low, high = np.nanquantile(X, [low, high], axis=0)
    return ((X - low) / (high - low)).clip(0, 1)


FORMULAS = {
    ours.Scaler: lambda X: _between(X, 0, 1),
    ours.WinsorScaler: lambda X: _between(X, 0.05, 0.95),
    ours.MaxAbsScaler: lambda X: X / np.nanmax(abs(X), axis=0),
    ours.Standardizer: lambda X: (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0, ddof=1),
    ours.RobustStandardizer: theirs.robust_scale,
    ours.Normalizer: lambda X: X / np.sqrt(np.nansum(X * X, axis=1, keepdims=True)),
}
CENTRING = [ours.Scaler, ours.WinsorScaler, ours.Standardizer, ours.RobustStandardizer]
INCREMENTAL = [ours.Scaler, ours.MaxAbsScaler, ours.Standardizer]
X = with_gaps(correlated(150, 5))
X.flags.writeable = False


@pytest.mark.parametrize(
    ("kind", "expected", "tolerance"),
    [
        (ours.Scaler, [0.565217, 0.1, 0, 0, 0.079848, 0.002050], 1e-6),
        (ours.MaxAbsScaler, [0.566929, 0.139442, 1, 0, 0.079848, 0.002050], 1e-6),
        (ours.Standardizer, [0.256779, -1.537501, 0, -0.364283, 0.125478, -0.088232], 1e-6),
        # Smile's quantiles are approximate.
        (ours.WinsorScaler, [0.573525, 0.027485, 0, 0, 0.422118, 0.265186], 0.03),
        (ours.RobustStandardizer, [0.173228, -0.939850, 0, 0, 0.746149, 0.844629], 0.03),
    ],
)
def test_smiles_values(example, kind, expected, tolerance):
    scaled = kind().fit(example("segment-challenge.arff")).transform(example("segment-test.arff"))
    assert_allclose(scaled[0, [0, 1, 2, 3, 5, 6]], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("kind", FORMULAS)
def test_the_formula_in_any_layout(backend, tiny_blocks, kind):
    expected, model = FORMULAS[kind](X), kind().fit(X)
    for table in X, np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], dict(enumerate(X.T)):
        assert_allclose(model.transform(table), expected, atol=1e-12)
    single = kind().fit_transform(X.astype(np.float32))
    assert single.dtype == np.float32
    assert_allclose(single, expected, atol=1e-5)


@pytest.mark.parametrize("kind", FORMULAS)
def test_device_input_stays_on_the_device(gpu, kind):
    scaled = kind(categorical=[0]).fit_transform(to_device(X))
    assert on_device(scaled)
    assert_allclose(scaled.get(), np.c_[X[:, 0], FORMULAS[kind](X[:, 1:])], atol=1e-12)


@pytest.mark.parametrize("kind", CENTRING)
def test_a_constant_is_zero_and_a_tiny_spread_is_scaled(backend, kind):
    steps = np.arange(777.0)
    scaled = kind().fit_transform(np.c_[np.full(777, 3.17), 1e-12 * steps, 1 + steps * 2.0**-40])
    assert not scaled[:, 0].any()
    expected = FORMULAS[kind](steps[:, None])[:, 0]
    assert_allclose(scaled[:, 1], expected, atol=1e-12)
    assert_allclose(scaled[:, 2], expected, atol=1e-5)


@pytest.mark.parametrize("factor", [1e-300, 1e-170, 1e170, 4e306])
@pytest.mark.parametrize("kind", FORMULAS)
def test_extreme_magnitudes(kind, factor):
    assert_allclose(kind().fit_transform(X * factor), FORMULAS[kind](X), atol=1e-11)


@pytest.mark.parametrize("kind", FORMULAS)
def test_infinity_is_refused_with_its_place(backend, kind):
    bad = {"a": [1.0, 2.0, 3.0], "b": [1.0, 2.0, -np.inf]}
    with pytest.raises(ValueError, match="infinity: column 'b' has it in row 2"):
        kind().fit_transform(bad)
    with pytest.raises(ValueError, match="infinity: column 'b' has it in row 2"):
        kind().fit({"a": [1, 2], "b": [3, 4]}).transform(bad)


@pytest.mark.parametrize("kind", [*CENTRING, ours.MaxAbsScaler])
def test_a_column_without_values_and_a_single_row(kind):
    model = kind().fit([[np.nan, 1.0]])
    assert model.n_samples_seen_.tolist() == [0, 1]
    assert model.transform([[0.5, 1.0]]).tolist() == [[0.5, float(kind is ours.MaxAbsScaler)]]


def test_without_a_shift_a_matrix_stays_sparse():
    table = np.where(abs(X) > 2, X, 0)
    spreads = {ours.Scaler: np.ptp(table, axis=0), ours.Standardizer: table.std(axis=0, ddof=1)}
    for kind, spread in spreads.items():
        scaled = kind(with_mean=False).fit_transform(sparse.csr_array(table))
        assert_allclose(scaled.toarray(), table / spread)
        assert_allclose(kind(with_mean=False).fit_transform(table), table / spread)


def test_options():
    assert ours.Scaler(clip=False).fit([[0], [4]]).transform([[8]]) == 2
    model, peer = ours.Standardizer(ddof=0).fit(X), theirs.StandardScaler().fit(X)
    for name in "mean_", "var_", "scale_", "n_samples_seen_":
        assert_allclose(getattr(model, name), getattr(peer, name))
    for wrong in ours.WinsorScaler(5, 95), ours.Standardizer(ddof=-1), ours.Normalizer("L3"):
        with pytest.raises(ValueError, match=r"lower|ddof|norm"):
            wrong.fit(X)


@pytest.mark.parametrize(
    "model", [ours.Scaler(), ours.MaxAbsScaler(), ours.Standardizer(), ours.RobustStandardizer()]
)
def test_inverse(backend, model):
    model = clone(model)
    assert_allclose(model.inverse_transform(model.fit_transform(X)), X, atol=1e-12)


@pytest.mark.parametrize("kind", INCREMENTAL)
@given(
    table=arrays(float, (12, 2), elements=st.integers(-9, 9).map(float) | st.just(np.nan)),
    cut=st.integers(1, 11),
    factors=st.tuples(*[st.sampled_from([1e-200, 1.0, 1e200])] * 2),
)
def test_batches_equal_one_fit(kind, table, cut, factors):
    batches = table[:cut] * factors[0], table[cut:] * factors[1]
    whole = np.concatenate(batches)
    model = kind().partial_fit(batches[0]).partial_fit(batches[1])
    assert_allclose(model.transform(whole), kind().fit_transform(whole), atol=1e-12)


def test_a_failed_batch_changes_nothing():
    model = ours.Standardizer().partial_fit(X)
    for bad in np.full((2, 5), np.inf), X[:, :3]:
        with pytest.raises(ValueError, match=r"infinity|expecting 5"):
            model.partial_fit(bad)
    assert_array_equal(model.transform(X), ours.Standardizer().fit_transform(X))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_other_columns_pass_through(library):
    module = pytest.importorskip(library)
    days = np.array(["2020-01-01", "2021-01-01", "2024-01-01"], "M8[ms]")
    columns = {"t": ["a", None, "b"], "x": [1, 3, 5], "d": days, "f": [True] * 3, "id": [7, 8, 9]}
    table = (pa.table if library == "pyarrow" else module.DataFrame)(columns)
    model = ours.Standardizer(categorical="id").fit(table)
    scaled = model.transform(table)
    assert type(scaled) is type(table)
    assert pa.table(scaled).to_pydict() == {**pa.table(table).to_pydict(), "x": [-1, 0, 1]}
    assert pa.table(model.inverse_transform(scaled)).to_pydict() == pa.table(table).to_pydict()


def test_text_where_numbers_were_is_refused():
    with pytest.raises(ValueError, match="column 'x' is qualitative"):
        ours.Scaler().fit({"x": [1, 2]}).transform({"x": ["a", "b"]})


def test_a_prepared_table_counts_its_unlabelled_rows():
    prepared = fm.prepare(X, [None, *"ab" * 74, "a"])
    assert_allclose(ours.Standardizer().fit_transform(prepared), FORMULAS[ours.Standardizer](X))


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_norms(backend, norm):
    table = np.where(X > 3, X, 0) * [1, -1, 1, -1, 1]
    table[[0, -1]] = 0
    expected, model = theirs.normalize(table, norm), ours.Normalizer(norm)
    assert_allclose(model.transform(table), expected)
    kept = model.transform(sparse.csc_matrix(table))
    assert isinstance(kept, sparse.csc_matrix)
    assert_allclose(kept.toarray(), expected)


def test_a_huge_sparse_matrix_stays_sparse():
    entries = [2, -8, 1, 3], ([0, 5, 7, 7], [3, 3, 199_999, 199_999])
    matrix = sparse.coo_array(entries, (100_000, 200_000))
    model = ours.MaxAbsScaler().fit(matrix)
    assert model.transform(matrix).data.tolist() == [0.25, -1, 1]
    assert model.inverse_transform(model.transform(matrix)).data.tolist() == [2, -8, 4]
    with pytest.raises(fm.MemoryBudgetError, match="stays sparse"):
        ours.Standardizer().fit(matrix).transform(matrix)


@pytest.mark.parametrize("kind", FORMULAS)
def test_sparse_equals_dense(kind):
    table = np.where(X < 2, 0, X)
    scaled = kind().fit_transform(sparse.csr_array(table))
    scaled = scaled.toarray() if sparse.issparse(scaled) else scaled
    assert_allclose(scaled, kind().fit_transform(table), atol=1e-12)


def test_the_quantiles_of_a_long_table_are_exact_even_if_its_sample_misleads():
    rng, rows = np.random.default_rng(0), np.arange(660_000)
    noise = rng.normal(size=len(rows))
    # A cycle as long as the step between the rows that the histogram counts.
    misleading = noise + 50 * (rows % 64_000 % THINNING == 0)
    table = np.c_[noise, misleading, rows, rng.poisson(3, len(rows)), with_gaps(noise, 0.99)]
    model = ours.WinsorScaler(0.1, 0.7).fit(table)
    assert_allclose([model.lower_, model.upper_], np.nanquantile(table, [0.1, 0.7], axis=0), 1e-13)
    table[5, 0] = np.inf
    with pytest.raises(ValueError, match="'x0' has it in row 5"):
        model.fit(table)
