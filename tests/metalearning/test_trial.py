import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastmeta as fm
from fastmeta.engine.dataset import compute
from fastmeta.metalearning import candidates, trial
from fastmeta.metalearning.learners import FoldEvaluator
from fastmeta.metalearning.restricted import RestrictedSelector
from fastmeta.metalearning.trial import Protocol, run_trial
from tests.filters.tables import mixed, named
from tests.metalearning.worlds import table
from tests.reduce.conventions import check_conventions

ONCE = Protocol(max_repeats=1)


def test_the_evaluator_is_the_mean_of_four_pipelines():
    X, y = table(200)
    y, is_test, kept = y ^ (X[:, 3] > 1), np.arange(200) >= 150, np.array([1, 1, 0, 1], bool)
    learners = [
        GaussianNB(var_smoothing=0.01),
        KNeighborsClassifier(),
        DecisionTreeClassifier(min_samples_leaf=2, random_state=0),
        LogisticRegression(tol=1e-3),
    ]
    fitted = (make_pipeline(StandardScaler(), one).fit(X[:150, kept], y[:150]) for one in learners)
    expected = 50 * np.mean([one.score(X[150:, kept], y[150:]) for one in fitted])
    assert FoldEvaluator(X, y, np.zeros(4, bool), is_test).hits(kept) == pytest.approx(expected)


def test_the_evaluator_reads_levels_gaps_and_constants():
    level = np.tile([0, 1, 2, np.nan], 20)
    values = np.c_[np.full(80, 3.17), level, np.full(80, np.nan), np.arange(80) * 1e300]
    evaluator = FoldEvaluator(
        values, (level == 1).astype(int), np.arange(4) == 1, np.arange(80) >= 60
    )
    assert evaluator.hits(np.array([1, 1, 1, 0], bool)) == 20
    assert evaluator.hits(np.array([1, 0, 1, 0], bool)) == 15
    assert np.isfinite(evaluator.train).all()


def test_selection_never_sees_the_test_rows():
    """On noise, features chosen with the test rows' help would score about 0.9."""
    X, y = table(60, 1500)[0], np.arange(60) % 2
    names = ["sum_squares_ratio"]
    results = run_trial(fm.prepare(X, y), names, Protocol(), np.random.default_rng(0))
    assert results[names[0]].accuracy < 0.65
    assert results[names[0]].share_kept == pytest.approx(78 / 1500)


def test_a_result_does_not_depend_on_the_other_candidates():
    dataset = fm.prepare(*table(60))
    alone, both = (
        run_trial(dataset, names, ONCE, np.random.default_rng(1))["cfs"]
        for names in (["cfs"], ["relieff", "cfs"])
    )
    assert alone[:2] == both[:2]
    assert alone.accuracy > 0.9


def test_folds_are_stratified_partitions():
    labels = np.repeat([0, 1, 2], [40, 10, 1])
    folds = np.array([*trial._folds(labels, Protocol(), np.random.default_rng(0))])
    assert_array_equal(folds.reshape(2, 5, -1).sum(axis=1), 1)
    assert_array_equal(folds[:, labels == 1].sum(axis=1), 2)


def test_the_sample_is_stratified_and_whole_rows(backend):
    row = np.arange(300.0)
    y = np.where(row % 10 == 0, np.nan, row % 10 > 6)
    dataset = fm.prepare({"kind": np.where(row % 2, "odd", None), "row": row}, y)
    values, labels = compute(
        dataset, lambda data: trial._sample(data, 90, 0), name="", backend=None
    )
    assert np.bincount(labels).tolist() == [60, 30]
    assert_array_equal(labels, y[values[:, 1].astype(int)])
    assert_array_equal(np.isnan(values[:, 0]), values[:, 1] % 2 == 0)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 6])
def test_a_candidate_runs_unless_it_has_an_obstacle(seed):
    columns, y = mixed(seed, 40, 2, n_classes=2 + seed % 2)
    dataset = fm.prepare(named(columns), y)
    excluded = compute(dataset, candidates.obstacles, name="", backend=None)
    for name in candidates.CANDIDATES:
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
