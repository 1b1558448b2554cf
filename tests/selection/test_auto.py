"""AutoSelector, BorutaSelector and SequentialSelector."""

import json
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.ops.boosting.target import Outcome
from fastmeta.selection import AutoSelector, BorutaSelector, SequentialSelector
from fastmeta.selection.elimination import judges, linear, ranking, search
from fastmeta.selection.elimination.sample import Sample
from tests.reduce.conventions import check_conventions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def planted(n_rows=800, n_columns=12, seed=0):
    """Columns 1 and 4 matter only together, and 2 by itself."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    return X, X[:, 1] * X[:, 4] + X[:, 2] + 0.2 * random.normal(size=n_rows)


def chosen(selector):
    return selector.get_support(indices=True).tolist()


@pytest.fixture
def few_trees(monkeypatch):
    for module in judges, ranking:
        few = replace(module.TREES, n_trees=2, depth=2, rate=0.5, n_stages=1)
        monkeypatch.setattr(module, "TREES", few)


@pytest.mark.parametrize(
    "as_target", [np.positive, np.signbit, lambda y: np.digitize(y, [-1, 0, 1])]
)
def test_it_finds_what_was_planted(as_target):
    X, y = planted()
    selector = fm.select(X, as_target(y))
    assert chosen(selector) == [1, 2, 4]
    assert sorted(selector.ranking_) == [*range(1, 13)]
    assert_array_equal(selector.stability_, selector.support_)
    curve = selector.curve_.to_pandas().set_index("n_features")
    assert (selector.score_, selector.score_all_) == (curve.score[3], curve.score[12])
    assert selector.score_ > selector.score_all_ > curve.score[1]
    assert (curve.standard_error > 0).all()
    assert str(pickle.loads(pickle.dumps(selector))).startswith("Kept 3 of 12 columns.")


def test_the_same_bits_on_any_back_end_and_threads(backend, few_trees):
    X, y = planted(60, 3 + 2)
    with fm.config_context(threads=3):
        found = fm.select(X[:, 1:4], y, cv=2)
    with fm.config_context(threads=1):
        expected = fm.select(X[:, 1:4], y, cv=2, backend="cpu")
    assert found.curve_ == expected.curve_
    assert_array_equal(found.ranking_, expected.ranking_)


@pytest.mark.parametrize("seed", range(3))
def test_a_mixed_table_with_identifiers_and_a_noise_column_of_many_levels(seed):
    random, (X, y) = np.random.default_rng(seed), planted(3000, 6, seed)
    town = random.integers(60, size=3000)
    y = y + random.normal(size=60)[town] + (is_absent := random.random(3000) < 0.2)
    table = pd.DataFrame(X).add_prefix("x").assign(town=town.astype(str), y=y).sort_values("y")
    table["gaps"] = pd.Series(np.where(is_absent, np.nan, 1.0))
    table["code"] = random.integers(1500, size=3000).astype(str)
    table["row"], table["userId"] = np.arange(3000), np.arange(3000) ** 3
    with pytest.warns(UserWarning, match="identifiers: 'row', 'userId'"):
        selector = fm.select(table, "y")
    assert set(selector.get_feature_names_out()) == {"x1", "x2", "x4", "town", "gaps"}
    assert list(selector.transform(table).columns) == list(selector.get_feature_names_out())


def test_rare_classes_keep_their_columns_in_a_sample_too(monkeypatch):
    monkeypatch.setattr(search, "FIRST_ROWS", 2000)
    X = np.random.default_rng(0).normal(size=(100_000, 8))
    y = np.select([X[:, 0] > 2.4, X[:, 3] > 2.4, X[:, 5] < -2.4], [1, 2, 3], 0)
    selector = fm.select(X, y)
    assert chosen(selector) == [0, 3, 5]
    assert selector.n_rows_ < 10_000
    assert "the choice had settled" in str(selector)


def test_a_sample_grows_until_it_finds_the_weak_columns(monkeypatch):
    monkeypatch.setattr(search, "FIRST_ROWS", 60)
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 12))
    selector = fm.select(X, X[:, :4] @ [1, 0.25, 0.2, 0.2] + random.normal(size=30_000))
    assert {0, 1, 2, 3} <= set(chosen(selector))
    assert 240 < selector.n_rows_ < 30_000


@pytest.mark.parametrize("kind", ["stream", "dask"])
def test_large_input_gives_the_choice_of_the_table_in_memory(tmp_path, kind):
    X, y = planted(6000, 6)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    table.to_parquet(tmp_path / "t.parquet", row_group_size=1000)
    if kind == "dask":
        large = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=4)
    else:
        large = fm.read(tmp_path / "t.parquet", stream=True)
    with fm.config_context(memory="1.5MB"):
        found, expected = fm.select(large, "y"), fm.select(table, "y")
    assert found.curve_ == expected.curve_
    assert chosen(found) == [1, 2, 4]
    assert 1000 < found.n_rows_ < 2000
    with fm.config_context(memory="400kB"), pytest.raises(fm.MemoryBudgetError, match="1,000 rows"):
        fm.select(large, "y")


def test_a_wide_table():
    X = np.random.default_rng(0).normal(size=(150, 3000))
    selector = fm.select(X, 2 * X[:, 7] + 1.5 * X[:, 2000] ** 2, cv=3)
    assert set(selector.ranking_.argsort()[:2]) == {7, 2000}
    assert len(chosen(selector)) < 10


def test_a_long_report_says_what_a_short_list_scores(few_trees):
    selector = fm.select(*planted(100, 25), k=24, cv=2)
    score = dict(zip(*selector.curve_.select([0, 1]).to_pydict().values(), strict=True))[20]
    assert f"k=20 scores {score:.4g}." in str(selector)


def test_k_keep_and_tolerance():
    X, y = planted(400, 6)
    assert chosen(fm.select(X, y, k=1)) == chosen(fm.select(X, y, tolerance=1.0)) == [2]
    assert chosen(fm.select(X, y, keep=[0])) == [0, 1, 2, 4]
    assert chosen(fm.select(X, y, keep=[0, 5], k=2)) == [0, 5]
    with pytest.warns(UserWarning, match="k=9 is more"):
        assert fm.select(X, y, k=9).support_.all()


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_units_do_not_matter(factor):
    X, y = planted(300, 6)
    scaled, plain = fm.select(X * factor, y * factor, task="regression"), fm.select(X, y)
    assert chosen(scaled) == chosen(plain)
    assert scaled.score_ == pytest.approx(plain.score_, abs=0.02)


def test_groups_and_time_order_expose_a_column_that_only_memorises():
    random = np.random.default_rng(0)
    group, x = np.repeat(np.arange(30), 30), random.normal(size=900)
    table = {"x": x, "mark": random.normal(size=30)[group].astype(str), "g": group}
    y = x + random.normal(size=30)[group]
    shuffled = fm.select(table, y, ignore=["g"])
    assert shuffled.score_ > 0.9
    for honest in (
        fm.select(table, y, groups="g"),
        fm.select(table, y, ignore=["g"], cv=TimeSeriesSplit(5)),
    ):
        assert honest.score_ < 0.7


def test_weights_choose_the_rows_that_count():
    X, _ = planted(1000, 5)
    is_first = np.arange(1000) % 2 == 0
    y = np.where(is_first, X[:, 0], X[:, 3]) + X[:, 1] > 0
    assert chosen(fm.select(X, y, sample_weight=is_first + 1e-4)) == [0, 1]
    assert chosen(BorutaSelector().fit(X, y, sample_weight=1.0 - is_first)) == [1, 3]


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [
        ({"scoring": "roc_auc"}, 0.95, 1),
        ({"scoring": "f1"}, 0.85, 1),
        ({"scoring": lambda model, X, y: np.mean(model.predict(X) == y)}, 0.85, 1),
        ({"estimator": make_pipeline(StandardScaler(), LogisticRegression()), "cv": 3}, 0.25, 0.5),
        ({"estimator": LinearSVC(), "cv": 3}, 0.7, 0.85),
        ({"estimator": "lda", "scoring": "accuracy", "cv": 3}, 0.7, 0.85),
    ],
)
def test_other_scores_and_judges(options, least, most):
    X, y = planted(600, 6)
    selector = fm.select(pd.DataFrame(X), np.where(y > 0, "up", "down"), **options)
    assert least < selector.score_ < most
    assert selector.ranking_[2] == 1


def test_an_error_is_in_the_targets_units_and_its_tolerance_is_a_share():
    X, y = planted(600, 6)
    selector = fm.select(X, y / 1000, scoring="neg_root_mean_squared_error")
    assert chosen(selector) == [1, 2, 4]
    assert -0.0006 < selector.score_ < -0.0002


def test_a_leak_and_pure_noise_are_named():
    X, y = planted(400, 6)
    with pytest.warns(UserWarning, match="'x6' alone predicts"):
        fm.select(np.c_[X, 3 * y], y)
    with pytest.warns(UserWarning, match="beat a constant guess"):
        selector = fm.select(X, np.arange(400) % 2)
    assert selector.score_ < 0.02
    assert "optimistic" in str(selector)


def test_a_time_limit_still_gives_a_choice_and_progress_ends():
    (X, y), steps = planted(), []
    with pytest.warns(UserWarning, match="time limit"):
        selector = fm.select(X, y, time_limit=0, progress=lambda *step: steps.append(step))
    assert selector.support_[2]
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1]


@pytest.mark.parametrize("kind", [AutoSelector, BorutaSelector, SequentialSelector])
def test_awkward_targets_and_weights(kind):
    X, y = planted(60, 5)
    for target, weights, message in (
        (np.zeros(60, int), None, "one class"),
        (np.full(60, 0.5), None, "constant"),
        (y, -np.ones(60), "not negative"),
        (y, np.zeros(60), "zero"),
        (y, np.ones(3), "sample_weight has 3"),
    ):
        with pytest.raises(ValueError, match=message):
            kind().fit(X, target, sample_weight=weights)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert kind().fit(X, np.r_[7, X[1:, 0] > 0]).support_[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["c"]}, "Unknown column 'c'"),
        ({"keep": ["y"]}, "'y' is the target"),
        ({"keep": ["a", "b"], "k": 1}, "fewer than the 2"),
        ({"scoring": "accuracy"}, "does not apply to a continuous target"),
        ({"cv": 1}, "cv must be"),
        ({"time_limit": -1}, "time_limit"),
    ],
)
def test_refusals(options, message):
    X, y = planted(60, 5)
    with pytest.raises(ValueError, match=message):
        fm.select({"a": X[:, 0], "b": X[:, 1], "y": y}, "y", **options)


@pytest.mark.parametrize(
    "selector",
    # One check wants a table without its last columns refused, which takes keeping one of them.
    [AutoSelector(cv=2), BorutaSelector(alpha=0.4), SequentialSelector(k=2, keep=[-1], cv=2)],
    ids=repr,
)
def test_conventions(selector):
    reason = "rows are sampled for each tree, as in scikit-learn's forests"
    kinds = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    # Boruta keeps none of their noise, and a Polars frame without columns has no rows to compare.
    without = ["polars"] * isinstance(selector, BorutaSelector)
    check_conventions(selector, without, expected_failed_checks=dict.fromkeys(kinds, reason))


def test_ridge_on_every_size_is_scikit_learns():
    (X, y), train, test = planted(40, 50), np.arange(30), np.arange(30, 40)
    outcome = Outcome(y, 0, np.random.default_rng(0).random(40))
    encoded = linear.Encoded.of(Sample(np.arange(40), X.T, np.zeros(50, bool), outcome))
    order, sizes, trained = np.arange(50)[::-1], [50, 35, 20, 1], outcome.take(train)
    found = linear.ridge_path(encoded, outcome, train, test, order, sizes)
    for size, by_penalty in zip(sizes, found, strict=True):
        Z = encoded.matrix[order[:size]].T
        for penalty, own in zip(linear.PENALTIES, by_penalty, strict=True):
            model = Ridge(penalty * max(size, 30)).fit(
                Z[train], trained.contrasts(), trained.shares
            )
            assert_allclose(own.ravel(), model.predict(Z[test]).ravel(), atol=1e-5)


def test_boruta_keeps_copies_and_its_error_rate():
    X, y = planted()
    X[:, 7] = X[:, 2] + 0.3 * X[:, 7]
    assert chosen(BorutaSelector().fit(X, y)) == [1, 2, 4, 7]
    with pytest.warns(UserWarning, match="none is kept"):
        alarms = sum(
            BorutaSelector(alpha=0.2)
            .fit(planted(80, 10, seed)[0], np.arange(80) % 2)
            .support_.any()
            for seed in range(40)
        )
    assert alarms <= 0.2 * 40


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_sequential_is_scikit_learns(direction):
    from sklearn.feature_selection import SequentialFeatureSelector

    X, y = planted(100, 7)
    expected = SequentialFeatureSelector(Ridge(), n_features_to_select=3, direction=direction)
    found = SequentialSelector("ridge", k=3, direction=direction).fit(X, y)
    assert_array_equal(found.support_, expected.fit(X, y).support_)
    X, y = planted(500, 6)
    assert chosen(SequentialSelector(direction=direction, cv=3, keep=[1]).fit(X, y > 0)) == [
        1,
        2,
        4,
    ]


@pytest.mark.parametrize("method", ["auto", "boruta", "sequential"])
def test_the_command(tmp_path, capsys, method):
    X, y = planted(500, 5)
    pd.DataFrame(X).add_prefix("x").assign(y=y, w=2).to_csv(tmp_path / "t.csv", index=False)
    command = ["select", str(tmp_path / "t.csv"), "--target", "y", "--method", method]
    command += ["--sample-weight", "w", "--format", "json"]
    assert main(command + ["--require", "x1"] * (method != "boruta")) == 0
    assert {row["column"] for row in json.loads(capsys.readouterr().out)} == {"x1", "x2", "x4"}


def test_the_curve_is_drawn(tmp_path):
    pytest.importorskip("matplotlib")
    from fastmeta.plot.canvas import detached_axes

    selector = fm.select(*planted(300, 6))
    line, *_, marker = fm.plot.selection_curve(selector, ax=detached_axes()).lines
    assert list(line.get_ydata()) == selector.curve_["score"].to_pylist()
    assert marker.get_xydata().tolist() == [[3, selector.score_]]


def test_madelon(data_dir):
    from sklearn.ensemble import RandomForestClassifier

    table = fm.read(data_dir / "corpus/madelon.csv.gz").to_pandas()
    y = table.pop("target")
    X = fm.select(table[:2000], y[:2000]).transform(table)
    forest = RandomForestClassifier(200, random_state=0).fit(X[:2000], y[:2000])
    assert X.shape[1] <= 20
    assert forest.score(X[2000:], y[2000:]) >= 0.88


def test_ames(data_dir):
    selector = fm.select(data_dir / "regression/ames.csv.gz", "SalePrice", ignore=["Order", "PID"])
    assert selector.ranking_[selector.feature_names_in_ == "Neighborhood"] <= 10


def test_a_periodic_column_is_seen(monkeypatch):
    monkeypatch.setattr("fastmeta.ops.boosting.binning.EDGE_ROWS", 300)
    X, _ = planted(600, 5)
    X[:, 3] = np.arange(600) % 2
    assert chosen(fm.select(X, X[:, 3] + 0.3 * X[:, 0] > 0.5, k=1)) == [3]


def test_your_estimator_is_judged_on_the_classes_as_they_are(monkeypatch):
    from scipy import sparse

    monkeypatch.setattr(search, "FIRST_ROWS", 2000)
    X, noise = planted(40_000, 5)
    selector = fm.select(
        sparse.coo_matrix(X), X[:, 0] + noise / 3 > 2.6, estimator=LogisticRegression()
    )
    assert selector.n_rows_ < 40_000
    assert 0.3 < selector.score_ < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_constants_are_never_kept_and_a_held_out_share_sees_noise(seed):
    X, y = planted(100, 7, seed)
    X[:, [0, 3, 5, 6]] = 0
    for selector in AutoSelector(), SequentialSelector(cv=3):
        assert set(chosen(selector.fit(X, y))) <= {1, 2, 4}
    with pytest.warns(UserWarning, match="constant guess"):
        assert set(chosen(fm.select(X, np.arange(100) % 2, cv=0.3))) <= {1, 2, 4}


def test_levels_that_repeat_beyond_the_sample_are_no_identifier(monkeypatch):
    monkeypatch.setattr(search, "FIRST_ROWS", 100)
    X, y = planted(20_000, 5)
    X[:, 0] = np.arange(20_000) // 5
    assert "identifier" not in str(fm.select(X, y, categorical=[0]))


def test_a_leak_is_named_beside_columns_that_must_stay():
    X, y = planted(200, 5)
    with pytest.warns(UserWarning, match="'x5' alone predicts"):
        fm.select(np.c_[X, y], y, keep=[0])
