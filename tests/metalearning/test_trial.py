import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastmeta as fm
from fastmeta.engine.dataset import compute
from fastmeta.metalearning import candidates, learners
from fastmeta.metalearning.judge import CLASSIC, FoldEvaluator, Judge
from fastmeta.metalearning.restricted import RestrictedSelector
from fastmeta.metalearning.rows import Rows, _stratified
from fastmeta.metalearning.trial import Protocol, Setup, Trial, run_trial
from fastmeta.ops.boosting.target import Outcome
from tests.filters.tables import mixed, named
from tests.metalearning.worlds import rare_classes, table
from tests.reduce.conventions import check_conventions

ONCE = Setup(Protocol(max_repeats=1))


def evaluator(X, y, n_train, judge=Judge(), **roles):  # noqa: B008
    rows = Rows.draw(fm.prepare(X, y, **roles), len(y), 0, None)
    return FoldEvaluator(rows, judge, np.arange(n_train), np.arange(n_train, len(y)), 0)


def test_the_judge_of_format_1_is_the_mean_of_four_pipelines():
    X, y = table(200)
    y, kept = y ^ (X[:, 3] > 1), np.array([1, 1, 0, 1], bool)
    models = [
        GaussianNB(var_smoothing=0.01),
        KNeighborsClassifier(),
        DecisionTreeClassifier(min_samples_leaf=2, random_state=0),
        LogisticRegression(tol=1e-3),
    ]
    fitted = (make_pipeline(StandardScaler(), one).fit(X[:150, kept], y[:150]) for one in models)
    expected = np.mean([one.score(X[150:, kept], y[150:]) for one in fitted])
    assert evaluator(X, y, 150, Judge("accuracy", CLASSIC)).score(kept) == pytest.approx(expected)


@pytest.mark.parametrize("n_columns", [5, 60])
def test_the_linear_models_equal_scikit_learns(n_columns):
    X, y = table(50, n_columns)[0], np.arange(50) % 3
    known, asked, response = X[:40], X[40:], X[:40, 0] * 7 + 3
    expected = Ridge(n_columns).fit(known, response).predict(asked)
    assert_allclose(learners.linear(known, Outcome(response, 0, None), asked)[:, 0], expected)
    # Its shrinkage is ours, but for a factor in the covariance.
    trained, share = Outcome(y[:40], 3, None), n_columns / (40 + n_columns)
    lda = LinearDiscriminantAnalysis("lsqr", shrinkage=share).fit(known, y[:40])
    odds = np.exp((lda.decision_function(asked) - np.log(lda.priors_)) * (1 - share))
    expected = odds * trained.priors() / (odds @ trained.priors())[:, None]
    assert_allclose(learners.linear(known, trained, asked), expected, atol=1e-9)


def test_the_evaluator_reads_levels_gaps_and_constants():
    level = np.tile([0, 1, 2, np.nan], 20)
    values = np.c_[np.full(80, 3.17), level, np.full(80, np.nan), np.arange(80) * 1e300]
    fold = evaluator(values, level == 1, 60, categorical=[1])
    assert fold.score(np.array([1, 1, 1, 1], bool)) == 1
    assert fold.score(np.array([1, 0, 1, 0], bool)) == fold.constant == pytest.approx(0.5)


def test_the_default_score_sees_a_rare_class_that_accuracy_misses():
    X, y = rare_classes(2000)
    every, without_one = np.ones(16, bool), np.arange(16) != 7
    balanced, plain = (evaluator(X, y, 1300, Judge(scoring)) for scoring in (None, "accuracy"))
    assert balanced.score(every) - balanced.score(without_one) > 0.1
    assert plain.score(every) - plain.score(without_one) < 0.02


def test_an_estimator_and_a_scoring_give_scikit_learns_figures():
    X, y = table(90)
    y = np.where(y ^ (X[:, 3] > 1), "yes", "no")
    for scoring, reference in ("roc_auc", "roc_auc"), (None, "balanced_accuracy"):
        setup = ONCE._replace(judge=Judge(scoring, LogisticRegression()))
        trial = Trial.of(fm.prepare(X, y), X, setup, np.random.default_rng(0))
        for fold in trial.folds:
            trial.test(fold, ["all"])
        folds = [fold[:2] for fold in trial.folds]
        expected = cross_val_score(LogisticRegression(), X, y, cv=folds, scoring=reference).mean()
        # The default weighs a class by its rows in all folds, which differ by one.
        assert trial.results()["all"].accuracy == pytest.approx(
            expected, abs=0 if scoring else 0.005
        )
        assert trial.constant == pytest.approx(0.5, abs=0 if scoring else 0.005)


@pytest.mark.parametrize("estimator", [None, LinearRegression()])
@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "neg_mean_absolute_error",
        metrics.make_scorer(metrics.mean_squared_error, greater_is_better=False),
    ],
)
def test_a_score_does_not_depend_on_the_unit_of_the_response(scoring, estimator):
    X, setup = table(90)[0], ONCE._replace(judge=Judge(scoring, estimator))
    small, large = (
        run_trial(fm.prepare(X[:, 1:], y), None, [], setup, np.random.default_rng(0))[
            "all"
        ].accuracy
        for y in (X[:, 0] + 3 * X[:, 1]) * np.array([[2.0**-10], [2.0**30]])
    )
    assert 0.5 < small == pytest.approx(large)


def test_selection_never_sees_the_test_rows():
    """On noise, features chosen with the test rows' help would score about 0.9."""
    X, y = table(60, 1500)[0], np.arange(60) % 2
    names = ["sum_squares_ratio"]
    results = run_trial(fm.prepare(X, y), X, names, Setup(), np.random.default_rng(0))
    assert results[names[0]].accuracy < 0.65
    assert results[names[0]].share_kept == pytest.approx(78 / 1500)


def test_a_result_does_not_depend_on_the_other_candidates():
    dataset = fm.prepare(*table(60))
    alone, both = (
        run_trial(dataset, None, names, ONCE, np.random.default_rng(1))["cfs"]
        for names in (["cfs"], ["relieff", "cfs"])
    )
    assert alone[:2] == both[:2]
    assert alone.accuracy > 0.9


def test_folds_are_stratified_partitions():
    labels = np.repeat([0, 1, 2], [40, 10, 1])
    rows = Rows.draw(fm.prepare(table(51)[0], labels), 100, 0, None)
    trains, tests = zip(*rows.folds(5, np.random.default_rng(0)), strict=True)
    assert_array_equal(np.sort(np.concatenate(tests)), np.arange(51))
    assert_array_equal(np.bincount(np.concatenate(trains)), 4)
    assert [np.sum(labels[test] == 1) for test in tests] == [2] * 5


@given(st.lists(st.integers(1, 3000), min_size=2, max_size=6), st.integers(20, 1000))
def test_a_sample_is_in_proportion_but_for_rare_classes(counts, size):
    labels = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    drawn = np.bincount(labels[_stratified(labels, size, np.random.default_rng(0))], minlength=6)
    least = min(30, size // (4 * len(counts)))
    due = np.minimum(np.maximum(np.multiply(counts, size / len(labels)), least), counts)
    assert_allclose(drawn[: len(counts)], due, atol=1)
    assert drawn.sum() <= 1.25 * size


def test_the_sample_is_stratified_and_whole_rows(backend):
    row = np.arange(300.0)
    y = np.where(row % 10 == 0, np.nan, row % 10 > 6)
    dataset = fm.prepare({"kind": np.where(row % 2, "odd", None), "row": row}, y)
    rows = Rows.draw(dataset, 90, 0, None)
    values, labels = rows.values, rows.outcome.values
    assert np.bincount(labels).tolist() == [60, 30]
    assert_array_equal(labels, y[values[:, 1].astype(int)])
    assert_array_equal(np.isnan(values[:, 0]), values[:, 1] % 2 == 0)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 6])
def test_a_candidate_runs_unless_it_has_an_obstacle(seed):
    columns, y = mixed(seed, 40, 2, n_classes=2 + seed % 2)
    dataset = fm.prepare(named(columns), y)
    excluded = compute(dataset, candidates.obstacles, name="", backend=None)
    for name in candidates.candidates_for("classification"):
        selector = candidates.build(name, dataset.shape, random_state=0)
        if name in excluded:
            with pytest.raises(ValueError, match=r"two classes|needs numbers|missing"):
                selector.fit(dataset)
        else:
            share = selector.fit(dataset).get_support().mean()
            assert share == (candidates.known_share(name, 2) or share) > 0


@pytest.mark.parametrize("name", ["fractal", "genetic"])
def test_a_wide_table_is_cut_to_its_best_200(name):
    X, y = table(60, 400)
    X = X[:, ::-1]
    selector = candidates.build(name, X.shape, random_state=0).fit(X, y)
    best = np.argsort(-fm.selection.information_gain(X, y), kind="stable")[:200]
    assert selector.selector_.n_features_in_ == 200
    assert set(selector.get_support(indices=True)) == set(best[selector.selector_.support_])
    assert selector.support_[398]
    assert_allclose(selector.transform(X), X[:, selector.support_])


def test_restricted_conventions():
    check_conventions(RestrictedSelector(fm.selection.MRMRSelector(), shortlist=2))
