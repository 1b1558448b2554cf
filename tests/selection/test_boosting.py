"""The boosted-tree kernel against a slow, obvious booster, and the table that it is given."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_score

import fastmeta as fm
from fastmeta.backends.checks.boosting import problem
from fastmeta.backends.cpu import boosting
from fastmeta.ops.boosting import binning
from fastmeta.ops.boosting.booster import Settings
from fastmeta.ops.boosting.scoring import Scoring
from fastmeta.ops.boosting.target import Outcome
from fastmeta.ops.subsets.metrics import CLASS_METRICS
from tests.measures.tables import matrices, seeds


def gradients(scores, target, is_regression):
    if is_regression:
        return (target - scores).clip(-4, 4), np.ones_like(scores)
    if len(scores) == 1:
        odds = (1 - abs(scores) / 1024) ** 1024
        chance, truth = np.where(scores > 0, 1, odds) / (1 + odds), target
    else:
        odds = (1 + (scores - scores.max(axis=0)) / 1024) ** 1024
        chance, truth = odds / odds.sum(axis=0), target == np.arange(len(scores))[:, None]
    return truth - chance, chance * (1 - chance)


def cuts_of(codes, columns, rows, G, H, rule):
    """Each allowed cut's gain and column, and which rows go right."""
    for column in columns[columns >= 0]:
        for missing_right in False, True:
            for cut in range(codes[column].max() + 1):
                right = np.where(codes[column] == 0, missing_right, codes[column] > cut)
                sides = [(G[:, rows & s].sum(axis=1), H[rows & s].sum()) for s in (right, ~right)]
                if min(h for _, h in sides) >= rule.min_hessian:
                    parts = sum(g @ g / (h + rule.l2) for g, h in sides)
                    whole = G[:, rows].sum(axis=1)
                    yield parts - whole @ whole / (H[rows].sum() + 2 * rule.l2), column, right


@pytest.mark.parametrize("n_classes", [0, 2, 3, 9])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_kernel_is_plain_boosting(n_classes, seed):
    training, schedule, rule, scores = problem(n_classes, seed, n_rows=640, depth=3)
    training.weights[:] *= np.random.default_rng(seed).uniform(0.5, 1, 640)  # No tied gains.
    expected = scores.astype(np.float64)
    columns, gains = boosting.add_trees(training, schedule, rule, scores)
    for tree, task in np.ndindex(2, 2):
        rows = np.isin(np.arange(640), np.r_[tuple(slice(*run) for run in schedule.runs[tree])])
        g, h = np.array(gradients(expected[task], training.target, rule.is_regression))
        g, h, G = g * training.weights, h * training.weights, np.zeros((7, 640))
        for own, (field, sign) in zip(g, schedule.fields[tree], strict=True):
            G[field] += sign * own
        nodes, splits = np.ones(640, int), []
        for node in range(1, 8):
            tried = schedule.columns[tree, task, node.bit_length() - 1]
            cuts = cuts_of(training.codes, tried, rows & (nodes == node), G, h.sum(axis=0), rule)
            gain, column, right = max(cuts, key=lambda cut: cut[0], default=(0, -1, None))
            splits.append((gain, column))
            if right is not None:
                nodes = np.where(nodes == node, 2 * node + right, nodes)
        # In the order of gain: a cut of the missing from the rest can send either to the left.
        found = zip(gains[tree, task, 1:8], columns[tree, task, 1:8], strict=True)
        assert_allclose(sorted(found), sorted(splits), rtol=2e-3)
        for leaf in np.unique(nodes):
            g_sum, h_sum = (own[:, rows & (nodes == leaf)].sum(axis=1) for own in (g, h))
            expected[task][:, nodes == leaf] += (rule.rate * g_sum / (h_sum + rule.l2))[:, None]
    # Such mirrored cuts agree on the rows that a tree learnt from, and may differ on a few others.
    learnt = 320 + np.flatnonzero(training.weights[320:631])
    assert_allclose(scores[..., learnt], expected[..., learnt], atol=1e-3)
    assert np.isclose(scores, expected, atol=1e-3).mean() > 0.99


@given(matrices(), st.sampled_from([16, 64]))
def test_bins_keep_order_and_few_values_apart(X, n_bins):
    codes = binning.apply_edges(X.T, binning.find_edges(X.T, n_bins))
    assert codes.max() < n_bins
    for values, own in zip(X.T, codes, strict=True):
        present = np.isfinite(values)
        assert_array_equal(own == 0, ~present)
        assert (np.diff(own[present][values[present].argsort()].astype(int)) >= 0).all()
        distinct, n_used = len(set(values[present])), len(set(own[present]))
        assert n_used == distinct if distinct < n_bins else n_used > n_bins // 2


def test_a_column_of_mostly_one_value_keeps_its_bins():
    values = np.r_[np.zeros(9500), np.arange(1, 501)][None]
    assert len(np.unique(binning.apply_edges(values, binning.find_edges(values, 32)))) > 25


def mixed(n_rows=1500, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    signal = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * random.normal(size=n_rows)
    X[random.random(n_rows) < 0.2, 2] = np.nan
    return X, signal


@pytest.mark.parametrize("n_classes", [0, 2, 3, 10])
def test_the_fitness_is_as_good_as_scikit_learns_boosting(n_classes):
    X, y = mixed()
    model = HistGradientBoostingRegressor(max_iter=50)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
        model = HistGradientBoostingClassifier(max_iter=25)
    ours = fm.ops.SubsetScorer(X, y, estimator="trees", cv=KFold(2)).score(np.ones(5, bool))
    assert ours == pytest.approx(cross_val_score(model, X, y, cv=KFold(2)).mean(), abs=0.04)


def test_a_subset_scores_alike_on_any_back_end_threads_and_company(backend, monkeypatch):
    monkeypatch.setattr("fastmeta.ops.subsets.trees.TREES", Settings(n_trees=3, depth=3))
    (X, y), masks = mixed(150), np.tri(5, dtype=bool)[2:]
    X[:, 3] = X[:, 3].round()
    options = {"estimator": "trees", "cv": 2, "categorical": [3]}
    with fm.config_context(threads=3):
        together = fm.ops.SubsetScorer(X, y, **options).score(masks, per_fold=True)
    with fm.config_context(threads=1):
        scorer = fm.ops.SubsetScorer(X, y, backend="cpu", **options)
        assert_array_equal(together, [scorer.score(mask, per_fold=True) for mask in masks])


def test_slices_of_a_long_table_get_the_same_leaves(gpu, monkeypatch):
    from fastmeta.backends.cuda import boosting as on_gpu

    X = np.random.default_rng(0).normal(size=(300, 2))
    monkeypatch.setattr(on_gpu, "_ROWS_PER_SLICE", 100)
    monkeypatch.setattr("fastmeta.ops.subsets.trees.TREES", Settings(n_trees=2, depth=2))
    options = {"estimator": "trees", "scoring": "neg_log_loss", "cv": 2}
    found, expected = (
        fm.ops.SubsetScorer(X, np.digitize(X[:, 0], [-1, 1]), **options, **where).score([1, 1])
        for where in ({"backend": "cuda"}, {"backend": "cpu"})
    )
    assert found == expected


@pytest.mark.parametrize("n_levels", [12, 200, 3000])
def test_levels_are_learnt_and_never_leak(n_levels):
    random = np.random.default_rng(0)
    X = random.integers([min(n_levels, 200), n_levels], size=(4000, 2))
    effect = random.normal(size=200)[X[:, 0]]
    y = effect / effect.std() + 0.3 * random.normal(size=4000)
    scorer = fm.ops.SubsetScorer(X, y, estimator="trees", categorical=[0, 1], cv=2)
    signal, noise, both = scorer.score([[1, 0], [0, 1], [1, 1]])
    assert -0.06 < noise < 0.01
    assert min(signal, both) > 0.8


def test_weights_decide_which_rows_count():
    X, _ = mixed(2000)
    is_first = np.arange(2000) % 2 == 0
    y, weights = np.where(is_first, X[:, 0], X[:, 1]) > 0, np.where(is_first, 1e9, 1e6)
    table = {"a": X[:, 0], "b": X[:, 1], "w": weights}
    for estimator in "trees", "lda", LogisticRegression():
        scorer = fm.ops.SubsetScorer(table, y, estimator=estimator, sample_weight="w")
        assert_allclose(scorer.score(np.eye(2)), [1, 0.5], atol=0.04)


def test_a_long_table_is_binned_by_a_sample(monkeypatch):
    X, y = mixed()
    whole = fm.ops.SubsetScorer(X, y, estimator="trees", cv=2).score(np.ones(5))
    monkeypatch.setattr(binning, "EDGE_ROWS", 500)
    monkeypatch.setattr("fastmeta.engine.fold.MAX_BLOCK_ROWS", 400)
    sampled = fm.ops.SubsetScorer(X, y, estimator="trees", cv=2).score(np.ones(5))
    assert 0 < abs(sampled - whole) < 0.02


class Fixed(DummyClassifier):
    def predict_proba(self, X):
        return X

    def predict(self, X):
        return self.classes_[X.argmax(axis=1)]


@pytest.mark.parametrize("name", CLASS_METRICS)
@settings(max_examples=8)
@given(seeds)
def test_scores_are_scikit_learns(name, seed):
    random, n_classes = (
        np.random.default_rng(seed),
        2 if name in ("f1", "roc_auc") else 2 + seed % 2,
    )
    chances = random.dirichlet([1] * n_classes, 9)[random.integers(9, size=30)]  # With ties.
    y, weights, first = np.arange(30) % n_classes, random.random(30), seed // 2 % 2
    model, truth = Fixed().fit(chances, y + first), Outcome(y, n_classes, weights)
    expected = get_scorer(name)(model, chances, y + first, sample_weight=weights)
    assert Scoring(name, model.classes_.tolist())(chances, truth) == pytest.approx(expected)
