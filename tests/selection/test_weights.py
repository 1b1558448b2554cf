"""Weighted rows in the scorer and the searches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastmeta.backends.cpu import CpuBackend
from fastmeta.ops import SubsetScorer
from fastmeta.ops.subsets import preparation
from fastmeta.ops.subsets.metrics import CLASS_METRICS, REGRESSION_METRICS
from fastmeta.selection import AutoSelector, BorutaSelector, GeneticSelector, SequentialSelector
from tests.selection.test_scorer import CLASSIFIERS, PEERS, classes, some_masks

FITNESSES = [
    *((name, scoring) for name in CLASSIFIERS for scoring in CLASS_METRICS),
    *(("ridge", scoring) for scoring in REGRESSION_METRICS),
]
LOSSES = {name: None if name == "ridge" else "neg_log_loss" for name in PEERS}


def thirds(n_rows, copies=1):
    return ms.PredefinedSplit(np.repeat(np.arange(n_rows) % 3, copies))


def assert_equals_repeated_rows(X, y, seed=0, masks=None, **options):
    weights = np.random.default_rng(seed).integers(4, size=len(y))
    masks = some_masks(X.shape[1]) if masks is None else masks
    weighted = SubsetScorer(X, y, cv=thirds(len(y)), sample_weight=weights, **options)
    repeated = SubsetScorer(
        X.repeat(weights, axis=0), y.repeat(weights), cv=thirds(len(y), weights), **options
    )
    found, expected = (own.score(masks, per_fold=True) for own in (weighted, repeated))
    assert_allclose(found, expected, rtol=1e-8, atol=1e-12)


@given(st.sampled_from(FITNESSES), st.integers(0, 999))
def test_whole_weights_equal_repeated_rows(fitness, seed):
    X, y = classes(150, n_classes=2 if fitness[1] in ("f1", "roc_auc") else 2 + seed % 3, seed=seed)
    assert_equals_repeated_rows(X, y, seed, estimator=fitness[0], scoring=fitness[1])


@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [
        *[("lda", "f1_macro"), ("lda", "roc_auc_ovr"), ("naive_bayes", "neg_log_loss")],
        *[("knn", "matthews_corrcoef"), ("knn", "average_precision"), ("ridge", "r2")],
    ],
)
def test_on_each_back_end(backend, estimator, scoring):
    assert_equals_repeated_rows(*classes(60, 4), estimator=estimator, scoring=scoring)


@pytest.mark.parametrize("estimator", ["lda", "ridge"])
def test_more_columns_than_rows(backend, estimator):
    (X, y), masks = classes(24, 45), np.arange(45) < np.array([[3], [45]])
    assert_equals_repeated_rows(X, y, 0, masks, estimator=estimator, scoring=LOSSES[estimator])


@pytest.mark.parametrize("estimator", PEERS)
def test_in_many_blocks_that_are_read_again(monkeypatch, estimator):
    monkeypatch.setattr(CpuBackend, "block_rows", 23)
    monkeypatch.setattr(preparation, "fits", lambda backend, n_bytes: n_bytes < 20_000)
    assert_equals_repeated_rows(*classes(200, 5), estimator=estimator, scoring=LOSSES[estimator])


@pytest.mark.parametrize("estimator", [*PEERS, LogisticRegression(tol=1e-12)], ids=str)
def test_through_scikit_learns_models(estimator):
    scoring = "explained_variance" if estimator == "ridge" else "jaccard"
    assert_equals_repeated_rows(*classes(n_classes=2), estimator=estimator, scoring=scoring)


@pytest.mark.parametrize("estimator", ["lda", "knn"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_counterparts_follow_the_kernels(estimator, n_classes):
    def log_loss(model, X, y, sample_weight):
        return get_scorer("neg_log_loss")(model, X, y, sample_weight=sample_weight)

    (X, y), weights = classes(n_classes=n_classes), np.random.default_rng(0).lognormal(size=90)
    ours, theirs = (
        SubsetScorer(X, y, estimator=estimator, scoring=scoring, sample_weight=weights)
        for scoring in ("neg_log_loss", log_loss)
    )
    assert_allclose(ours.score(some_masks(7)), theirs.score(some_masks(7)), rtol=1e-8)


@pytest.mark.parametrize(
    "fitness", [own for own in FITNESSES if own[0] not in ("lda", "knn")], ids=str
)
def test_any_weights_are_scikit_learns(fitness):
    (name, scoring), (X, y) = fitness, classes(n_classes=2)
    weights = np.random.default_rng(0).uniform(0.01, 0.2, 90)
    model, expected = Ridge() if name == "ridge" else GaussianNB(), []
    for train, test in thirds(90).split():
        model.fit(X[train], y[train], sample_weight=weights[train])
        expected.append(get_scorer(scoring)(model, X[test], y[test], sample_weight=weights[test]))
    scorer = SubsetScorer(
        X, y, estimator=name, scoring=scoring, cv=thirds(90), sample_weight=weights
    )
    assert_allclose(scorer.score(np.ones(7), per_fold=True), expected, rtol=1e-7)


@pytest.mark.parametrize("estimator", [*CLASSIFIERS, "trees"])
def test_the_unit_of_other_weights_does_not_matter(estimator):
    (X, y), weights = classes(), np.random.default_rng(0).lognormal(size=90)
    options = {"estimator": estimator, "scoring": "neg_log_loss", "cv": 2}
    plain, *scaled = (
        SubsetScorer(X, y, sample_weight=weights * unit, **options).score(some_masks(7))
        for unit in (1, 2.0**-1000, 2.0**1000)
    )
    assert_allclose(scaled, [plain] * 2, rtol=1e-9)
    equal = SubsetScorer(X, y, sample_weight=np.full(90, 0.25), **options).score(some_masks(7))
    assert_allclose(equal, SubsetScorer(X, y, **options).score(some_masks(7)), rtol=1e-9)


@pytest.mark.parametrize("estimator", [*PEERS, "trees", GaussianNB()], ids=str)
def test_a_fold_without_weight_is_left_out(estimator):
    (X, y), weights = classes(), np.arange(90) % 3
    scorer = SubsetScorer(X, y, estimator=estimator, cv=thirds(90), sample_weight=weights)
    by_fold = scorer.score(np.ones(7), per_fold=True)
    assert_array_equal(np.isnan(by_fold), [True, False, False])
    assert scorer.score(np.ones(7)) == pytest.approx(by_fold[1:].mean())
    with pytest.raises(ValueError, match="No fold of cv has rows with a weight"):
        SubsetScorer(X, y, estimator=estimator, cv=thirds(90), sample_weight=weights // 2)


def test_what_cannot_take_weights_is_refused_by_name():
    def plain(truth, predicted):
        return 0.0

    X, y = classes()
    for options, message in (
        ({"estimator": KNeighborsClassifier()}, "KNeighborsClassifier takes no sample_weight"),
        ({"estimator": make_pipeline(GaussianNB())}, "Pipeline takes no sample_weight"),
        ({"scoring": make_scorer(plain)}, r"make_scorer\(plain.* takes no sample_weight"),
        ({"scoring": lambda model, X, y: 0.0}, "'<lambda>' takes no sample_weight"),
        ({"estimator": "ridge", "scoring": "neg_max_error"}, "'neg_max_error' takes no sample_w"),
        ({"sample_weight": -y}, "not negative"),
    ):
        with pytest.raises(ValueError, match=message):
            SubsetScorer(X, y, **{"sample_weight": 1 + y, **options})


def two_kinds_of_rows():
    """Column 0 tells the class of the heavy rows, and column 1 that of the twice as many others."""
    X, is_heavy = np.random.default_rng(0).normal(size=(360, 3)), np.arange(360) % 3 == 0
    return X, np.where(is_heavy, X[:, 0], X[:, 1]) > 0, np.where(is_heavy, 1, 1e-4)


def genetic(**options):
    return GeneticSelector(population_size=8, n_generations=2, random_state=0, **options)


SEARCHES = [
    genetic(max_features=1, cv=2),
    SequentialSelector("naive_bayes", k=1, cv=2),
    AutoSelector(1, estimator="lda", cv=2),
    BorutaSelector(alpha=0.2, n_rounds=5),
]


@pytest.mark.parametrize("search", SEARCHES, ids=lambda own: type(own).__name__)
def test_a_search_weighs_by_a_column_or_through_routing(search):
    X, y, weights = two_kinds_of_rows()
    table = {"w": weights, "a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": y}
    assert search.fit(X, y).support_[1]
    assert list(search.fit(table, "y", sample_weight="w").get_feature_names_out()) == ["a"]
    with pytest.raises(ValueError, match=r"sample_weight: .*'weight'"):
        search.fit(table, "y", sample_weight="weight")
    with config_context(enable_metadata_routing=True):
        last = (
            GaussianNB().set_fit_request(sample_weight=False).set_score_request(sample_weight=True)
        )
        pipeline = make_pipeline(search.set_fit_request(sample_weight=True), last)
        folds = ms.cross_validate(
            pipeline, X, y, cv=2, params={"sample_weight": weights}, return_estimator=True
        )
        grid = ms.GridSearchCV(pipeline, {"gaussiannb__var_smoothing": [1e-9]}, cv=2)
        fitted = [*folds["estimator"], grid.fit(X, y, sample_weight=weights).best_estimator_]
    assert [own[0].get_support(indices=True).tolist() for own in fitted] == [[0]] * 3


def test_weights_are_routed_inside_the_fitness():
    X, y, weights = two_kinds_of_rows()
    with config_context(enable_metadata_routing=True):
        steps = StandardScaler(), GaussianNB()
        model = make_pipeline(*(step.set_fit_request(sample_weight=True) for step in steps))
        found = SubsetScorer(X, y, estimator=model, scoring="f1", sample_weight=weights)
        expected = SubsetScorer(X, y, estimator="naive_bayes", scoring="f1", sample_weight=weights)
        assert_allclose(found.score(np.eye(3)), expected.score(np.eye(3)))


def test_a_weighted_search_is_that_of_the_repeated_rows():
    (X, y), weights = classes(n_columns=12), np.random.default_rng(0).integers(4, size=90)
    repeated = X.repeat(weights, axis=0), y.repeat(weights)
    for make in genetic, lambda cv: SequentialSelector("lda", k=4, cv=cv):
        weighted = make(cv=thirds(90)).fit(X, y, sample_weight=weights)
        assert_array_equal(weighted.support_, make(cv=thirds(90, weights)).fit(*repeated).support_)
