"""The public calls on a GPU: where the data is, where it travels, and where results end up."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from fastmeta.backends import dispatch
from fastmeta.backends.cuda.library import xp
from fastmeta.engine import fold
from fastmeta.summaries import sample
from fastmeta.summaries.quantiles import sifting
from tests.cuda_harness import on_device, to_device
from tests.release import calls as release

SORTED, SIFTED = 300, 12_001  # Rows, on each side of the change in how quantiles are found.


def table(n_rows, n_columns=6, n_classes=3, dtype="float64", gaps=False):
    random = np.random.default_rng(n_rows)
    y = (random.random(n_rows) ** 2 * n_classes).astype(int)
    X = random.normal(size=(n_rows, n_columns)) + y[:, None] / n_classes
    X[:, 0] = random.poisson(2, n_rows)
    X[:, 1] = random.standard_t(2, n_rows).round(1)
    if gaps:
        X[:, :4][random.random((n_rows, 4)) < 0.05] = np.nan
    return X.astype(dtype), y


def assert_as_on_cpu(profile, X, y, backend="cuda", **options):
    expected = fm.characterize(X, y, backend="cpu", **options)
    assert (profile.backend, profile.notes) == (backend, expected.notes)
    assert_allclose(profile.to_numpy(), expected.to_numpy(), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_rows", [SORTED, SIFTED])
def test_device_input_over_several_blocks_and_strips(gpu, monkeypatch, n_rows, dtype, gaps):
    monkeypatch.setattr(fold, "MAX_BLOCK_ROWS", 5000)
    monkeypatch.setattr(fold, "MAX_STRIP_COLUMNS", 4)
    X, y = table(n_rows, dtype=dtype, gaps=gaps)
    resident = to_device(X)
    assert_as_on_cpu(fm.characterize(resident, to_device(y)), X, y)
    assert_array_equal(resident.get(), X)


@pytest.mark.parametrize("shape", [(20, 700, 2), (SIFTED, 2, 100), (1, 2, 1)])
def test_wide_tables_many_classes_and_one_row(gpu, shape):
    X, y = table(*shape)
    assert_as_on_cpu(fm.characterize(to_device(X), y), X, y)


VIEWS = {
    "column-major": lambda a: a.T.copy().T,
    "strided": lambda a: a[::-1, ::2],
    "integers": lambda a: a.astype("int16"),
    "half floats": lambda a: a.astype("float16"),
    "booleans": lambda a: a > 0,
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_layouts_and_types(gpu, view):
    X, y = table(SORTED, 20)
    assert_as_on_cpu(fm.characterize(view(to_device(X)), y), view(X), y)


@pytest.mark.parametrize("target", [0, 2, None])
def test_roles_of_a_device_arrays_columns(gpu, target):
    X, _ = table(SORTED, gaps=True)
    options = {"categorical": [1], "ignore": [4]}
    assert_as_on_cpu(fm.characterize(to_device(X), target, **options), X, target, **options)


def test_labels_and_values_may_live_apart(gpu):
    X, y = table(SORTED)
    words = np.array(["a", "b", None])[y]
    assert_as_on_cpu(fm.characterize(to_device(X), words), X, words)
    assert_as_on_cpu(fm.characterize(X, to_device(y)), X, y, backend="cpu")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arrays_come_back_where_they_came_from(gpu, dtype):
    X, y = table(SORTED, dtype=dtype, gaps=True)
    expected = fm.ops.correlation(X, backend="cpu"), *fm.ops.correlated_pairs(X, 0.05)
    for given, resident in ((to_device(X), True), (X, False)):
        with fm.config_context(backend="cuda"):
            results = fm.ops.correlation(given), *fm.ops.correlated_pairs(given, 0.05)
            boxes, overlap = fm.ops.box_count(given), fm.ops.overlap_volume(given, y)
        for result, wanted in zip(results, expected, strict=True):
            assert (on_device(result), result.dtype) == (resident, wanted.dtype)
            assert_allclose(result.tolist(), wanted, atol=1e-6 if dtype == "float32" else 1e-12)
        assert_array_equal(boxes.s2, fm.ops.box_count(X).s2)
        assert overlap == pytest.approx(fm.ops.overlap_volume(X, y), rel=1e-12)


def test_device_input_is_refused_by_the_cpu(gpu):
    with pytest.raises(fm.BackendError, match="is on GPU 0"):
        fm.characterize(to_device(table(SORTED)[0]), backend="cpu")


def test_the_same_bits_each_time(gpu):
    n_rows = SIFTED if "emulated" in gpu else 3_000_000  # A card's races need a full card.
    X, y = map(to_device, table(n_rows, gaps=True))
    assert_array_equal(*(fm.characterize(X, y).to_numpy() for _ in range(2)))


def test_the_same_bits_in_both_thread_orders(card):
    X, y = table(SIFTED, gaps=True)
    forward = fm.characterize(X, y, backend="cuda").to_numpy()
    card.reverse = True
    assert_array_equal(fm.characterize(X, y, backend="cuda").to_numpy(), forward)


@pytest.mark.parametrize("gaps", [False, True])
def test_device_input_is_used_in_place_and_only_summaries_come_back(card, monkeypatch, gaps):
    monkeypatch.setattr(fold, "MAX_BLOCK_ROWS", 10_000)
    X, y = map(to_device, table(40_000, dtype="float32", gaps=gaps))
    card.uploaded_bytes = 0
    # The sample and the bins' tables do cross the bus. They stop growing in a far longer table.
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 50)
    monkeypatch.setattr(sifting, "MAX_BUCKETS", 32)
    fm.characterize(X, y, bins=2)
    assert max(card.uploaded_bytes, card.downloaded_bytes) < X.nbytes / 100
    assert not [name for name in card.launches if "double" in name]


def test_host_input_larger_than_the_card_is_streamed(card):
    X, y = table(60_000)
    card.total_bytes = X.nbytes * 3 // 4
    assert_as_on_cpu(fm.characterize(X, y, backend="cuda"), X, y)
    assert card.largest_array_bytes < X.nbytes / 4


def test_host_input_larger_than_the_budget_gives_the_same_answer(gpu, monkeypatch):
    monkeypatch.setattr("fastmeta.backends.cuda.upload._BAND_BYTES", 2**14)
    X, y = table(20_000 if "emulated" in gpu else 1_000_000)
    with fm.config_context(memory=X.nbytes * 3 // 4):
        streamed = fm.characterize(X, y, backend="cuda")
    assert_as_on_cpu(streamed, X, y)


def test_a_card_that_runs_out_of_memory_falls_back_and_is_left_empty(gpu):
    if "emulated" in gpu:
        pytest.skip("needs a real GPU")
    pool = xp.get_default_memory_pool()
    before = pool.total_bytes()

    def job(backend):
        if backend.name == "cuda":
            held = xp.zeros(2**28, np.uint8)
            held += xp.empty(2**44, np.uint8)[0]
        return backend.name

    with pytest.warns(fm.BackendFallbackWarning, match="Free some"):
        assert dispatch(job, name="job", backend="auto", work=np.inf) == "cpu"
    assert pool.total_bytes() <= before
    X, y = table(SORTED)
    assert_as_on_cpu(fm.characterize(to_device(X), y), X, y)


def test_a_prepared_table_stays_on_its_card(card):
    X, y = table(SIFTED)
    card.count = 2
    prepared = fm.prepare(X, y, categorical=[0], backend="cuda:1")
    assert card.uploaded_bytes >= 5 * X[:, 0].nbytes
    card.uploaded_bytes = 0
    assert_as_on_cpu(fm.characterize(prepared, bins=2), X, y, categorical=[0], bins=2)
    assert card.uploaded_bytes < X.nbytes / 100
    assert_as_on_cpu(fm.characterize(prepared, backend="cpu"), X, y, "cpu", categorical=[0])


def test_input_on_another_gpu_is_typed_and_measured_there(card):
    X, y = table(SORTED)
    card.count = 2
    with xp.cuda.Device(1):
        resident, labels = to_device(X), to_device(y)
    assert_as_on_cpu(fm.characterize(resident, labels), X, y)
    assert fm.ops.correlation(resident).device.id == 1


def test_estimators_work_on_the_gpu_of_their_input(card):
    X, y = release.table(40)
    card.count = 2
    with xp.cuda.Device(1):
        resident = to_device(X)
    partly = fm.preprocessing.Standardizer(categorical=[0])
    for model in fm.selection.RankSelector(k=2), partly, fm.decomposition.PCA(2):
        result = model.fit(resident, y).transform(resident)
        assert (result.device.id, model.inverse_transform(result).device.id) == (1, 1)
        np.testing.assert_allclose(result.get(), model.transform(X), atol=1e-9)


@pytest.mark.parametrize("launches", [0, 4, 12])
def test_a_failure_at_any_point_gives_the_cpus_answer(card, launches):
    import cupy

    X, y = table(SIFTED)
    prepared = fm.prepare(X, y, backend="cuda")
    card.fault = cupy.cuda.memory.OutOfMemoryError(8, 8)
    card.launches_before_fault = card.launches.total() + launches
    with pytest.raises(fm.BackendError, match=r"characterize failed on the GPU.*Out of memory"):
        fm.characterize(to_device(X), y)
    card.launches_before_fault = card.launches.total() + launches
    with pytest.warns(fm.BackendFallbackWarning) as caught:
        profile = fm.characterize(prepared)
    assert [warning.filename for warning in caught] == [__file__]
    assert_as_on_cpu(profile, X, y, backend="cpu")
