"""The built-in fitnesses against scikit-learn, on the same subsets and folds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.datasets import load_diabetes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder

import fastmeta as fm
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.cpu.neighbours import nearest
from fastmeta.ops import SubsetScorer
from fastmeta.ops.subsets.systems import subsets_of

PEERS = {
    # This solver divides the scatter by N in every version.
    "lda": LinearDiscriminantAnalysis(solver="lsqr"),
    "naive_bayes": GaussianNB(),
    "knn": KNeighborsClassifier(),
    "ridge": Ridge(),
}
CLASSIFIERS = ["lda", "naive_bayes", "knn"]


def classes(n_rows=90, n_columns=7, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % (n_classes + 1) % n_classes)  # The first is larger.
    X = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_classes, n_columns))[y]
    X[:, 1:] += 0.5 * X[:, :-1]
    return X * rng.uniform(0.5, 3, n_columns) + 10, y


def some_masks(n_columns, count=3, seed=0):
    rng = np.random.default_rng(seed)
    sizes = np.linspace(1, n_columns, count).astype(int)[::-1]
    return np.array([rng.permutation(n_columns) < size for size in sizes])


def by_sklearn(model, X, y, masks, **options):
    model = PEERS.get(model, model)
    options["error_score"] = "raise"
    return np.array([ms.cross_val_score(model, X[:, mask], y, **options) for mask in masks])


def assert_same(estimator, X, y, masks=None, peer=None, **options):
    masks = some_masks(X.shape[1]) if masks is None else masks
    found = SubsetScorer(X, y, estimator=estimator, **options).score(masks, per_fold=True)
    shared = {key: options[key] for key in ("cv", "scoring", "groups") if key in options}
    assert_allclose(found, by_sklearn(peer or estimator, X, y, masks, **shared), rtol=1e-8)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(
    ("scoring", "n_classes"),
    [
        *[(None, 5), ("balanced_accuracy", 3), ("neg_log_loss", 3)],
        *[("roc_auc", 2), ("roc_auc_ovr", 3), ("average_precision", 2)],
        *[("f1", 2), ("f1_macro", 4), ("f1_weighted", 3), ("matthews_corrcoef", 3)],
    ],
)
def test_classifiers(backend, estimator, scoring, n_classes):
    assert_same(estimator, *classes(n_classes=n_classes), scoring=scoring, cv=2)


@pytest.mark.parametrize(
    "scoring",
    [None, "neg_root_mean_squared_error", "neg_mean_squared_error", "neg_mean_absolute_error"],
)
def test_ridge(backend, scoring):
    assert_same("ridge", *load_diabetes(return_X_y=True), scoring=scoring, cv=2)


def test_the_models_options(backend):
    X, y = classes()
    assert_same("knn", X, y, peer=KNeighborsClassifier(2), n_neighbors=2, cv=2)
    assert_same("ridge", X, y, peer=Ridge(30), alpha=30, cv=2)


@given(
    st.sampled_from(list(PEERS)),
    st.integers(60, 140),
    st.integers(1, 35),
    st.integers(2, 8),
    st.integers(0, 99),
)
def test_any_shape(estimator, n_rows, n_columns, n_classes, seed):
    X, y = classes(n_rows + n_columns, n_columns, n_classes, seed)
    scoring = None if estimator == "ridge" else "neg_log_loss"
    assert_same(estimator, X, y, some_masks(n_columns, 2, seed), scoring=scoring, cv=3)


@pytest.mark.parametrize("estimator", ["lda", "naive_bayes"])
@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 6, 19])  # Each way to group the running sums.
def test_hits_of_any_number_of_classes(monkeypatch, estimator, n_classes):
    monkeypatch.setattr("fastmeta.ops.subsets.batching.PRODUCTS_PER_TASK", 1)  # Even empty shares.
    X, y = classes(301, 33, n_classes)
    masks = np.arange(33) < np.array([[33], [1], [15], [16]])
    assert_same(estimator, X, y, masks, scoring="balanced_accuracy", cv=2)


SPLITS = {
    "shuffled": ms.KFold(3, shuffle=True, random_state=0),
    "overlapping": ms.ShuffleSplit(3, test_size=0.3, train_size=0.6, random_state=0),
    "repeated": ms.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
    "in time": ms.TimeSeriesSplit(2),
    "held out": ms.PredefinedSplit(np.repeat([-1, 0], [60, 30])),
    "always training": ms.PredefinedSplit(np.repeat([-1, 0, 1], 30)),
    "a bootstrap": [(np.random.default_rng(0).integers(90, size=90), np.arange(89, 40, -1))],
}


@pytest.mark.parametrize("estimator", ["lda", "knn", "ridge"])
@pytest.mark.parametrize("name", SPLITS)
def test_any_folds_across_many_blocks(monkeypatch, estimator, name):
    monkeypatch.setattr(CpuBackend, "block_rows", 23)
    monkeypatch.setattr(CpuBackend, "tile_values", 200)
    scoring = None if estimator == "ridge" else "neg_log_loss"
    assert_same(estimator, *classes(), some_masks(7, 2), scoring=scoring, cv=SPLITS[name])


def test_groups_stay_together():
    (X, y), masks = classes(), some_masks(7, 1)
    groups = np.array(list("qwertyuiopasdfg"))[np.arange(90) // 6]
    assert_same("lda", X, y, masks, cv=ms.GroupKFold(3), groups=groups)
    expected = by_sklearn("lda", X, y, masks, cv=ms.StratifiedGroupKFold(3), groups=groups)
    table = {"site": groups, **dict(zip("abcdefg", X.T, strict=True))}
    for scorer in (
        SubsetScorer(X, y, cv=3, groups=groups),
        SubsetScorer(table, y, cv=3, groups="site"),
    ):
        assert_allclose(scorer.score(masks, per_fold=True), expected)


def test_a_share_held_out():
    (X, y), masks = classes(), some_masks(7)
    split = ms.StratifiedShuffleSplit(1, test_size=0.3, random_state=0)
    found = SubsetScorer(X, y, cv=0.3, random_state=0).score(masks, per_fold=True)
    assert_allclose(found, by_sklearn("lda", X, y, masks, cv=split))


@pytest.mark.parametrize("estimator", PEERS)
def test_unlabelled_rows_are_in_no_fold(backend, estimator):
    (X, y), masks = classes(), some_masks(7)
    known, folds = np.arange(90) % 7 > 0, np.arange(90) % 2
    gappy = np.where(known[:, None], X, np.nan), np.where(known, y, np.nan)
    for ours, theirs in (2, 2), (ms.PredefinedSplit(folds), ms.PredefinedSplit(folds[known])):
        found = SubsetScorer(*gappy, estimator=estimator, cv=ours).score(masks, per_fold=True)
        assert_allclose(found, by_sklearn(estimator, X[known], y[known], masks, cv=theirs))


@pytest.mark.parametrize("estimator", PEERS)
def test_a_qualitative_column_is_one_feature(backend, estimator):
    X, y = classes(n_columns=2)
    rng = np.random.default_rng(1)
    level, flag = (y + rng.integers(3, size=90)) % 4, rng.random(90) < 0.2 + 0.3 * y
    words = np.array(["p", "q", "r", None])[level]
    table = {"a": X[:, 0], "word": words, "flag": flag, "b": X[:, 1]}
    encoded = np.c_[X[:, 0], OneHotEncoder().fit_transform(level[:, None]).toarray(), flag, X[:, 1]]
    masks = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]], bool)
    found = SubsetScorer(table, y, estimator=estimator, cv=2).score(masks, per_fold=True)
    peer = LinearDiscriminantAnalysis() if estimator == "lda" else estimator
    assert_allclose(found, by_sklearn(peer, encoded, y, masks.repeat([1, 4, 1, 1], axis=1), cv=2))


def test_more_features_than_rows(backend):
    X, y = classes(n_rows=24, n_columns=40)
    masks = some_masks(40, 9)
    assert_same("ridge", X * 1e3, y, masks, cv=2)
    assert_same("lda", X, y, masks[masks.sum(axis=1) <= 9], cv=2, scoring="neg_log_loss")


@pytest.mark.parametrize("n_columns", [16, 40])
def test_the_stated_shrinkage(backend, n_columns):
    X, y = classes(n_rows=28, n_columns=n_columns)
    train, test = np.arange(16), np.arange(16, 28)
    means = np.array([X[train][y[train] == k].mean(axis=0) for k in range(3)])
    covariance = np.cov((X - means[y])[train].T, ddof=0)
    share = n_columns / (n_columns + 16 - 3)
    weights = np.linalg.solve(
        (1 - share) * covariance + share * np.diag(np.diag(covariance)), means.T
    )
    logits = X[test] @ weights - (means.T * weights).sum(axis=0) / 2 + np.log(np.bincount(y[train]))
    expected = logits[np.arange(12), y[test]] - np.logaddexp.reduce(logits, axis=1)
    expected = expected.clip(np.log(np.finfo(float).eps))  # As scikit-learn's log loss does.
    scorer = SubsetScorer(X, y, cv=[(train, test)], scoring="neg_log_loss")
    assert scorer.score(np.ones(n_columns, bool)) == pytest.approx(expected.mean(), rel=1e-9)


@pytest.mark.parametrize("n_more", [0, 90])
def test_collinear_and_constant_columns_change_nothing(backend, n_more):
    X, y = classes(n_columns=3)
    rare = np.where(np.arange(90) == 5, 8.0, 3.17)  # Constant where fold 0 trains.
    padded = np.c_[
        X, X[:, 0], X[:, 1] - 3 * X[:, 2], np.full(90, 3.17), rare, np.ones((90, n_more))
    ]
    masks = np.arange(7 + n_more) < np.array([[3], [6], [7]])
    scores = SubsetScorer(padded, y, scoring="neg_log_loss", cv=2).score(masks, per_fold=True)
    assert_allclose(scores[1], scores[0], rtol=1e-8)
    assert_allclose(scores[2, 0], scores[0, 0], rtol=1e-8)


@pytest.mark.parametrize("estimator", ["lda", "naive_bayes"])
def test_a_constant_gives_the_prior_and_a_separator_is_perfect(backend, estimator):
    X, y = classes(n_rows=80, n_columns=1)
    table = np.c_[np.full(80, 3.17), 0.1 + 0.7 * y, X]
    scores = SubsetScorer(table, y, estimator=estimator).score([[1, 0, 0], [0, 1, 0], [1, 1, 1]])
    assert_array_equal(scores, [0.5, 1, 1])


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_lda_is_unmoved_by_units(scale, shift):
    (X, y), masks = classes(), some_masks(7)
    plain, moved = (SubsetScorer(t, y, scoring="neg_log_loss") for t in (X, X * scale + shift))
    assert_allclose(moved.score(masks), plain.score(masks), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:The least populated")
@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("y", [[0] + [1] * 9, [0, 0, 1, 1, 1, 1, 1, 2, 2, 3], [0, 0, 1, 1, 2] * 2])
def test_classes_smaller_than_the_fold_count(estimator, y):
    X = classes(n_rows=10, n_columns=3)[0]
    for scoring in "accuracy", "balanced_accuracy", "neg_log_loss", "roc_auc_ovr":
        scorer = SubsetScorer(X, y, estimator=estimator, scoring=scoring)
        scores, by_fold = scorer.score(some_masks(3)), scorer.score(some_masks(3), per_fold=True)
        assert np.isfinite(scores).all()
        assert_allclose(scores, np.nanmean(by_fold, axis=1))


@pytest.mark.parametrize("digits", [0, 1, 9])
@pytest.mark.parametrize("gap", [0, 1e7])  # The gap makes float32 too coarse.
def test_neighbours_are_exact_and_ties_go_to_the_earlier(digits, gap):
    table = np.random.default_rng(0).normal(size=(6, 2400)).round(digits) + gap * (
        np.arange(2400) % 2
    )
    queries, masks = table[:, 2300:].copy(), some_masks(6)
    subsets = subsets_of(CpuBackend(), masks)
    found = nearest(table, np.arange(2300), queries, subsets, 5)
    for mask, own in zip(masks, found, strict=True):
        distances = sum(
            np.subtract.outer(table[k, :2300], queries[k]) ** 2 for k in mask.nonzero()[0]
        )
        assert_array_equal(own, distances.argsort(axis=0, kind="stable")[:5])


@pytest.mark.parametrize("estimator", PEERS)
def test_threads_do_not_change_a_bit(monkeypatch, estimator):
    monkeypatch.setattr(CpuBackend, "tile_values", 2000)
    (X, y), scores = classes(n_rows=700), []
    options = {"estimator": estimator, "scoring": None if estimator == "ridge" else "neg_log_loss"}
    for threads in 1, 3:
        with fm.config_context(threads=threads):
            scores.append(SubsetScorer(X, y, **options).score(some_masks(7, 12)))
    assert_array_equal(*scores)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_average_precision_of_three_classes(backend, estimator):
    peer = (
        LinearDiscriminantAnalysis() if estimator == "lda" else None
    )  # Its decisions are centred.
    assert_same(estimator, *classes(), peer=peer, scoring="average_precision", cv=2)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
def test_the_positive_class_is_1_or_else_the_second(estimator, scoring):
    (X, y), options = classes(n_classes=2), {"estimator": estimator, "scoring": scoring}
    assert_same(estimator, X, y + 1, scoring=scoring, cv=2)
    with pytest.warns(UserWarning, match="takes 'yes' as positive"):
        in_words = SubsetScorer(X, np.array(["no", "yes"])[y], **options)
    assert in_words.score(np.ones(7)) == SubsetScorer(X, y, **options).score(np.ones(7))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("scoring", ["f1", "f1_macro", "matthews_corrcoef", "average_precision"])
def test_folds_that_lack_a_class_or_never_predict_it(scoring):
    X, y = classes()[0], (np.arange(90) < 40) & (np.arange(90) % 8 == 0)
    assert_same("lda", X, y, scoring=scoring, cv=ms.KFold(3))


@pytest.mark.parametrize("scoring", ["accuracy", "jaccard_macro"])
def test_lda_on_columns_that_vary_within_no_class(scoring):
    y = np.arange(60) % 3 // 2
    scorer = SubsetScorer(np.c_[np.full(60, 3.17), 0.1 + 0.7 * y], y, scoring=scoring)
    assert_allclose(scorer.score(np.eye(2)), [2 / 3 if scoring == "accuracy" else 1 / 3, 1])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ["lda", "naive_bayes"])
def test_select_on_a_constant_table(estimator):
    selector = fm.select(np.ones((60, 3)), np.arange(60) % 2, estimator=estimator)
    assert selector.score_ == pytest.approx(0, abs=1e-9)
