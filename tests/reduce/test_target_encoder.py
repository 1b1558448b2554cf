import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as theirs
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import fastmeta as fm
from fastmeta.preprocessing import TargetEncoder
from tests.cuda_harness import on_device, to_device
from tests.reduce.conventions import check_conventions

KINDS = "binary", "multiclass", "continuous"


def problem(kind, n_rows=150, n_levels=12):
    random = np.random.default_rng(0)
    X = random.integers([n_levels, 3], size=(n_rows, 2)).astype(float)
    y = X[:, 0] / n_levels + random.normal(size=n_rows)
    X[random.random(n_rows) < 0.1, 0] = np.nan
    cuts = {"binary": [1], "multiclass": [0, 1]}
    return X, np.digitize(y, cuts[kind]) if kind in cuts else y


def words(X):
    return pa.table({"word": [None if np.isnan(x) else f"w{x}" for x in X[:, 0]], "x": X[:, 1]})


@pytest.mark.parametrize("smooth", ["auto", 0, 3.5])
@pytest.mark.parametrize("kind", KINDS)
def test_equals_scikit_learn_in_every_fold(backend, kind, smooth):
    (X, y), cv = problem(kind, 90), KFold(3, shuffle=True, random_state=0)
    ours = TargetEncoder(smooth=smooth, cv=cv, categorical=[0, 1])
    peer, crossed = theirs.TargetEncoder(smooth=smooth), ours.fit_transform(X, y)
    for train, test in cv.split(X):
        assert_allclose(crossed[test], peer.fit(X[train], y[train]).transform(X[test]), atol=1e-12)
    later = np.array([[99, np.nan], [np.nan, 1], [2, 2]])
    assert_allclose(ours.transform(later), peer.fit(X, y).transform(later), atol=1e-12)
    assert_allclose(np.concatenate(ours.encodings_), np.concatenate(peer.encodings_), atol=1e-12)
    assert_allclose(ours.target_mean_, peer.target_mean_)
    assert_array_equal(ours.classes_, peer.classes_)
    assert_array_equal(ours.get_feature_names_out(), peer.get_feature_names_out())
    assert ours.target_type_ == kind


@pytest.mark.parametrize(
    ("kind", "encoding"), [("binary", "mean"), ("binary", "woe"), ("continuous", "mean")]
)
def test_a_noise_column_of_many_levels_does_not_leak_the_target(kind, encoding):
    n_rows = 10_000
    y = problem(kind, n_rows)[1]
    noise = {"id": np.random.default_rng(1).integers(1000, size=n_rows).astype(str)}
    encoder = TargetEncoder(encoding=encoding)
    # Each pair of rows counts twice, so the correlation's standard error is sqrt(2 / N).
    assert (
        abs(np.corrcoef(encoder.fit_transform(noise, y)[:, 0], y)[0, 1]) < 3 * (2 / n_rows) ** 0.5
    )
    assert np.corrcoef(encoder.transform(noise)[:, 0], y)[0, 1] > 0.25


def test_a_rows_own_target_never_reaches_its_code():
    X, y = problem("continuous")
    changed = np.where(np.arange(len(y)) == 7, 50, y)
    before, after = (TargetEncoder().fit_transform(words(X), own)[:, 0] for own in (y, changed))
    assert after[7] == pytest.approx(before[7], abs=1e-12)
    assert np.abs(after - before).max() > 1


def test_scikit_learns_checks_with_a_column_to_encode():
    by_design = "check_transformer_general", "check_transformer_data_not_an_array"
    reasons = dict.fromkeys(by_design, "fit_transform is cross-fitted, and transform is not")
    check_conventions(TargetEncoder(categorical=[0]), expected_failed_checks=reasons)


def test_the_weight_of_evidence():
    table, y = {"a": [*"uuuvvvvvww"]}, [1, 1, 0, 1, 0, 0, 0, 0, 1, 1]
    later = {"a": [*"uvw", "new", None]}
    found = TargetEncoder(encoding="woe").fit(table, y).transform(later)[:, 0]
    assert_allclose(found, np.log([2.5 / 1.5, 1.5 / 4.5, 2.5 / 0.5, 1, 1]), atol=1e-15)
    X, y = problem("multiclass")
    means, woe = (TargetEncoder(smooth=2, encoding=e).fit(words(X), y) for e in ("mean", "woe"))
    p, prior = means.transform(words(X))[:, :3], means.target_mean_
    assert_allclose(woe.transform(words(X))[:, :3], np.log(p / (1 - p) * (1 - prior) / prior))


@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_counts_as_so_many_rows(backend, tiny_blocks, kind):
    X, y = problem(kind)
    weights = np.arange(len(y)) % 3
    table = words(X).append_column("w", [weights]).append_column("y", [y])
    weighted = TargetEncoder().fit(table, "y", sample_weight="w")
    repeated = TargetEncoder().fit(words(X.repeat(weights, axis=0)), y.repeat(weights))
    assert_allclose(weighted.transform(table), repeated.transform(words(X)), atol=1e-12)


@pytest.mark.parametrize("cv", [4, GroupKFold(4)], ids=repr)
def test_a_group_stays_in_one_fold(cv):
    group = np.arange(80) // 4
    table, y = {"a": group.astype(str), "group": group}, np.sin(group)
    encoded = TargetEncoder(cv=cv).fit_transform(table, y, groups="group")
    assert encoded.shape == (80, 1)
    assert len(np.unique(encoded.round(12))) == 4  # Each level is unseen, and gets its fold's mean.


def test_rows_without_a_label_are_encoded_but_do_not_count():
    X, y = problem("continuous")
    y[:20] = np.nan
    encoded = TargetEncoder().fit_transform(words(X), y)
    rest = TargetEncoder()
    assert_allclose(encoded[20:], rest.fit_transform(words(X[20:]), y[20:]))
    assert_allclose(encoded[:20], rest.transform(words(X[:20])))


@pytest.mark.parametrize(("factor", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_a_target_on_any_scale(factor, shift):
    X, y = problem("continuous")
    moved = TargetEncoder(task="regression").fit_transform(words(X), y * factor + shift)[:, 0]
    expected = TargetEncoder().fit_transform(words(X), y)[:, 0]
    assert_allclose((moved - shift) / factor, expected, atol=1e-6)


def test_one_class_a_rare_class_and_an_empty_column():
    table = {"a": [*"uuvvww"], "none": [None] * 6}
    assert_array_equal(TargetEncoder().fit_transform(table, ["k"] * 6)[:, 0], 1)
    encoder = TargetEncoder(encoding="woe")
    assert np.isfinite(encoder.fit_transform(table, [*"kkkllm"])[:, :3]).all()
    assert list(encoder.get_feature_names_out()) == ["a_k", "a_l", "a_m", "none"]
    assert_array_equal(encoder.transform({"a": ["x"], "none": ["word"]}), [[0, 0, 0, np.nan]])


def test_a_pipeline_cross_fits_and_keeps_the_index():
    pytest.importorskip("pandas")
    X, y = problem("continuous")
    frame = words(X).to_pandas().set_axis(np.arange(len(y))[::-1])
    steps = make_pipeline(TargetEncoder(), LinearRegression()).set_output(transform="pandas")
    encoded = steps[0].fit_transform(frame, y)
    assert encoded.index.equals(frame.index)
    assert_allclose(steps.fit(frame, y)[1].coef_, LinearRegression().fit(encoded, y).coef_)


def test_device_input_is_encoded_there(gpu):
    X, y = problem("multiclass", 60)
    encoder = TargetEncoder(categorical=[0])
    encoded = encoder.fit_transform(to_device(X), to_device(y))
    assert on_device(encoded)
    assert_allclose(encoded.get(), encoder.fit_transform(X, y), atol=1e-12)
    assert_allclose(encoder.transform(to_device(X)).get(), encoder.transform(X))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_stream_and_a_prepared_table_give_what_the_table_does(tmp_path, kind):
    from fastmeta.data.tables import open_table

    X, y = problem(kind, 5000, 300)
    table = words(X).append_column("y", [y])
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=900)
    expected = TargetEncoder().fit_transform(table, "y")
    assert_allclose(TargetEncoder().fit_transform(fm.prepare(table, "y")), expected)
    with fm.config_context(memory="1MB"):
        stream = open_table(tmp_path / "t.parquet", stream=True)
        assert len([*stream.batches()]) > 1
        assert_allclose(TargetEncoder().fit_transform(stream, "y"), expected, atol=1e-12)


def test_dask_is_encoded_lazily():
    dd, da = pytest.importorskip("dask.dataframe"), pytest.importorskip("dask.array")
    X, y = problem("multiclass")
    frame, encoder = words(X).to_pandas().assign(y=y), TargetEncoder(categorical=[0])
    lazy = dd.from_pandas(frame, npartitions=5)
    lazy, kept = (
        lazy.map_partitions(lambda part: part[part.index >= 40]),
        frame[40:],
    )  # The first partition is then empty.
    encoded = encoder.fit_transform(lazy, "y").compute()
    assert encoded.index.equals(kept.index)
    assert_allclose(encoder.transform(lazy).compute(), encoder.transform(kept))
    assert_allclose(encoded, encoder.fit_transform(kept, "y"))
    lazy = encoder.fit_transform(da.from_array(X, (40, 1)), da.from_array(y, 70))
    assert_allclose(lazy.compute(), encoder.fit_transform(X, y))


def test_what_does_not_fit_the_budget_is_refused():
    rows = np.arange(4000)
    with fm.config_context(memory="1MB"):
        with pytest.raises(fm.MemoryBudgetError, match="Encoding 4,000 rows as 40 columns"):
            TargetEncoder(task="classification").fit_transform({"a": rows % 2 == 0}, rows % 40)
        with pytest.raises(fm.MemoryBudgetError, match="4,000 levels and 9 classes"):
            TargetEncoder().fit({"a": rows.astype(str)}, rows % 9)


def test_guesses_are_pointed_out():
    X, y = problem("binary")
    with pytest.warns(UserWarning, match="Name numeric codes in categorical="):
        assert_array_equal(TargetEncoder().fit_transform(X, y), X)
    with pytest.warns(UserWarning, match="20 distinct whole numbers were taken as classes"):
        TargetEncoder().fit(words(X), np.arange(len(y)) % 20)


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"smooth": -1}, {}, "smooth.* from 0 up"),
        ({"smooth": 0, "encoding": "woe"}, {}, "smooth.* above 0"),
        ({"encoding": "woe"}, {}, "weight of evidence needs classes"),
        ({"cv": 1}, {}, "cv must be a whole number from 2"),
        ({"cv": TimeSeriesSplit()}, {}, "test each row once"),
        ({}, {"groups": [0] * 150}, "more than one group"),
        ({}, {"sample_weight": [-1] * 150}, "not negative"),
    ],
)
def test_bad_input(options, given, message):
    X, y = problem("continuous")
    with pytest.raises(ValueError, match=message):
        TargetEncoder(**options).fit_transform(words(X), y, **given)
